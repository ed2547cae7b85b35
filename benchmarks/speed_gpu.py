"""Check that a GPU gives the CPU's plans, and time a million rows on it."""

import argparse
import time
from pathlib import Path

import pandas as pd
import torch
from speed_cases import build, crowd, methods_for

from expect_recourse.evaluation import evaluate

COMPARED_ROWS = 2000


def timed(call, *arguments) -> tuple[object, float]:
    torch.cuda.synchronize()
    start = time.perf_counter()
    answer = call(*arguments)
    torch.cuda.synchronize()
    return answer, time.perf_counter() - start


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("out", type=Path, help="the CSV file to write")
    parser.add_argument("--rows", type=int, default=1_000_000)
    options = parser.parse_args()
    training, people = build("adult")
    few, many = crowd(people, COMPARED_ROWS), crowd(people.to("cuda"), options.rows)
    methods = methods_for(training.to("cuda"))
    rows = []
    for name, method in methods.items():
        here, there = method(few), method(few.to("cuda"))
        costs = [few.cost(plans.targets.cpu() - few.origin) for plans in (here, there)]
        rows.append(
            {
                "method": name,
                "same_status": (here.status == there.status.cpu()).float().mean().item(),
                "same_plan": ((here.targets - there.targets.cpu()).abs().amax(1) < 1e-3)
                .float()
                .mean()
                .item(),
                "cost_ratio": (costs[1].mean() / costs[0].mean()).item(),
                "seconds": timed(method, many)[1],
                "peak_gpu_mb": torch.cuda.max_memory_allocated() / 2**20,
            }
        )
        torch.cuda.reset_peak_memory_stats()
        print(rows[-1], flush=True)
    rates = [evaluate(few.to(d), here.targets.to(d)).invalidation.cpu() for d in ("cpu", "cuda")]
    rows.append(
        {
            "method": "evaluation",
            "same_plan": ((rates[0] - rates[1]).abs() < 1e-3).float().mean().item(),
            "seconds": timed(evaluate, many, many.origin)[1],
            "peak_gpu_mb": torch.cuda.max_memory_allocated() / 2**20,
        }
    )
    table = pd.DataFrame(rows).assign(rows=options.rows, device=torch.cuda.get_device_name())
    table.to_csv(options.out, index=False, float_format="%.4g")

"""Compare a GPU's plans with the CPU's, and time a million rows on it."""

import argparse
import time
from collections.abc import Callable
from pathlib import Path

import pandas as pd
import torch
from speed_cases import build, crowd, methods_for

from expect_recourse.core.problem import Problem
from expect_recourse.evaluation import evaluate

COMPARED_ROWS, CPU_ROWS = 2000, 10_000


def us_per_row(call: Callable[[Problem], object], people: Problem) -> float:
    torch.cuda.synchronize()
    start = time.perf_counter()
    call(people)
    torch.cuda.synchronize()
    return 1e6 * (time.perf_counter() - start) / len(people)


def times(call: Callable[[Problem], object], people: Problem, rows: int) -> dict[str, float]:
    torch.cuda.reset_peak_memory_stats()
    return {
        "cpu_us_per_row": us_per_row(call, crowd(people, CPU_ROWS)),
        "gpu_us_per_row": us_per_row(call, crowd(people.to("cuda"), rows)),
        "peak_gpu_mb": torch.cuda.max_memory_allocated() / 2**20,
    }


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("out", type=Path, help="the CSV file to write")
    parser.add_argument("--rows", type=int, default=1_000_000)
    options, results = parser.parse_args(), []
    for case in ("adult", "deep"):
        training, people = build(case)
        few = crowd(people, COMPARED_ROWS)
        methods = methods_for(training.to("cuda"))
        for name in methods if case == "adult" else ["certified"]:
            here, there = (methods[name](few.to(device)) for device in ("cpu", "cuda"))
            scores = [evaluate(few, plans.targets.cpu()) for plans in (here, there)]
            results.append(
                {
                    "case": case,
                    "method": name,
                    "same_status": (here.status == there.status.cpu()).double().mean().item(),
                    "cost_ratio": (scores[1].cost.mean() / scores[0].cost.mean()).item(),
                    "cpu_rate": scores[0].invalidation.mean().item(),
                    "gpu_rate": scores[1].invalidation.mean().item(),
                    **times(methods[name], people, options.rows),
                }
            )
            print(results[-1], flush=True)
    people = build("adult")[1]
    evaluation = times(lambda some: evaluate(some, some.origin), people, options.rows)
    table = pd.DataFrame([*results, {"case": "adult", "method": "evaluation", **evaluation}])
    machine = {"device": torch.cuda.get_device_name(), "cpu_threads": torch.get_num_threads()}
    table.assign(rows=options.rows, **machine).to_csv(options.out, index=False, float_format="%.4g")

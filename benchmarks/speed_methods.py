"""Time the methods and the evaluation beside ReLax, and score all their plans the same way."""

import argparse
import resource
import statistics
import time
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path

import pandas as pd
import speed_relax
import torch
from speed_cases import CASES, build, crowd, methods_for

from expect_recourse.core.problem import Problem
from expect_recourse.evaluation import evaluate

SIZES, MANY = (1, 100, 10_000), 1_000_000
HEADLINES = ("ReLax VanillaCF", "certified")
SCORED_ROWS = 2000
# The certificate's draws are shared by all rows, so its time depends on the seed.
SEEDS, SECONDS = 5, 6

Runner = Callable[[Problem], tuple[torch.Tensor | None, float]]


def repeated(call: Callable[[Problem], torch.Tensor | None], problem: Problem) -> tuple:
    """The first seed's answer, and the median seconds of as many seeds as fit in its time."""
    answer, seconds = None, []
    while len(seconds) < SEEDS and sum(seconds) < SECONDS:
        start = time.perf_counter()
        result = call(replace(problem, seed=len(seconds)))
        seconds.append(time.perf_counter() - start)
        answer = result if answer is None else answer
    return answer, statistics.median(seconds)


def row_by_row(problem: Problem) -> None:
    """The evaluation as it is usually written: fresh draws and a forward pass for each row."""
    for row in problem.origin:
        noise = torch.randn(10_000, len(row)) * problem.noise.factor.norm(dim=0)
        (problem.model.logit(row + noise) <= 0).float().mean()


def runners(training: Problem, peers: Path | None) -> dict[str, Runner]:
    methods = methods_for(training)
    calls = {name: lambda p, method=method: method(p).targets for name, method in methods.items()}
    calls["evaluation"] = lambda problem: evaluate(problem, problem.origin) and None
    calls["evaluation, row by row"] = row_by_row
    found = {name: partial(repeated, call) for name, call in calls.items()}

    def relax(problem: Problem) -> tuple[torch.Tensor, float]:
        targets, seconds = speed_relax.run(problem, peers, SEEDS if len(problem) <= 10_000 else 1)
        return torch.from_numpy(targets), seconds

    return ({"ReLax VanillaCF": relax} if peers else {}) | found


def quality(problem: Problem, targets: torch.Tensor) -> dict[str, float]:
    scores = evaluate(problem.take(slice(0, SCORED_ROWS)), targets[:SCORED_ROWS])
    return {
        "valid": scores.valid.float().mean().item(),
        "violations": scores.violations.float().mean().item(),
        "cost": scores.cost[scores.valid].mean().item(),
        "rate": scores.invalidation[scores.valid].mean().item(),
    }


def timings(case: str, peers: Path | None) -> Iterator[dict]:
    training, people = build(case)
    for name, run in runners(training, peers).items():
        if case != "adult" and name not in (*HEADLINES, "learned", "learned, no certificate"):
            continue
        if name != HEADLINES[0]:  # it warms itself up
            run(crowd(people, 2))
        for rows in (*SIZES, *[MANY] * (name in HEADLINES)) if case == "adult" else SIZES[-1:]:
            if rows > 100 and name in ("expect_mc", "evaluation, row by row"):
                continue
            problem = crowd(people, rows)
            targets, seconds = run(problem)
            row = {"case": case, "method": name, "rows": rows, "us_per_row": 1e6 * seconds / rows}
            row["peak_mb_so_far"] = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**10
            is_scored = targets is not None and rows == SIZES[-1]
            row |= quality(problem, targets) if is_scored else {}
            print(*(f"{v:.4g}" if isinstance(v, float) else v for v in row.values()), flush=True)
            yield row


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("out", type=Path, help="the CSV file to write")
    parser.add_argument("--peers", type=Path, help="a Python that has ReLax")
    parser.add_argument("--cases", nargs="+", default=list(CASES), choices=CASES)
    options = parser.parse_args()
    rows = [row for case in options.cases for row in timings(case, options.peers)]
    pd.DataFrame(rows).to_csv(options.out, index=False, float_format="%.4g")

"""The method `learned` before any repair, with and without its correction, beside `certified`."""

import statistics
import time
import timeit
from collections.abc import Callable

import pandas as pd
import torch
from torch import Tensor

from expect_recourse.core.problem import Problem
from expect_recourse.evaluation import evaluate
from expect_recourse.methods.certified import Certified
from expect_recourse.methods.learned import Learned

SLACK = 0.01
_REPEATS = 5


def compare_searches(
    problem: Problem,
    learned: Learned,
    certified: Certified,
    training_seconds: float,
    draws: int,
    batch_rows: int,
) -> pd.DataFrame:
    """One row for each search. The columns from `microseconds_per_row` on are measured times.

    `batch_*` is for the rows repeated to `batch_rows`, where a call's fixed cost no longer counts.
    """
    searches = {
        "certified": certified.search,
        "uncorrected": learned.model_copy(update={"correction": None}).search,
        "learned": learned.search,
    }
    # These first runs also warm each search up.
    found = {name: search(problem) for name, search in searches.items()}
    batch = problem.take(torch.arange(batch_rows) % len(problem))
    times, batch_times = (
        {name: _microseconds_per_row(search, some) for name, search in searches.items()}
        for some in (problem, batch)
    )
    final = certified.certify(problem, found["certified"])
    final_cost = problem.cost(problem.actions.change(final.targets))
    rows = []
    for name, targets in found.items():
        scores = evaluate(problem, targets, draws)
        both = scores.valid & final.found
        within = scores.valid & (scores.invalidation <= problem.max_invalidation + SLACK)
        rows.append(
            {
                "search": name,
                "n": len(problem),
                "ra": scores.valid.double().mean().item(),
                "air": scores.invalidation[scores.valid].mean().item(),
                "cost_ratio": (scores.cost[both].sum() / final_cost[both].sum()).item(),
                "within_target": within.double().mean().item(),
                "microseconds_per_row": times[name],
                "speedup": times["certified"] / times[name],
                "batch_microseconds_per_row": batch_times[name],
                "batch_speedup": batch_times["certified"] / batch_times[name],
            }
        )
    saved_per_row = (batch_times["certified"] - batch_times["learned"]) / 1e6
    payoff = round(training_seconds / saved_per_row) if saved_per_row > 0 else None
    rows[-1] |= {"training_seconds": training_seconds, "payoff_rows": payoff}
    return pd.DataFrame(rows).astype({"payoff_rows": "Int64"})


def _microseconds_per_row(search: Callable[[Problem], Tensor], problem: Problem) -> float:
    """The median over a few runs of processor time, which other jobs disturb least."""
    runs = timeit.repeat(
        lambda: search(problem), timer=time.process_time, number=1, repeat=_REPEATS
    )
    return 1e6 * statistics.median(runs) / len(problem)

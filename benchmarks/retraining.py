"""Do plans survive refits that nothing saw, at what cost, and in what time? A row for each case.

The checks use only the Pipelines and numpy.
"""

import argparse
import itertools
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
from advice_cases import MODELS, RATE, Case, build, milliseconds
from advice_quality import DRAWS, simulate

import expect_recourse as er

DATASETS = ("adult", "gmc", "german")
FURTHER = 20


def survival(case: Case, refits: list, targets: pd.DataFrame) -> float:
    return np.mean([refit.predict_proba(targets)[:, 1] > case.threshold for refit in refits])


def timed(case: Case, people: pd.DataFrame, **settings: object) -> tuple[er.Advice, float]:
    return milliseconds(lambda: case.advise(people, **settings), len(people))


def measure(case: Case, count: int, rows: int) -> dict[str, object]:
    people, random = case.refused.head(rows), np.random.default_rng(1)
    given, further = case.refits(count, seed=0), case.refits(FURTHER, seed=1)
    case.advise(people.head(2), retrained=given[:4])
    plain, plain_ms = timed(case, people)
    (_, one_ms), (fewer, twenty_ms) = (timed(case, people, retrained=given[:m]) for m in (1, 20))
    advice, all_ms = timed(case, people, retrained=given)
    had, few, has = (some.summary["status"] == "found" for some in (plain, fewer, advice))
    each = (
        simulate(
            replace(case, model=refit), people[has], advice.targets[has], DRAWS // count, random
        )
        for refit in given
    )
    rates = np.mean(list(each), 0)
    return {
        "dataset": case.dataset,
        "model": case.name,
        "rows": len(people),
        "plans_without": had.sum(),
        "lose_their_plan": (had & ~has).sum() / had.sum(),
        "cost_ratio": advice.summary["cost"][had & has].sum()
        / plain.summary["cost"][had & has].sum(),
        "survival_without": survival(case, further, plain.targets[had]),
        "survival_with_20": survival(case, further, fewer.targets[few]),
        "survival": survival(case, further, advice.targets[has]),
        "survival_stated": advice.summary["survival"].mean(),
        "meet_target": (rates <= RATE + 3 * (RATE * (1 - RATE) / DRAWS) ** 0.5).mean(),
        "mean_rate": rates.mean(),
        "ms_without": plain_ms,
        "ms_with_1": one_ms,
        "ms_with_20": twenty_ms,
        "ms": all_ms,
    }


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("out", type=Path, help="the CSV file to write")
    parser.add_argument("--raw", type=Path, default=Path("data/raw"))
    parser.add_argument("--refits", type=int, default=40)
    parser.add_argument("--rows", type=int, default=300)
    options, results = parser.parse_args(), []
    for dataset, model in itertools.product(DATASETS, MODELS):
        results.append(measure(build(dataset, model, options.raw), options.refits, options.rows))
        print(pd.Series(results[-1]).to_string(), end="\n\n", flush=True)
    pd.DataFrame(results).to_csv(options.out, index=False, float_format="%.4g")

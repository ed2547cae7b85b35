"""Time `advise`, `Advisor` and `audit` on each kind of model, beside dice-ml and release 0.1.0.

Every applicant is refused, which is the slow case. Times are a warm process's, in ms a row.
"""

import argparse
import itertools
import statistics
from functools import partial
from pathlib import Path

import advice_dice
import advice_release
import pandas as pd
from advice_cases import DATASETS, KINDS, MODELS, RATE, RULES, Case, build, milliseconds

import expect_recourse as er

ROWS, DICE_ROWS = 1000, 12


def measure(case: Case, peers: Path | None) -> dict[str, object]:
    people, count = case.crowd(ROWS), 20 if case.name in MODELS else 3
    advisor = er.Advisor(case.model, case.features, RATE, threshold=case.threshold)
    row = {
        "dataset": case.dataset,
        "model": case.name,
        "solver": advisor(people[:2]).reading.solver,
    }
    for name, call in (("one", case.advise), ("one_by_advisor", advisor)):
        singles = (partial(call, people.iloc[[place]]) for place in range(count))
        row[name] = statistics.median(milliseconds(single)[1] for single in singles)
    # The model's own answer for one person, which no advice can do without.
    calls = (partial(case.scores, people.iloc[[place]]) for place in range(count))
    row["own_call"] = statistics.median(milliseconds(call)[1] for call in calls)
    advice, row["many"] = milliseconds(partial(case.advise, people), ROWS)
    row["audit"] = milliseconds(partial(case.audit, people, advice.targets), ROWS)[1]

    one, rows, seconds = advice_release.run(case, RULES[case.dataset], people, count)
    row |= {"release_one": 1e3 * one, "release_rows": rows, "release": 1e3 * seconds / rows}
    same = partial(case.advise, people.head(rows))
    row["on_its_rows"] = row["many"] if rows == ROWS else milliseconds(same, rows)[1]
    if peers:
        seconds = advice_dice.run(case, people.head(DICE_ROWS), peers, sparsify=False)[1]
        row["dice"] = 1e3 * seconds / DICE_ROWS
    return row


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("out", type=Path, help="the CSV file to write")
    parser.add_argument("--raw", type=Path, default=Path("data/raw"))
    parser.add_argument("--peers", type=Path, help="a Python that has dice-ml")
    parser.add_argument("--models", nargs="+", default=KINDS)
    options, rows = parser.parse_args(), []
    for dataset, model in itertools.product(DATASETS, options.models):
        if (dataset, model) != ("gmc", "categories"):  # it has none
            rows.append(measure(build(dataset, model, options.raw), options.peers))
            print(
                *(f"{v:.3g}" if isinstance(v, float) else v for v in rows[-1].values()), flush=True
            )
    pd.DataFrame(rows).to_csv(options.out, index=False, float_format="%.4g")

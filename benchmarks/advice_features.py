"""Time each kind of rule and each further result on GMC, and how time grows with the job's size."""

import argparse
import tempfile
import warnings
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path

import pandas as pd
from advice_cases import RULES, Case, build, milliseconds
from sklearn.base import clone
from sklearn.exceptions import ConvergenceWarning

import expect_recourse as er

ROWS = 200
INCOME, DEBT = "MonthlyIncome", "DebtRatio"
USE, LINES, HOMES = (name for name in RULES["gmc"] if name not in (INCOME, DEBT))

Job = tuple[str, int, Callable[[], object]]


def with_rules(case: Case, changed: dict, **others: object) -> Case:
    rules = {name: rule | changed.get(name, {}) for name, rule in RULES["gmc"].items()}
    return replace(case, features=er.Features.from_data(case.train, rules, **others))


def with_a_derived_column(case: Case) -> Case:
    formula = f"{DEBT} * {INCOME}"
    train, refused = (
        table.assign(debt=table.eval(formula)) for table in (case.train, case.refused)
    )
    model = clone(case.model)
    model[0].transformers[0][2].append("debt")
    own = replace(case, model=model.fit(train, case.labels), train=train, refused=refused)
    return with_rules(own, {}, derived={"debt": formula})


def features(case: Case, folder: str) -> Iterator[Job]:
    ruled = {
        "plain": case,
        "no noise": case.without_noise(),
        "relative noise": with_rules(
            case, {name: {"relative_noise": 0.2} for name in RULES["gmc"]}
        ),
        "links": with_rules(case, {HOMES: {"links": {LINES: 1}}}),
        "constraint": with_rules(
            case, {}, constraints=[f"{HOMES} <= {LINES}", f"{USE} <= 2 * {DEBT} + 0.5"]
        ),
        "derived column": with_a_derived_column(case),
    }
    for name, own in ruled.items():
        own.advise(own.refused.head(2))
        yield name, ROWS, partial(own.advise, own.crowd(ROWS))
    people, few = case.crowd(ROWS), case.crowd(ROWS // 4)
    for name, value in (("max_changes", 2), ("norm", 2), ("alternatives", 1)):
        yield f"{name}={value}", ROWS, partial(case.advise, people, **{name: value})
    yield "budget=1", len(few), partial(case.advise, few, budget=1)
    advice = case.advise(people)
    yield "words, reasons and obstacles", ROWS, advice.to_frame
    yield "frontier", len(few), advice.take(range(len(few))).frontier
    yield "page", 20, partial(advice.take(range(20)).to_html, Path(folder, "plans.html"))


def growth(case: Case) -> Iterator[Job]:
    is_trees, people = case.name == "trees", case.crowd(ROWS)
    for rows in (300, 3000) if is_trees else (1000, 10_000):
        yield f"{rows} rows", rows, partial(case.advise, case.crowd(rows))
    refits = case.refits(20, seed=0)
    for count in (2, 20):
        yield (
            f"{count} refits",
            ROWS // 2,
            partial(case.advise, people[::2], retrained=refits[:count]),
        )
    for count in (50, 500) if is_trees else ():
        model = clone(case.model)
        model[-1].max_iter = count
        own = replace(case, model=model.fit(case.train, case.labels))
        yield f"{count} trees", ROWS, partial(own.advise, people)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("out", type=Path, help="the CSV file to write")
    parser.add_argument("--raw", type=Path, default=Path("data/raw"))
    options, results = parser.parse_args(), []
    warnings.simplefilter("ignore", ConvergenceWarning)
    with tempfile.TemporaryDirectory() as folder:
        for model in ("lr", "mlp", "trees"):
            case = build("gmc", model, options.raw)
            for jobs in (features(case, folder), growth(case)):
                for name, rows, job in jobs:
                    results.append((model, name, rows, milliseconds(job, rows)[1]))
                    print(*results[-1], flush=True)
    table = pd.DataFrame(results, columns=["model", "job", "rows", "ms_per_row"])
    table.to_csv(options.out, index=False, float_format="%.4g")

"""Time `advise`, `audit` and the command, beside dice-ml's `random`. One CSV row for each timing.

Every applicant is refused, which is the slow case. Times in Python are those of a warm process.
The command is timed from start to exit on CSV files, with its peak memory.
"""

import argparse
import itertools
import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

import advice_dice
import pandas as pd
import skops.io
import yaml
from advice_cases import DATASETS, MODELS, RULES, Case, build
from speed_cases import IMMUTABLE, cell

import expect_recourse as er

COMMAND = Path(sys.executable).with_name("expect-recourse")
SINGLE_APPLICANTS = 50


def timed(call: Callable[[], object]) -> float:
    start = time.perf_counter()
    call()
    return time.perf_counter() - start


def crowd(case: Case, rows: int) -> pd.DataFrame:
    """The refused test rows, repeated where there are too few. Nothing is cached between rows."""
    return case.refused.iloc[[row % len(case.refused) for row in range(rows)]].reset_index(
        drop=True
    )


def in_python(case: Case, sizes: list[int]) -> Iterator[tuple[str, int, float]]:
    case.audit(crowd(case, 10), case.advise(crowd(case, 10)).targets)
    singles = [case.refused.iloc[[row]] for row in range(SINGLE_APPLICANTS)]
    yield "advise", 1, statistics.median(timed(partial(case.advise, one)) for one in singles)
    yield "audit", 1, statistics.median(timed(partial(case.audit, one, one)) for one in singles)
    for rows in sizes:
        people, start = crowd(case, rows), time.perf_counter()
        targets = case.advise(people).targets
        yield "advise", rows, time.perf_counter() - start
        yield "audit", rows, timed(partial(case.audit, people, targets))
    if case.name != "trees":
        learned = case.learn()
        yield (
            "advise, learned",
            1000,
            timed(partial(case.advise, crowd(case, 1000), method=learned)),
        )


def one_with_the_papers_network() -> float:
    """`advise` on Adult's network from the pipeline: a torch module, with no Pipeline before it."""
    adult = cell("adult")
    table = adult.table.values
    features = er.Features.from_data(table, [n for n in table if n not in IMMUTABLE["adult"]])
    singles = [table.iloc[[row]] for row in adult.rejected()[:SINGLE_APPLICANTS].tolist()]
    calls = [partial(er.advise, adult.trained.module, one, features) for one in singles]
    calls[0]()
    return statistics.median(map(timed, calls))


def run_command(*arguments: object, folder: str | None = None) -> tuple[float, float]:
    """Seconds, and peak memory in MB."""
    # Linux counts the memory of the parent that forked a process, so a small one stands between.
    watcher = (
        "import resource, subprocess, sys, time; start = time.perf_counter();"
        "subprocess.run(sys.argv[1:], check=True, stdout=subprocess.DEVNULL);"
        "print(time.perf_counter() - start, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)"
    )
    command = [sys.executable, "-c", watcher, COMMAND, *map(str, arguments)]
    seconds, peak = map(float, subprocess.check_output(command, cwd=folder).split())
    return seconds, peak / (2**20 if sys.platform == "darwin" else 2**10)


def from_the_shell(case: Case, sizes: list[int]) -> Iterator[tuple[str, int, float, float]]:
    with tempfile.TemporaryDirectory() as folder:
        skops.io.dump(case.model, Path(folder, "model.skops"))
        case.train.to_csv(Path(folder, "train.csv"), index=False)
        Path(folder, "rules.yaml").write_text(yaml.safe_dump(RULES[case.dataset]))
        options = f"--rules rules.yaml --reference train.csv --threshold {case.threshold}".split()
        for kind in skops.io.get_untrusted_types(file=Path(folder, "model.skops")):
            options += ["--trust", kind]
        for rows in sizes:
            crowd(case, rows).to_csv(Path(folder, "people.csv"), index=False)
            arguments = "advise", "model.skops", "people.csv", "-o", "plans.csv", *options
            yield "command", rows, *run_command(*arguments, folder=folder)


def measure(case: Case, options: argparse.Namespace) -> Iterator[tuple]:
    most = options.most_rows if case.name != "trees" else min(options.most_rows, 1000)
    yield from in_python(case, [rows for rows in (100, 1000, 10_000) if rows <= most])
    large = [options.most_rows // 10, options.most_rows] if options.large == case.label else []
    yield from from_the_shell(case, [1000, *large])
    if options.peers:
        people = crowd(case, options.dice_applicants)
        for name, sparsify in (("dice-ml random", True), ("dice-ml random, no last step", False)):
            yield name, len(people), advice_dice.run(case, people, options.peers, sparsify)[1]


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("out", type=Path, help="the CSV file to write")
    parser.add_argument("--raw", type=Path, default=Path("data/raw"))
    parser.add_argument("--peers", type=Path, help="a Python that has dice-ml")
    parser.add_argument("--dice-applicants", type=int, default=100, help="it takes one at a time")
    parser.add_argument("--most-rows", type=int, default=100_000)
    parser.add_argument("--large", default="adult/lr", help="the case that gets the most rows")
    options = parser.parse_args()
    help_seconds = statistics.median(run_command("--help")[0] for _ in range(5))
    timings = [("", "", os.getloadavg()[0], "--help", 0, help_seconds)]
    timings.append(
        ("adult", "torch", os.getloadavg()[0], "advise", 1, one_with_the_papers_network())
    )
    for dataset, model in itertools.product(DATASETS, MODELS):
        for timing in measure(build(dataset, model, options.raw), options):
            timings.append((dataset, model, os.getloadavg()[0], *timing))
            print(*timings[-1], flush=True)
    names = ["dataset", "model", "load_average", "interface", "rows", "seconds", "peak_mb"]
    table = pd.DataFrame(dict(zip(names, timing, strict=False)) for timing in timings)
    table["ms_per_row"] = (1000 * table["seconds"] / table["rows"]).where(table["rows"] > 0)
    options.out.parent.mkdir(parents=True, exist_ok=True)
    table.to_csv(options.out, index=False, float_format="%.4g")

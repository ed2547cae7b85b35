"""Time the command from start to exit on CSV files of Adult, with its peak memory."""

import argparse
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

import pandas as pd
import skops.io
import yaml
from advice_cases import RULES, Case, build

COMMAND = Path(sys.executable).with_name("expect-recourse")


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


def from_the_shell(case: Case, sizes: list[int]) -> Iterator[tuple[int, float, float]]:
    with tempfile.TemporaryDirectory() as folder:
        skops.io.dump(case.model, Path(folder, "model.skops"))
        case.train.to_csv(Path(folder, "train.csv"), index=False)
        Path(folder, "rules.yaml").write_text(yaml.safe_dump(RULES[case.dataset]))
        options = f"--rules rules.yaml --reference train.csv --threshold {case.threshold}".split()
        for kind in skops.io.get_untrusted_types(file=Path(folder, "model.skops")):
            options += ["--trust", kind]
        for rows in sizes:
            case.crowd(rows).to_csv(Path(folder, "people.csv"), index=False)
            arguments = "advise", "model.skops", "people.csv", "-o", "plans.csv", *options
            yield rows, *run_command(*arguments, folder=folder)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("out", type=Path, help="the CSV file to write")
    parser.add_argument("--raw", type=Path, default=Path("data/raw"))
    parser.add_argument("--rows", type=int, nargs="+", default=[1, 1000, 10_000])
    options = parser.parse_args()
    timings = from_the_shell(build("adult", "lr", options.raw), options.rows)
    table = pd.DataFrame(timings, columns=["rows", "seconds", "peak_mb"])
    table.to_csv(options.out, index=False, float_format="%.4g")

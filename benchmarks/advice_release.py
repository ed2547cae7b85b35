"""`advise` as an earlier commit had it. `run` starts this same file on that commit's source."""

import functools
import pickle
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from other_python import ask, serve

RELEASE = "3ee834a"
FEWEST_ROWS, SECONDS = 64, 6


@functools.cache
def _checkout() -> tempfile.TemporaryDirectory:
    """One for all cases, so that its loops are compiled once."""
    folder = tempfile.TemporaryDirectory()
    source = subprocess.check_output(["git", "archive", RELEASE, "src"])
    subprocess.run(["tar", "-xC", folder.name], input=source, check=True)
    return folder


def run(case, rules: dict, people, singles: int) -> tuple[float, int, float]:
    """The median seconds for one applicant, and how many of the people it did in how long."""
    file = Path(_checkout().name, "job.pkl")
    file.write_bytes(pickle.dumps((case.model, case.train, rules, case.threshold, people, singles)))
    ask(Path(sys.executable), __file__, file, file.with_name("src"))
    return pickle.loads(file.read_bytes())


def _main(file: Path) -> None:
    import expect_recourse as er

    assert Path(er.__file__).is_relative_to(file.parent)
    model, train, rules, threshold, people, singles = pickle.loads(file.read_bytes())
    features = er.Features.from_data(train, rules)

    def timed(some) -> float:
        start = time.perf_counter()
        er.advise(model, some, features, 0.1, threshold=threshold)
        return time.perf_counter() - start

    timed(people.head(2))
    one = statistics.median(timed(people.iloc[[row]]) for row in range(singles))
    rows, seconds = FEWEST_ROWS, timed(people.head(FEWEST_ROWS))
    if seconds < SECONDS / 3:
        rows = min(len(people), int(rows * SECONDS / seconds))
        seconds = timed(people.head(rows))
    file.write_bytes(pickle.dumps((one, rows, seconds)))


if __name__ == "__main__":
    serve(_main)

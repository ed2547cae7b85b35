"""Give jobs to a script under another Python. It stays alive, since its imports take seconds."""

import contextlib
import functools
import os
import subprocess
import sys
from collections.abc import Callable
from pathlib import Path


@functools.cache
def _process(python: Path, script: str, source: Path | None) -> subprocess.Popen:
    environment = os.environ | ({"PYTHONPATH": str(source)} if source else {})
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    return subprocess.Popen([python, script], env=environment, text=True, **pipes)


def ask(python: Path, script: str, job: Path, source: Path | None = None) -> None:
    """Returns once the script has done the job at this path. It imports from `source` first."""
    process = _process(python, script, source)
    print(job, file=process.stdin, flush=True)
    if f"{job}\n" not in process.stdout:
        raise RuntimeError(f"{script} failed.")


def serve(work: Callable[[Path], None]) -> None:
    for line in sys.stdin:
        with contextlib.redirect_stdout(sys.stderr):
            work(Path(line.rstrip("\n")))
        print(line, end="", flush=True)

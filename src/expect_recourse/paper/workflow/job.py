"""How a job of the workflow reports what went wrong."""

import gc
import os
import sys
from types import TracebackType


class InputError(ValueError):
    """A fault in the user's files or settings. The message says what to do."""


def log_to(path: str) -> None:
    """Start a job: send all output of this process, and of those it starts, to its log."""
    gc.freeze()  # see workflow/startup/sitecustomize.py
    gc.enable()
    log = os.open(path, os.O_WRONLY | os.O_CREAT | os.O_TRUNC, 0o666)
    os.dup2(log, sys.stdout.fileno())
    os.dup2(log, sys.stderr.fileno())
    sys.excepthook = _report


def _report(kind: type[BaseException], error: BaseException, trace: TracebackType | None) -> None:
    if isinstance(error, InputError):
        print(f"Error: {error}", file=sys.stderr)
    else:
        sys.__excepthook__(kind, error, trace)

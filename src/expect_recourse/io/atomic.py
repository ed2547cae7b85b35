"""Write a file whole or not at all."""

import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path


@contextmanager
def atomic_path(path: str | os.PathLike[str]) -> Iterator[Path]:
    """Yield a scratch path with the same suffix; it replaces `path` if the block succeeds.

    A file that is replaced keeps its mode.
    """
    final = Path(path).resolve()  # through a link, as a plain write would go
    final.parent.mkdir(parents=True, exist_ok=True)
    scratch = final.with_name(f".{final.stem}.{os.getpid()}.partial{Path(path).suffix}")
    try:
        if final.exists():  # what was private is so from the first byte
            scratch.touch(0o600)
        yield scratch
        if final.exists():
            shutil.copymode(final, scratch)
        scratch.replace(final)
    finally:
        scratch.unlink(missing_ok=True)

"""numba, set up the same way for every kernel."""

import zlib
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numba

_SOURCES = zlib.crc32(b"".join(map(Path.read_bytes, sorted(Path(__file__).parent.glob("*.py")))))


def compiled(**options: Any) -> Callable[[Callable[..., Any]], Any]:
    options = {"nogil": True, "error_model": "numpy", **options}

    def decorate(function: Callable[..., Any]) -> Any:
        # numba's cache notices a change to a kernel's own file only, so its name covers the others.
        function.__qualname__ += f"_{_SOURCES:x}"
        try:
            return numba.njit(function, cache=True, **options)
        except RuntimeError:  # no folder for the cache can be written, as in many containers
            return numba.njit(function, **options)

    return decorate


def lean(**options: Any) -> Callable[[Callable[..., Any]], Any]:
    """For a kernel that makes no array. Counting references would take much of its time."""
    return compiled(_nrt=False, **options)

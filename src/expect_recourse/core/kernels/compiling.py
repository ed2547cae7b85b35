"""numba, set up the same way for every kernel."""

from collections.abc import Callable
from typing import Any

import numba


def compiled(**options: Any) -> Callable[[Callable[..., Any]], Any]:
    def decorate(function: Callable[..., Any]) -> Any:
        try:
            return numba.njit(function, nogil=True, cache=True, **options)
        except RuntimeError:  # no folder for the cache can be written, as in many containers
            return numba.njit(function, nogil=True, **options)

    return decorate

"""Select among the values of each row, without sorting them."""

import numpy as np

from expect_recourse.core.kernels.compiling import compiled, lean

_MOST_SAMPLES = 16


@compiled()
def quantiles(values: np.ndarray, shares: np.ndarray) -> np.ndarray:
    """[n, q]: the values [n, S] with these shares [n, q] of their row below. None may be NaN."""
    found, space = np.empty(shares.shape, values.dtype), np.empty(values.shape[1] + 1, values.dtype)
    for row in range(len(values)):
        for q in range(shares.shape[1]):
            rank = min(int(shares[row, q] * values.shape[1]), values.shape[1] - 1)
            found[row, q] = _select(values[row], rank, space)
    return found


@compiled()
def nearest_to_zero(values: np.ndarray, count: int) -> np.ndarray:
    """[n, count]: where each row's smallest values are, whatever their sign."""
    among = values.shape[1]
    found, gaps = np.empty((len(values), count), np.int64), np.empty(among, values.dtype)
    space = np.empty(among + 1, values.dtype)
    for row in range(len(values)):
        for s in range(among):
            gaps[s] = abs(values[row, s]) if values[row, s] == values[row, s] else np.inf
        widest, taken = _select(gaps, count - 1, space), 0
        ties = count - _counts(gaps, widest)[0]
        for s in range(among):
            if gaps[s] <= widest and (gaps[s] < widest or ties):
                found[row, taken], taken, ties = s, taken + 1, ties - (gaps[s] == widest)
    return found


@lean()
def _select(values: np.ndarray, rank: int, space: np.ndarray) -> float:
    """Quickselect, without a branch to predict. A rank near an end gets a pivot near that end."""
    while True:
        size, pivot = len(values), values[len(values) // 2]
        is_low = 2 * rank < size
        samples = min(_MOST_SAMPLES, size // (3 * min(rank + 1, size - rank)))
        for x in values[:samples]:
            pivot = min(pivot, x) if is_low else max(pivot, x)
        (under, not_over), kept = _counts(values, pivot), np.uint64(0)
        if under <= rank < not_over or not_over == under:
            return float(pivot)
        if rank < under:
            for s in range(size):
                space[kept] = x = values[s]
                kept += np.uint64(x < pivot)
        else:
            for s in range(size):
                space[kept] = x = values[s]
                kept += np.uint64(x > pivot)
            rank -= not_over
        values = space[: max(1, int(np.int64(kept)))]


@lean()
def _counts(values: np.ndarray, pivot: float) -> tuple[int, int]:
    """How many are under the pivot, and how many are not over it."""
    under = not_over = 0
    for s in range(len(values)):
        under, not_over = under + (values[s] < pivot), not_over + (values[s] <= pivot)
    return under, not_over

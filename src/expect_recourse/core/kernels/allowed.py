"""The nearest allowed changes. `core.grid` and `core.actions` explain the arrays."""

import numpy as np

from expect_recourse.core.kernels.compiling import compiled


@compiled(inline="always")
def floor(amount: float, step: float, phase: float, eps: float) -> float:
    if step == 0:
        return amount
    steps = (amount - phase) / step
    # 0.3 / 0.1 is just under 3 in floating point, and still means three steps.
    below: float = np.floor(steps + min(4 * eps * abs(steps), 0.01)) * step + phase
    return 0.0 if below < 0 <= amount else below


@compiled(inline="always")
def ceil(amount: float, step: float, phase: float, eps: float) -> float:
    below: float = floor(-amount, step, step - phase if phase > 0 else 0.0, eps)
    return -below


@compiled(inline="always")
def clamp(amount: float, least: float, most: float) -> float:
    """It passes on a NaN."""
    amount = least if amount < least else amount
    return most if amount > most else amount


@compiled(inline="always")
def _nearest(amount: float, step: float, phase: float, eps: float) -> float:
    below: float = floor(amount + step / 2 * (phase == 0), step, phase, eps)
    if phase == 0:
        return below
    above: float = ceil(amount, step, phase, eps)
    return below if amount - below < above - amount else above


@compiled(inline="always")
def written(origin: float, shift: float, power: float, eps: float) -> float:
    """Their sum, or the multiple of 1 / `power` that it is but for rounding errors."""
    target = origin + shift
    tidy: float = np.rint(target * power) / power
    is_near = abs(tidy - target) <= 8 * eps * (abs(origin) + abs(shift))
    return tidy if is_near and shift != 0 else target


@compiled()
def all_written(
    origin: np.ndarray, shifts: np.ndarray, power: np.ndarray, eps: float
) -> np.ndarray:
    """[n, m, d]"""
    found = np.empty_like(shifts)
    for row in range(len(shifts)):
        for m in range(shifts.shape[1]):
            for j in range(len(power)):
                found[row, m, j] = written(origin[row, j], shifts[row, m, j], power[j], eps)
    return found


@compiled()
def onto_grid(
    amounts: np.ndarray, step: np.ndarray, phase: np.ndarray, way: int, eps: float
) -> np.ndarray:
    """Round amounts [n, m, d] down (-1), up (1) or to the nearest (0)."""
    found = amounts.copy()
    for j in np.flatnonzero(step):
        for row in range(len(amounts)):
            size, start = step[j], phase[row, j] if len(phase) else 0.0
            for m in range(amounts.shape[1]):
                x = amounts[row, m, j]
                if way == 0:
                    found[row, m, j] = _nearest(x, size, start, eps)
                else:
                    rounded = floor(x, size, start, eps) if way < 0 else ceil(x, size, start, eps)
                    found[row, m, j] = rounded
    return found


@compiled()
def projected(
    changes: np.ndarray,
    origin: np.ndarray,
    least: np.ndarray,
    most: np.ndarray,
    step: np.ndarray,
    phase: np.ndarray,
    runs: np.ndarray,
    weights: np.ndarray,
    limit: int,
    eps: float,
) -> np.ndarray:
    """Changes [n, m, d], each feature at its nearest value, and only the `limit` dearest kept."""
    found, sizes = np.empty_like(changes), np.empty(len(runs))
    held, left = np.empty_like(step), np.empty_like(step)
    levels = np.flatnonzero(runs[:, 2])
    stepped = np.array([j for j, _, is_category in runs if step[j] > 0 and not is_category])
    for row in range(len(changes)):
        start, low, high = origin[row], least[row], most[row]
        for j in range(len(step)):
            held[j], left[j] = -np.inf if start[j] + high[j] < 0.5 else start[j], 0 - start[j]
        for m in range(changes.shape[1]):
            asked, given = changes[row, m], found[row, m]
            for j in range(len(step)):
                given[j] = clamp(asked[j], low[j], high[j])
            for j in stepped:
                given[j] = _nearest(given[j], step[j], phase[row, j] if len(phase) else 0.0, eps)
            for f in levels:
                level, top = runs[f, 0], -np.inf
                for j in range(level, runs[f, 1]):
                    share, given[j] = held[j] + given[j], left[j]
                    level, top = j if share > top else level, max(top, share)
                # A row that is at none of the levels has them all barred, and stays as it is.
                given[level] += top > -np.inf
            if limit < len(runs):
                _keep_dearest(given, runs, weights, limit, sizes)
    return found


@compiled()
def _keep_dearest(
    change: np.ndarray, runs: np.ndarray, weights: np.ndarray, limit: int, sizes: np.ndarray
) -> None:
    for f in range(len(runs)):
        sizes[f] = 0
        for j in range(runs[f, 0], runs[f, 1]):
            sizes[f] += abs(change[j]) * weights[j]
    for _ in range(limit):
        sizes[sizes.argmax()] = -1
    for f in range(len(runs)):
        if sizes[f] >= 0:
            change[runs[f, 0] : runs[f, 1]] = 0

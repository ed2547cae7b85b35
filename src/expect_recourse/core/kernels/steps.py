"""The limits on each move of `solvers.gradient.local`, and when it stops.

`room` is `ActionSet.arrays`, and `tangent` the parts of a `Tangent`.
"""

from typing import Any

import numpy as np

from expect_recourse.core.kernels.allowed import ceil, floor
from expect_recourse.core.kernels.compiling import compiled

# No single step costs more than this, which matters only where a feature has no bounds.
_LONGEST_STEP = 100.0
_GROWTH = 1.25
# A short move costs less than this share of the plan.
_SHORT = 0.4
# A row that cannot reach its margin stops when a move closes less than this share of the gap.
_STUCK = 0.02
# In steps: a column with less room than this is a switch, and one held to this stays put.
_SWITCH_ROOM, _UNDER_A_STEP = 1.5, 0.9


@compiled(inline="always")
def _is_switch(room: Any, row: int, j: int) -> bool:
    """It has only two values, as a category's column has."""
    return bool(room[2][row, j] - room[1][row, j] < _SWITCH_ROOM * room[3][j])


@compiled()
def first_radius(room: Any, tangent: Any, weights: np.ndarray, reach: np.ndarray) -> np.ndarray:
    """From each row's `reach` in units of cost, or without one (NaN) from its whole room."""
    (value, slope, spread, aim, _), radius = tangent, np.empty_like(room[0])
    for row in range(len(radius)):
        worth = 1e-12
        for j in range(len(weights)):
            worth = max(worth, abs(slope[row, j]) / weights[j])
        # The limits must leave room to close the gap, or a dearer feature would be used for it.
        needed = 2 * min(aim[row] - value[row], spread[row]) / worth
        is_given = reach[row] == reach[row]
        for j in range(len(weights)):
            if not _is_switch(room, row, j):
                radius[row, j] = max(reach[row] if is_given else _LONGEST_STEP, needed) / weights[j]
            else:  # it is hard to take back, so it is not thrown on the first tangent's word alone
                radius[row, j] = reach[row] / weights[j] if is_given else _UNDER_A_STEP * room[3][j]
    return radius


@compiled()
def region(
    room: Any, tangent: Any, change: np.ndarray, radius: np.ndarray, eps: float
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The least and most changes within the radius, and the score that the next one needs."""
    (_, least, most, step, phase, _), (value, slope, _, aim, _) = room, tangent
    low, high, need = np.empty_like(change), np.empty_like(change), aim - value
    for row in range(len(change)):
        for j in range(len(step)):
            far = floor(radius[row, j], step[j], 0.0, eps)
            low[row, j] = max(least[row, j], change[row, j] - far)
            high[row, j] = min(most[row, j], change[row, j] + far)
            if len(phase):
                low[row, j] = ceil(low[row, j], step[j], phase[row, j], eps)
                high[row, j] = floor(high[row, j], step[j], phase[row, j], eps)
            need[row] += slope[row, j] * change[row, j]
    return low, high, need


@compiled()
def verdicts(
    room: Any,
    tangent: Any,
    changes: np.ndarray,
    costs: np.ndarray,
    reached: np.ndarray,
    fell_short: np.ndarray,
    tolerance: float,
) -> np.ndarray:
    """The rows that go on. `changes` and their `costs` are the old one, the new one and the move.

    Where a move is small enough to trust, the old change, its cost and its margin become the new.
    """
    (value, slope, _, aim, trust), going = tangent, np.empty(len(reached), np.bool_)
    for row in range(len(going)):
        gain, turnover = 0.0, 0.0
        # A tangent says little about a long move, however small the gain that it predicts.
        is_short = costs[2, row] < _SHORT * costs[1, row]
        for j in range(slope.shape[1]):
            own = slope[row, j] * changes[2, row, j]
            gain, turnover = gain + own, turnover + abs(own)
            is_short &= changes[2, row, j] == 0 or not _is_switch(room, row, j)
        is_trusted = reached[row] and is_short and turnover < trust[row]
        is_settled = value[row] > 0 and costs[1, row] >= costs[0, row] * (1 - tolerance)
        is_stuck = fell_short[row] and not reached[row] and gain <= -_STUCK * value[row]
        going[row] = not (is_trusted or is_settled or is_stuck)
        if is_trusted:
            value[row], costs[0, row] = aim[row], costs[1, row]
            for j in range(slope.shape[1]):
                changes[0, row, j] = changes[1, row, j]
    return going


@compiled()
def adapt_radius(
    room: Any, radius: np.ndarray, move: np.ndarray, last_move: np.ndarray, reached: np.ndarray
) -> None:
    """A column that turns back gets half as much. A category's columns all get the least."""
    step, runs = room[3], room[5]
    for row in range(len(radius)):
        for f in range(len(runs)):
            least = np.inf
            for j in range(runs[f, 0], runs[f, 1]):
                if move[row, j] * last_move[row, j] < 0:
                    least = min(least, max(abs(move[row, j]), abs(last_move[row, j])) / 2)
                else:  # where the limits keep the margin out of reach, it may take a step again
                    least = min(
                        least, max(radius[row, j] * _GROWTH, 0.0 if reached[row] else step[j])
                    )
            for j in range(runs[f, 0], runs[f, 1]):
                radius[row, j] = least

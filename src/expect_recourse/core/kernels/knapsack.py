"""The cheapest allowed change that raises a linear score by a given amount, row by row.

A number only ever moves the way that helps, and a category only to its best level. So each feature
is an item of a knapsack, with an amount of zero or more between two ends.
"""

import numpy as np

from expect_recourse.core.kernels.allowed import ceil, clamp
from expect_recourse.core.kernels.compiling import compiled, lean

# An item's gain for each unit, the weight of its cost, its grid, and the two as a ratio.
_GAIN, _WEIGHT, _STEP, _PHASE, _WORTH = range(5)
# A node's bounds on the amounts, and 1 for an item that counts against the limit even at zero.
_LOW, _HIGH, _COUNTED = range(3)


@compiled()
def cheapest_changes(
    slope: np.ndarray,
    need: np.ndarray,
    origin: np.ndarray,
    least: np.ndarray,
    most: np.ndarray,
    step: np.ndarray,
    phase: np.ndarray,
    runs: np.ndarray,
    weights: np.ndarray,
    terms: tuple[int, int, float, float, int],
    far: float,
) -> tuple[np.ndarray, np.ndarray]:
    """`terms` are the norm, the limit on items, the dtype's precision, and the gap and nodes of an
    `Effort`. `far` stands in for an infinite bound."""
    count = len(runs)
    changes, reached = np.zeros_like(slope), np.zeros(len(slope), np.bool_)
    items, queue, space = np.zeros((5, count)), np.empty((16, 3, count)), np.empty((4, count))
    ways, amounts = np.empty(count, np.int64), np.empty(count)
    for f in range(count):
        items[_WEIGHT, f] = weights[runs[f, 0]] * (1 + runs[f, 2]) ** (1 / terms[0])
        items[_STEP, f] = step[runs[f, 0]]
    for row in range(len(slope)):
        for f in range(count):
            j = runs[f, 0]
            if runs[f, 2]:
                ways[f], gain, top, low = -1, 0.0, -np.inf, 0.0
                for j in range(runs[f, 0], runs[f, 1]):
                    gain, low = gain - slope[row, j] * origin[row, j], low + (most[row, j] < -0.5)
                    if most[row, j] > 0.5 and slope[row, j] > top:
                        ways[f], top = j, slope[row, j]
                gain += top if ways[f] >= 0 else 0
                high = 1.0 if ways[f] >= 0 and gain > 0 else low
            else:
                aim = far if slope[row, j] > 0 else -far if slope[row, j] < 0 else 0.0
                end = clamp(aim, least[row, j], most[row, j])
                ways[f] = -1 if end < 0 else 1
                low, high = abs(clamp(0.0, least[row, j], most[row, j])), abs(end)
                gain, start = slope[row, j] * ways[f], phase[row, j] if len(phase) else 0.0
                items[_PHASE, f] = step[j] - start if start > 0 and end < 0 else start
            items[_GAIN, f], items[_WORTH, f] = gain, gain / items[_WEIGHT, f]
            queue[0, _LOW, f], queue[0, _HIGH, f], queue[0, _COUNTED, f] = low, high, low > 0
        reached[row], queue = _solve(items, need[row], terms, queue, space, amounts)
        for f in range(count):
            if not runs[f, 2]:
                changes[row, runs[f, 0]] = amounts[f] * ways[f]
            elif amounts[f] > 0:
                for j in range(runs[f, 0], runs[f, 1]):
                    changes[row, j] = (j == ways[f]) - origin[row, j]
    return changes, reached


@compiled()
def _solve(
    items: np.ndarray,
    need: float,
    terms: tuple[int, int, float, float, int],
    queue: np.ndarray,
    space: np.ndarray,
    amounts: np.ndarray,
) -> tuple[bool, np.ndarray]:
    """Branch and bound, breadth first from `queue[0]`. Returns whether the need is met, and the
    queue, which may have grown. If it is not met, `amounts` are those of the greatest gain."""
    norm, limit, eps, gap, most_nodes = terms
    relaxed, rounded, top = space[0], space[1], space[2]
    if not _greatest_gain(items, queue[0], limit, top) >= need or queue[0, _COUNTED].sum() > limit:
        _round_up(items, top, norm, eps, amounts)
        return False, queue
    bound = _relax(items, need, queue[0, _LOW], top, norm, space[3], relaxed)
    best = _round_up(items, relaxed, norm, eps, amounts)
    if limit >= len(amounts) and bound >= best * (1 - gap):
        return True, queue
    head, tail, made = 0, 1, 1
    while head < tail:
        if tail + 2 > len(queue):
            longer = np.empty((2 * (tail - head) + 16, 3, len(amounts)))
            for place in range(tail - head):
                _copy(queue[head + place], longer[place])
            queue, head, tail = longer, 0, tail - head
        node, head = queue[head], head + 1
        if _greatest_gain(items, node, limit, top) < need:
            continue
        bound = _relax(items, need, node[_LOW], node[_HIGH], norm, space[3], relaxed)
        cost, used = _round_up(items, relaxed, norm, eps, rounded), np.count_nonzero(relaxed)
        if cost < best and used <= limit:
            best = cost
            for f in range(len(amounts)):
                amounts[f] = rounded[f]
        if bound < best * (1 - gap) and made < 2 * most_nodes:
            _copy(node, queue[tail])
            _copy(node, queue[tail + 1])
            if _branch(items, relaxed, rounded, limit, used > limit, queue[tail], queue[tail + 1]):
                tail, made = tail + 2, made + 2
    return True, queue


@compiled(inline="always")
def _copy(node: np.ndarray, other: np.ndarray) -> None:
    for part in range(3):
        for f in range(node.shape[1]):
            other[part, f] = node[part, f]


@lean()
def _greatest_gain(items: np.ndarray, node: np.ndarray, limit: int, top: np.ndarray) -> float:
    """`top` gets the counted items, and the most rewarding others that the limit leaves."""
    is_limited, total = limit < len(top), 0.0
    for f in range(len(top)):
        top[f] = node[_LOW if is_limited and not node[_COUNTED, f] else _HIGH, f]
    for _ in range(limit - int(node[_COUNTED].sum()) if is_limited else 0):
        pick, reward = -1, 0.0
        for f in range(len(top)):
            if items[_GAIN, f] * (node[_HIGH, f] - top[f]) > reward:
                pick, reward = f, items[_GAIN, f] * (node[_HIGH, f] - top[f])
        if pick >= 0:
            top[pick] = node[_HIGH, pick]
    for f in range(len(top)):
        total += items[_GAIN, f] * top[f]
    return total


@lean()
def _relax(
    items: np.ndarray,
    need: float,
    low: np.ndarray,
    high: np.ndarray,
    norm: int,
    worth: np.ndarray,
    amounts: np.ndarray,
) -> float:
    """The optimum without steps and without the limit on items, and its cost."""
    gain, weight = items[_GAIN], items[_WEIGHT]
    for f in range(len(low)):
        amounts[f], need = low[f], need - gain[f] * low[f]
        worth[f] = items[_WORTH, f] if high[f] > low[f] else 0
    while need > 0 and norm == 1:  # fill the items in order of gain for their cost
        pick, most = -1, 0.0
        for f in range(len(low)):
            if worth[f] > most:
                pick, most = f, worth[f]
        if pick < 0:
            break
        amounts[pick], worth[pick] = min(high[pick], low[pick] + need / gain[pick]), 0
        need -= gain[pick] * (high[pick] - low[pick])
    # Amounts are a multiplier times a rate. In each round, those past one of their ends are held
    # there: the end that is passed by the greater gain (Bitran and Hax, 1981).
    is_open = need > 0 and norm == 2
    while is_open:
        rise, missing, under, over = 0.0, need, 0.0, 0.0
        for f in range(len(low)):
            if worth[f] > 0:
                rise, missing = rise + worth[f] ** 2, missing + gain[f] * low[f]
        for f in range(len(low)):
            if worth[f] > 0:
                amounts[f] = missing / rise * worth[f] / weight[f]
                under += gain[f] * max(0.0, low[f] - amounts[f])
                over += gain[f] * max(0.0, amounts[f] - high[f])
        is_open = False
        for f in range(len(low)):
            is_held = amounts[f] < low[f] if under >= over else amounts[f] > high[f]
            amounts[f] = clamp(amounts[f], low[f], high[f])
            if is_held:
                need, worth[f], is_open = need - gain[f] * (amounts[f] - low[f]), 0, True
    return _cost(weight, amounts, norm)


@lean()
def _round_up(
    items: np.ndarray, amounts: np.ndarray, norm: int, eps: float, rounded: np.ndarray
) -> float:
    for f in range(len(amounts)):
        rounded[f] = amounts[f] and ceil(amounts[f], items[_STEP, f], items[_PHASE, f], eps)
    return _cost(items[_WEIGHT], rounded, norm)


@compiled(inline="always")
def _cost(weight: np.ndarray, amounts: np.ndarray, norm: int) -> float:
    total = 0.0
    for f in range(len(amounts)):
        size = weight[f] * amounts[f]
        total += size if norm == 1 else size * size
    return total if norm == 1 else float(np.sqrt(total))


@lean()
def _branch(
    items: np.ndarray,
    relaxed: np.ndarray,
    rounded: np.ndarray,
    limit: int,
    is_crowded: bool,
    less: np.ndarray,
    more: np.ndarray,
) -> bool:
    """Split two copies of a node on the dearest fraction of a step or, with too many items, on
    using one."""
    item, most = -1, 0.0
    for f in range(len(relaxed)):
        claim = (rounded[f] - relaxed[f]) * items[_WEIGHT, f]
        claim = relaxed[f] * items[_GAIN, f] * (1 - less[_COUNTED, f]) if is_crowded else claim
        if claim > most:
            item, most = f, claim
    if item < 0:
        return False
    above = 0.0 if is_crowded else rounded[item]
    step = min(items[_STEP, item], above)
    if not is_crowded and above <= less[_LOW, item] + step / 2:
        return False  # rounding error must not make a child that equals its parent
    less[_HIGH, item] = max(above - step, less[_LOW, item])
    more[_LOW, item], more[_COUNTED, item] = min(above, more[_HIGH, item]), 1
    if more[_COUNTED].sum() >= limit:
        for f in range(len(relaxed)):
            more[_HIGH, f] *= more[_COUNTED, f]
    return True

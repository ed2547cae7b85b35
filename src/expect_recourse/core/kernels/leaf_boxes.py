"""Each leaf of an ensemble as the box of one person's allowed changes that ends in it.

A box has a `low` and a `high` for each feature. For a number they are allowed changes. For a
category `low` is the set of levels, as the bits of a whole number. `solvers.trees` has the arrays.
"""

from typing import Any

import numpy as np

from expect_recourse.core.kernels.allowed import written
from expect_recourse.core.kernels.compiling import compiled, lean
from expect_recourse.core.kernels.trees import rounded, side_at

_EPSILON = np.finfo(float).eps


@compiled()
def last_values_below(
    cuts: np.ndarray, slopes: np.ndarray, offsets: np.ndarray, ties: np.ndarray, is_float32: bool
) -> np.ndarray:
    """For each cut, the highest x whose input is on the same side of it as minus infinity's.

    Bisection follows `Trees.as_seen` to the last digit, float32 included.
    """
    found = (cuts - offsets) / slopes
    for k in range(len(cuts)):
        width = 4 * _EPSILON * (abs(cuts[k]) + abs(offsets[k])) / abs(slopes[k]) + 1e-300
        low = high = found[k]
        while abs(low) < 1e30 and _is_past(
            low, cuts[k], slopes[k], offsets[k], ties[k], is_float32
        ):
            high, low, width = low, low - width, 64 * width
        while abs(high) < 1e30 and not _is_past(
            high, cuts[k], slopes[k], offsets[k], ties[k], is_float32
        ):
            low, high, width = high, high + width, 64 * width
        for _ in range(100):
            middle = (low + high) / 2
            if not low < middle < high:
                break
            if _is_past(middle, cuts[k], slopes[k], offsets[k], ties[k], is_float32):
                high = middle
            else:
                low = middle
        found[k] = low
    return found


@compiled(inline="always")
def _is_past(x: float, cut: float, slope: float, offset: float, tie: float, single: bool) -> bool:
    seen: float = rounded(x * slope, offset, tie, single)
    return (seen > cut) == (slope > 0)


@compiled(inline="always")
def nearest(room: Any, row: int, f: int, low: float, high: float) -> tuple[float, float]:
    """The cheapest change in a feature's range, or the cheapest of its levels, and its price."""
    if room.level_count[f] == 0:
        change = min(max(0.0, low), high)
        size = abs(change) * room.weight[f]
        return change, size if room.norm == 1 else size * size
    levels, best, price = int(low), 0, np.inf
    for level in range(room.level_count[f]):
        if levels >> level & 1 and room.level_price[row, room.first[f] + level] < price:
            best, price = level, room.level_price[row, room.first[f] + level]
    return float(best), price


@lean()
def _ends_at(room: Any, row: int, column: int, cut: float) -> tuple[float, float]:
    """Of the changes that move a column: the last before it crosses a cut, and the first after."""
    f, factor, origin = room.mover[column], room.factor[column], room.origin[row, column]
    way, size = np.sign(factor), 1 + abs(cut) + abs(origin)
    exact, step, phase = (cut - origin) / factor, room.step[f], room.phase[row, f]
    if not abs(exact) < 1e30:
        return exact, exact
    gap = room.gap[row, column] * size / abs(factor)
    # The two sides must not share a point, or each tree could have it on its better side.
    before, after = exact - gap, np.nextafter(exact + gap, np.inf)
    if step > 0 and gap == 0:  # the one step that is nearest the cut may be on either side
        count = np.rint((exact - phase) / step)
        move = (count * step + phase) * factor
        power = room.power[column]
        value = written(origin, move, power, _EPSILON) if power > 0 else origin + move
        count -= (value > cut) == (way > 0)
        before, after = count * step + phase, (count + 1) * step + phase
    elif step > 0:
        before = np.floor((before - phase) / step) * step + phase
        after = np.ceil((after - phase) / step) * step + phase
    # No change is always allowed, and there is no doubt about its side.
    if (origin > cut) == (way > 0):
        return min(before, phase - step - 1e-300), min(after, 0.0)
    return max(before, 0.0), max(after, (phase if phase > 0 else step) + 1e-300)


@compiled()
def space_to_walk(features: int, depth: int) -> Any:
    """A box. What waits: a node, its depth, and a feature with its new range. How to undo each."""
    box, waiting = np.empty((2, features)), np.empty((4 * depth + 4, 3), np.int64)
    return box[0], box[1], waiting, np.empty((len(waiting), 4)), np.empty((depth + 2, 3))


@lean()
def list_leaves(
    nodes: Any, splits: Any, room: Any, row: int, budget: float, leaves: Any, space: Any
) -> int:
    """Fill `leaves` with those that a row reaches for less than the budget, tree by tree.

    Returns their number, or -1 if they do not fit.
    """
    roots, children, feature, value = nodes.roots, nodes.children, nodes.feature, nodes.value
    tree_of, values, prices, counts, lows, highs = leaves
    (low, high, waiting, ranges, undo), count = space, 0
    start_price = start_changes = 0.0
    for f in range(len(low)):
        low[f], high[f] = room.low[row, f], room.high[row, f]
        price = nearest(room, row, f, low[f], high[f])[1]
        start_price, start_changes = start_price + price, start_changes + (price > 0)
    for tree in range(len(roots)):
        node, depth, size, first = roots[tree], 0, 0, count
        price, changes = start_price, start_changes
        while True:
            j = feature[node]
            f = splits.owner[j] if j >= 0 else -1
            if j >= 0 and (f < 0 or room.is_stuck[row, f]):
                node = children[node, side_at(nodes, node, splits.seen[row, j])]
                continue
            if j < 0:
                if count == len(values):
                    return -1
                tree_of[count], values[count], prices[count] = (
                    tree,
                    splits.scale * value[node],
                    price,
                )
                counts[count] = changes
                for f in range(len(low)):
                    lows[f, count], highs[f, count] = low[f], high[f]
                count += 1
            else:
                old, start = nearest(room, row, f, low[f], high[f])[1], -np.inf
                for piece in range(splits.pieces[node]):
                    if room.level_count[f]:
                        left = splits.left_levels[node]
                        a, b = float(int(low[f]) & (~left if piece else left)), high[f]
                        side, is_empty = piece, a == 0
                    else:
                        column, stop, after = splits.column[j], np.inf, np.inf
                        place = (
                            piece if room.factor[column] > 0 else splits.pieces[node] - 1 - piece
                        )
                        if piece + 1 < splits.pieces[node]:
                            cut = splits.cuts[node, place if room.factor[column] > 0 else place - 1]
                            stop, after = _ends_at(room, row, column, cut)
                        a, b, start = max(low[f], start), min(high[f], stop), after
                        side, is_empty = splits.sides[node, place], a > b
                    if is_empty:
                        continue
                    new = nearest(room, row, f, a, b)[1]
                    more = changes + (new > 0) - (old > 0)
                    if price - old + new < budget and more <= room.limit:
                        waiting[size, 0], waiting[size, 1] = children[node, side], depth
                        waiting[size, 2], ranges[size, 0], ranges[size, 1] = f, a, b
                        ranges[size, 2], ranges[size, 3], size = price - old + new, more, size + 1
            size -= 1
            while depth > (waiting[size, 1] if size >= 0 else 0):
                depth -= 1
                f = int(undo[depth, 0])
                low[f], high[f] = undo[depth, 1], undo[depth, 2]
            if size < 0:
                break
            node, f = waiting[size, 0], waiting[size, 2]
            undo[depth, 0], undo[depth, 1], undo[depth, 2], depth = f, low[f], high[f], depth + 1
            low[f], high[f] = ranges[size, 0], ranges[size, 1]
            price, changes = ranges[size, 2], ranges[size, 3]
        if count == first:
            return 0
    return count


@compiled()
def deepest(children: np.ndarray, feature: np.ndarray, roots: np.ndarray) -> int:
    waiting, depths, size, most = np.empty(len(feature) + 1, np.int64), 0 * feature, len(roots), 0
    for place in range(size):
        waiting[place] = roots[place]
    while size:
        size -= 1
        node = waiting[size]
        most = max(most, depths[node])
        for side in range(2 * (feature[node] >= 0)):
            waiting[size], depths[children[node, side]] = children[node, side], depths[node] + 1
            size += 1
    return most


@compiled()
def levels_going_left(
    nodes: Any, places: np.ndarray, seen: np.ndarray, first: np.ndarray, count: np.ndarray
) -> np.ndarray:
    """As bits, for the splits at these places. `seen` [d, inputs] is each level's input."""
    found = np.zeros(len(places), np.int64)
    for k, node in enumerate(places):
        for level in range(count[k]):
            x = seen[first[k] + level, nodes.feature[node]]
            found[k] |= (1 - side_at(nodes, node, x)) << level
    return found

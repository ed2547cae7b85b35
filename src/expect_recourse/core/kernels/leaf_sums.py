"""The sum of an ensemble's leaves at many points of one person.

Those points share their frozen inputs and mostly lie close together, so at most nodes they all go
the same way. They go down each tree as a group, which divides only at a split that falls within
their range. A group is a set of bits. All the trees advance together, without a branch to predict.

Many trees make the same test, and share its two groups. Any other new group is its parent less its
sibling, so it can hand its leaves' values on to those, and far fewer groups have to be added up.
"""

from typing import Any

import numpy as np

from expect_recourse.core.kernels.compiling import compiled, lean
from expect_recourse.core.kernels.trees import seen_as, side_at
from expect_recourse.core.kernels.words import above, add_where

_WORDS, _TREES = 8, 512
_POINTS = 64 * _WORDS
# Rows of one person with no more points than this go down the trees together.
_FEW_POINTS = 64
_ONE, _GROUP = np.uint64(1), np.uint64(32)
# A kernel that is first called with a plain 0 is compiled for that number, and then again.
_ZERO: Any = np.int64(0)


@compiled()
def add_leaves(
    nodes: Any,
    view: Any,
    points: np.ndarray,
    columns: np.ndarray,
    values: np.ndarray,
    sums: np.ndarray,
) -> None:
    """For points [n, d] whose k columns take the values [n, k, S]. See `core.trees.View`."""
    (count, draws), inputs = sums.shape, view.slopes.shape[1]
    slopes, is_fixed = np.zeros((inputs, len(columns))), np.ones(points.shape[1], np.bool_)
    is_varied = np.zeros(inputs, np.bool_)
    for k, column in enumerate(columns):
        is_fixed[column] = False
        for j in range(inputs):
            slopes[j, k] = view.slopes[column, j]
            is_varied[j] |= slopes[j, k] != 0
    rests, moved, totals = (
        np.empty((_POINTS, inputs)),
        np.empty((inputs, _POINTS)),
        np.empty(_POINTS),
    )
    # Input j's range is at j + 1. No split is to one side of a leaf's, which is first.
    lows, highs = np.full(inputs + 1, np.nan), np.full(inputs + 1, np.nan)
    # A tree's groups are disjoint and never empty, so there are few enough.
    room = min(_TREES * _POINTS, len(nodes.feature)) + 2
    size = 2 * (room + nodes.tests)
    groups = np.empty((size, _WORDS), np.uint64), np.empty(size), np.empty((size, 2), np.uint32)
    lists, shared = (
        np.empty((5, max(room, nodes.tests)), np.uint64),
        np.zeros(nodes.tests, np.uint32),
    )
    row = _ZERO
    while row < count * (draws > 0):
        rows = _same_person(view.offsets, row, _POINTS // draws if draws <= _FEW_POINTS else 1)
        _rests(view.slopes, points[row : row + rows], is_fixed, rests)
        for first in range(0, draws, _POINTS):
            each = min(_POINTS, draws - first)
            for j in range(inputs):
                is_moved = is_varied[j]
                for r in range(1, rows):
                    is_moved |= rests[r, j] != rests[0, j]
                if not is_moved:
                    x = seen_as(
                        view, rests[0, j], view.offsets[row, j], view.ties[j], view.missing[j]
                    )
                    lows[j + 1] = highs[j + 1] = x
                    continue
                line = moved[j, : rows * each]
                own = rests[:rows, j], slopes[j], values[row : row + rows]
                _move(view, row, j, *own, first, line, lows[j + 1 :], highs[j + 1 :])
            totals[:], seen = 0, (lows, highs, moved, rows * each)
            for tree in range(0, len(nodes.roots), _TREES):
                made = _descend(
                    nodes, nodes.roots[tree : tree + _TREES], seen, groups, lists, shared
                )
                _add_up(groups, made, rows * each, totals)
            for r in range(rows):
                for s in range(each):
                    sums[row + r, first + s] += totals[r * each + s]
        row += rows


@lean()
def _same_person(offsets: np.ndarray, row: int, most: int) -> int:
    """How many rows, from this one on, have the very same offsets."""
    bits = offsets.view(np.int64)
    for other in range(row + 1, min(row + most, len(bits))):
        for j in range(bits.shape[1]):
            if bits[other, j] != bits[row, j]:
                return other - row
    return min(most, len(bits) - row)


@lean()
def _rests(slopes: np.ndarray, points: np.ndarray, is_fixed: np.ndarray, rests: np.ndarray) -> None:
    """What the fixed columns add to each input."""
    for row in range(len(points)):
        for j in range(slopes.shape[1]):
            rests[row, j] = 0
        for column in range(len(slopes)):
            for j in range(slopes.shape[1] * (is_fixed[column] and points[row, column] != 0)):
                rests[row, j] += points[row, column] * slopes[column, j]


@lean()
def _move(
    view: Any,
    row: int,
    j: int,
    rests: np.ndarray,
    slopes: np.ndarray,
    values: np.ndarray,
    first: int,
    inputs: np.ndarray,
    low: np.ndarray,
    high: np.ndarray,
) -> None:
    """One input at each point, and its range. If only some are missing, that is (-inf, NaN)."""
    offset, tie, mark, missing = view.offsets[row, j], view.ties[j], view.missing[j], 0
    each = len(inputs) // len(rests)
    for r in range(len(rests)):
        some = inputs[r * each : (r + 1) * each]
        for s in range(each):
            some[s] = rests[r]
        for k in range(len(slopes)):
            if slopes[k] != 0:
                slope, own = slopes[k], values[r, k, first : first + each]
                for s in range(each):
                    some[s] += slope * own[s]
    for s in range(len(inputs)):
        inputs[s] = seen_as(view, inputs[s], offset, tie, mark)
        missing += inputs[s] != inputs[s]
    if missing:
        low[0], high[0] = np.nan if missing == len(inputs) else -np.inf, np.nan
        return
    # As whole numbers in the same order, which the compiler can compare many at a time.
    bits, least, most = inputs.view(np.int64), np.iinfo(np.int64).max, np.iinfo(np.int64).min
    for s in range(len(bits)):
        least, most = min(least, _ordered(bits[s])), max(most, _ordered(bits[s]))
    low.view(np.int64)[0], high.view(np.int64)[0] = _ordered(least), _ordered(most)


@compiled(inline="always")
def _ordered(bits: int) -> int:
    return bits ^ (bits >> 63 & 0x7FFF_FFFF_FFFF_FFFF)


@lean()
def _descend(
    nodes: Any, roots: np.ndarray, seen: Any, groups: Any, lists: np.ndarray, shared: np.ndarray
) -> int:
    """Fill `groups` with each one's members, the sum of its leaves, and its parent and sibling if
    it hands that on. Returns their number. Group 0 is everyone.

    `shared` is the group that each test sends right, or 0 if nobody has asked. The next goes left.
    """
    (lows, highs, _, count), (members, sums, kin) = seen, groups
    going, halted, landed, tested = lists[0], lists[1], lists[2], lists[4]
    children, size, found, made, asked = nodes.children, len(roots), _ZERO, _ZERO + 1, 0
    for w in range(_WORDS):
        spare = np.uint64(min(63, max(0, 64 * (w + 1) - count)))
        members[0, w] = (~np.uint64(0) >> spare) * np.uint64(64 * w < count)
    for place in range(size):
        going[place] = roots[place]
    while size:
        stopped, found = _pass_on(nodes, lows, highs, lists, size, found)
        size = 0
        for place in range(stopped):
            node, group = np.uint32(halted[place]), np.uint32(halted[place] >> _GROUP)
            j, test = np.uint32(nodes.feature[node] + 1), np.uint32(nodes.test[node])
            if lows[j] == highs[j] or lows[j] != lows[j]:
                going[size], size = (
                    _at(children[node, side_at(nodes, node, lows[j])], group),
                    size + 1,
                )
                continue
            if not shared[test]:
                _test(nodes, node, seen, members, made)
                kin[made, 1], kin[made + 1, 0], kin[made + 1, 1] = 0, 0, made
                shared[test], tested[asked], asked, made = made, test, asked + 1, made + 2
            right = shared[test]
            ours, theirs, new = members[group], members[right], members[made : made + 2]
            lefts = rights = other_lefts = other_rights = np.uint64(0)
            for w in range(_WORDS):
                rights, lefts = rights | ours[w] & theirs[w], lefts | ours[w] & ~theirs[w]
                other_rights |= ~ours[w] & theirs[w]
                other_lefts |= ~(ours[w] | theirs[w]) & members[0, w]
            if not (lefts and rights):
                going[size], size = _at(children[node, np.uint8(lefts == 0)], group), size + 1
                continue
            on_right, on_left = (
                made if other_rights else right,
                made + 1 if other_lefts else right + 1,
            )
            going[size], going[size + 1] = (
                _at(children[node, 0], on_left),
                _at(children[node, 1], on_right),
            )
            size += 2
            if other_lefts | other_rights:
                for w in range(_WORDS):
                    new[0, w], new[1, w] = ours[w] & theirs[w], ours[w] & ~theirs[w]
                kin[made, 0], kin[made, 1] = group, 0 if other_lefts else on_left
                kin[made + 1, 0], kin[made + 1, 1], made = group, on_right, made + 2
    for place in range(asked):
        shared[tested[place]] = 0
    for place in range(made):
        sums[place] = 0
    for place in range(found):
        sums[landed[place] >> _GROUP] += nodes.value[np.uint32(landed[place])]
    return made


@compiled(inline="always")
def _at(node: int, group: int) -> np.uint64:
    return np.uint64(group) << _GROUP | np.uint64(node)


@lean()
def _pass_on(
    nodes: Any, lows: np.ndarray, highs: np.ndarray, lists: np.ndarray, size: int, found: int
) -> tuple[Any, Any]:
    """Take each group that is going down to a leaf, or to a split that may divide it.

    Stepping and sorting are loops apart: a store whose place is not known yet holds up later loads.
    """
    children, feature, threshold = nodes.children.reshape(-1), nodes.feature, nodes.threshold
    going, halted, landed, onward, stopped = lists[0], lists[1], lists[2], lists[3], np.uint64(0)
    while size:
        for place in range(size):
            node = np.uint64(np.uint32(going[place]))
            j, cut = np.uint32(feature[node] + 1), threshold[node]
            is_right = np.uint64(lows[j] > cut)
            child = going[place] - node + np.uint64(children[node + node + is_right])
            onward[place] = child & -(is_right | np.uint64(highs[j] <= cut))
        kept = np.uint64(0)
        for place in range(size):
            halted[stopped], passes = going[place], np.uint64(onward[place] > 0)
            going[kept], kept, stopped = onward[place], kept + passes, stopped + (passes ^ _ONE)
        size = int(np.int64(kept))
    kept, ended = np.uint64(0), np.uint64(found)
    for entry in halted[:stopped]:
        is_leaf = np.uint64(feature[np.uint32(entry)] < 0)
        halted[kept], landed[ended] = entry, entry
        kept, ended = kept + (is_leaf ^ _ONE), ended + is_leaf
    return np.int64(kept), np.int64(ended)


@lean()
def _test(nodes: Any, node: int, seen: Any, members: np.ndarray, right: int) -> None:
    """The points that a split sends right as one group, and the others as the next."""
    (_, highs, moved, count), j, cut = seen, nodes.feature[node], nodes.threshold[node]
    for w in range(_WORDS):
        bits = np.uint64(0)
        if cut != cut or highs[j + 1] != highs[j + 1]:  # levels, or some are missing
            for s in range(min(64, count - 64 * w)):
                bits |= np.uint64(side_at(nodes, node, moved[j, 64 * w + s])) << np.uint64(s)
        elif members[0, w]:
            bits = above(moved[j], 64 * w, cut)
        members[right, w], members[right + 1, w] = members[0, w] & bits, members[0, w] & ~bits


@lean()
def _add_up(groups: Any, made: int, count: int, totals: np.ndarray) -> None:
    members, sums, kin = groups
    for group in range(made - 1, -1, -1):
        parent, sibling = kin[group, 0], kin[group, 1]
        if group and sibling:
            sums[parent] += sums[group]
            sums[sibling] -= sums[group]
        elif sums[group]:
            for w in range(-(-count // 64)):
                add_where(totals, 64 * w, members[group, w], sums[group])

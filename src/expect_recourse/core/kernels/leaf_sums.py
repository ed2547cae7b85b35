"""The sum of an ensemble's leaves at many points of one person.

Those points share their frozen inputs and mostly lie close together, so at most nodes they all go
the same way. They go down each tree as a group, which divides only at a split that falls within
their range. A group is a set of bits. All the trees advance together, without a branch to predict.
"""

from typing import Any

import numpy as np

from expect_recourse.core.kernels.compiling import compiled, lean
from expect_recourse.core.kernels.trees import seen_as, side_at

_WORDS, _TREES = 8, 128
_POINTS = 64 * _WORDS
_ONE = np.uint64(1)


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
    count = view.slopes.shape[1]
    slopes = np.ascontiguousarray(view.slopes[columns].T)
    is_moved = np.array([slopes[j].any() for j in range(count)], np.bool_)
    slot, rest = np.cumsum(is_moved) - 1, np.empty(count)
    moved = np.zeros((is_moved.sum(), _POINTS))
    # A leaf's input is the last, whose range no split is to one side of.
    ranges = np.full((count + 1, 2), np.nan)
    # A tree's groups are disjoint and never empty, so there are few enough.
    room = min(_TREES * min(_POINTS, sums.shape[1]), len(nodes.feature)) + 2
    groups, lists = np.empty((2 * room, _WORDS), np.uint64), np.empty((3, room, 2), np.uint32)
    words, leaves = np.empty(room, np.uint64), np.empty((2, room))
    for row in range(len(sums)):
        point = points[row].copy()
        point[columns], rest[:] = 0, 0
        for column in range(len(point)):
            for j in range(count * (point[column] != 0)):
                rest[j] += point[column] * view.slopes[column, j]
        for first in range(0, sums.shape[1], _POINTS):
            totals = sums[row, first : first + _POINTS]
            for j in range(count):
                if is_moved[j]:
                    inputs = moved[slot[j], : len(totals)]
                    _move(view, row, j, rest[j], slopes[j], values[row], first, inputs, ranges)
                else:
                    x = seen_as(view, rest[j], view.offsets[row, j], view.ties[j], view.missing[j])
                    ranges[j, 0] = ranges[j, 1] = x
            for tree in range(0, len(nodes.roots), _TREES):
                roots = nodes.roots[tree : tree + _TREES]
                found = _descend(nodes, roots, ranges, slot, moved, len(totals), groups, lists)
                _add_up(nodes.value, lists[2, :found], groups, words, leaves, totals)


@lean()
def _move(
    view: Any,
    row: int,
    j: int,
    rest: float,
    slopes: np.ndarray,
    values: np.ndarray,
    first: int,
    inputs: np.ndarray,
    ranges: np.ndarray,
) -> None:
    """One input at each point, and its range. With a missing one, that is the whole line."""
    for s in range(len(inputs)):
        inputs[s] = rest
    for k in range(len(slopes)):
        if slopes[k] != 0:
            slope, own = slopes[k], values[k, first : first + len(inputs)]
            for s in range(len(inputs)):
                inputs[s] += slope * own[s]
    offset, tie, mark, missing = view.offsets[row, j], view.ties[j], view.missing[j], 0
    for s in range(len(inputs)):
        inputs[s] = seen_as(view, inputs[s], offset, tie, mark)
        missing += inputs[s] != inputs[s]
    if missing:
        is_all = missing == len(inputs)
        ranges[j, 0], ranges[j, 1] = (np.nan, np.nan) if is_all else (-np.inf, np.inf)
        return
    # As whole numbers in the same order, which the compiler can compare many at a time.
    bits, low, high = inputs.view(np.int64), np.iinfo(np.int64).max, np.iinfo(np.int64).min
    for s in range(len(bits)):
        low, high = min(low, _ordered(bits[s])), max(high, _ordered(bits[s]))
    ends = ranges[j].view(np.int64)
    ends[0], ends[1] = _ordered(low), _ordered(high)


@compiled(inline="always")
def _ordered(bits: int) -> int:
    return bits ^ (bits >> 63 & 0x7FFF_FFFF_FFFF_FFFF)


@lean()
def _descend(
    nodes: Any,
    roots: np.ndarray,
    ranges: np.ndarray,
    slot: np.ndarray,
    moved: np.ndarray,
    count: int,
    groups: np.ndarray,
    lists: np.ndarray,
) -> int:
    """Fill `lists[2]` with leaves and their groups, and return how many. Group 0 is everyone."""
    children, feature, threshold = nodes.children, nodes.feature, nodes.threshold
    going, halted, landed = lists[0], lists[1], lists[2]
    used, size, found, made = -(-count // 64), len(roots), 0, 1
    for w in range(used):
        groups[0, w] = ~np.uint64(0) >> np.uint64(max(0, 64 * (w + 1) - count))
    for place in range(size):
        going[place, 0], going[place, 1] = roots[place], 0
    while size:
        stopped = 0
        while size:
            kept = 0
            for place in range(size):
                node, group = going[place, 0], going[place, 1]
                j, cut = feature[node], threshold[node]
                is_right = ranges[j, 0] > cut
                passes = is_right | ((ranges[j, 1] <= cut) & (cut < np.inf))
                going[kept, 0], going[kept, 1] = children[node, np.uint8(is_right)], group
                halted[stopped, 0], halted[stopped, 1] = node, group
                landed[found, 0], landed[found, 1] = node, group
                kept, found = kept + passes, found + (j < 0)
                stopped += (j >= 0) & ~passes
            size = kept
        for place in range(stopped):
            node, group = halted[place, 0], halted[place, 1]
            j, cut = feature[node], threshold[node]
            going[size, 1] = group
            if not ranges[j, 0] < ranges[j, 1]:
                going[size, 0], size = children[node, side_at(nodes, node, ranges[j, 0])], size + 1
                continue
            k, rights, lefts = slot[j], np.uint64(0), np.uint64(0)
            for w in range(used):
                members, bits = groups[group, w], np.uint64(0)
                if members and cut == cut and ranges[j, 0] > -np.inf:
                    for s in range(np.uint64(min(64, count - 64 * w + 15 & ~15))):
                        bits |= np.uint64(moved[k, np.uint64(64 * w) + s] > cut) << s
                elif members:  # levels, or some are missing
                    for s in range(min(64, count - 64 * w)):
                        side = side_at(nodes, node, moved[k, 64 * w + s])
                        bits |= np.uint64(side) << np.uint64(s)
                groups[made, w], groups[made + 1, w] = members & ~bits, members & bits
                rights, lefts = rights | members & bits, lefts | members & ~bits
            divides = (lefts > 0) & (rights > 0)
            going[size, 0] = children[node, np.uint8(lefts == 0)]
            going[size, 1] = made if divides else group
            going[size + 1, 0], going[size + 1, 1] = children[node, 1], made + 1
            size, made = size + 1 + int(divides), made + 2 * int(divides)
    return found


@lean(fastmath={"reassoc", "nsz"})
def _add_up(
    value: np.ndarray,
    landed: np.ndarray,
    groups: np.ndarray,
    words: np.ndarray,
    leaves: np.ndarray,
    totals: np.ndarray,
) -> None:
    shared, partial, own, some = 0.0, 0, leaves[0], leaves[1]
    for place in range(len(landed)):
        leaf, group = value[landed[place, 0]], landed[place, 1]
        shared, own[partial], landed[partial, 1] = shared + leaf * (group == 0), leaf, group
        partial += group > 0
    for s in range(len(totals)):
        totals[s] += shared
    for first in range(0, len(totals) * (partial > 0), 64):
        count = 0
        for place in range(partial):
            words[count], some[count] = groups[landed[place, 1], first >> 6], own[place]
            count += words[count] > 0
        for s in range(first, min(first + 64, len(totals)), 4):
            a = b = c = d = 0.0
            bit = _ONE << np.uint64(s - first)
            for place in range(count):
                word, leaf = words[place], some[place]
                a += leaf if word & bit else 0.0
                b += leaf if word & bit << 1 else 0.0
                c += leaf if word & bit << 2 else 0.0
                d += leaf if word & bit << 3 else 0.0
            for place, total in enumerate((a, b, c, d)):
                if s + place < len(totals):
                    totals[s + place] += total

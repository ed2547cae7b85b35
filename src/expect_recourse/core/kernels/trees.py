"""The inner loops over a tree ensemble, whose arrays `core.trees.Nodes` explains.

One person's points share their frozen inputs and mostly lie close together, so at most nodes they
all go the same way. They go down each tree as a group, and are looked at one by one only at a split
that falls within their range.
"""

from typing import Any

import numpy as np

from expect_recourse.core.kernels.compiling import compiled

_POINTS_IN_CACHE = 2048


@compiled()
def add_leaves(
    nodes: Any, slot: np.ndarray, fixed: np.ndarray, moved: np.ndarray, sums: np.ndarray
) -> None:
    """Input j of point s is `moved[row, slot[j], s]`, or `fixed[row, j]` where the slot is -1."""
    roots, children, feature, threshold, missing_left, value, levels, goes_left = nodes
    lowest, highest = np.empty(moved.shape[1]), np.empty(moved.shape[1])
    order, spare = np.empty(_POINTS_IN_CACHE, np.uint32), np.empty(_POINTS_IN_CACHE, np.uint32)
    waiting = np.empty((_POINTS_IN_CACHE, 3), np.int64)  # groups are disjoint and never empty
    sides = np.empty(_POINTS_IN_CACHE)
    for row in range(len(sums)):
        for first in range(0, sums.shape[1], _POINTS_IN_CACHE):
            totals = sums[row, first : first + _POINTS_IN_CACHE]
            count, shared = len(totals), 0.0
            for j in range(len(lowest)):
                low, high = np.inf, -np.inf
                for x in moved[row, j, first : first + count]:
                    low, high = (min(low, x), max(high, x)) if x == x else (-np.inf, np.inf)
                lowest[j], highest[j] = low, high
            for s in range(count):
                order[s] = s
            for root in roots:
                node, start, stop, depth = root, 0, count, 0
                while True:
                    j, cut = feature[node], threshold[node]
                    if j < 0:
                        leaf = value[node]
                        if stop - start == count:
                            shared += leaf
                        else:
                            for point in order[start:stop]:
                                totals[point] += leaf
                        if depth == 0:
                            break
                        depth -= 1
                        node, start, stop = waiting[depth, 0], waiting[depth, 1], waiting[depth, 2]
                        continue
                    k = slot[j]
                    if k < 0 or lowest[k] == highest[k]:
                        x = fixed[row, j] if k < 0 else lowest[k]
                        if cut == cut and x == x:
                            node = children[node, int(x > cut)]
                        else:
                            node = children[node, _side(x, node, missing_left, levels, goes_left)]
                    elif highest[k] < cut or lowest[k] > cut:
                        node = children[node, int(lowest[k] > cut)]
                    else:
                        inputs, group = moved[row, k, first:], order[start:stop]
                        if cut != cut:
                            for point in group:
                                x = inputs[point]
                                sides[point] = _side(x, node, missing_left, levels, goes_left)
                            middle = start + _partition(sides, 0.5, False, group, spare)
                        else:
                            middle = start + _partition(
                                inputs, cut, missing_left[node], group, spare
                            )
                        if start < middle < stop:
                            waiting[depth, 0] = children[node, 1]
                            waiting[depth, 1], waiting[depth, 2] = middle, stop
                            depth, stop = depth + 1, middle
                        node = children[node, int(middle == start)]
            totals += shared


@compiled()
def highest_sums(nodes: Any, scale: float, lower: np.ndarray, upper: np.ndarray) -> np.ndarray:
    """Each row's sum of the best leaves that its box [n, inputs] reaches. NaN is missing."""
    roots, children, feature, threshold, missing_left, value, levels, goes_left = nodes
    sums, waiting = np.zeros(len(lower)), np.empty(len(feature) + 1, np.int64)
    for row in range(len(lower)):
        for root in roots:
            waiting[0], depth, best = root, 1, -np.inf
            while depth:
                depth -= 1
                node = waiting[depth]
                j, cut = feature[node], threshold[node]
                if j < 0:
                    best = max(best, scale * value[node])
                    continue
                low, high = lower[row, j], upper[row, j]
                if low != low or (cut != cut and low == high):
                    first = last = _side(low, node, missing_left, levels, goes_left)
                else:
                    first, last = int(low > cut), int(not high <= cut)
                for side in range(first, last + 1):
                    waiting[depth] = children[node, side]
                    depth += 1
            sums[row] += best
    return sums


@compiled(inline="always")
def _side(
    x: float, node: int, missing_left: np.ndarray, levels: np.ndarray, goes_left: np.ndarray
) -> int:
    """0 for left and 1 for right, for a missing input or the code of a level."""
    if x != x:
        return int(not missing_left[node])
    if x <= -1 or x >= levels[node, 1]:
        return 1
    return int(not goes_left[levels[node, 0] + int(x)])


@compiled(inline="always")
def _partition(
    inputs: np.ndarray, cut: float, missing_left: bool, group: np.ndarray, spare: np.ndarray
) -> int:
    """Put the points that go left first, and count them. No branch depends on a point."""
    lefts = rights = np.uint32(0)
    for point in group:
        x = inputs[point]
        goes_left = not x > cut if missing_left else x <= cut
        group[lefts] = spare[rights] = point
        lefts, rights = np.uint32(lefts + goes_left), np.uint32(rights + (not goes_left))
    rest = group[lefts:]
    for position in range(len(rest)):
        rest[position] = spare[position]
    return int(lefts)

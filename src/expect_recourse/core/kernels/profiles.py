"""What each input of a tree ensemble adds along its whole line."""

from typing import Any

import numpy as np

from expect_recourse.core.kernels.compiling import compiled, lean
from expect_recourse.core.kernels.trees import side_at

_BINS = 512


@compiled()
def summed_profiles(
    nodes: Any, inputs: np.ndarray, points: np.ndarray, values: np.ndarray
) -> np.ndarray:
    """The trees' sum over a few points [n, inputs, S], as each of k `inputs` in turn takes other
    values [n, k, M]. Lines are cut into bins, so this is not exact."""
    effects, waiting = np.zeros_like(values), np.empty((len(nodes.feature) + 1, 4), np.int64)
    rises, held = np.empty(_BINS + 2), np.empty(_BINS + 1)
    ranges = np.empty((points.shape[1], 2))
    for row in range(len(points)):
        for j in range(len(ranges)):
            ranges[j, 0], ranges[j, 1] = points[row, j].min(), points[row, j].max()
        for k in range(len(inputs)):
            if ranges[inputs[k], 0] < np.inf:  # an empty cell stays empty
                line = values[row, k], effects[row, k], rises, held
                _profile(nodes, inputs[k], points[row], ranges, waiting, *line)
    return effects


@lean()
def _profile(
    nodes: Any,
    free: int,
    points: np.ndarray,
    ranges: np.ndarray,
    waiting: np.ndarray,
    values: np.ndarray,
    effects: np.ndarray,
    rises: np.ndarray,
    held: np.ndarray,
) -> None:
    """The points go down each tree as a set of bits, with a stretch of the free input's bins."""
    children, feature, threshold = nodes.children, nodes.feature, nodes.threshold
    lowest, highest, count = np.inf, -np.inf, points.shape[1]
    for x in values:
        lowest, highest = min(lowest, x), max(highest, x)
    per_bin = _BINS / max(highest - lowest, 1e-300)
    for place in range(_BINS + 1):
        rises[place], held[place] = 0, np.inf
    for x in values:
        held[_bin(x, lowest, per_bin)] = x
    for root in nodes.roots:
        node, group, start, stop, size = root, (1 << count) - 1, 0, _BINS + 1, 0
        while size >= 0:
            j, cut = feature[node], threshold[node]
            if j < 0:
                members = 0
                for s in range(count):
                    members += group >> s & 1
                rises[start] += members * nodes.value[node]
                rises[stop] -= members * nodes.value[node]
                size -= 1
                node, group = waiting[size, 0], waiting[size, 1]
                start, stop = waiting[size, 2], waiting[size, 3]
            elif j == free:
                # The cut's own bin goes the way of a value that it holds: exact for whole numbers.
                edge = _bin(cut, lowest, per_bin)
                edge = min(max(edge + (held[edge] <= cut), start), stop)
                waiting[size, 0], waiting[size, 1] = children[node, 1], group
                waiting[size, 2], waiting[size, 3] = edge, stop
                size += (start < edge) & (edge < stop)
                node, stop = children[node, int(edge == start)], edge if edge > start else stop
            elif (ranges[j, 0] > cut) | (ranges[j, 1] <= cut):
                node = children[node, int(ranges[j, 0] > cut)]
            else:
                rights = 0
                for s in range(count):
                    rights |= side_at(nodes, node, points[j, s]) << s
                rights, lefts = group & rights, group & ~rights
                waiting[size, 0], waiting[size, 1] = children[node, 1], rights
                waiting[size, 2], waiting[size, 3] = start, stop
                size += (lefts > 0) & (rights > 0)
                node, group = children[node, int(lefts == 0)], lefts if lefts else rights
    for place in range(1, _BINS + 1):
        rises[place] += rises[place - 1]
    for m in range(len(values)):
        effects[m] = rises[_bin(values[m], lowest, per_bin)]


@compiled(inline="always")
def _bin(x: float, lowest: float, per_bin: float) -> int:
    place = (x - lowest) * per_bin
    return int(min(place, float(_BINS))) if place > 0 else 0

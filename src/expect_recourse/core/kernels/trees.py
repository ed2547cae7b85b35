"""What a tree ensemble makes of an input, and its best leaves. `core.trees` explains the arrays."""

from typing import Any

import numpy as np

from expect_recourse.core.kernels.compiling import compiled


@compiled(inline="always")
def rounded(product: float, offset: float, tie: float, is_float32: bool) -> float:
    """Their sum, as the library would see it."""
    seen = (product - (abs(product) + abs(offset)) * tie if tie else product) + offset
    return float(np.float64(np.float32(seen))) if is_float32 else seen


@compiled(inline="always")
def seen_as(view: Any, product: float, offset: float, tie: float, mark: float) -> float:
    seen: float = rounded(product, offset, tie, view.is_float32)
    return np.nan if seen == mark else seen


@compiled()
def all_seen(view: Any, products: np.ndarray) -> np.ndarray:
    """[n, S, inputs]"""
    seen = np.empty_like(products)
    for row, s, j in np.ndindex(products.shape):
        x, offset = products[row, s, j], view.offsets[row, j]
        seen[row, s, j] = seen_as(view, x, offset, view.ties[j], view.missing[j])
    return seen


@compiled()
def highest_sums(nodes: Any, scale: float, lower: np.ndarray, upper: np.ndarray) -> np.ndarray:
    """Each row's sum of the best leaves that its box [n, inputs] reaches. NaN is missing."""
    roots, children, feature, threshold, missing_left, value, levels, goes_left = nodes[:8]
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
def side_at(nodes: Any, node: int, x: float) -> int:
    """0 for left and 1 for right, for any input."""
    cut = nodes.threshold[node]
    if cut == cut and x == x:
        return int(x > cut)
    side: int = _side(x, node, nodes.missing_left, nodes.levels, nodes.goes_left)
    return side

"""The inner loop of a piecewise cubic."""

import numpy as np

from expect_recourse.core.kernels.compiling import compiled, lean

_FEW_PIECES = 48


@compiled()
def add_curve(
    knots: np.ndarray, coefficients: np.ndarray, values: np.ndarray, place: int, sums: np.ndarray
) -> None:
    """Add the curve at `values[:, place]` [n, S] to `sums`. See `core.additive.Curve`."""
    is_flat = len(coefficients) <= _FEW_PIECES and not coefficients[:, 1:].any()
    heights = np.empty(values.shape[2])
    for row in range(len(values)):
        if is_flat:
            _add_steps(knots, coefficients, values[row, place], heights, sums[row])
        else:
            _add_cubics(knots, coefficients, values[row, place], sums[row])


@lean()
def _add_steps(
    knots: np.ndarray,
    coefficients: np.ndarray,
    inputs: np.ndarray,
    heights: np.ndarray,
    sums: np.ndarray,
) -> None:
    """A pass for each piece, which the compiler can vectorise, as it cannot a search."""
    for piece in range(len(coefficients)):
        start, height = knots[piece], coefficients[piece, 0]
        for s in range(len(inputs)):
            heights[s] = height if (piece == 0) | (inputs[s] >= start) else heights[s]
    for s in range(len(inputs)):
        sums[s] += heights[s]


@lean()
def _add_cubics(
    knots: np.ndarray, coefficients: np.ndarray, inputs: np.ndarray, sums: np.ndarray
) -> None:
    for s in range(len(inputs)):
        x, piece, span = inputs[s], 0, len(coefficients)
        while span > 1:
            half = span >> 1
            piece += half * (knots[piece + half] <= x)
            span -= half
        t = min(1.0, max(0.0, (x - knots[piece]) / (knots[piece + 1] - knots[piece])))
        c = coefficients[piece]
        sums[s] += c[0] + t * (c[1] + t * (c[2] + t * c[3]))


@compiled()
def highest_between(
    knots: np.ndarray, coefficients: np.ndarray, slope: float, lows: np.ndarray, highs: np.ndarray
) -> np.ndarray:
    """The most that the curve plus `slope * x` reaches between each pair of ends [m]."""
    tops, last = np.full(len(lows), -np.inf), len(knots) - 2
    for m in range(len(lows)):
        first = max(0, min(last, np.searchsorted(knots, lows[m], "right") - 1))
        for piece in range(first, last + 1):
            start, width, c = knots[piece], knots[piece + 1] - knots[piece], coefficients[piece]
            if piece > first and start > highs[m]:
                break
            low = lows[m] if piece == first else start
            high = highs[m] if piece == last else min(highs[m], knots[piece + 1])
            # Besides the ends: the piece's own ends, and where the slope in t is zero.
            a, b, e = 3 * c[3], 2 * c[2], c[1] + slope * width
            q = -(b + np.copysign(np.sqrt(max(0.0, b * b - 4 * a * e)), b)) / 2
            for turn in (-np.inf, np.inf, 0.0, 1.0, q / a if a else 0.0, e / q if q else 0.0):
                x = min(high, max(low, start + turn * width))
                t = min(1.0, max(0.0, (x - start) / width))
                tops[m] = max(tops[m], c[0] + t * (c[1] + t * (c[2] + t * c[3])) + slope * x)
    return tops

"""The inner loop of a piecewise cubic."""

import numpy as np

from expect_recourse.core.kernels.compiling import compiled


@compiled()
def add_curve(
    knots: np.ndarray, coefficients: np.ndarray, values: np.ndarray, sums: np.ndarray
) -> None:
    """Add the curve at `values` [n, S] to `sums`. See `core.additive.Curve`."""
    last = len(knots) - 2
    for row in range(len(values)):
        inputs = values[row]
        # One person's points lie close together, so they need only a few of the pieces.
        first = max(0, min(last, np.searchsorted(knots, inputs.min(), "right") - 1))
        count = max(0, min(last, np.searchsorted(knots, inputs.max(), "right") - 1)) - first + 1
        for s in range(len(inputs)):
            x, piece, span = inputs[s], first, count
            while span > 1:
                half = span >> 1
                piece += half * (knots[piece + half] <= x)
                span -= half
            t = min(1.0, max(0.0, (x - knots[piece]) / (knots[piece + 1] - knots[piece])))
            c = coefficients[piece]
            sums[row, s] += c[0] + t * (c[1] + t * (c[2] + t * c[3]))

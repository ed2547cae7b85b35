"""A ReLU network of any depth at many points that lie close together.

At such points most units are always on or always off, and so fold into one affine map. Only those
that switch are computed point by point. They join the varied columns in a *basis*, of which every
later unit is an affine function. The result is exact, and the work is a tenth of a plain pass.
"""

from typing import Any

import numpy as np

from expect_recourse.core.kernels.compiling import compiled, lean

_POINTS = 512
_FAST = {"contract", "nnan", "nsz", "reassoc"}


@compiled()
def folded_logits(
    weights: Any, biases: Any, points: np.ndarray, columns: np.ndarray, values: np.ndarray
) -> np.ndarray:
    """[n, S], for points [n, d] whose k columns take the values [n, k, S].

    `weights` and `biases` are tuples with each layer's. A bias has one row, or n.
    """
    width, size, kind = 1, len(columns), points.dtype
    for weight in weights:
        width, size = max(width, weight.shape[1]), size + weight.shape[1]
    # Each member of the basis lies within its radius of zero. A unit is its centre plus its forms.
    basis, radii = np.empty((size, _POINTS), kind), np.empty(size, kind)
    forms, centres = np.empty((2, size, width), kind), np.empty((2, width), kind)
    factors, sources = (
        np.empty(size + points.shape[1], kind),
        np.empty(size + points.shape[1], np.int64),
    )
    space = np.empty(width, kind), np.empty(width, np.int64), factors, sources
    logits, point = np.empty((len(points), values.shape[2]), kind), np.empty(points.shape[1], kind)
    for row in range(len(points)):
        for first in range(0, values.shape[2], _POINTS):
            line, count = logits[row, first : first + _POINTS], len(columns)
            for j in range(len(point)):
                point[j], sources[j] = points[row, j], j
            for k, j in enumerate(columns):
                own = values[row, k, first : first + len(line)]
                point[j], radii[k] = _centred(own, basis[k], _ends(own))
                point[j] += 0 * _total(own)  # a NaN is passed on
                _copy(weights[0][j], forms[0, k])
            _copy(biases[0][row % len(biases[0])], centres[0])
            _add(centres[0, : weights[0].shape[1]], point, weights[0], sources, len(point))
            for layer in range(1, len(weights)):
                old, new, weight = 1 - layer % 2, layer % 2, weights[layer]
                _copy(biases[layer][row % len(biases[layer])], centres[new])
                units = (
                    centres[old, : len(weight)],
                    forms[old],
                    centres[new, : weight.shape[1]],
                    forms[new],
                )
                count = _fold(units, weight, basis, radii, count, len(line), space)
            last = 1 - len(weights) % 2
            _unit(line, centres[last, 0], forms[last], np.int64(0), basis, count, factors, sources)
    return logits


@lean()
def _fold(
    units: Any,
    weight: np.ndarray,
    basis: np.ndarray,
    radii: np.ndarray,
    count: int,
    draws: int,
    space: Any,
) -> int:
    """From one layer's centres and forms to the next one's. Returns the basis's new size."""
    (centres, forms, new_centres, new_forms), (reach, lit, factors, sources) = units, space
    size, on, width = count, 0, len(new_centres)
    for h in range(len(centres)):
        reach[h] = 0
    for u in range(count):
        for h in range(len(centres)):
            reach[h] += abs(forms[u, h]) * radii[u]
    for h in range(len(centres)):
        low, high, line = centres[h] - reach[h], centres[h] + reach[h], basis[size, :draws]
        if low < 0 < high:
            _unit(line, centres[h], forms, h, basis, count, factors, sources)
            low, high = _ends(line)
        if low < 0 < high:
            for s in range(draws):
                line[s] = max(line[s], 0)
            centres[h], radii[size] = _centred(line, line, (0 * high, high))
            _copy(weight[h], new_forms[size])
            size += 1
        elif high <= 0:
            centres[h] = 0
        else:
            lit[on], on = h, on + 1
    for h in range(len(centres)):
        sources[h] = h
    _add(new_centres, centres, weight, sources, len(centres))
    for u in range(count):
        for place in range(on):
            factors[place] = forms[u, lit[place]]
        for h in range(width):
            new_forms[u, h] = 0
        _add(new_forms[u, :width], factors, weight, lit, on)
    return size


@lean()
def _unit(
    line: np.ndarray,
    centre: float,
    forms: np.ndarray,
    h: int,
    basis: np.ndarray,
    count: int,
    factors: np.ndarray,
    sources: np.ndarray,
) -> None:
    for u in range(count):
        factors[u], sources[u] = forms[u, h], u
    for s in range(len(line)):
        line[s] = centre
    _add(line, factors, basis, sources, count)


@lean(fastmath={"contract"})
def _add(
    line: np.ndarray, factors: np.ndarray, rows: np.ndarray, sources: np.ndarray, count: int
) -> None:
    """Add so many `factors` times the rows at their `sources`, four in each pass."""
    for i in range(0, count - 3, 4):
        a, b, c, d = factors[i], factors[i + 1], factors[i + 2], factors[i + 3]
        p, q = rows[sources[i]], rows[sources[i + 1]]
        r, t = rows[sources[i + 2]], rows[sources[i + 3]]
        for s in range(len(line)):
            line[s] = line[s] + a * p[s] + b * q[s] + c * r[s] + d * t[s]
    for i in range(count - count % 4, count):
        a, p = factors[i], rows[sources[i]]
        for s in range(len(line)):
            line[s] += a * p[s]


@lean(fastmath=_FAST)
def _ends(line: np.ndarray) -> tuple[float, float]:
    low = high = line[0]
    for s in range(len(line)):
        low, high = line[s] if line[s] < low else low, line[s] if line[s] > high else high
    return low, high


@lean(fastmath={"reassoc"})
def _total(line: np.ndarray) -> float:
    total: float = 0 * line[0]
    for s in range(len(line)):
        total += line[s]
    return total


@compiled(inline="always")
def _centred(line: np.ndarray, out: np.ndarray, ends: tuple[float, float]) -> tuple[float, float]:
    """Its middle, which `out` gets the differences from, and its radius."""
    middle = (ends[0] + ends[1]) / 2
    for s in range(len(line)):
        out[s] = line[s] - middle
    return middle, ends[1] - middle


@compiled(inline="always")
def _copy(line: np.ndarray, out: np.ndarray) -> None:
    for s in range(len(line)):
        out[s] = line[s]

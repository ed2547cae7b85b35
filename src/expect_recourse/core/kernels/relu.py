"""The inner loops of sampling through a ReLU layer, fused so that no n*S*H numbers are stored."""

from collections.abc import Callable

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import pad

from expect_recourse.core.kernels.compiling import compiled

_DRAWS_IN_CACHE = 2048
_UNITS_AT_ONCE = 5
_COLUMNS_AT_ONCE = 4

_compiled = compiled(fastmath={"contract", "nnan", "nsz"})


@_compiled
def _shifted(
    sums: np.ndarray, first: np.ndarray, floors: np.ndarray, shifts: np.ndarray, v: np.ndarray
) -> None:
    for start in range(0, shifts.shape[1], _DRAWS_IN_CACHE):
        stop = start + _DRAWS_IN_CACHE
        for row in range(len(floors)):
            total = sums[row, start:stop]
            total[:] = first[row, 0]
            for h in range(0, len(v), _UNITS_AT_ONCE):
                v0, v1, v2, v3, v4 = v[h], v[h + 1], v[h + 2], v[h + 3], v[h + 4]
                f0, f1, f2 = floors[row, h], floors[row, h + 1], floors[row, h + 2]
                f3, f4 = floors[row, h + 3], floors[row, h + 4]
                s0, s1 = shifts[h, start:stop], shifts[h + 1, start:stop]
                s2, s3 = shifts[h + 2, start:stop], shifts[h + 3, start:stop]
                s4 = shifts[h + 4, start:stop]
                for s in range(len(total)):
                    total[s] = (
                        total[s]
                        + v0 * max(f0, s0[s])
                        + v1 * max(f1, s1[s])
                        + v2 * max(f2, s2[s])
                        + v3 * max(f3, s3[s])
                        + v4 * max(f4, s4[s])
                    )


@_compiled
def _varied(
    sums: np.ndarray,
    first: np.ndarray,
    inputs: np.ndarray,
    values: np.ndarray,
    w: np.ndarray,
    v: np.ndarray,
) -> None:
    size = _DRAWS_IN_CACHE // _COLUMNS_AT_ONCE
    partial, zeros = np.empty(size, sums.dtype), np.zeros(size, sums.dtype)
    for row in range(len(sums)):
        for start in range(0, sums.shape[1], size):
            stop = start + size
            total = sums[row, start:stop]
            total[:] = first[row, 0]
            for h in range(len(v)):
                floor, factor, before = -inputs[row, h], v[h], zeros
                for j in range(0, len(w), _COLUMNS_AT_ONCE):
                    w0, w1, w2, w3 = w[j, h], w[j + 1, h], w[j + 2, h], w[j + 3, h]
                    x0, x1 = values[row, j, start:stop], values[row, j + 1, start:stop]
                    x2, x3 = values[row, j + 2, start:stop], values[row, j + 3, start:stop]
                    if j + _COLUMNS_AT_ONCE == len(w):
                        for s in range(len(total)):
                            shift = before[s] + w0 * x0[s] + w1 * x1[s] + w2 * x2[s] + w3 * x3[s]
                            total[s] += factor * max(floor, shift)
                    elif j == 0:
                        for s in range(len(total)):
                            partial[s] = w0 * x0[s] + w1 * x1[s] + w2 * x2[s] + w3 * x3[s]
                        before = partial
                    else:
                        for s in range(len(total)):
                            partial[s] += w0 * x0[s] + w1 * x1[s] + w2 * x2[s] + w3 * x3[s]


# Both use relu(a + e) = a + max(-a, e). The first term, done in torch, also passes on any NaN.


def shifted_relu_sums(inputs: Tensor, shifts: Tensor, weight: Tensor, bias: Tensor) -> Tensor:
    """bias + relu(inputs[i] + shifts[:, s]) @ weight, for inputs [n, H] and shifts [H, S]."""
    first = torch.addmm(bias, inputs, weight)
    floors, outer = -inputs, weight[:, 0]
    if spare := -len(weight) % _UNITS_AT_ONCE:
        floors, outer = pad(floors, (0, spare)), pad(outer, (0, spare))
        shifts = pad(shifts, (0, 0, 0, spare))
    return _run(_shifted, shifts.shape[1], first, floors, shifts, outer)


def varied_relu_sums(
    inputs: Tensor, values: Tensor, inner: Tensor, weight: Tensor, bias: Tensor
) -> Tensor:
    """bias + relu(inputs[i] + values[i, :, s] @ inner) @ weight, for values [n, k, S]."""
    first = torch.addmm(bias, inputs, weight) + values[:, :, :1].sum(1) * 0
    if spare := -len(inner) % _COLUMNS_AT_ONCE if len(inner) else _COLUMNS_AT_ONCE:
        values, inner = pad(values, (0, 0, 0, spare)), pad(inner, (0, 0, 0, spare))
    return _run(_varied, values.shape[2], first, inputs, values, inner, weight[:, 0])


def _run(kernel: Callable[..., None], draws: int, first: Tensor, *others: Tensor) -> Tensor:
    sums = first.new_empty(len(first), draws)
    kernel(*(tensor.contiguous().numpy() for tensor in (sums, first, *others)))
    return sums

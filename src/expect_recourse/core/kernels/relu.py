"""The inner loops of sampling through a ReLU layer, fused so that no n*S*H numbers are stored."""

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import pad

from expect_recourse.core.arrays import as_array
from expect_recourse.core.kernels.compiling import compiled

_DRAWS_IN_CACHE = 2048
_UNITS_AT_ONCE = 5


@compiled(fastmath={"contract", "nnan", "nsz"})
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


@compiled()
def shares_on(inputs: np.ndarray, shifts: np.ndarray, numbers: np.ndarray) -> np.ndarray:
    """[n, H]: how often each unit is on, for inputs [n, H] under the shifts [S, H] of `numbers`."""
    shares, each = np.zeros_like(inputs), inputs.dtype.type(1 / numbers.shape[1])
    for row in range(len(inputs)):
        own, counts = inputs[row], shares[row]
        for number in numbers[row]:
            shift = shifts[number]
            for h in range(len(own)):
                counts[h] = counts[h] + each if own[h] + shift[h] > 0 else counts[h]
    return shares


def shifted_relu_sums(inputs: Tensor, shifts: Tensor, weight: Tensor, bias: Tensor) -> Tensor:
    """bias + relu(inputs[i] + shifts[:, s]) @ weight, for inputs [n, H] and shifts [H, S]."""
    # relu(a + e) = a + max(-a, e). The first term, done in torch, also passes on any NaN.
    first = torch.addmm(bias, inputs, weight)
    floors, outer = -inputs, weight[:, 0]
    if spare := -len(weight) % _UNITS_AT_ONCE:
        floors, outer = pad(floors, (0, spare)), pad(outer, (0, spare))
        shifts = pad(shifts, (0, 0, 0, spare))
    sums = first.new_empty(len(first), shifts.shape[1])
    _shifted(*map(as_array, (sums, first, floors, shifts, outer)))
    return sums

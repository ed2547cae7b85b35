"""Upper bounds on a network's logit over a box, from `lower` to `upper` [n, d]."""

from collections.abc import Iterator, Sequence

import torch
from torch import Tensor

from expect_recourse.core.activations import ACTIVATIONS, Activation, line_along

# So many are allowed for in each unit.
_ROUNDINGS = 64

Layers = Sequence[Tensor]


def highest_output(
    weights: Layers, biases: Layers, names: Sequence[Activation], lower: Tensor, upper: Tensor
) -> Tensor:
    """Intervals, passed from layer to layer."""
    low, high = _interval(lower, upper, weights[0], biases[0])
    for name, weight, bias in zip(names, weights[1:], biases[1:], strict=True):
        activate = ACTIVATIONS[name][0]
        low, high = _interval(activate(low), activate(high), weight, bias)
    return high[:, 0]


def plane_above(
    weights: Layers, biases: Layers, names: Sequence[Activation], lower: Tensor, upper: Tensor
) -> tuple[Tensor, Tensor]:
    """Each unit lies between two lines over its range, which are passed back."""
    ranges = list(_ranges(weights, biases, names, lower, upper))
    slope, offset = lower.new_ones(len(lower), 1), lower.new_zeros(len(lower))
    for layer in reversed(range(len(weights))):
        offset = offset + (slope * biases[layer]).sum(1)
        slope = slope @ weights[layer].T
        if layer:
            rise, lift = line_along(names[layer - 1], *ranges[layer - 1], slope > 0)
            slope, offset = slope * rise, offset + (slope * lift).sum(1)
    return slope, offset


def _ranges(
    weights: Layers, biases: Layers, names: Sequence[Activation], lower: Tensor, upper: Tensor
) -> Iterator[tuple[Tensor, Tensor]]:
    """Of each hidden layer's inputs over a box.

    Intervals forget that units move together. So each is also followed as a linear form in the
    columns, give or take a slack, and the tighter ends hold.
    """
    low, high = _interval(lower, upper, weights[0], biases[0])
    yield low, high
    if len(weights) < 3:
        return
    columns = (upper > lower).any(0).nonzero()[:, 0]
    forms = ((upper - lower) / 2)[:, columns, None] * weights[0][columns]
    centre, slack = (low + high) / 2, torch.zeros_like(low)
    for name, weight, bias in zip(names[:-1], weights[1:-1], biases[1:-1], strict=True):
        rise, over = line_along(name, low, high, low == low)
        under = 0 * over if name == "relu" else line_along(name, low, high, low != low)[1]
        rounding = _ROUNDINGS * torch.finfo(low.dtype).eps * (low.abs() + high.abs())
        centre = (rise * centre + (over + under) / 2) @ weight + bias
        slack = (rise * slack + (over - under) / 2 + rounding) @ weight.abs()
        forms = (forms * rise[:, None]) @ weight
        activate, reach = ACTIVATIONS[name][0], forms.abs().sum(1) + slack
        low, high = _interval(activate(low.clone()), activate(high.clone()), weight, bias)
        low, high = low.fmax(centre - reach), high.fmin(centre + reach)
        yield low, high


def _interval(low: Tensor, high: Tensor, weight: Tensor, bias: Tensor) -> tuple[Tensor, Tensor]:
    up, down = weight.clamp(min=0), weight.clamp(max=0)
    return low @ up + high @ down + bias, high @ up + low @ down + bias

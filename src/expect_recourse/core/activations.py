"""What may stand between a network's layers."""

from collections.abc import Callable
from typing import Literal

import torch
from torch import Tensor, nn

Activation = Literal["relu", "tanh", "logistic", "elu", "identity"]

# Each activation rises and works in place, and its slope is a function of its output.
ACTIVATIONS: dict[Activation, tuple[Callable[[Tensor], Tensor], Callable[[Tensor], Tensor]]] = {
    "relu": (torch.relu_, torch.sign),
    "tanh": (torch.tanh_, lambda output: 1 - output * output),
    "logistic": (torch.sigmoid_, lambda output: output * (1 - output)),
    "elu": (nn.functional.elu_, lambda output: output.clamp(max=0) + 1),
    "identity": (lambda value: value, torch.ones_like),
}


def line_along(
    name: Activation, low: Tensor, high: Tensor, is_above: Tensor
) -> tuple[Tensor, Tensor]:
    """The slope and offset of a line that stays above an activation, or below it, on a range."""
    activate, slope_of = ACTIVATIONS[name]
    if name == "relu":
        under, top, above = low.clamp(max=0), high.clamp(min=0), is_above.to(low)
        chord = top.div_(top - under).nan_to_num_(0)
        return (high + low).gt_(0).lerp_(chord, above), under.mul_(chord).mul_(above).neg_()
    bottom, top = activate(low.clone()), activate(high.clone())
    # Each of the others is nowhere flatter than at one of the ends.
    rise = slope_of(bottom).minimum(slope_of(top))
    return rise, torch.where(is_above, top - rise * high, bottom - rise * low)

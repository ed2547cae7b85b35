"""Adam (Kingma and Ba, 2015) for a batch whose rows can be dropped as they finish."""

from dataclasses import dataclass

import torch
from torch import Tensor

_MOMENTUM, _SECOND_MOMENTUM, _EPSILON = 0.9, 0.999, 1e-8


@dataclass
class Adam:
    moments: Tensor
    """[3, n, ...]: the gradients' mean, their mean square, and the highest that has been."""
    amsgrad: bool
    steps: int = 0

    @classmethod
    def for_changes(cls, like: Tensor, amsgrad: bool) -> "Adam":
        return cls(like.new_zeros(3, *like.shape), amsgrad)

    def step(self, change: Tensor, gradient: Tensor, *rates: Tensor) -> None:
        """Move `change` in place, at the product of the `rates`. Overwrites `gradient`."""
        self.steps += 1
        mean, square, peak = self.moments
        mean.lerp_(gradient, 1 - _MOMENTUM)
        square.lerp_(gradient.square_(), 1 - _SECOND_MOMENTUM)
        if self.amsgrad:
            square = torch.maximum(peak, square, out=peak)
        warm_up = (1 - _SECOND_MOMENTUM**self.steps) ** 0.5
        size = (square + (_EPSILON * warm_up) ** 2).rsqrt_()
        for rate in rates:
            size.mul_(rate)
        change.addcmul_(mean, size, value=-warm_up / (1 - _MOMENTUM**self.steps))

    def keep(self, rows: Tensor) -> None:
        self.moments = self.moments.index_select(1, rows)

"""The amounts by which a feature may change."""

from dataclasses import dataclass, replace
from typing import Self

import torch
from torch import Tensor

from expect_recourse.core.model import Rows, per_row


@dataclass(frozen=True)
class Grid:
    """Zero, and `phase` plus any whole number of steps. Amounts are [n, ..., d]."""

    step: Tensor
    """[d]; 0 allows any amount."""
    phase: Tensor | None = None
    """[n, d], from 0 to under a step. It puts a row's targets on round values."""

    def floor(self, amount: Tensor) -> Tensor:
        if self.phase is None:
            return round_down(amount, self.step)
        phase = per_row(self.phase, amount)
        below = round_down(amount - phase, self.step).add_(phase)
        return below.masked_fill_((amount >= 0) & (below < 0), 0)

    def ceil(self, amount: Tensor) -> Tensor:
        return -self.facing(-1).floor(-amount)

    def nearest(self, amount: Tensor) -> Tensor:
        if self.phase is None:
            return round_down(amount + self.step / 2, self.step)
        below, above = self.floor(amount), self.ceil(amount)
        return torch.where(amount - below < above - amount, below, above)

    def facing(self, direction: Tensor | int) -> Self:
        """The grid of `direction * amount`, for directions of 1 or -1 [n, d]."""
        if self.phase is None:
            return self
        turns = (self.phase > 0) & (direction < 0)
        return replace(self, phase=torch.where(turns, self.step - self.phase, self.phase))

    def take(self, rows: Rows) -> Self:
        return self if self.phase is None else replace(self, phase=self.phase[rows])


def round_down(amount: Tensor, step: Tensor) -> Tensor:
    """The largest whole number of steps up to `amount`; unchanged where the step is 0."""
    # Dividing and multiplying by a tiny power of two is exact, so it stands in for no step.
    size = step.clamp(min=torch.finfo(amount.dtype).tiny ** 0.5)
    steps = amount / size
    # 0.3 / 0.1 is just under 3 in floating point, and still means three steps.
    nudge = 4 * torch.finfo(amount.dtype).eps
    return steps.add_(steps.abs().clamp_(max=0.01 / nudge), alpha=nudge).floor_().mul_(size)

"""The amounts by which a feature may change."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import torch
from torch import Tensor

from expect_recourse.core.arrays import as_array, as_tensor, by_rows
from expect_recourse.core.model import Rows


@dataclass(frozen=True)
class Grid:
    """Zero, and `phase` plus any whole number of steps. Amounts are [n, ..., d]."""

    step: Tensor
    """[d]; 0 allows any amount."""
    phase: Tensor | None = None
    """[n, d], from 0 to under a step. It puts a row's targets on round values."""

    def floor(self, amount: Tensor) -> Tensor:
        return self._rounded(amount, -1)

    def ceil(self, amount: Tensor) -> Tensor:
        return self._rounded(amount, 1)

    def nearest(self, amount: Tensor) -> Tensor:
        return self._rounded(amount, 0)

    def _rounded(self, amount: Tensor, way: int) -> Tensor:
        from expect_recourse.core.kernels.allowed import onto_grid

        amounts, eps = by_rows(amount, len(amount), amount), torch.finfo(amount.dtype).eps
        found = onto_grid(amounts, *self.arrays(amount), way, eps)
        return as_tensor(found.reshape(amount.shape), amount)

    def arrays(self, like: Tensor) -> tuple[np.ndarray, np.ndarray]:
        """For the kernels. Without a phase, that has no rows."""
        step = as_array(self.step, like)
        return step, step[None][:0] if self.phase is None else as_array(self.phase, like)

    def facing(self, direction: Tensor | int) -> Self:
        """The grid of `direction * amount`, for directions of 1 or -1 [n, d]."""
        if self.phase is None:
            return self
        turns = (self.phase > 0) & (direction < 0)
        return replace(self, phase=torch.where(turns, self.step - self.phase, self.phase))

    def take(self, rows: Rows) -> Self:
        return self if self.phase is None else replace(self, phase=self.phase[rows])

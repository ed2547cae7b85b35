"""A model some of whose inputs are computed from others, such as a ratio."""

from dataclasses import dataclass, replace
from typing import Self

import torch
from torch import Tensor

from expect_recourse.core.actions import FAR
from expect_recourse.core.model import Model, RowFunction, Rows


@dataclass(frozen=True)
class Derived(Model):
    """Whatever a point holds in `columns`, the inner model gets the formula's values there.

    A point at which the formula has no finite value is refused.
    """

    inner: Model
    columns: Tensor
    formula: RowFunction

    @property
    def kind(self) -> str:  # type: ignore[override]
        return self.inner.kind

    @property
    def differentiable(self) -> bool:  # type: ignore[override]
        return self.inner.differentiable

    @property
    def width(self) -> int:  # type: ignore[override]
        return self.inner.width

    def varied_width(self, columns: int) -> int:
        inner = self.inner.varied_width(columns + len(self.columns))
        return max(inner, 2 * (len(self.columns) + len(self.formula.columns)))

    def _filled(self, points: Tensor, values: Tensor) -> tuple[Tensor, Tensor]:
        """The values to use, and 0 or NaN to add to the logit."""
        stand_in = points.index_select(-1, self.columns)
        return torch.where(values.isfinite(), values, stand_in), (0 * values.detach()).sum(-1)

    def logit(self, points: Tensor) -> Tensor:
        values, flaw = self._filled(points, self.formula(points))
        return self.inner.logit(points.index_copy(-1, self.columns, values)) + flaw

    def logit_and_gradient(self, points: Tensor) -> tuple[Tensor, Tensor]:
        with torch.enable_grad():
            points = points.detach().requires_grad_()
            values, flaw = self._filled(points, self.formula(points))
            whole = points.index_copy(-1, self.columns, values)
        logits, gradient = self.inner.logit_and_gradient(whole.detach())
        return logits + flaw, torch.autograd.grad(whole, points, gradient)[0]

    def logits_with(self, points: Tensor, columns: Tensor, values: Tensor) -> Tensor:
        varied, read = columns.tolist(), self.formula.columns.tolist()
        inputs = points.new_empty(len(points), len(read), values.shape[2])
        for place, column in enumerate(read):
            inputs[:, place] = (
                values[:, varied.index(column)] if column in varied else points[:, [column]]
            )
        derived, flaw = self._filled(points[:, None], self.formula.of_columns(inputs.mT))
        others = (~torch.isin(columns, self.columns)).nonzero()[:, 0]
        columns = torch.cat([columns[others], self.columns])
        values = torch.cat([values[:, others], derived.mT], 1)
        return self.inner.logits_with(points, columns, values) + flaw

    def highest_logit(self, lower: Tensor, upper: Tensor) -> Tensor:
        lower, upper = (
            lower.index_fill(1, self.columns, -FAR),
            upper.index_fill(1, self.columns, FAR),
        )
        return self.inner.highest_logit(lower, upper)

    def take(self, rows: Rows) -> Self:
        return replace(self, inner=self.inner.take(rows), formula=self.formula.take(rows))

    def to(self, device: torch.device | str) -> Self:
        return type(self)(self.inner.to(device), self.columns.to(device), self.formula.to(device))

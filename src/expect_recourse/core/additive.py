"""Scorecards and other models that add up one curve for each column."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import torch
from torch import Tensor

from expect_recourse.core.arrays import as_array
from expect_recourse.core.model import Rows, Structure
from expect_recourse.core.network import Network


@dataclass(frozen=True)
class Curve:
    """A piecewise cubic in one column, flat beyond its ends. A scorecard's pieces are constants."""

    column: int
    knots: np.ndarray
    """[pieces + 1], rising. A piece holds its left knot and not its right one."""
    coefficients: np.ndarray
    """[pieces, 4], of the powers of t, which runs from 0 to 1 across the piece."""

    def __call__(self, values: Tensor) -> Tensor:
        """[n, S] -> [n, S]"""
        heights = np.zeros(values.shape)
        self.add_to(heights, as_array(values.double())[:, None], 0)
        return torch.from_numpy(heights).to(values)

    def add_to(self, sums: np.ndarray, values: np.ndarray, place: int) -> None:
        """At one place of the values [n, k, S]."""
        from expect_recourse.core.kernels.curves import add_curve

        add_curve(self.knots, self.coefficients, np.ascontiguousarray(values), place, sums)

    def highest(self, lower: Tensor, upper: Tensor, slope: float = 0.0) -> Tensor:
        """The most that the curve plus `slope * x` reaches between each pair of ends."""
        from expect_recourse.core.kernels.curves import highest_between

        ends = (end.cpu().double().flatten().contiguous().numpy() for end in (lower, upper))
        tops = highest_between(self.knots, self.coefficients, slope, *ends)
        return torch.from_numpy(tops).to(lower).view(lower.shape)


@dataclass(frozen=True)
class Additive(Structure):
    """A linear model, which takes in the categories, plus curves in some of the numbers."""

    linear: Network
    curves: tuple[Curve, ...]
    kind = "additive"

    @property
    def width(self) -> int:  # type: ignore[override]
        return self.linear.width

    @property
    def shifted_width(self) -> int:
        return 8

    def logit(self, points: Tensor) -> Tensor:
        shape = len(points), points.shape[1:-1].numel(), points.shape[-1]
        values, sums = as_array(points.double().reshape(shape).mT), np.zeros(shape[:2])
        for curve in self.curves:
            curve.add_to(sums, values, curve.column)
        return self.linear.logit(points) + torch.from_numpy(sums).to(points).view(points.shape[:-1])

    def logits_with(self, points: Tensor, columns: Tensor, values: Tensor) -> Tensor:
        varied, array = columns.tolist(), as_array(values.double())
        sums = np.zeros((len(points), values.shape[2]))
        for curve in self.curves:
            if curve.column in varied:
                curve.add_to(sums, array, varied.index(curve.column))
            else:
                sums += as_array(curve(points[:, curve.column, None]))
        if not self.linear.weights[0][columns].any():
            values = values[..., :1]
        return (
            torch.from_numpy(sums).to(points).add_(self.linear.logits_with(points, columns, values))
        )

    def profiles(self, points: Tensor, columns: Tensor, values: Tensor) -> Tensor:
        effects, varied = values * self.linear.weights[0][columns], columns.tolist()
        for curve in (curve for curve in self.curves if curve.column in varied):
            effects[:, varied.index(curve.column)] += curve(values[:, varied.index(curve.column)])
        return effects

    def highest_logit(self, lower: Tensor, upper: Tensor) -> Tensor:
        tops = (c.highest(lower[:, c.column], upper[:, c.column]) for c in self.curves)
        return sum(tops, self.linear.highest_logit(lower, upper))

    def rescaled(self, scale: float, shift: Tensor) -> Self:
        curves = tuple(replace(c, coefficients=scale * c.coefficients) for c in self.curves)
        return type(self)(self.linear.rescaled(scale, shift), curves)

    def take(self, rows: Rows) -> Self:
        return replace(self, linear=self.linear.take(rows))

    def to(self, device: torch.device | str) -> Self:
        return replace(self, linear=self.linear.to(device))

"""What each person may change: the paper's set A."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import torch
from torch import Tensor

from expect_recourse.core.arrays import as_array, as_tensor, by_rows, take_rows
from expect_recourse.core.grid import Grid
from expect_recourse.core.layout import Layout, layout_of
from expect_recourse.core.model import RowFunction, Rows, per_row

# Stands in for an infinite bound, which would give NaN when multiplied by a weight of zero.
FAR = 1e15


@dataclass(frozen=True)
class ActionSet:
    """The changes open to each row. Build one with `create`.

    A *change* is what a person does. A *target* is where that leaves them: the origin, the change,
    and whatever the change brings along through `links`.
    """

    origin: Tensor
    """[n, d]"""
    least: Tensor
    """[n, d], zero or less: the lowest change."""
    most: Tensor
    """[n, d], zero or more: the highest change."""
    step: Tensor
    """[d]. A change is a whole number of steps; 0 means any amount."""
    categories: tuple[slice, ...] = ()
    """Each is a run of 0/1 columns of which exactly one is 1. It counts as one feature."""
    max_changes: int | None = None
    """The most features that one plan may change."""
    links: Tensor | None = None
    """[d, d]. A unit of change in column i adds links[i, j] to column j. There are no cycles."""
    phase: Tensor | None = None
    """See `Grid`."""
    constraints: RowFunction | None = None
    """From targets to slacks [n, ..., constraints], none of which may be negative."""
    decimals: Tensor | None = None
    """[d]. A target that is a multiple of 1 / this, but for rounding errors, is exactly that. So
    0.1 + 0.2 falls on the same side of a split as the 0.3 that the person is told."""
    doubt: Tensor | None = None
    """[d]: the share of a target by which what is written down may differ from it, as a float32's
    does. Proofs allow for it."""

    @classmethod
    def create(
        cls,
        origin: Tensor,
        *,
        lower: Tensor | float = -torch.inf,
        upper: Tensor | float = torch.inf,
        step: Tensor | float = 0.0,
        frozen: Tensor | None = None,
        categories: tuple[slice, ...] = (),
        max_changes: int | None = None,
        links: Tensor | None = None,
        phase: Tensor | None = None,
        constraints: RowFunction | None = None,
    ) -> Self:
        """Bounds are on values; they and the mask `frozen` are [d] or [n, d].

        Staying put is always allowed, also outside the bounds. An upper bound of 0 on a category's
        column bars that level.
        """
        if origin.dim() != 2:
            raise ValueError(f"Expected rows and columns, not the shape {tuple(origin.shape)}.")
        if max_changes is not None and max_changes < 1:
            raise ValueError(f"max_changes must be 1 or more, not {max_changes}.")
        least, most = (lower - origin).clamp(max=0), (upper - origin).clamp(min=0)
        steps = origin.new_zeros(origin.shape[1]) + step
        for columns in categories:
            steps[columns] = 1
            least[:, columns] = -origin[:, columns]
            most[:, columns] = most[:, columns].minimum(1 - origin[:, columns])
        if frozen is not None:
            least, most = least.masked_fill(frozen, 0), most.masked_fill(frozen, 0)
        least, most = Grid(steps, phase).ceil(least), Grid(steps, phase).floor(most)
        return cls(origin, least, most, steps, categories, max_changes, links, phase, constraints)

    @property
    def grid(self) -> Grid:
        return Grid(self.step, self.phase)

    def target(self, change: Tensor) -> Tensor:
        """Where a change [n, ..., d] leads."""
        if self.links is not None:
            change = change + change @ self.links
        return moved(self.origin, change, self.decimals)

    def change(self, target: Tensor) -> Tensor:
        """The change that leads to a target [n, d]."""
        shift = target - self.origin
        if self.links is None:
            return shift
        identity = torch.eye(len(self.links), dtype=shift.dtype, device=shift.device)
        return shift @ torch.linalg.inv(identity + self.links)

    def pull_back(self, gradient: Tensor) -> Tensor:
        """Turn a gradient with respect to the target into one with respect to the change."""
        return gradient if self.links is None else gradient + gradient @ self.links.T

    def box(self) -> tuple[Tensor, Tensor]:
        """The corners [n, d] of a box that holds every allowed target."""
        least, most = self.least, self.most
        if self.links is not None:
            least, most = least.clamp(min=-FAR), most.clamp(max=FAR)
            up, down = self.links.clamp(min=0), self.links.clamp(max=0)
            least, most = least + least @ up + most @ down, most + most @ up + least @ down
        return (self.origin + least).clamp_(min=-FAR), (self.origin + most).clamp_(max=FAR)

    def loosened(self) -> Self:
        """Without steps and without a limit on changes. Its cheapest plan is a bound on cost."""
        return replace(self, step=0 * self.step, phase=None, max_changes=None)

    def clamp(self, change: Tensor) -> Tensor:
        """Hold a change [n, ..., d] within the bounds; it may still lie between steps."""
        return change.clamp(per_row(self.least, change), per_row(self.most, change))

    def snap(self, change: Tensor) -> Tensor:
        """Move each feature of a change [n, ..., d] to its nearest allowed value."""
        return self._projected(change, self.step, None)

    def project(self, change: Tensor, weights: Tensor) -> Tensor:
        """An allowed change near `change` [n, ..., d]. Of too many features, the dearest stay."""
        return self._projected(change, weights, self.max_changes)

    def _projected(self, change: Tensor, weights: Tensor, limit: int | None) -> Tensor:
        from expect_recourse.core.kernels.allowed import projected

        like = self.origin
        terms = as_array(weights, like), limit or like.shape[1], torch.finfo(like.dtype).eps
        found = projected(by_rows(change, len(like), like), *self.arrays, *terms)
        return as_tensor(found.reshape(len(like), *change.shape[1:]), like)

    @property
    def arrays(self) -> tuple[np.ndarray, ...]:
        """For the kernels: origin, least, most, step, phase and `Layout.runs`."""
        ends = (as_array(part, self.origin) for part in (self.origin, self.least, self.most))
        return *ends, *self.grid.arrays(self.origin), self.layout.runs

    @property
    def layout(self) -> Layout:
        runs = tuple((columns.start, columns.stop) for columns in self.categories)
        return layout_of(len(self.step), runs, self.step.dtype, self.step.device)

    def violates(self, target: Tensor) -> Tensor:
        """Whether each target [n, d] breaks a rule by more than floating-point error."""
        change = self.change(target)
        size = self.origin.abs() + target.abs()
        if self.links is not None:
            size = size + size @ self.links.abs()
        precision = torch.finfo(change.dtype)
        tolerance = 16 * (precision.eps * size + precision.tiny**0.5)
        nearest = self.grid.nearest(self.clamp(change))
        broken = ~((change - nearest).abs() <= tolerance).all(-1) | ~target.isfinite().all(-1)
        if self.categories:
            broken |= (
                ((change * self.layout.in_category) @ self.layout.membership).abs() > 0.5
            ).any(-1)
        if self.max_changes is not None:
            changed = (change.abs() > tolerance).to(change.dtype) @ self.layout.membership
            broken |= changed.count_nonzero(-1) > self.max_changes
        if self.constraints is not None:
            broken |= ~(self.constraints(target) >= 0).all(-1)
        return broken

    def take(self, rows: Rows) -> Self:
        origin, least, most = (
            take_rows(part, rows) for part in (self.origin, self.least, self.most)
        )
        phase, constraints = (
            self.grid.take(rows).phase,
            self.constraints and self.constraints.take(rows),
        )
        return replace(
            self, origin=origin, least=least, most=most, phase=phase, constraints=constraints
        )

    def to(self, device: torch.device | str) -> Self:
        return replace(
            self,
            origin=self.origin.to(device),
            least=self.least.to(device),
            most=self.most.to(device),
            step=self.step.to(device),
            links=None if self.links is None else self.links.to(device),
            phase=None if self.phase is None else self.phase.to(device),
            constraints=self.constraints and self.constraints.to(device),
            decimals=None if self.decimals is None else self.decimals.to(device),
            doubt=None if self.doubt is None else self.doubt.to(device),
        )


def moved(origin: Tensor, shift: Tensor, decimals: Tensor | None) -> Tensor:
    """The sum of origins [n, d] and shifts [n, ..., d]; see `ActionSet.decimals`."""
    if decimals is None:
        return per_row(origin, shift) + shift
    from expect_recourse.core.kernels.allowed import all_written

    rows = len(origin)
    given = as_array(origin, shift), by_rows(shift, rows, shift)
    found = all_written(*given, as_array(decimals, shift), torch.finfo(shift.dtype).eps)
    written = as_tensor(found.reshape(rows, *shift.shape[1:]), shift)
    # A gradient passes as if nothing were rounded.
    return written + (shift - shift.detach()) if shift.requires_grad else written

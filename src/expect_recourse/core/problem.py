"""A recourse problem, and the plans that answer it."""

from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass, field, replace
from enum import IntEnum
from typing import Any, Self

import torch
from torch import Tensor

from expect_recourse.core.actions import ActionSet
from expect_recourse.core.arrays import take_rows
from expect_recourse.core.cost import Cost
from expect_recourse.core.model import Model, Rows
from expect_recourse.core.noise import Noise


@dataclass(frozen=True)
class Problem:
    """Find, for each row of `actions.origin`, a cheap approved target that survives the noise.

    All tensors share one dtype and one device.
    """

    model: Model
    actions: ActionSet
    noise: Noise
    cost: Cost
    max_invalidation: float = 0.35
    """The paper's r."""
    seed: int = 0
    reference: Tensor | None = None
    """[m, d]: typical rows, for methods that need to know the data's spread."""
    rules: ActionSet | None = None
    """All that is allowed, if plans keep to a part of it in `actions`. Proofs are about this."""
    lead: Tensor | None = None
    """[n, d]: from `Solver.survey`, for the same solver's search."""
    context: Tensor | None = None
    """[n, c]: frozen columns that are not among the d, standardised, for baselines."""

    def __post_init__(self) -> None:
        if not 0 < self.max_invalidation < 1:
            raise ValueError(
                f"max_invalidation must be above 0 and below 1, not {self.max_invalidation}. "
                "It is a share: 0.1 allows one attempt in ten to fail."
            )
        columns = self.origin.shape[1]
        for name, part in (("noise", self.noise.factor), ("cost", self.cost.weights)):
            if part.shape[-1] != columns:
                raise ValueError(
                    f"The {name} has {part.shape[-1]} columns; the rows have {columns}."
                )

    @property
    def origin(self) -> Tensor:
        return self.actions.origin

    @property
    def frozen_part(self) -> Tensor:
        """The `context`, or no columns."""
        return self.origin[:, :0] if self.context is None else self.context.to(self.origin)

    @property
    def models(self) -> tuple[Model, ...]:
        """The model and its refits, to ask what they all can do."""
        return self.model, *self.noise.refits.models

    @property
    def whole(self) -> Self:
        """With all that the rules allow."""
        return replace(self, actions=self.rules or self.actions, rules=None)

    def without_autograd(self) -> AbstractContextManager[Any]:
        """Inference mode, which makes small operations a fifth faster, if nothing here minds."""
        is_ours = all(model.plain is not None for model in self.models) and self.noise.is_ours
        return torch.inference_mode() if is_ours and not self.actions.constraints else nullcontext()

    def __len__(self) -> int:
        return len(self.origin)

    def for_each_row(self, value: float) -> Tensor:
        return self.origin.new_full((len(self),), value, dtype=torch.float64)

    def take(self, rows: Rows) -> Self:
        """The problem for a slice of the rows, or for row numbers (which may repeat)."""
        model, actions, noise = (
            self.model.take(rows),
            self.actions.take(rows),
            self.noise.take(rows),
        )
        rules = self.rules and self.rules.take(rows)
        lead, context = (
            None if x is None else take_rows(x, rows) for x in (self.lead, self.context)
        )
        return replace(
            self, model=model, actions=actions, noise=noise, rules=rules, lead=lead, context=context
        )

    def held_to(self, is_used: Tensor) -> Self:
        """The problem in which only these columns, [d] or [n, d], may change."""
        actions = self.actions
        least, most = (bound.masked_fill(~is_used, 0) for bound in (actions.least, actions.most))
        return replace(self, actions=replace(actions, least=least, most=most), rules=None)

    def to(self, device: torch.device | str) -> Self:
        return replace(
            self,
            model=self.model.to(device),
            actions=self.actions.to(device),
            noise=self.noise.to(device),
            cost=self.cost.to(device),
            reference=None if self.reference is None else self.reference.to(device),
            rules=self.rules and self.rules.to(device),
            lead=None if self.lead is None else self.lead.to(device),
            context=None if self.context is None else self.context.to(device),
        )


class Status(IntEnum):
    FOUND = 0
    ALREADY_APPROVED = 1
    INFEASIBLE = 2
    """It is proved that no plan exists."""
    NOT_FOUND = 3
    """The method gave up; a plan may exist."""
    INVALID_INPUT = 4
    """The row, or the model's score for it, is not a number."""


@dataclass(frozen=True)
class Plans:
    """One plan for each row. Where the status is not FOUND, the target is the origin."""

    targets: Tensor
    """[n, d]"""
    status: Tensor
    """[n], values of `Status`."""
    invalidation: Tensor
    """[n]: the rate as the certificate measured it, or NaN without one."""
    invalidation_bound: Tensor
    """[n]: the certified upper bound on the rate, or NaN without one."""
    solver: str | None = None
    """The name of the solver that `certified` ran."""
    cost_bound: Tensor = field(default_factory=lambda: torch.empty(0))
    """[n]: it is proved that no plan is cheaper; NaN without a proof."""

    survival: Tensor = field(default_factory=lambda: torch.empty(0))
    """[n]: the share of the held-out refits that approve; NaN without any."""

    def __post_init__(self) -> None:
        for name in ("cost_bound", "survival"):
            if len(getattr(self, name)) != len(self.status):
                object.__setattr__(self, name, torch.full_like(self.invalidation, torch.nan))

    @classmethod
    def none(cls, problem: Problem, status: Status = Status.NOT_FOUND) -> Self:
        """No plan for anyone yet; fill it with `put`."""
        unknown = problem.for_each_row(torch.nan)
        statuses = torch.full_like(unknown, status, dtype=torch.long)
        return cls(problem.origin.clone(), statuses, unknown, unknown.clone())

    @classmethod
    def where_approved(cls, problem: Problem, targets: Tensor) -> Self:
        """FOUND where the model approves the target, and NOT_FOUND elsewhere."""
        plans = cls.none(problem)
        rows = (problem.model.logit(targets) > 0).nonzero()[:, 0]
        plans.targets.index_copy_(0, rows, targets.index_select(0, rows))
        plans.status.index_fill_(0, rows, Status.FOUND)
        return plans

    @property
    def found(self) -> Tensor:
        return self.status == Status.FOUND

    def take(self, rows: Rows) -> Self:
        return replace(self, **{name: part[rows] for name, part in self._tensors.items()})

    def put(self, rows: Tensor, plans: "Plans") -> None:
        """Overwrite the rows with these numbers."""
        for name, ours in self._tensors.items():
            ours.index_copy_(0, rows, getattr(plans, name).detach().to(ours))

    @property
    def _tensors(self) -> dict[str, Any]:
        return {name: part for name, part in vars(self).items() if isinstance(part, Tensor)}

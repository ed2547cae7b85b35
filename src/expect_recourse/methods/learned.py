"""Learned recourse: an optimisation model with a trained term, and no sampling at inference."""

import os
from typing import ClassVar, Self

import safetensors
import safetensors.torch
import torch
from pydantic import ConfigDict, Field, PositiveInt
from torch import Tensor

from expect_recourse.core.arrays import module_beside
from expect_recourse.core.problem import Plans, Problem
from expect_recourse.io.atomic import atomic_path
from expect_recourse.methods.base import Method
from expect_recourse.methods.certified import Certified
from expect_recourse.solvers.gradient.local import local_search
from expect_recourse.solvers.learned.correction import CorrectedMargin, Correction, layer_weights
from expect_recourse.solvers.learned.training import CorrectionTraining, train_correction

_FORMAT = {"format": "expect-recourse correction 1"}
_LEAST_TRAINING_ROWS = 10
_TOLERANCE = 0.02


class Learned(Method):
    """Minimise cost (the regulariser) over the action set (the constraint), subject to a margin
    that is Theorem 1 (the physics) plus a learned correction.
    """

    model_config = ConfigDict(arbitrary_types_allowed=True)
    needs_gradient: ClassVar[bool] = True
    needs_fitting: ClassVar[bool] = True
    learns_from_refusals: ClassVar[bool] = True
    rows_worth_a_thread: ClassVar[int | None] = 1000

    correction: Correction | None = Field(default=None, exclude=True, repr=False)
    """From `fit` or `load`. Without one, the margin is Theorem 1 alone."""
    certify: bool = True
    """Pass the plans through the certificate; `certified` repairs those that fail."""
    confidence: float = Field(default=0.99, ge=0.5, lt=1)
    iterations: PositiveInt = 12
    prune: bool = False
    bound_costs: bool = False
    """Both are as for `certified`."""

    @classmethod
    @torch.no_grad()
    def fit(cls, problem: Problem, training: CorrectionTraining | None = None) -> Self:
        """Train the correction for this model and noise, on the rows that the model refuses."""
        layer_weights(problem)  # refuses other kinds of model before any work is done
        refused = (problem.model.logit(problem.origin) <= 0).nonzero()[:, 0]
        if len(refused) < _LEAST_TRAINING_ROWS:
            raise ValueError(
                f"Training needs at least {_LEAST_TRAINING_ROWS} rows that the model refuses, and "
                f"there are {len(refused)}."
            )
        return cls(
            correction=train_correction(
                problem.take(refused), training or CorrectionTraining()
            ).cpu()
        )

    def fitted(self, data: Problem) -> Self:
        return self.model_copy(update={"correction": self.fit(data).correction})

    def save(self, path: str | os.PathLike[str]) -> None:
        if self.correction is None:
            raise ValueError("There is no correction to save; train one with `fit` first.")
        with atomic_path(path) as scratch:
            safetensors.torch.save_file(self.correction.state_dict(), scratch, _FORMAT)

    @classmethod
    def load(cls, path: str | os.PathLike[str]) -> Self:
        try:
            with safetensors.safe_open(path, "pt") as file:
                metadata, state = file.metadata(), {k: file.get_tensor(k) for k in file.keys()}  # noqa: SIM118
        except safetensors.SafetensorError as error:
            raise ValueError(f"{path} is not a saved correction: {error}") from error
        if metadata != _FORMAT:
            raise ValueError(f"{path} is not a correction that this release can read: {metadata}.")
        hidden, inputs = state["hidden.weight"].shape
        with torch.device("meta"):
            correction = Correction(inputs, hidden, state["fingerprint"])
        # A copy is aligned in memory as the original was, and so rounds the same way.
        correction.load_state_dict(
            {name: part.clone() for name, part in state.items()}, assign=True
        )
        return cls(correction=correction.requires_grad_(False))

    @torch.no_grad()
    def solve(self, problem: Problem) -> Plans:
        targets = self.search(problem)
        if not self.certify:
            return Plans.where_approved(problem, targets)
        shared = self.model_dump(include={"confidence", "prune", "bound_costs"})
        return Certified(**shared).certify(problem, targets)

    @torch.no_grad()
    def search(self, problem: Problem) -> Tensor:
        """Targets [n, d] for refused rows. They aim where `certified` does, a little under r."""
        correction = self.correction
        if correction is not None:
            if not correction.suits(problem):
                raise ValueError(
                    "This correction was trained for another model, other noise or other "
                    "changeable features. Train a new one."
                )
            correction = module_beside(correction, problem.origin)
        margin = CorrectedMargin.of(correction, Certified(confidence=self.confidence).aim(problem))
        start = torch.zeros_like(problem.origin)
        with problem.without_autograd():
            best = local_search(
                problem, margin, start, iterations=self.iterations, tolerance=_TOLERANCE
            )
        return problem.actions.target(best.change)

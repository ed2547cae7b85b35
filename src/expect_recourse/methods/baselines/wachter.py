"""Wachter, Mittelstadt and Russell (2018)."""

from torch import Tensor

from expect_recourse.core.problem import Problem
from expect_recourse.methods.descent import Descent, cross_entropy_slope


class Wachter(Descent):
    """Descend on cross-entropy plus cost, and stop as soon as the label flips."""

    def assess(self, problem: Problem, targets: Tensor) -> tuple[Tensor, Tensor]:
        logits, gradient = problem.model.logit_and_gradient(targets)
        return logits > 0, gradient * cross_entropy_slope(logits)[:, None]

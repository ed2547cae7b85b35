"""ROAR, recourse that is robust to a shift of the model: Upadhyay, Joshi and Lakkaraju (2021)."""

from pydantic import NonNegativeFloat
from torch import Tensor

from expect_recourse.core.problem import Problem
from expect_recourse.methods.descent import Descent, cross_entropy_slope


class Roar(Descent):
    """Descend on the loss under the worst shift of a linear model, until no shift refuses the plan.

    A model that is not linear is replaced at each step by its tangent plane at the plan.
    """

    max_shift: NonNegativeFloat = 0.1
    """Of each weight and of the bias."""

    def assess(self, problem: Problem, targets: Tensor) -> tuple[Tensor, Tensor]:
        logits, gradient = problem.model.logit_and_gradient(targets)
        # The inner maximum has a closed form: each weight moves against the sign of its column.
        worst = logits - self.max_shift * (targets.abs().sum(1) + 1)
        slope = gradient - self.max_shift * targets.sign()
        return worst > 0, slope * cross_entropy_slope(worst)[:, None]

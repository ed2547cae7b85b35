"""ARAR, adversarially robust recourse: Dominguez-Olmedo, Karimi and Schölkopf (2022)."""

import torch
from pydantic import PositiveFloat, PositiveInt
from torch import Tensor
from torch.nn.functional import normalize

from expect_recourse.core.problem import Problem
from expect_recourse.methods.descent import Descent, cross_entropy_slope


class AdversariallyRobust(Descent):
    """Descend on the loss at the worst point of a ball around the plan, until that is approved.

    Projected gradient steps look for the worst point; for a linear model the first one finds it.
    """

    radius: PositiveFloat = 0.1
    """The paper's epsilon: an L2 distance, in units of cost."""
    attack_steps: PositiveInt = 5

    def assess(self, problem: Problem, targets: Tensor) -> tuple[Tensor, Tensor]:
        model, unit = problem.model, self.radius / problem.cost.weights
        worst, gradient = model.logit_and_gradient(targets)
        worst_gradient, shift = gradient, torch.zeros_like(targets)
        for step in range(1 if model.is_linear else self.attack_steps):
            shift = shift - normalize(gradient * unit, dim=1) / (step + 1) ** 0.5
            shift = shift / shift.norm(dim=1, keepdim=True).clamp(min=1)
            logits, gradient = model.logit_and_gradient(targets + shift * unit)
            worst_gradient = worst_gradient.lerp(gradient, (logits < worst).to(gradient)[:, None])
            worst = worst.minimum(logits)
        return worst > 0, worst_gradient * cross_entropy_slope(worst)[:, None]

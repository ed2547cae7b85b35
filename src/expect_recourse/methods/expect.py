"""EXPECT with the closed form: Algorithm 1 of Pawelczyk et al. (arXiv:2203.06768)."""

import math

import torch
from pydantic import PositiveFloat, PositiveInt
from torch import Tensor

from expect_recourse.core.invalidation import gaussian_invalidation
from expect_recourse.core.problem import Problem
from expect_recourse.methods.descent import Descent, cross_entropy_slope


class Expect(Descent):
    """Descend on equation (5) until the plan is approved and Theorem 1 gives a rate of at most r.

    The score's loss is cross-entropy, which unlike the printed squared error never pulls against
    the hinge.
    """

    learning_rate: PositiveFloat = 0.001
    max_iterations: PositiveInt = 5000
    hinge_weight: PositiveFloat = 3.0

    def assess(self, problem: Problem, targets: Tensor) -> tuple[Tensor, Tensor]:
        logits, gradient = problem.model.logit_and_gradient(targets)
        rate, rate_gradient = self.rate_and_gradient(problem, targets, logits, gradient)
        too_high = rate > problem.max_invalidation
        hinge = rate_gradient * (self.hinge_weight * too_high)[:, None]
        return (logits > 0) & ~too_high, hinge + gradient * cross_entropy_slope(logits)[:, None]

    def rate_and_gradient(
        self, problem: Problem, targets: Tensor, logits: Tensor, gradient: Tensor
    ) -> tuple[Tensor, Tensor]:
        """Theorem 1. Its denominator is held fixed, which is exact for linear and ReLU models."""
        spread = problem.noise.spread(gradient, targets)
        floored = spread.clamp(min=1e-12)
        density = torch.exp(-((logits / floored) ** 2) / 2) / math.sqrt(2 * math.pi)
        return gaussian_invalidation(logits, spread), gradient * (-density / floored)[:, None]

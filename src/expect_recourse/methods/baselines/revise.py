"""REVISE: Joshi, Koyejo, Vijitbenjaronk, Kim and Ghosh (2019)."""

from typing import ClassVar

import torch
from pydantic import NonNegativeFloat, PositiveFloat, PositiveInt

from expect_recourse.core.problem import Plans, Problem
from expect_recourse.methods.adam import Adam
from expect_recourse.methods.baselines.autoencoder import LatentMethod
from expect_recourse.methods.descent import cross_entropy_slope


class Revise(LatentMethod):
    """Descend in the autoencoder's codes on cross-entropy plus cost; keep the cheapest approval."""

    needs_gradient: ClassVar[bool] = True

    learning_rate: PositiveFloat = 0.03
    cost_weight: NonNegativeFloat = 0.01
    max_iterations: PositiveInt = 500

    def solve(self, problem: Problem) -> Plans:
        actions, cost = problem.actions, problem.cost
        codes = self.codes(problem)[:, None]
        adam, rate = Adam.for_changes(codes, amsgrad=False), codes.new_tensor(self.learning_rate)
        best, least = problem.origin, problem.for_each_row(torch.inf)
        for _ in range(self.max_iterations):
            free = codes.detach().requires_grad_()
            change = self.changes(problem, free)[:, 0]
            allowed = actions.project(change.detach(), cost.weights)
            logits, gradient = problem.model.logit_and_gradient(actions.target(allowed))
            is_better = (logits > 0) & (cost(allowed) < least)
            best = torch.where(is_better[:, None], actions.target(allowed), best)
            least = torch.where(is_better, cost(allowed), least)
            slope = actions.pull_back(gradient) * cross_entropy_slope(logits)[:, None]
            slope += self.cost_weight * cost.gradient(actions.clamp(change.detach()))
            # A column beyond its bound may be drawn back, and gains nothing by going further.
            slope *= ~torch.where(slope > 0, change < actions.least, change > actions.most)
            adam.step(codes, torch.autograd.grad(change, free, slope)[0], rate)
        return Plans.where_approved(problem, best)

"""The exact solution for a linear model."""

import torch
from torch import Tensor

from expect_recourse.core.problem import Problem
from expect_recourse.solvers.linear.cheapest import cheapest_change
from expect_recourse.solvers.linear.knapsack import EXACT, Effort


def cheapest_for_linear_model(
    problem: Problem, rates: Tensor, effort: Effort = EXACT
) -> tuple[Tensor, Tensor]:
    """The cheapest approved changes [n, d] whose rate under unclipped noise is at most `rates` [n].

    By Theorem 1 that is the linear constraint f >= Phi^-1(1 - r) sqrt(w' Sigma w). Also returns
    whether each row can meet it; one that cannot gets the change with the highest logit.
    """
    logits, weight = problem.model.logit_and_gradient(problem.origin)
    deviations = -torch.special.ndtri(rates.clamp(max=0.5)).to(logits)
    need = deviations * problem.noise.spread(weight) - logits
    # Rounding must not leave the plan a hair short.
    size = (weight * problem.origin).abs().sum(1) + logits.abs() + need
    need += size * max(1e-10, 16 * torch.finfo(need.dtype).eps) + 1e-12
    return cheapest_change(
        problem.actions, problem.cost, problem.actions.pull_back(weight), need, effort
    )

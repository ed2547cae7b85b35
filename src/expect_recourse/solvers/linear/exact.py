"""The exact solution for a linear model under additive Gaussian noise."""

from dataclasses import replace

import torch
from torch import Tensor

from expect_recourse.core.certificate import ExactCertificate
from expect_recourse.core.invalidation import closed_form_invalidation
from expect_recourse.core.problem import Problem
from expect_recourse.solvers.base import Solver
from expect_recourse.solvers.linear.cheapest import EXACT, QUICK, Effort, cheapest_change


class LinearSolver(Solver):
    name = "linear"

    def takes(self, problem: Problem) -> bool:
        return ExactCertificate.holds_for(problem)

    def search(self, problem: Problem, rates: Tensor, draws: int) -> tuple[Tensor, Tensor]:
        return cheapest_for_linear_model(problem, rates)

    def cost_bound(self, problem: Problem, rate: float | None) -> Tensor:
        """Without a rate, this holds under any noise."""
        rates = problem.for_each_row(0.5 if rate is None else rate)
        loose = replace(problem, actions=problem.actions.loosened())
        change, reached = cheapest_for_linear_model(loose, rates)
        bound = problem.cost(change).double()
        if problem.actions.max_changes is not None:
            change, reached = cheapest_for_linear_model(problem, rates, QUICK)
        # The need has a cushion against rounding, so the safest plan itself has the last word.
        safest = problem.actions.target(change)
        fails = problem.model.logit(safest) <= 0
        if rate is not None:
            fails |= closed_form_invalidation(problem.model, problem.noise, safest) > rate
        return bound.masked_fill_(~reached & fails, torch.inf)

    def closer_bound(self, problem: Problem, rate: float | None, costs: Tensor) -> Tensor:
        return torch.zeros_like(costs)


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

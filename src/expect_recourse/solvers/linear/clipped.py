"""A linear model under noise that has no closed form, such as attempts that are clipped."""

from dataclasses import replace
from itertools import combinations
from math import comb

import torch
from torch import Tensor

from expect_recourse.core.problem import Problem
from expect_recourse.solvers.best import Best
from expect_recourse.solvers.gradient.restarts import (
    GradientSolver,
    from_the_origin,
    try_long_steps,
)
from expect_recourse.solvers.linear.cheapest import cheapest_change
from expect_recourse.solvers.linear.exact import LinearSolver
from expect_recourse.solvers.margin import SampledMargin
from expect_recourse.solvers.probes import HORIZON

_MOST_SETS = 128
_BISECTIONS = 12


class ClippedLinearSolver(GradientSolver):
    """Whatever the draw, moving a feature further the way that helps never lowers the attempt's
    logit. So if any plan meets the rate, one that goes all the way in its features does.
    """

    name = "clipped linear"

    def takes(self, problem: Problem) -> bool:
        return problem.model.is_linear

    def cost_bound(self, problem: Problem, rate: float | None) -> Tensor:
        return LinearSolver().cost_bound(problem, None)

    def explore(self, problem: Problem, margin: SampledMargin) -> Best:
        return from_the_origin(problem, margin)

    def rescue(self, problem: Problem, margin: SampledMargin, best: Best) -> None:
        if not len(rows := (~best.solved).nonzero()[:, 0]):
            return
        problem, margin = problem.take(rows), margin.take(rows)
        safest = _safest(problem, margin)
        if problem.actions.links is not None:  # a link can undo one column's help in another
            try_long_steps(problem, margin, safest)
        best.adopt(rows, safest)
        if len(some := safest.solved.nonzero()[:, 0]):
            problem, margin = problem.take(some), margin.take(some)
            enough = _shortened(problem, margin, safest.take(some))
            best.adopt(rows[some], enough)
            best.adopt(rows[some], self.polish(problem, margin, enough.change))


def _safest(problem: Problem, margin: SampledMargin) -> Best:
    """Of the plans that go all the way, in each set of as many features as may change."""
    actions, limit = problem.actions, problem.actions.max_changes
    slope = actions.pull_back(problem.model.logit_and_gradient(problem.origin)[1])
    endless = slope.new_full((len(slope),), torch.inf)
    furthest, _ = cheapest_change(replace(actions, max_changes=None), problem.cost, slope, endless)
    unbounded = torch.where(furthest > 0, actions.most, actions.least).isinf()
    horizon = actions.snap(furthest.sign() * HORIZON / problem.cost.weights)
    furthest = torch.where(unbounded, horizon, furthest)

    membership = actions.layout.membership
    ranked = ((furthest * slope) @ membership).argsort(dim=1, descending=True, stable=True)
    pool = ranked.shape[1]
    limit = min(limit or pool, pool)
    while comb(pool, limit) > _MOST_SETS and pool > limit + 1:
        pool -= 1
    best, everyone = Best.nothing(problem), torch.arange(len(problem), device=slope.device)
    for places in combinations(range(pool), limit):
        change = furthest * membership.T[ranked[:, places]].sum(1)
        best.offer(everyone, change, margin.value(problem, change), problem.cost(change))
    return best


def _shortened(problem: Problem, margin: SampledMargin, best: Best) -> Best:
    """Bisect for the least share of each solved plan that still has a margin."""
    whole, everyone = best.change.clone(), torch.arange(len(problem), device=best.cost.device)
    enough = torch.ones_like(best.cost)
    for turn in range(1, _BISECTIONS + 1):
        share = enough - 0.5**turn
        change = problem.actions.snap(share[:, None] * whole)
        value = margin.value(problem, change)
        best.offer(everyone, change, value, problem.cost(change))
        enough = torch.where(value > 0, share, enough)
    return best

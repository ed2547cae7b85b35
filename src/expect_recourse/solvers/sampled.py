"""The search on a sampled rate: explore on a few draws, then settle on many."""

import math
from types import ModuleType

from torch import Tensor

from expect_recourse.core.problem import Problem
from expect_recourse.core.seeds import derive_seed
from expect_recourse.solvers import gradient_free
from expect_recourse.solvers.best import Best
from expect_recourse.solvers.gradient import restarts
from expect_recourse.solvers.margin import SampledMargin

_ROUGH_TRUST, _FINE_TRUST = 0.1, 0.15


def explore(problem: Problem, rates: Tensor, effort: int = 1) -> Best:
    """Cheap changes that roughly meet the rates [n]."""
    margin = _margin(problem, rates, effort * _few_draws(problem), _ROUGH_TRUST)
    best: Best = _engine(problem).explore(problem, margin)
    return best


def settle(
    problem: Problem, rates: Tensor, start: Tensor, look_elsewhere: Tensor, draws: int
) -> Best:
    """Adjust the changes `start` until they meet the rates on many draws.

    Where that fails, the rows marked in `look_elsewhere` are explored afresh and more carefully.
    """
    margin = _margin(problem, rates, max(draws, 2 * _few_draws(problem)), _FINE_TRUST)
    polish = _engine(problem).polish
    best: Best = polish(problem, margin, start)
    rows = (look_elsewhere & ~best.solved).nonzero()[:, 0]
    if len(rows):
        part = problem.take(rows)
        fresh = polish(part, margin.take(rows), explore(part, rates[rows], effort=4).change)
        best.offer(rows, fresh.change, fresh.margin, fresh.cost)
    return best


def power_of_two(least: float) -> int:
    """Sobol points are evenest in such numbers."""
    return 2 ** math.ceil(math.log2(least))


def _few_draws(problem: Problem) -> int:
    return power_of_two(max(128, 20 / problem.max_invalidation))


def _margin(problem: Problem, rates: Tensor, count: int, trust: float) -> SampledMargin:
    count = 1 if problem.noise.is_silent else count
    draws = problem.noise.draw_evenly(count, derive_seed(problem.seed, "search", count))
    return SampledMargin(draws, rates, trust)


def _engine(problem: Problem) -> ModuleType:
    return restarts if problem.model.differentiable else gradient_free

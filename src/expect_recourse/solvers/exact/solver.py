"""Trees and additive models: the exact optimum without noise, and a guide to the search with it."""

from abc import abstractmethod
from dataclasses import replace
from functools import partial

import torch
from torch import Tensor

from expect_recourse.core.additive import Additive
from expect_recourse.core.problem import Problem
from expect_recourse.core.trees import Trees
from expect_recourse.solvers.base import Solver
from expect_recourse.solvers.exact.additive import cheapest_for_additive
from expect_recourse.solvers.exact.links import over_shared_links
from expect_recourse.solvers.exact.room import Optimum
from expect_recourse.solvers.exact.trees import can_search, cheapest_for_trees
from expect_recourse.solvers.exact.valleys import best_valley, mended
from expect_recourse.solvers.gradient_free import GradientFreeSolver

# For one row, in leaves looked at. Under noise the bound is not close anyway, and a start for the
# search needs no proof at all.
PROOF, _BOUND_UNDER_NOISE, _START = 200_000_000, 1_000_000, 30_000
_ROUNDING, _GAP = 1e-11, 1e-6
# A repair that costs no more than this many times the failed plan needs no wider search.
_SLIGHTLY_DEARER = 1.05


class ExactSolver(Solver):
    @abstractmethod
    def _optimum(
        self, problem: Problem, above: Tensor | None, budget: Tensor, effort: int, for_a_bound: bool
    ) -> Optimum:
        """`optimum`, where no column has two movers. Without `above`, for the highest logit."""

    def optimum(
        self, problem: Problem, above: Tensor, effort: int = PROOF, for_a_bound: bool = False
    ) -> Optimum:
        """The cheapest changes whose `plain` logit is `above` [n] these values, without noise."""

        def search(part: Problem, rows: Tensor, budget: Tensor) -> Optimum:
            return self._optimum(part, above[rows], budget, effort, for_a_bound)

        return over_shared_links(search, problem)

    def survey(self, problem: Problem, rate: float | None) -> tuple[Tensor, Tensor]:
        """A plan has to be approved itself, so the optimum without noise is a bound with it."""
        effort = PROOF if problem.noise.is_silent else _BOUND_UNDER_NOISE
        above = problem.for_each_row(-_ROUNDING)
        change, cost, bound = self.optimum(problem, above, effort, for_a_bound=True)
        rows = (cost > bound * (1 + _GAP)).nonzero()[:, 0]
        if problem.noise.is_silent and len(rows):  # a search that proves nothing may do better
            other, solved = GradientFreeSolver().search(problem.take(rows), 0 * above[rows], 0)
            is_better = solved & (problem.cost(other) < cost[rows])
            change[rows[is_better]] = other[is_better]
        return bound, change

    def cost_bound(self, problem: Problem, rate: float | None) -> Tensor:
        return self.survey(problem, rate)[0]

    def closer_bound(self, problem: Problem, rate: float | None, costs: Tensor) -> Tensor:
        if problem.actions.links is None:
            return torch.zeros_like(costs)
        return super().closer_bound(problem, rate, costs)

    def search(self, problem: Problem, rates: Tensor, draws: int) -> tuple[Tensor, Tensor]:
        if not problem.noise.is_silent:
            return self._under_noise(problem, rates, draws, None)
        change, solved = _lead_on_the_grid(problem)
        if len(rows := (~solved).nonzero()[:, 0]):
            change[rows], cost, _ = self.optimum(problem.take(rows), 0 * rates[rows])
            solved[rows] = cost.isfinite()
        return change, solved

    def repair(
        self, problem: Problem, rates: Tensor, draws: int, start: Tensor, widely: bool
    ) -> tuple[Tensor, Tensor]:
        if problem.noise.is_silent:
            return self.search(replace(problem, lead=None), rates, draws)
        if not problem.noise.is_ours:
            return self._under_noise(problem, rates, draws, start)
        best = mended(_plain(problem), rates.cpu(), draws, start.cpu())
        change, solved = best.change.to(start), best.solved.to(start.device)
        is_dear = best.cost.to(start) > _SLIGHTLY_DEARER * problem.cost(start)
        if widely and len(rows := is_dear.nonzero()[:, 0]):
            known = torch.where(solved[:, None], change, start)[rows]
            change[rows], solved[rows] = self._under_noise(
                problem.take(rows), rates[rows], draws, known
            )
        return change, solved

    def _under_noise(
        self, problem: Problem, rates: Tensor, draws: int, failed: Tensor | None
    ) -> tuple[Tensor, Tensor]:
        if not problem.noise.is_ours:  # the surrogate needs attempts column by column
            return GradientFreeSolver().search(problem, rates, draws)
        solve = partial(self.optimum, effort=_START)
        known = None if failed is None else failed.cpu()
        best = best_valley(solve, _plain(problem), rates.cpu(), draws, known)
        return best.change.to(rates.device), best.solved.to(rates.device)

    def highest(self, problem: Problem) -> Tensor:
        if problem.actions.links is not None:
            return GradientFreeSolver().highest(problem)
        endless = problem.for_each_row(torch.inf)
        return self._optimum(problem, None, endless, PROOF // 10, for_a_bound=False).change


def _plain(problem: Problem) -> Problem:
    refits = problem.noise.refits.each(lambda model: model.plain or model)
    noise = replace(problem.noise, refits=refits)
    plain = replace(problem, model=problem.model.plain or problem.model, noise=noise)
    return plain if plain.origin.is_cpu else plain.to("cpu")


def _all_have_profiles(problem: Problem) -> bool:
    return all(isinstance(model.plain, Trees | Additive) for model in problem.models)


def _lead_on_the_grid(problem: Problem) -> tuple[Tensor, Tensor]:
    """The optimum over all that the rules allow, taken out to the next step; and if it will do."""
    actions, lead = problem.actions, problem.lead
    if lead is None:
        return torch.zeros_like(problem.origin), problem.for_each_row(0) > 0
    # A move of any amount ends on a split, and has to pass it.
    is_free = (problem.whole.actions.step == 0) & (lead != 0)
    past = lead.abs() + is_free * _ROUNDING * (1 + problem.origin.abs() + lead.abs())
    change = actions.snap(lead.sign() * actions.grid.facing(lead.sign()).ceil(past))
    targets = actions.target(change)
    return change, (problem.model.logit(targets) > 0) & ~actions.violates(targets)


class TreeSolver(ExactSolver):
    name = "trees"

    def takes(self, problem: Problem) -> bool:
        model = problem.model.plain
        return (
            isinstance(model, Trees) and _all_have_profiles(problem) and can_search(problem, model)
        )

    def _optimum(
        self, problem: Problem, above: Tensor | None, budget: Tensor, effort: int, for_a_bound: bool
    ) -> Optimum:
        model = problem.model.plain
        assert isinstance(model, Trees)
        return cheapest_for_trees(problem, model, above, budget, effort, for_a_bound)


class AdditiveSolver(ExactSolver):
    name = "additive"

    def takes(self, problem: Problem) -> bool:
        return isinstance(problem.model.plain, Additive) and _all_have_profiles(problem)

    def _optimum(
        self, problem: Problem, above: Tensor | None, budget: Tensor, effort: int, for_a_bound: bool
    ) -> Optimum:
        model = problem.model.plain
        assert isinstance(model, Additive)
        return cheapest_for_additive(problem, model, above, budget, effort, for_a_bound)

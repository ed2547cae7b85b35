"""Solvers that work on a sampled rate: they explore on a few draws, then settle on many."""

from abc import abstractmethod
from dataclasses import replace

import torch
from torch import Tensor

from expect_recourse.core.certificate import power_of_two
from expect_recourse.core.problem import Problem
from expect_recourse.core.seeds import derive_seed
from expect_recourse.solvers.base import Solver
from expect_recourse.solvers.best import Best
from expect_recourse.solvers.boxes import highest_point
from expect_recourse.solvers.margin import SampledMargin, is_guided

_ROUGH_TRUST, _FINE_TRUST = 0.1, 0.15
_FEWEST_DRAWS, _FEWEST_REFUSALS = 128, 20
_CAREFUL_EFFORT, _FINE_SHARE = 4, 8
# In logits.
_NEAR_THE_TOP, _OUT_OF_REACH = 0.01, 10.0


class SampledSolver(Solver):
    @abstractmethod
    def explore(self, problem: Problem, margin: SampledMargin) -> Best:
        """Cheap changes with a positive margin, from anywhere."""

    @abstractmethod
    def polish(self, problem: Problem, margin: SampledMargin, start: Tensor) -> Best:
        """Move changes [n, d] that are nearly right onto a more exact margin."""

    def rescue(self, problem: Problem, margin: SampledMargin, best: Best) -> None:
        """A last resort for the rows of `best` that are still unsolved on the exact margin."""

    def search(self, problem: Problem, rates: Tensor, draws: int) -> tuple[Tensor, Tensor]:
        rough = self._explore(problem, rates, effort=1)
        return self._settle(problem, fine_margin(problem, rates, draws), rough.change, rough.solved)

    def repair(
        self, problem: Problem, rates: Tensor, draws: int, start: Tensor, widely: bool
    ) -> tuple[Tensor, Tensor]:
        everyone = torch.full_like(rates, widely, dtype=torch.bool)
        margin = fine_margin(problem, rates, draws)
        if problem.noise.grain is not None:
            # Rounded attempts make the margin a staircase, so an unchecked move may be what failed.
            margin = replace(margin, trust=0)
        return self._settle(problem, margin, start, everyone)

    def highest(self, problem: Problem) -> Tensor:
        """Where the model has no bounds to climb by, explore for a margin that is out of reach."""
        peak = highest_point(problem, until_approved=False)
        heights = problem.model.logit(problem.actions.target(peak.change)).nan_to_num(-torch.inf)
        if len(rows := (peak.ceiling > heights + _NEAR_THE_TOP).nonzero()[:, 0]):
            silent = problem.noise.silenced
            part = replace(problem.take(rows), noise=silent)
            margin = rough_margin(part, part.for_each_row(0.5))
            best = self.explore(part, replace(margin, bar=_OUT_OF_REACH))
            is_higher = best.margin + _OUT_OF_REACH > heights[rows]
            is_higher &= ~part.actions.violates(part.actions.target(best.change))
            peak.change[rows[is_higher]] = best.change[is_higher]
        return peak.change

    def _explore(self, problem: Problem, rates: Tensor, effort: int) -> Best:
        return self.explore(problem, rough_margin(problem, rates, effort))

    def _settle(
        self, problem: Problem, margin: SampledMargin, start: Tensor, look_elsewhere: Tensor
    ) -> tuple[Tensor, Tensor]:
        """Where polishing fails, the rows marked in `look_elsewhere` are explored afresh."""
        best = self.polish(problem, margin, start)
        rows = (look_elsewhere & ~best.solved).nonzero()[:, 0]
        if len(rows):
            part = problem.take(rows)
            rough = self._explore(part, margin.rates[rows], _CAREFUL_EFFORT)
            best.adopt(rows, self.polish(part, margin.take(rows), rough.change))
        self.rescue(problem, margin, best)
        return best.change, best.solved


def rough_margin(problem: Problem, rates: Tensor, effort: int = 1) -> SampledMargin:
    return _margin(problem, rates, effort * _few_draws(problem), _ROUGH_TRUST)


def fine_margin(problem: Problem, rates: Tensor, draws: int) -> SampledMargin:
    """As exact as a certificate of so many draws calls for."""
    count = draws // _FINE_SHARE
    if problem.model.is_linear:
        count *= 4
    elif problem.model.has_cheap_draws:  # but with a guide few are needed
        count = count // 2 if is_guided(problem) else 2 * count
    return _margin(problem, rates, max(count, 2 * _few_draws(problem)), _FINE_TRUST)


def _few_draws(problem: Problem) -> int:
    fewest = _FEWEST_DRAWS // (1 + is_guided(problem))
    return power_of_two(max(fewest, _FEWEST_REFUSALS / problem.max_invalidation))


def _margin(problem: Problem, rates: Tensor, count: int, trust: float) -> SampledMargin:
    count = 1 if problem.noise.is_precise else count
    draws = problem.noise.draw_evenly(count, derive_seed(problem.seed, "search", count))
    return SampledMargin(draws, rates, trust)

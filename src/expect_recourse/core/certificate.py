"""Certify that a plan's invalidation rate is at most r, whichever solver found it."""

import math
from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import ClassVar, NamedTuple

from torch import Tensor

from expect_recourse.core.invalidation import (
    closed_form_invalidation,
    count_refusals,
    sampled_invalidation,
)
from expect_recourse.core.problem import Plans, Problem, Status
from expect_recourse.core.rate_bounds import binomial_upper_bound, easy_rate
from expect_recourse.core.seeds import stream
from expect_recourse.core.sequential_test import sequential_test

LOWEST_SAMPLED_RATE = 0.001

# A model that has to be called, and has no gradient either, gets fewer.
_USUAL_DRAWS, _FEWER_DRAWS = 2**13, 2**11
_LEAST_EXPECTED_REFUSALS = 100


class _Try(NamedTuple):
    error_share: float
    """Of the allowed error. The shares add up to 1, which keeps the bound valid across retries."""
    effort: int
    """Multiplies the draws."""
    caution: float
    """Multiplies how far below r the search aims."""


_TRIES = (_Try(0.75, 1, 1.0), _Try(0.15, 1, 1.25), _Try(0.07, 4, 2.5), _Try(0.03, 8, 5.0))


class Certificate(ABC):
    tries: ClassVar[int]
    """How often one person's plan may be tested, with a repair between the tests."""

    @abstractmethod
    def aim(self, problem: Problem, turn: int = 0) -> float:
        """The true rate at which a plan will very likely pass."""

    @abstractmethod
    def draws(self, problem: Problem, turn: int = 0) -> int:
        """About how many a test takes."""

    @abstractmethod
    def _rates(self, problem: Problem, targets: Tensor, turn: int | None) -> tuple[Tensor, Tensor]:
        """Each target's measured rate [n], and its bound."""

    def test(self, problem: Problem, targets: Tensor, turn: int | None = None) -> Plans:
        """The approved, allowed targets as plans, with their rate and a bound on it.

        A numbered test asks whether the rate is at most r. Otherwise it is simply measured.
        """
        plans = Plans.where_approved(problem, targets)
        plans.status.masked_fill_(problem.actions.violates(targets), Status.NOT_FOUND)
        rows = plans.found.nonzero()[:, 0]
        if problem.noise.is_silent:
            plans.invalidation[rows] = plans.invalidation_bound[rows] = 0
        elif len(rows):
            rates = self._rates(problem.take(rows), targets[rows], turn)
            plans.invalidation[rows], plans.invalidation_bound[rows] = rates
        return plans


class ExactCertificate(Certificate):
    """Theorem 1."""

    tries = 2

    @staticmethod
    def holds_for(problem: Problem) -> bool:
        noise = problem.noise
        return (
            problem.model.is_linear and noise.is_additive and noise.is_gaussian and not noise.refits
        )

    def aim(self, problem: Problem, turn: int = 0) -> float:
        return problem.max_invalidation

    def draws(self, problem: Problem, turn: int = 0) -> int:
        return 0

    def _rates(self, problem: Problem, targets: Tensor, turn: int | None) -> tuple[Tensor, Tensor]:
        rate = closed_form_invalidation(problem.model, problem.noise, targets)
        return rate, rate


class CountedCertificate(Certificate):
    """A plan that is followed precisely has just one attempt for each refit."""

    tries = 2

    @staticmethod
    def holds_for(problem: Problem) -> bool:
        return problem.noise.is_precise and bool(problem.noise.refits)

    def aim(self, problem: Problem, turn: int = 0) -> float:
        return problem.max_invalidation

    def draws(self, problem: Problem, turn: int = 0) -> int:
        return len(problem.noise.refits)

    def _rates(self, problem: Problem, targets: Tensor, turn: int | None) -> tuple[Tensor, Tensor]:
        draws = problem.noise.draw_evenly(1, 0)
        rate = sampled_invalidation(problem.model, problem.noise, targets, draws)
        return rate, rate


@dataclass(frozen=True)
class SampledCertificate(Certificate):
    """A sequential test on independent draws, which holds for any model and noise."""

    confidence: float
    expected_draws: int | None = None
    tries = len(_TRIES)

    def aim(self, problem: Problem, turn: int = 0) -> float:
        draws, caution = self.draws(problem, turn), _TRIES[turn].caution
        return easy_rate(problem.max_invalidation, self._error(turn), draws, caution)

    def draws(self, problem: Problem, turn: int = 0) -> int:
        rate = problem.max_invalidation
        if rate < LOWEST_SAMPLED_RATE:
            raise ValueError(
                f"max_invalidation must be at least {LOWEST_SAMPLED_RATE} where the rate has to "
                f"be sampled; {rate} would take millions of draws for each plan."
            )
        is_quick = all(model.differentiable or model.plain is not None for model in problem.models)
        usual = _USUAL_DRAWS if is_quick else _FEWER_DRAWS
        enough = max(usual, power_of_two(_LEAST_EXPECTED_REFUSALS / rate))
        return (self.expected_draws or enough) * _TRIES[turn].effort

    def _error(self, turn: int) -> float:
        return (1 - self.confidence) * _TRIES[turn].error_share

    def _rates(self, problem: Problem, targets: Tensor, turn: int | None) -> tuple[Tensor, Tensor]:
        random = stream(problem.seed, "certificate", str(turn))
        if turn is not None:
            expected = self.draws(problem, turn)
            return sequential_test(problem, targets, self._error(turn), expected, random)
        draws = problem.noise.draw(problem.noise.refits.in_rounds(2 * self.draws(problem)), random)
        refusals = count_refusals(problem.model, problem.noise, targets, draws)
        bound = binomial_upper_bound(refusals, len(draws), 1 - self.confidence)
        return refusals.double() / len(draws), bound


def power_of_two(least: float) -> int:
    """Sobol points are evenest in such numbers."""
    return 2 ** math.ceil(math.log2(least))

"""The cheapest allowed plan whose invalidation rate is certified to be at most r."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import ClassVar

import torch
from pydantic import Field
from torch import Tensor

from expect_recourse.core.certificate import (
    binomial_upper_bound,
    easy_rate,
    rate_is_exact,
    sequential_test,
)
from expect_recourse.core.invalidation import closed_form_invalidation, count_refusals
from expect_recourse.core.network import is_linear
from expect_recourse.core.problem import Plans, Problem, Status
from expect_recourse.core.seeds import derive_seed, stream
from expect_recourse.methods.base import Method
from expect_recourse.solvers.linear.exact import cheapest_for_linear_model
from expect_recourse.solvers.linear.knapsack import QUICK
from expect_recourse.solvers.sampled import explore, power_of_two, settle

LOWEST_SAMPLED_RATE = 0.001


@dataclass(frozen=True)
class _Attempt:
    """One try at a certificate."""

    error_share: float
    """Of the allowed error. The shares add up to 1, which keeps the bound valid across retries."""
    effort: int
    """Multiplies the draws."""
    caution: float
    """Multiplies how far below r the search aims."""


_ATTEMPTS = (
    _Attempt(0.75, 1, 1.0),
    _Attempt(0.15, 1, 1.25),
    _Attempt(0.07, 4, 2.5),
    _Attempt(0.03, 8, 5.0),
)
_BISECTIONS_EXACT, _BISECTIONS_SAMPLED = 40, 7


class Certified(Method):
    """Minimise cost subject to the rules, approval, and a true rate of at most r.

    A linear model under unclipped noise is solved exactly. Any other is searched on a sampled
    quantile, and each plan is then tested on independent draws.
    """

    values_per_column: ClassVar[int] = 16
    rows_worth_a_thread: ClassVar[int | None] = 200

    confidence: float = Field(default=0.99, ge=0.5, lt=1)
    draws: int | None = Field(default=None, ge=100, le=10**6)
    """About how many a certificate takes. More give slightly cheaper plans. None suits r."""

    def solve(self, problem: Problem) -> Plans:
        change, solved = self._search(problem, _per_row(problem, self.aim(problem)))
        return self._certify(problem, problem.actions.target(change), solved)

    @torch.no_grad()
    def search(self, problem: Problem) -> Tensor:
        """Targets [n, d] for refused rows, before any certificate: the best that could be found."""
        change, _ = self._search(problem, _per_row(problem, self.aim(problem)))
        return problem.actions.target(change)

    @torch.no_grad()
    def certify(self, problem: Problem, targets: Tensor) -> Plans:
        """Test targets [n, d] from any source, and repair those that fail."""
        hopeful = torch.ones(len(problem), dtype=torch.bool, device=targets.device)
        return self._certify(problem, targets, hopeful)

    def within_budget(self, problem: Problem, budget: Tensor | float) -> Plans:
        """Equation (4): the approved plan with the lowest rate that costs at most `budget` ([n]).

        The problem's r is not used. Each plan's certificate bounds whatever rate it has.
        """
        budgets = torch.as_tensor(budget).to(problem.origin).expand(len(problem))
        if not (budgets >= 0).all():
            raise ValueError("A cost budget must be a number, zero or more.")
        return self.in_blocks(problem, lambda part, rows: self._safest(part, budgets[rows]))

    def frontier(self, problem: Problem, rates: Iterable[float]) -> list[Plans]:
        """Each row's cheapest certified plan at each of the rates."""
        return [self(replace(problem, max_invalidation=rate)) for rate in rates]

    def aim(self, problem: Problem, attempt: int = 0) -> float:
        """The true rate at which a plan will very likely pass: a little under r, if sampled."""
        if rate_is_exact(problem):
            return problem.max_invalidation
        draws, caution = self._draws(problem, attempt), _ATTEMPTS[attempt].caution
        return easy_rate(problem.max_invalidation, self._error(attempt), draws, caution)

    def _error(self, attempt: int) -> float:
        return (1 - self.confidence) * _ATTEMPTS[attempt].error_share

    def _draws(self, problem: Problem, attempt: int) -> int:
        rate = problem.max_invalidation
        if rate < LOWEST_SAMPLED_RATE:
            raise ValueError(
                f"max_invalidation must be at least {LOWEST_SAMPLED_RATE} where the rate has to "
                f"be sampled; {rate} would take millions of draws for each plan."
            )
        usual = 2**13 if problem.model.differentiable else 2**11
        return (self.draws or max(usual, power_of_two(100 / rate))) * _ATTEMPTS[attempt].effort

    def _search(self, problem: Problem, rates: Tensor) -> tuple[Tensor, Tensor]:
        """Changes [n, d] for these rates [n], and whether each seems to meet its rate."""
        if rate_is_exact(problem):
            return cheapest_for_linear_model(problem, rates)
        rough = explore(problem, rates)
        fine = settle(problem, rates, rough.change, rough.solved, self._draws(problem, 0) // 2)
        return fine.change, fine.solved

    def _certify(self, problem: Problem, targets: Tensor, hopeful: Tensor) -> Plans:
        """A row that fails is tried again if its search was `hopeful`, or it only just failed."""
        if rate_is_exact(problem):
            return self._certify_exactly(problem, targets)
        plans = Plans.none(problem)
        rows = torch.arange(len(problem), device=targets.device)
        part, rate = problem, problem.max_invalidation
        for attempt in range(len(_ATTEMPTS)):
            if attempt:
                targets, hopeful = self._repair(part, targets, attempt)
            tested = self._test(part, targets, attempt)
            passed = tested.invalidation_bound <= rate
            plans.put(rows[passed], tested.take(passed))
            # Bad luck can put a measured rate as far above r as the aim is below it.
            near = tested.invalidation < 2 * rate - self.aim(problem, min(attempt, 1))
            again = ((hopeful | near) & ~passed).nonzero()[:, 0]
            if not len(again):
                break
            part, rows, targets = part.take(again), rows[again], targets[again]
        return _with_proofs(problem, plans)

    def _repair(self, problem: Problem, targets: Tensor, attempt: int) -> tuple[Tensor, Tensor]:
        change = problem.actions.change(targets).nan_to_num_(0, 0, 0)
        best = settle(
            replace(problem, seed=derive_seed(problem.seed, "repair", attempt)),
            _per_row(problem, self.aim(problem, attempt)),
            problem.actions.project(change, problem.cost.weights),
            look_elsewhere=torch.full_like(change[:, 0], attempt == 1, dtype=torch.bool),
            draws=self._draws(problem, attempt) // 2,
        )
        return problem.actions.target(best.change), best.solved

    def _test(self, problem: Problem, targets: Tensor, attempt: int | None = None) -> Plans:
        """Approved, allowed targets as plans, with their rate and a bound on it.

        An attempt asks whether the rate is at most r. Without one, the rate is simply measured.
        """
        plans = Plans.where_approved(problem, targets)
        plans.status.masked_fill_(problem.actions.violates(targets), Status.NOT_FOUND)
        rows = plans.found.nonzero()[:, 0]
        if not len(rows):
            return plans
        part, targets = problem.take(rows), targets[rows]
        random = stream(problem.seed, "certificate", str(attempt))
        if problem.noise.is_silent:
            rate = bound = _per_row(part, 0)
        elif rate_is_exact(problem):
            rate = bound = closed_form_invalidation(part.model, part.noise, targets)
        elif attempt is None:
            draws = problem.noise.draw(2 * self._draws(problem, 0), random)
            refusals = count_refusals(part.model, part.noise, targets, draws)
            rate = refusals.double() / len(draws)
            bound = binomial_upper_bound(refusals, len(draws), 1 - self.confidence)
        else:
            error, expected = self._error(attempt), self._draws(problem, attempt)
            rate, bound = sequential_test(part, targets, error, expected, random)
        plans.invalidation[rows], plans.invalidation_bound[rows] = rate, bound
        return plans

    def _certify_exactly(self, problem: Problem, targets: Tensor) -> Plans:
        rate = problem.max_invalidation
        plans = self._test(problem, targets)
        failed = (~(plans.invalidation_bound <= rate)).nonzero()[:, 0]
        if len(failed):
            part = problem.take(failed)
            change, reached = cheapest_for_linear_model(part, _per_row(part, rate))
            tested = self._test(part, part.actions.target(change))
            passed = tested.invalidation_bound <= rate
            plans.put(failed, Plans.none(part))
            plans.status[failed[~reached]] = Status.INFEASIBLE
            plans.put(failed[passed], tested.take(passed))
        return plans

    def _safest(self, problem: Problem, budgets: Tensor) -> Plans:
        """Bisect on the rate, in normal deviations, for the lowest that the budget pays for."""
        exact = rate_is_exact(problem)
        low, high = _per_row(problem, -2.0), _per_row(problem, 8.0 if exact else 3.5)
        best = torch.zeros_like(problem.origin)
        for turn in range(1 + (_BISECTIONS_EXACT if exact else _BISECTIONS_SAMPLED)):
            middle = (low + high) / 2 if turn else low
            rates = torch.special.ndtr(-middle)
            change, solved = self._search(replace(problem, max_invalidation=0.05), rates)
            affordable = solved & (problem.cost(change) <= budgets)
            best = torch.where(affordable[:, None], change, best)
            low, high = torch.where(affordable, middle, low), torch.where(affordable, high, middle)
        plans = self._test(replace(problem, max_invalidation=0.05), problem.actions.target(best))
        return _with_proofs(problem, plans, budgets)


def _with_proofs(problem: Problem, plans: Plans, budgets: Tensor | None = None) -> Plans:
    """Mark rows infeasible where nothing may change, or a linear model approves no allowed plan."""
    rows = (~plans.found).nonzero()[:, 0]
    if len(rows):
        part = problem.take(rows)
        hopeless = (part.actions.least == part.actions.most).all(1)
        if is_linear(part.model):
            approval = _per_row(part, 0.5)
            change, reached = cheapest_for_linear_model(part, approval, QUICK)
            hopeless |= ~reached & (part.model.logit(part.actions.target(change)) <= 0)
            if budgets is not None:
                # Without steps or a limit on changes, the cheapest cost is a true lower bound.
                loose = replace(part.actions, step=0 * part.actions.step, max_changes=None)
                change, _ = cheapest_for_linear_model(replace(part, actions=loose), approval)
                hopeless |= part.cost(change) > budgets[rows] * (1 + 1e-4)
        plans.status[rows[hopeless]] = Status.INFEASIBLE
    return plans


def _per_row(problem: Problem, value: float) -> Tensor:
    return problem.origin.new_full((len(problem),), value, dtype=torch.float64)

"""The cheapest allowed plan whose invalidation rate is certified to be at most r."""

from collections.abc import Callable, Iterable
from dataclasses import replace
from typing import ClassVar

import torch
from pydantic import ConfigDict, Field
from torch import Tensor

from expect_recourse.core.certificate import (
    Certificate,
    CountedCertificate,
    ExactCertificate,
    SampledCertificate,
)
from expect_recourse.core.held_out import measure_survival, stricter, without_held_out
from expect_recourse.core.problem import Plans, Problem, Status
from expect_recourse.core.seeds import derive_seed
from expect_recourse.methods.base import Method
from expect_recourse.solvers.base import Solver
from expect_recourse.solvers.budget import safest_change
from expect_recourse.solvers.constrained import ConstrainedSolver
from expect_recourse.solvers.exact.solver import AdditiveSolver, TreeSolver
from expect_recourse.solvers.gradient.restarts import GradientSolver
from expect_recourse.solvers.gradient_free import GradientFreeSolver
from expect_recourse.solvers.linear.clipped import ClippedLinearSolver
from expect_recourse.solvers.linear.exact import LinearSolver
from expect_recourse.solvers.pruning import (
    by_features_used,
    features_used,
    without_needless_changes,
)

SOLVERS = (
    *(LinearSolver(), ClippedLinearSolver(), GradientSolver()),
    *(TreeSolver(), AdditiveSolver(), GradientFreeSolver()),
)
"""The first that takes a problem gets it."""

# Within a budget, this rate sets the draws.
_NOMINAL_RATE, _BUDGET_TOLERANCE = 0.05, 1e-4
# As a multiple of a draft's cost.
_DEAR = 1.15


class Certified(Method):
    """Minimise cost subject to the rules, approval, and a true rate of at most r.

    A solver proposes each plan and a certificate tests it. A plan that fails is repaired.
    """

    model_config = ConfigDict(arbitrary_types_allowed=True)
    values_per_column: ClassVar[int] = 4
    rows_worth_a_thread: ClassVar[int | None] = 200

    confidence: float = Field(default=0.99, ge=0.5, lt=1)
    draws: int | None = Field(default=None, ge=100, le=10**6)
    """About how many a certificate takes. More give slightly cheaper plans. None suits r."""
    solver: Solver | None = Field(default=None, exclude=True)
    """None picks one of `SOLVERS`."""
    prune: bool = False
    """Also drop a change that the others can make up for at 2% more cost. `advise` sets it."""
    bound_costs: bool = False
    """Work out a close `cost_bound` for the plans too. `advise` sets it."""

    def solver_for(self, problem: Problem) -> Solver:
        solver = self.solver or next(solver for solver in SOLVERS if solver.takes(problem))
        if not solver.takes(problem):
            raise ValueError(f"The solver {solver.name!r} does not take this model and noise.")
        return solver if problem.actions.constraints is None else ConstrainedSolver(solver)

    def certificate_for(self, problem: Problem) -> Certificate:
        if ExactCertificate.holds_for(problem):
            return ExactCertificate()
        if CountedCertificate.holds_for(problem):
            return CountedCertificate()
        return SampledCertificate(self.confidence, self.draws)

    def aim(self, problem: Problem) -> float:
        """The true rate at which a plan will very likely pass: a little under r, if sampled."""
        return self.certificate_for(problem).aim(problem)

    def __call__(self, problem: Problem, progress: Callable[[int], object] | None = None) -> Plans:
        return replace(super().__call__(problem, progress), solver=self.solver_for(problem).name)

    @torch.no_grad()
    def solve(self, problem: Problem) -> Plans:
        return self._with_proofs(problem, lambda part, _: self._planned(part))

    def _with_proofs(self, problem: Problem, plan: Callable[[Problem, Tensor], Plans]) -> Plans:
        """Plan for the rows that a first bound does not rule out, then try for a closer one."""
        plans = Plans.none(problem)
        with problem.without_autograd():
            self._fill(plans, problem, plan)
        return plans

    def _fill(
        self, plans: Plans, problem: Problem, plan: Callable[[Problem, Tensor], Plans]
    ) -> None:
        whole, rate = problem.whole, problem.max_invalidation
        solver = self.solver_for(whole)
        bound, lead = solver.survey(whole, rate)
        if self.bound_costs and CountedCertificate.holds_for(whole):
            bound = bound.maximum(self._bound_from_refits(whole))
        problem = replace(problem, lead=lead)
        if len(rows := bound.isfinite().nonzero()[:, 0]):
            plans.put(
                rows, plan(problem if len(rows) == len(problem) else problem.take(rows), rows)
            )
        costs = problem.cost(problem.actions.change(plans.targets)).double()
        costs.masked_fill_(~plans.found, torch.inf)
        if len(rows := rows[~plans.found[rows] | self.bound_costs]):
            bound[rows] = bound[rows].maximum(
                solver.closer_bound(whole.take(rows), rate, costs[rows])
            )
        plans.cost_bound.copy_(bound.minimum(costs))
        plans.status.masked_fill_(plans.cost_bound.isinf(), Status.INFEASIBLE)

    def _bound_from_refits(self, problem: Problem) -> Tensor:
        """A precise plan has to be approved by most refits, so it costs what most of them ask."""
        noise, bounds = problem.noise, []
        for refit in noise.refits:
            alone = replace(problem, model=refit, noise=noise.without_refits)
            bound = self.solver_for(alone).cost_bound(alone, None)
            bounds.append(bound.masked_fill_(refit.logit(problem.origin) > 0, 0))
        may_refuse = int(problem.max_invalidation * len(bounds) + 1e-9)
        return torch.stack(bounds).sort(0, descending=True).values[min(may_refuse, len(bounds) - 1)]

    def _planned(self, problem: Problem) -> Plans:
        strict = stricter(problem)
        rates = problem.for_each_row(self.aim(strict))
        draft, solved = self._search(without_held_out(strict), rates)
        change, solved = self._for_all_refits(strict, rates, draft, solved)
        solved |= strict.max_invalidation < problem.max_invalidation  # r itself is worth a try
        plans = self._certify(problem, problem.actions.target(change), solved)
        measure_survival(problem, problem.actions.target(draft), plans)
        if not (problem.model.is_linear and problem.noise.spares_untouched_columns):
            return plans
        actions, change = problem.actions, problem.actions.change(plans.targets)
        is_open = (actions.least < actions.most) & ~features_used(problem, actions.snap(change))
        again = (plans.found & is_open.any(1)).nonzero()[:, 0]
        for rows, part in by_features_used(problem.take(again), actions.snap(change)[again]):
            own = self._planned(part)
            plans.put(again[rows[own.found]], own.take(own.found))
        return plans

    def _for_all_refits(
        self, problem: Problem, rates: Tensor, draft: Tensor, solved: Tensor
    ) -> tuple[Tensor, Tensor]:
        """Fit the changes [n, d] to the held-out refits too. Where that is dear, search afresh."""
        if not problem.noise.refits.held_out:
            return draft, solved
        draws = self.certificate_for(problem).draws(problem)
        change, holds = self.solver_for(problem).repair(problem, rates, draws, draft, widely=False)
        costs = problem.cost(change).masked_fill(~holds, torch.inf)
        if len(rows := (solved & (costs > _DEAR * problem.cost(draft))).nonzero()[:, 0]):
            other, is_better = self._search(problem.take(rows), rates[rows])
            is_better &= problem.cost(other) < costs[rows]
            change[rows[is_better]], holds[rows[is_better]] = other[is_better], True
        return change, holds

    @torch.no_grad()
    def search(self, problem: Problem) -> Tensor:
        """Targets [n, d] for refused rows, before any certificate: the best that could be found."""
        change, _ = self._search(problem, problem.for_each_row(self.aim(problem)))
        return problem.actions.target(change)

    @torch.no_grad()
    def certify(self, problem: Problem, targets: Tensor) -> Plans:
        """Test targets [n, d] from any source, and repair those that fail."""
        return self._with_proofs(
            problem, lambda part, rows: self._certify(part, targets[rows], rows >= 0)
        )

    def within_budget(self, problem: Problem, budget: Tensor | float) -> Plans:
        """Equation (4): the approved plan with the lowest rate that costs at most `budget` ([n]).

        The problem's r is not used. Each plan's certificate bounds whatever rate it has.
        """
        budgets = torch.as_tensor(budget).to(problem.origin).expand(len(problem))
        if not (budgets >= 0).all():
            raise ValueError("A cost budget must be a number, zero or more.")
        budgets = budgets * (1 + 16 * torch.finfo(budgets.dtype).eps)  # 0.1 + 0.2 is within 0.3
        problem = replace(problem, max_invalidation=_NOMINAL_RATE)
        plans = self.in_blocks(problem, lambda part, rows: self._safest(part, budgets[rows]))
        return replace(plans, solver=self.solver_for(problem).name)

    def frontier(self, problem: Problem, rates: Iterable[float]) -> list[Plans]:
        """Each row's cheapest certified plan at each of the rates."""
        return [self(replace(problem, max_invalidation=rate)) for rate in rates]

    def _search(self, problem: Problem, rates: Tensor) -> tuple[Tensor, Tensor]:
        draws = self.certificate_for(problem).draws(problem)
        return self.solver_for(problem).search(problem, rates, draws)

    def _pruned(self, problem: Problem, rates: Tensor, change: Tensor, turn: int = 0) -> Tensor:
        draws = self.certificate_for(problem).draws(problem, turn)
        if not draws:  # an exact optimum has nothing to spare
            return change
        solver = self.solver_for(problem) if self.prune else None
        return without_needless_changes(solver, problem, rates, draws, change)

    def _certify(self, problem: Problem, targets: Tensor, hopeful: Tensor) -> Plans:
        """A row that fails is tried again if its search was `hopeful`, or it only just failed."""
        certificate, rate = self.certificate_for(problem), problem.max_invalidation
        plans, rows = Plans.none(problem), torch.arange(len(problem), device=targets.device)
        for turn in range(certificate.tries):
            if turn:
                targets, hopeful = self._repair(problem, targets, turn)
            if certificate.draws(problem):
                aims = problem.for_each_row(
                    certificate.aim(problem if turn else stricter(problem), turn)
                )
                change = problem.actions.snap(problem.actions.change(targets))
                targets = problem.actions.target(self._pruned(problem, aims, change, turn))
            tested = certificate.test(problem, targets, turn)
            passed = tested.invalidation_bound <= rate
            plans.put(rows[passed], tested.take(passed))
            # Bad luck can put a measured rate as far above r as the aim is below it.
            near = tested.invalidation < 2 * rate - certificate.aim(problem, min(turn, 1))
            again = ((hopeful | near) & ~passed).nonzero()[:, 0]
            if not len(again):
                break
            problem, rows, targets = problem.take(again), rows[again], targets[again]
        return plans

    def _repair(self, problem: Problem, targets: Tensor, turn: int) -> tuple[Tensor, Tensor]:
        certificate, actions = self.certificate_for(problem), problem.actions
        change, solved = self.solver_for(problem).repair(
            replace(problem, seed=derive_seed(problem.seed, "repair", turn)),
            problem.for_each_row(certificate.aim(problem, turn)),
            certificate.draws(problem, turn),
            actions.project(actions.change(targets).nan_to_num_(0, 0, 0), problem.cost.weights),
            widely=turn == 1,
        )
        return actions.target(change), solved

    def _safest_targets(self, problem: Problem, budgets: Tensor) -> Tensor:
        is_sampled = self.certificate_for(problem).draws(problem) > 0
        best, rates = safest_change(self._search, problem, budgets, is_sampled)
        pruned = self._pruned(problem, rates, best)
        best = torch.where((problem.cost(pruned) <= budgets)[:, None], pruned, best)
        return problem.actions.target(best)

    def _safest(self, problem: Problem, budgets: Tensor) -> Plans:
        plans = self.certificate_for(problem).test(problem, self._safest_targets(problem, budgets))
        if problem.noise.refits.held_out:
            draft = self._safest_targets(without_held_out(problem), budgets)
            measure_survival(problem, draft, plans)
        whole = problem.whole
        solver, rows = self.solver_for(whole), (~plans.found).nonzero()[:, 0]
        bound = solver.cost_bound(whole, None)
        if len(rows):
            endless = problem.for_each_row(torch.inf)[rows]
            bound[rows] = bound[rows].maximum(solver.closer_bound(whole.take(rows), None, endless))
        too_dear = bound.isinf() | (bound > budgets * (1 + _BUDGET_TOLERANCE))
        plans.status.masked_fill_(too_dear & ~plans.found, Status.INFEASIBLE)
        return plans

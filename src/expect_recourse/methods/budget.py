"""Equation (4) for `certified`: the safest plan that a budget pays for."""

from dataclasses import replace
from typing import TYPE_CHECKING

import torch
from torch import Tensor

from expect_recourse.core.held_out import measure_survival, without_held_out
from expect_recourse.core.problem import Plans, Problem, Status

if TYPE_CHECKING:
    from expect_recourse.methods.certified import Certified

# The search's least rate and the rate that sets its draws, then for exact and
# for sampled rates its bisections and its safest rate. The ends are in normal deviations.
_RISKIEST, _NOMINAL_RATE = -2.0, 0.05
_EXACT_BISECTION, _SAMPLED_BISECTION = (40, 8.0), (7, 3.5)
_BUDGET_TOLERANCE = 1e-4


def safest_within(method: "Certified", problem: Problem, budget: Tensor | float) -> Plans:
    budgets = torch.as_tensor(budget).to(problem.origin).expand(len(problem))
    if not (budgets >= 0).all():
        raise ValueError("A cost budget must be a number, zero or more.")
    budgets = budgets * (1 + 16 * torch.finfo(budgets.dtype).eps)  # 0.1 + 0.2 is within 0.3
    problem = replace(problem, max_invalidation=_NOMINAL_RATE)
    plans = method.in_blocks(problem, lambda part, rows: _safest(method, part, budgets[rows]))
    return replace(plans, solver=method.solver_for(problem).name)


def _safest_targets(method: "Certified", problem: Problem, budgets: Tensor) -> Tensor:
    """Bisect on the rate, in normal deviations, for the lowest that the budget pays for."""
    certificate = method.certificate_for(problem)
    turns, safest = _SAMPLED_BISECTION if certificate.draws(problem) else _EXACT_BISECTION
    low, high = problem.for_each_row(_RISKIEST), problem.for_each_row(safest)
    best = torch.zeros_like(problem.origin)
    for turn in range(1 + turns):
        middle = (low + high) / 2 if turn else low
        change, solved = method.search_at(problem, torch.special.ndtr(-middle))
        affordable = solved & (problem.cost(change) <= budgets)
        best = torch.where(affordable[:, None], change, best)
        low, high = torch.where(affordable, middle, low), torch.where(affordable, high, middle)
    if len(rows := (~best.any(1)).nonzero()[:, 0]) and not problem.noise.is_silent:
        # However often it fails, the cheapest approval is a plan.
        part = replace(problem.take(rows), noise=problem.noise.silenced)
        change, solved = method.search_at(part, part.for_each_row(0.5))
        best[rows] = change * (solved & (part.cost(change) <= budgets[rows]))[:, None]
    pruned = method.pruned(problem, torch.special.ndtr(-low), best)
    best = torch.where((problem.cost(pruned) <= budgets)[:, None], pruned, best)
    return problem.actions.target(best)


def _safest(method: "Certified", problem: Problem, budgets: Tensor) -> Plans:
    plans = method.certificate_for(problem).test(problem, _safest_targets(method, problem, budgets))
    if problem.noise.refits.held_out:
        draft = _safest_targets(method, without_held_out(problem), budgets)
        measure_survival(problem, draft, plans)
    whole = problem.whole
    solver, rows = method.solver_for(whole), (~plans.found).nonzero()[:, 0]
    bound = solver.cost_bound(whole, None)
    if len(rows):
        endless = problem.for_each_row(torch.inf)[rows]
        bound[rows] = bound[rows].maximum(solver.closer_bound(whole.take(rows), None, endless))
    too_dear = bound.isinf() | (bound > budgets * (1 + _BUDGET_TOLERANCE))
    plans.status.masked_fill_(too_dear & ~plans.found, Status.INFEASIBLE)
    return plans

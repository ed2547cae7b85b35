"""Equation (4): the safest change that a budget pays for, from any search for the cheapest."""

from collections.abc import Callable
from dataclasses import replace

import torch
from torch import Tensor

from expect_recourse.core.problem import Problem

# The least rate, then for exact and for sampled rates the bisections and the safest rate. The ends
# are in normal deviations.
_RISKIEST = -2.0
_EXACT_BISECTION, _SAMPLED_BISECTION = (40, 8.0), (7, 3.5)

Search = Callable[[Problem, Tensor], tuple[Tensor, Tensor]]
"""As `Solver.search`, for a problem and each row's rate."""


def safest_change(
    search: Search, problem: Problem, budgets: Tensor, is_sampled: bool
) -> tuple[Tensor, Tensor]:
    """Bisect on the rate. Returns the changes [n, d], and the rates [n] that they aimed for."""
    turns, safest = _SAMPLED_BISECTION if is_sampled else _EXACT_BISECTION
    low, high = problem.for_each_row(_RISKIEST), problem.for_each_row(safest)
    best = torch.zeros_like(problem.origin)
    for turn in range(1 + turns):
        middle = (low + high) / 2 if turn else low
        change, solved = search(problem, torch.special.ndtr(-middle))
        affordable = solved & (problem.cost(change) <= budgets)
        best = torch.where(affordable[:, None], change, best)
        low, high = torch.where(affordable, middle, low), torch.where(affordable, high, middle)
    if len(rows := (~best.any(1)).nonzero()[:, 0]) and not problem.noise.is_silent:
        # However often it fails, the cheapest approval is a plan.
        part = replace(problem.take(rows), noise=problem.noise.silenced)
        change, solved = search(part, part.for_each_row(0.5))
        best[rows] = change * (solved & (part.cost(change) <= budgets[rows]))[:, None]
    return best, torch.special.ndtr(-low)

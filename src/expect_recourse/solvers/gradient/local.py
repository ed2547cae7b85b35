"""Local search: replace the margin by its tangent, solve that exactly, and repeat."""

from dataclasses import replace
from typing import Protocol, Self

import numpy as np
import torch
from torch import Tensor

from expect_recourse.core.arrays import as_array, as_tensor
from expect_recourse.core.model import Rows
from expect_recourse.core.problem import Problem
from expect_recourse.solvers.best import Best
from expect_recourse.solvers.linear.cheapest import QUICK, cheapest_change
from expect_recourse.solvers.margin import Tangent

_NEWTON_STEPS, _OVERSHOOT = 2, 0.002


class Margin(Protocol):
    def tangent(self, problem: Problem, change: Tensor) -> Tangent: ...

    def take(self, rows: Rows) -> Self: ...


def local_search(
    problem: Problem,
    margin: Margin,
    start: Tensor,
    *,
    iterations: int,
    tolerance: float,
    reach: Tensor | None = None,
) -> Best:
    """Sequential linear programming from the changes `start` [n, d].

    A row stops after a move small enough to trust, or when its margin is positive and the tangent
    promises to save less than `tolerance` of its cost. The linear optimum jumps between corners
    where the true one lies between them, so each column has a limit on its moves that halves when
    it turns back. `reach` [n], in units of cost, is where those limits begin.
    """
    from expect_recourse.core.kernels import steps

    best, like = Best.nothing(problem), problem.origin
    problem, eps = replace(problem, rules=None), torch.finfo(like.dtype).eps
    rows, change = torch.arange(len(problem), device=like.device), as_array(start, like)
    last_move, fell_short = 0 * change, np.zeros(len(change), bool)
    for turn in range(iterations):
        current = as_tensor(change, like)
        found, room = margin.tangent(problem, current), problem.actions.arrays
        tangent = tuple(as_array(part, like).copy() for part in vars(found).values())
        if not turn:
            reach = problem.for_each_row(torch.nan) if reach is None else reach
            radius = steps.first_radius(
                room, tangent, *(as_array(x, like) for x in (problem.cost.weights, reach))
            )
        least, most, need = (
            as_tensor(x, like) for x in steps.region(room, tangent, change, radius, eps)
        )
        region = replace(problem.actions, least=least, most=most)
        proposal, reached = map(
            as_array, cheapest_change(region, problem.cost, found.slope, need, QUICK)
        )
        changes = np.array([change, proposal, proposal - change])
        costs = as_array(problem.cost(as_tensor(changes, like)))
        is_going = steps.verdicts(room, tangent, changes, costs, reached, fell_short, tolerance)
        best.offer(rows, *(as_tensor(x, like) for x in (changes[0], tangent[0], costs[0])))
        if problem.noise.is_precise and problem.noise.refits:
            _offer_along_the_ray(problem, margin, best, rows, current, found)
        if not is_going.any():
            break
        steps.adapt_radius(room, radius, changes[2], last_move, reached)
        change, last_move, radius, fell_short = (
            x[is_going] for x in (proposal, changes[2], radius, ~reached)
        )
        if not is_going.all():
            going = as_tensor(np.flatnonzero(is_going), like)
            problem, margin, rows = problem.take(going), margin.take(going), rows[going]
    return best


def _offer_along_the_ray(
    problem: Problem, margin: Margin, best: Best, rows: Tensor, change: Tensor, tangent: Tangent
) -> None:
    """Refits without noise give the margin kinks, along which every step falls a little short.
    So each change is also scaled as a whole to a margin of zero, by Newton's method."""
    is_number = 1 - problem.actions.layout.in_category
    for _ in range(_NEWTON_STEPS):
        rise = (tangent.slope * change * is_number).sum(1).clamp(min=1e-9)
        growth = ((tangent.aim - tangent.value) / rise + _OVERSHOOT).clamp(-0.5, 1)
        change = problem.actions.snap(change * (1 + growth[:, None] * is_number))
        tangent = margin.tangent(problem, change)
        best.offer(rows, change, tangent.value, problem.cost(change))

"""Local search: replace the margin by its tangent, solve that exactly, and repeat."""

from contextlib import nullcontext
from dataclasses import replace
from typing import Protocol, Self

import torch
from torch import Tensor

from expect_recourse.core.actions import ActionSet
from expect_recourse.core.grid import Grid
from expect_recourse.core.model import Rows, Structure
from expect_recourse.core.problem import Problem
from expect_recourse.solvers.best import Best
from expect_recourse.solvers.linear.cheapest import QUICK, cheapest_change
from expect_recourse.solvers.margin import Tangent

# No single step costs more than this, which matters only where a feature has no bounds.
_LONGEST_STEP = 100.0
_GROWTH = 1.25
_NEWTON_STEPS, _OVERSHOOT = 2, 0.002
# A short move costs less than this share of the plan.
_SHORT = 0.4
# A row that cannot reach its margin stops when a move closes less than this share of the gap.
_STUCK = 0.02
# In steps: a column with less room than this is a switch, and one held to this stays put.
_SWITCH_ROOM, _UNDER_A_STEP = 1.5, 0.9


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
    best = Best.nothing(problem)
    radius = _first_radius(problem) if reach is None else reach[:, None] / problem.cost.weights
    # Inference mode makes small operations a fifth faster, but other models need autograd.
    is_ours = all(isinstance(model, Structure) for model in problem.models)
    with torch.inference_mode() if is_ours else nullcontext():
        _iterate(problem, margin, best, start, radius, iterations, tolerance)
    return best


def _iterate(
    problem: Problem,
    margin: Margin,
    best: Best,
    change: Tensor,
    radius: Tensor,
    iterations: int,
    tolerance: float,
) -> None:
    rows, last_move = torch.arange(len(problem), device=change.device), torch.zeros_like(change)
    fell_short = torch.zeros_like(rows, dtype=torch.bool)
    for remaining in reversed(range(iterations)):
        tangent = margin.tangent(problem, change)
        value, slope, cost = tangent.value, tangent.slope, problem.cost(change)
        shortfall = tangent.aim - value
        need = (slope * change).sum(1) + shortfall
        switches = _switches(problem.actions)
        if remaining == iterations - 1:
            # The limits must leave room to close the gap, or a dearer feature would be used for it.
            worth = (slope.abs() / problem.cost.weights).amax(1).clamp_(min=1e-12)
            room = 2 * shortfall.minimum(tangent.spread) / worth
            radius = radius.maximum(room[:, None] / problem.cost.weights * (1 - switches))
        region = _within(problem.actions, change, radius)
        proposal, reached = cheapest_change(region, problem.cost, slope, need, QUICK)
        move, new_cost = proposal - change, problem.cost(proposal)
        gains = slope * move
        # A tangent says little about a long move, however small the gain that it predicts.
        is_short = (problem.cost(move) < _SHORT * new_cost) & ((move * switches).abs().sum(1) == 0)
        trusted = reached & is_short & (gains.abs().sum(1) < tangent.trust)
        settled = (value > 0) & (new_cost >= cost * (1 - tolerance))
        stuck = fell_short & ~reached & (gains.sum(1) <= -_STUCK * value)
        best.offer(
            rows,
            change.lerp(proposal, trusted.to(change.dtype)[:, None]),
            torch.where(trusted, tangent.aim, value),
            torch.where(trusted, new_cost, cost),
        )
        if problem.noise.is_precise and problem.noise.refits:
            _offer_along_the_ray(problem, margin, best, rows, change, tangent)
        going = (~(trusted | settled | stuck)).nonzero()[:, 0]
        if not remaining or not len(going):
            break
        change, fell_short = proposal, ~reached
        if len(going) < len(rows):
            problem, margin = problem.take(going), margin.take(going)
            rows, change, move, last_move, radius, fell_short = (
                part.index_select(0, going)
                for part in (rows, change, move, last_move, radius, fell_short)
            )
        radius, last_move = _next_radius(problem.actions, radius, move, last_move, fell_short), move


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


def _switches(actions: ActionSet) -> Tensor:
    """1 for the columns [n, d] that have only two values, such as those of a category."""
    return (actions.most - actions.least).lt_(_SWITCH_ROOM * actions.step)


def _first_radius(problem: Problem) -> Tensor:
    """A switch is hard to take back, so none is thrown on the word of the first tangent alone."""
    is_switch = _switches(problem.actions) > 0
    return torch.where(
        is_switch, _UNDER_A_STEP * problem.actions.step, _LONGEST_STEP / problem.cost.weights
    )


def _within(actions: ActionSet, change: Tensor, radius: Tensor) -> ActionSet:
    radius = Grid(actions.step).floor(radius)
    least, most = actions.least.maximum(change - radius), actions.most.minimum(change + radius)
    if actions.phase is not None:
        least, most = actions.grid.ceil(least), actions.grid.floor(most)
    return replace(actions, least=least, most=most)


def _next_radius(
    actions: ActionSet, radius: Tensor, move: Tensor, last_move: Tensor, short: Tensor
) -> Tensor:
    turned = (move * last_move).sign_().clamp_(max=0).neg_()
    # Where the limits keep the margin out of reach, each column may take a step again.
    widened = (radius * _GROWTH).maximum(actions.step * short[:, None])
    radius = widened.mul_(1 - turned).addcmul_(
        turned, move.abs().maximum(last_move.abs()), value=0.5
    )
    return -actions.layout.highest(-radius) if actions.categories else radius

"""Proofs for any model that can bound its logit over a box, by dividing the action set."""

from dataclasses import replace
from typing import NamedTuple

import torch
from torch import Tensor

from expect_recourse.core.actions import ActionSet
from expect_recourse.core.problem import Problem
from expect_recourse.solvers.linear.cheapest import QUICK, cheapest_change

# The user's own model may compute in float32, so a bound this near zero proves nothing.
CLEARLY_REFUSED = -1e-6
_MOST_BOXES, _ROWS_AT_ONCE = 4_000, 128
_NEAR_ENOUGH = 1e-3
_RADII = 4


class Peak(NamedTuple):
    change: Tensor
    """[n, d]: the allowed change with the highest logit that was seen."""
    ceiling: Tensor
    """[n]: no allowed change has a higher logit."""


def highest_point(problem: Problem, until_approved: bool) -> Peak:
    """Branch and bound. `until_approved`, it only settles whether any change is approved."""
    starts = range(0, len(problem), _ROWS_AT_ONCE)
    peaks = [_climb(problem.take(slice(s, s + _ROWS_AT_ONCE)), until_approved) for s in starts]
    return Peak(*map(torch.cat, zip(*peaks, strict=True)))


def _climb(problem: Problem, until_approved: bool) -> Peak:
    rows = torch.arange(len(problem), device=problem.origin.device)
    best = problem.actions.snap(torch.zeros_like(problem.origin))
    height = torch.full_like(best[:, 0], -torch.inf)
    ceiling, visited = height.clone(), torch.zeros_like(rows)
    boxes, layers = problem.actions, problem.model.layer_weights
    influence = layers[0].abs().sum(1) if layers else problem.cost.weights
    while len(rows):
        model = problem.model.take(rows)
        slope, offset = model.linear_bound(*boxes.box())
        endless = torch.full_like(offset, torch.inf)
        change, _ = cheapest_change(boxes, problem.cost, boxes.pull_back(slope), endless, QUICK)
        targets, is_barred = boxes.target(change), _demands_too_much(boxes)
        tops = ((slope * targets).sum(1) + offset).nan_to_num_(torch.inf, torch.inf)
        logits = model.logit(targets).nan_to_num_(-torch.inf, neginf=-torch.inf)
        tops.masked_fill_(is_barred, -torch.inf)
        logits.masked_fill_(boxes.violates(targets) | is_barred, -torch.inf)
        height.scatter_reduce_(0, rows, logits, "amax")
        winners = (logits == height[rows]) & logits.isfinite()
        best[rows[winners]] = change[winners]

        visited.index_add_(0, rows, torch.ones_like(rows))
        is_open = tops >= CLEARLY_REFUSED if until_approved else tops > height[rows] + _NEAR_ENOUGH
        is_open &= (visited[rows] < _MOST_BOXES // 2) & tops.isfinite()
        is_open &= ~((height[rows] > 0) & until_approved)
        width = _widths(boxes) * influence
        is_open &= width.amax(1) > 0
        ceiling.scatter_reduce_(0, rows[~is_open], tops[~is_open], "amax")
        going = is_open.nonzero()[:, 0]
        rows, boxes = rows[going].repeat(2), _halves(boxes.take(going), width[going].argmax(1))
    return Peak(best, ceiling)


def _demands_too_much(boxes: ActionSet) -> Tensor:
    is_forced = ((boxes.least > 0) | (boxes.most < 0)).to(boxes.least) @ boxes.layout.membership
    return is_forced.count_nonzero(1) > (boxes.max_changes or is_forced.shape[1])


def _widths(boxes: ActionSet) -> Tensor:
    return (boxes.most - boxes.least).nan_to_num_(posinf=0)


def _halves(boxes: ActionSet, column: Tensor) -> ActionSet:
    """Each box's lower half in its column, then each one's upper half.

    For a category those are the boxes without the column's level, and with it alone.
    """
    layout, origin = boxes.layout, boxes.origin
    is_split = torch.nn.functional.one_hot(column, origin.shape[1]) > 0
    below = boxes.grid.floor(boxes.least.lerp(boxes.most, 0.5))
    above = boxes.grid.ceil(below + 1e-3 * boxes.step)
    in_category = (layout.feature == layout.feature[column][:, None]) & (layout.in_category > 0)
    lower_most = torch.where(is_split, below, boxes.most)
    upper_least = torch.where(is_split, above, boxes.least)
    upper_most = torch.where(in_category & ~is_split, -origin, boxes.most)
    least, most = torch.cat([boxes.least, upper_least]), torch.cat([lower_most, upper_most])
    twice = boxes.take(torch.arange(len(column), device=column.device).repeat(2))
    open_levels = (twice.origin + most).nan_to_num(0, 0, 0) * layout.in_category
    is_last = (open_levels @ layout.membership @ layout.membership.T < 1.5) & (
        layout.in_category > 0
    )
    return replace(twice, least=torch.where(is_last, most, least), most=most)


def least_cost(problem: Problem, costs: Tensor) -> Tensor:
    """[n]: no approved change is cheaper. `costs` are those of approved ones.

    Within a radius the logit stays under a plane, and that plane's cheapest approval is a bound.
    A smaller radius has a closer plane, but says nothing of what lies beyond it.
    """
    # A level that is further along an order costs more, so one price for all is a bound too.
    actions, cost = problem.actions, replace(problem.cost, orders=())
    low, high = torch.zeros_like(costs), costs
    for _ in range(_RADII):
        radius = (low + high) / 2
        far = radius[:, None].to(cost.weights) / cost.weights
        is_held = (actions.layout.in_category > 0) & (far < 2 ** (1 / cost.norm))
        far = torch.where(actions.layout.in_category > 0, (~is_held).to(far), far)
        least, most = actions.least.maximum(-far), actions.most.minimum(far)
        near = replace(actions, least=least, most=most).loosened()
        slope, offset = problem.model.linear_bound(*near.box())
        need = CLEARLY_REFUSED - offset - (slope * problem.origin).sum(1)
        change, reached = cheapest_change(near, cost, near.pull_back(slope), need.nan_to_num(0))
        bound = torch.where(reached, cost(change), torch.inf)
        low, high = low.maximum(bound.minimum(radius)), torch.where(bound < radius, radius, high)
    return low

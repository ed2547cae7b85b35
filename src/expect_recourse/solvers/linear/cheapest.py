"""The cheapest allowed change that raises a linear score by a given amount."""

import torch
from torch import Tensor

from expect_recourse.core.actions import FAR, ActionSet
from expect_recourse.core.cost import Cost
from expect_recourse.solvers.linear.knapsack import EXACT, Effort, Knapsack


def cheapest_change(
    actions: ActionSet, cost: Cost, slope: Tensor, need: Tensor, effort: Effort = EXACT
) -> tuple[Tensor, Tensor]:
    """Minimise cost(change) over the action set, subject to slope . change >= need.

    `slope` is [n, d] and `need` [n]. Returns the changes [n, d] and whether each meets its need.
    One that does not has the highest score in the action set. The set's bounds may exclude zero.
    """
    # A number only ever moves the way that helps, so it is an amount between two ends.
    near = actions.clamp(torch.zeros_like(slope))
    far = actions.clamp(slope.sign().mul_(FAR))
    direction = far.sign()
    low, high = near.abs_(), far.abs_()
    if not actions.categories:
        gain = slope * direction
        knapsack = Knapsack(gain, need, low, high, actions.step, cost, actions.max_changes)
        amounts, reached = knapsack.solve(effort)
        return amounts.mul_(direction), reached

    # All new levels cost the same, so a category is one 0/1 item: the move to its best level.
    layout = actions.layout
    category, number = layout.in_category, 1 - layout.in_category
    is_open = actions.most.clamp(0, 1).mul_(category)
    level = layout.argmax(slope + (is_open - 1) * FAR).mul_(is_open)
    direction = (direction * number).add_(level).sub_(actions.origin * category)
    gain = (slope * direction) @ layout.membership
    must_leave = actions.most.clamp(-1, 0).mul_(-category)
    low = must_leave.addcmul_(low, number) @ layout.membership
    helps = gain.sign().clamp_(min=0)
    high = (level.addcmul_(high, number) @ layout.membership).mul_(helps).maximum(low)
    prices = Cost((cost.weights * (1 + category) ** (1 / cost.norm))[layout.first], cost.norm)
    step = actions.step[layout.first]
    amounts, reached = Knapsack(gain, need, low, high, step, prices, actions.max_changes).solve(
        effort
    )
    return (amounts @ layout.membership.T).mul_(direction), reached

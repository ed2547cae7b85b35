"""The cheapest allowed change that raises a linear score by a given amount."""

from dataclasses import replace

import torch
from torch import Tensor

from expect_recourse.core.actions import FAR, ActionSet
from expect_recourse.core.cost import Cost
from expect_recourse.core.grid import Grid
from expect_recourse.solvers.linear.knapsack import EXACT, Effort, Knapsack


def cheapest_change(
    actions: ActionSet, cost: Cost, slope: Tensor, need: Tensor, effort: Effort = EXACT
) -> tuple[Tensor, Tensor]:
    """Minimise cost(change) over the action set, subject to slope . change >= need.

    `slope` is [n, d] and `need` [n]. Returns the changes [n, d] and whether each meets its need.
    One that does not has the highest score in the action set. The set's bounds may exclude zero.
    """
    if cost.orders:
        return _over_ordered_levels(actions, cost, slope, need, effort)
    # A number only ever moves the way that helps, so it is an amount between two ends.
    near = actions.clamp(torch.zeros_like(slope))
    far = actions.clamp(slope.sign().mul_(FAR))
    direction = far.sign()
    low, high = near.abs_(), far.abs_()
    if not actions.categories:
        gain = slope * direction
        knapsack = Knapsack(
            gain, need, low, high, actions.grid.facing(direction), cost, actions.max_changes
        )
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
    phase = actions.grid.facing(direction).phase
    grid = Grid(actions.step[layout.first], None if phase is None else phase[:, layout.first])
    amounts, reached = Knapsack(gain, need, low, high, grid, prices, actions.max_changes).solve(
        effort
    )
    return (amounts @ layout.membership.T).mul_(direction), reached


def _over_ordered_levels(
    actions: ActionSet, cost: Cost, slope: Tensor, need: Tensor, effort: Effort
) -> tuple[Tensor, Tensor]:
    """Levels that cost by the step are no one item, so each worthwhile choice is solved apart."""
    rows, moves = _worthwhile_moves(actions, cost, slope)
    part, is_ordered = actions.take(rows), torch.zeros_like(cost.weights, dtype=torch.bool)
    for order in cost.orders:
        is_ordered[order.columns] = True
    most = torch.where(is_ordered, moves, part.most)
    pinned = replace(part, least=torch.where(is_ordered, moves, part.least), most=most)
    change, reached = cheapest_change(
        pinned, replace(cost, orders=()), slope[rows], need[rows], effort
    )
    # The cheapest choice that meets the need or, if none does, the one with the highest score.
    ranked = torch.where(reached, cost(change), -(slope[rows] * change).sum(1)).argsort(stable=True)
    ranked = ranked[(2 * rows + ~reached)[ranked].argsort(stable=True)]
    best = ranked[torch.searchsorted(rows[ranked], torch.arange(len(need), device=rows.device))]
    return change[best], reached[best]


def _worthwhile_moves(actions: ActionSet, cost: Cost, slope: Tensor) -> tuple[Tensor, Tensor]:
    """Rows [m] and moves [m, d] in the ordered categories that no cheaper move is as good as."""
    rows = torch.arange(len(slope), device=slope.device)
    moves = torch.zeros_like(slope)
    for order in cost.orders:
        origin = actions.origin[rows, order.columns]
        is_open = origin + actions.most[rows, order.columns] > 0.5
        source, level = is_open.nonzero().unbind(1)
        rows, moves = rows[source], moves[source]
        moves[:, order.columns] = (
            torch.nn.functional.one_hot(level, origin.shape[1]) - origin[source]
        )
        price, gain = cost(moves), (slope[rows] * moves).sum(1)
        count = (moves.abs() @ actions.layout.membership).count_nonzero(1)
        limit = actions.max_changes
        # With a limit on changes, a move competes only with those that use as many.
        kind = rows if limit is None else rows * (len(cost.orders) + 1) + count
        ranked = price.argsort(stable=True)
        ranked = ranked[kind[ranked].argsort(stable=True)]
        standing = kind[ranked] * len(rows) + gain.unique(return_inverse=True)[1][ranked]
        beats_cheaper = standing > torch.cat(
            [standing.new_full((1,), -1), standing.cummax(0)[0][:-1]]
        )
        kept = ranked[beats_cheaper & (count[ranked] <= (limit or len(cost.orders)))]
        rows, moves = rows[kept], moves[kept]
    return rows, moves

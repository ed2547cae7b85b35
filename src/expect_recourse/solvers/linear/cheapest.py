"""The cheapest allowed change that raises a linear score by a given amount."""

from dataclasses import dataclass, replace

import torch
from torch import Tensor

from expect_recourse.core.actions import FAR, ActionSet
from expect_recourse.core.arrays import as_array, as_tensor
from expect_recourse.core.cost import Cost


@dataclass(frozen=True)
class Effort:
    """Branch and bound stops within `gap` of the optimum (relative), or after `nodes` for a row."""

    gap: float
    nodes: int


EXACT = Effort(gap=1e-8, nodes=50_000)
QUICK = Effort(gap=2e-3, nodes=24)


def cheapest_change(
    actions: ActionSet, cost: Cost, slope: Tensor, need: Tensor, effort: Effort = EXACT
) -> tuple[Tensor, Tensor]:
    """Minimise cost(change) over the action set, subject to slope . change >= need.

    `slope` is [n, d] and `need` [n]. Returns the changes [n, d] and whether each meets its need.
    One that does not has the highest score in the action set. The set's bounds may exclude zero.
    """
    from expect_recourse.core.kernels.knapsack import cheapest_changes

    if cost.orders:
        return _over_ordered_levels(actions, cost, slope, need, effort)
    like = actions.origin
    limit, eps = actions.max_changes or like.shape[1], torch.finfo(like.dtype).eps
    changes, reached = cheapest_changes(
        *(as_array(slope, like), as_array(need).astype(float), *actions.arrays),
        *(as_array(cost.weights, like), (cost.norm, limit, eps, effort.gap, effort.nodes), FAR),
    )
    return as_tensor(changes, like), as_tensor(reached, like)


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

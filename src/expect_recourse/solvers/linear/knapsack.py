"""The cheapest amounts of some items that add up to a needed gain, for many rows at once."""

from dataclasses import dataclass, replace
from typing import Self

import torch
from torch import Tensor

from expect_recourse.core.cost import Cost
from expect_recourse.core.grid import Grid

_MOST_VALUES_AT_ONCE = 2**22


@dataclass(frozen=True)
class Effort:
    """Branch and bound stops within `gap` of the optimum (relative), or after `nodes` for a row."""

    gap: float
    nodes: int


EXACT = Effort(gap=1e-8, nodes=50_000)
QUICK = Effort(gap=2e-3, nodes=24)


@dataclass(frozen=True)
class _Nodes:
    """Open subproblems: the row of each [m], and bounds on its amounts [m, k]."""

    rows: Tensor
    low: Tensor
    high: Tensor
    counted: Tensor
    """1 for an item that is charged against the limit on items even while its amount is 0."""

    def take(self, index: Tensor) -> Self:
        return type(self)(*(part.index_select(0, index) for part in vars(self).values()))

    def __add__(self, other: Self) -> Self:
        pairs = zip(vars(self).values(), vars(other).values(), strict=True)
        return type(self)(*(torch.cat(pair) for pair in pairs))


@dataclass(frozen=True)
class Knapsack:
    """Minimise cost(t) subject to gain . t >= need and low <= t <= high, row by row.

    Amounts t are zero or more, on the `grid`, and at most
    `max_items` of them are above zero. `gain` is positive wherever high > low.
    """

    gain: Tensor
    need: Tensor
    low: Tensor
    high: Tensor
    grid: Grid
    cost: Cost
    max_items: int | None

    def solve(self, effort: Effort) -> tuple[Tensor, Tensor]:
        """The amounts [n, k] and whether they meet the need [n].

        Where they do not, they are the amounts of the greatest gain: proof that nothing does.
        """
        high = self._best_items(self.gain, self.low, self.high, self.low.sign())
        reached = (self.gain * high).sum(1) >= self.need
        if self.max_items is not None:
            reached &= self.low.count_nonzero(1) <= self.max_items
        relaxed = self._relax(self.gain, self.need, self.low, high)
        if self.max_items is None and not self.grid.step.any():
            return relaxed, reached
        amounts = self.grid.ceil(relaxed)
        best = self.cost(amounts)
        unsettled = reached
        if self.max_items is None:
            unsettled = reached & (self.cost(relaxed) < best * (1 - effort.gap))
        rows = unsettled.nonzero()[:, 0]
        if len(rows):
            low = self.low[rows]
            self._branch_and_bound(
                _Nodes(rows, low, self.high[rows], low.sign()), amounts, best, effort
            )
        return amounts, reached

    def _best_items(self, gain: Tensor, low: Tensor, high: Tensor, counted: Tensor) -> Tensor:
        """`high` for the counted items and the most rewarding others that the limit leaves."""
        if self.max_items is None or self.max_items >= high.shape[1]:
            return high
        reward = (gain * (high - low)).masked_fill(counted > 0, torch.inf)
        kept = reward.topk(self.max_items).indices
        return low.scatter(1, kept, high.gather(1, kept))

    def _relax(self, gain: Tensor, need: Tensor, low: Tensor, high: Tensor) -> Tensor:
        """The optimum without steps and without the limit on items; `high` if there is none."""
        missing = need[:, None] - (gain * low).sum(1, keepdim=True)
        gain = gain.clamp(min=torch.finfo(gain.dtype).tiny ** 0.25)
        if self.cost.norm == 1:
            # Fill the items in order of gain per cost.
            order = (self.cost.weights / gain).argsort(dim=1, stable=True)
            filled = ((high - low) * gain).gather(1, order).cumsum(1)
            before = torch.zeros_like(gain).scatter_(1, order[:, 1:], filled[:, :-1])
            return (missing - before).div_(gain).add_(low).clamp_(low, high)
        # Amounts are clamp(multiplier * rate), so the gain is linear between these corners.
        rate = gain / self.cost.weights**2
        starts, stops = low / rate, high / rate
        corners = torch.cat([torch.zeros_like(missing), starts, stops], 1)
        extra = (corners[..., None] * rate[:, None]).clamp_(low[:, None], high[:, None])
        gained = (extra.sub_(low[:, None]) * gain[:, None]).sum(2)
        corner, last = corners.masked_fill(gained > missing, 0).max(1, keepdim=True)
        slope = (gain * rate * ((starts <= corner) & (corner < stops))).sum(1, keepdim=True)
        rest = (missing - gained.gather(1, last)) / slope.clamp(min=torch.finfo(gain.dtype).tiny)
        return ((corner + rest) * rate).clamp_(low, high)

    def _branch_and_bound(
        self, roots: _Nodes, amounts: Tensor, best: Tensor, effort: Effort
    ) -> None:
        """Improve `amounts` and their cost `best` in place, one level of every tree at a time."""
        visited = torch.zeros_like(best, dtype=torch.long)
        pending = [roots]
        while pending:
            nodes = pending.pop()
            first, last = nodes.rows.aminmax()
            if nodes.low.numel() > _MOST_VALUES_AT_ONCE and first < last:
                early = nodes.rows <= (first + last) // 2
                pending += [nodes.take(half.nonzero()[:, 0]) for half in (early, ~early)]
                continue
            visited.index_add_(0, nodes.rows, torch.ones_like(nodes.rows))
            relaxed, rounded, bound, cost = self._bound(nodes)
            _keep_cheapest(nodes.rows, rounded, cost, amounts, best)
            promising = bound < best[nodes.rows] * (1 - effort.gap)
            index = (promising & (visited[nodes.rows] < effort.nodes)).nonzero()[:, 0]
            if len(index):
                children = self._branch(nodes.take(index), relaxed[index], rounded[index])
                pending += [children] if len(children.rows) else []

    def _bound(self, nodes: _Nodes) -> tuple[Tensor, Tensor, Tensor, Tensor]:
        """Each node's relaxed optimum, that rounded up, and their costs (infinite if barred)."""
        gain, need = self.gain[nodes.rows], self.need[nodes.rows]
        reachable = (gain * self._best_items(gain, nodes.low, nodes.high, nodes.counted)).sum(1)
        relaxed = self._relax(gain, need, nodes.low, nodes.high)
        rounded = self.grid.take(nodes.rows).ceil(relaxed)
        impossible = barred = reachable < need
        if self.max_items is not None:
            barred = impossible | (rounded.count_nonzero(1) > self.max_items)
        bound = self.cost(relaxed).masked_fill_(impossible, torch.inf)
        return relaxed, rounded, bound, self.cost(rounded).masked_fill_(barred, torch.inf)

    def _branch(self, nodes: _Nodes, relaxed: Tensor, rounded: Tensor) -> _Nodes:
        """Split on the dearest fraction of a step or, with too many items, on using one."""
        excess, item = ((rounded - relaxed) * self.cost.weights).max(1, keepdim=True)
        above = rounded.gather(1, item)
        step = self.grid.step[item].minimum(above)
        below = above - step
        # Rounding error must not make a child that equals its parent.
        splits = (excess > 0) & (above > nodes.low.gather(1, item) + step / 2)
        if self.max_items is not None:
            crowded = relaxed.count_nonzero(1)[:, None] > self.max_items
            newcomer = (relaxed * self.gain[nodes.rows] * (1 - nodes.counted)).argmax(
                1, keepdim=True
            )
            item, splits = torch.where(crowded, newcomer, item), splits | crowded
            above, below = above.masked_fill(crowded, 0), below.masked_fill(crowded, 0)
        less = replace(nodes, high=nodes.high.scatter(1, item, below).maximum(nodes.low))
        more = replace(
            nodes,
            low=nodes.low.scatter(1, item, above).minimum(nodes.high),
            counted=nodes.counted.scatter(1, item, 1),
        )
        if self.max_items is not None:
            full = more.counted.sum(1, keepdim=True) >= self.max_items
            more = replace(more, high=torch.where(full, more.high * more.counted, more.high))
        return (less + more).take(splits[:, 0].repeat(2).nonzero()[:, 0])


def _keep_cheapest(
    rows: Tensor, found: Tensor, cost: Tensor, amounts: Tensor, best: Tensor
) -> None:
    """Where a row's nodes beat its best, store the first of its cheapest."""
    improves = cost < best[rows]
    if not improves.any():
        return
    best.scatter_reduce_(0, rows, cost, "amin")
    winners = (improves & (cost == best[rows])).nonzero()[:, 0]
    first = torch.full_like(best, len(rows), dtype=torch.long)
    first.scatter_reduce_(0, rows[winners], winners, "amin")
    winners = winners[first[rows[winners]] == winners]
    amounts[rows[winners]] = found[winners]

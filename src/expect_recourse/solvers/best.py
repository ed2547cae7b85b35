"""The best plan that a search has seen for each row."""

from dataclasses import dataclass
from typing import Self

import torch
from torch import Tensor

from expect_recourse.core.problem import Problem


@dataclass(frozen=True)
class Best:
    """The cheapest change with a positive margin or, until there is one, the highest margin."""

    change: Tensor
    margin: Tensor
    cost: Tensor
    """Infinite until a change has a positive margin."""

    @classmethod
    def nothing(cls, problem: Problem) -> Self:
        infinite = problem.origin.new_full((len(problem),), torch.inf)
        return cls(torch.zeros_like(problem.origin), -infinite, infinite)

    @property
    def solved(self) -> Tensor:
        return self.margin > 0

    def take(self, rows: Tensor) -> Self:
        return type(self)(self.change[rows], self.margin[rows], self.cost[rows])

    def adopt(self, rows: Tensor, other: Self) -> None:
        """`offer` the results of another search on these rows."""
        self.offer(rows, other.change, other.margin, other.cost)

    def offer(self, rows: Tensor, change: Tensor, margin: Tensor, cost: Tensor) -> None:
        """Keep what is better than the best of these distinct rows."""
        cost = cost.masked_fill(margin <= 0, torch.inf)
        held = self.cost.index_select(0, rows)
        better = (cost < held) | (held.isinf() & (margin > self.margin.index_select(0, rows)))
        index = better.nonzero()[:, 0]
        winners = rows.index_select(0, index)
        for ours, offered in ((self.change, change), (self.margin, margin), (self.cost, cost)):
            ours.index_copy_(0, winners, offered.index_select(0, index))

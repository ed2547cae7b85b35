"""The best plan that a search has seen for each row."""

from dataclasses import dataclass
from typing import Self

import torch
from torch import Tensor

from expect_recourse.core.arrays import as_array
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
        return cls(problem.origin.new_zeros(problem.origin.shape), -infinite, infinite)

    @property
    def solved(self) -> Tensor:
        return self.margin > 0

    def take(self, rows: Tensor) -> Self:
        return type(self)(self.change[rows], self.margin[rows], self.cost[rows])

    def adopt(self, rows: Tensor, other: Self) -> None:
        """`offer` the results of another search on these rows."""
        self.offer(rows, other.change, other.margin, other.cost)

    def offer(self, rows: Tensor, change: Tensor, margin: Tensor, cost: Tensor) -> None:
        """Keep what is better than the best of these rows, which may repeat."""
        from expect_recourse.core.kernels.best import keep_best

        ours = self.change, self.margin, self.cost
        held = [part.numpy(force=True) for part in ours]
        offered = (as_array(part, self.change) for part in (change, margin, cost))
        keep_best(*held, as_array(rows), *offered)
        if not self.cost.is_cpu:  # the arrays were copies
            for part, array in zip(ours, held, strict=True):
                part.copy_(torch.from_numpy(array))

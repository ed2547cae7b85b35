"""What every solver is."""

from abc import ABC, abstractmethod
from typing import ClassVar

import torch
from torch import Tensor

from expect_recourse.core.problem import Problem

# The user's own model may compute in float32, so a bound this near zero proves nothing.
_CLEARLY_REFUSED = -1e-6


class Solver(ABC):
    """Its results are changes [n, d], and whether each seems to meet its row's rate [n].

    A row that seems not to gets the safest change that was seen. `draws` is about how many the
    certificate will take, and so says how exact the plans have to be.
    """

    name: ClassVar[str]

    @abstractmethod
    def takes(self, problem: Problem) -> bool: ...

    @abstractmethod
    def search(self, problem: Problem, rates: Tensor, draws: int) -> tuple[Tensor, Tensor]:
        """The cheapest changes that it can find."""

    def repair(
        self, problem: Problem, rates: Tensor, draws: int, start: Tensor, widely: bool
    ) -> tuple[Tensor, Tensor]:
        """Changes in place of `start`, which failed. Only `widely` need it look far from them."""
        return self.search(problem, rates, draws)

    def cost_bound(self, problem: Problem, rate: float | None) -> Tensor:
        """[n]: no approved plan that meets the rate is cheaper. Infinity proves there is none."""
        actions = problem.actions
        hopeless = (actions.least == actions.most).all(1)
        hopeless |= problem.model.highest_logit(*actions.box()) < _CLEARLY_REFUSED
        return problem.for_each_row(0).masked_fill_(hopeless, torch.inf)

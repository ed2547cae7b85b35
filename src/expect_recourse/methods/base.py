"""What every recourse method is."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import ClassVar, Self

import torch
from torch import Tensor

from expect_recourse.core.blocks import row_blocks
from expect_recourse.core.problem import Plans, Problem, Status
from expect_recourse.core.workers import map_blocks, worker_count
from expect_recourse.settings import Settings


class Method(Settings, ABC):
    """Frozen settings with one call: a problem in, a plan and a status for each row out.

    A new method declares its settings as fields and writes `solve`.
    """

    needs_gradient: ClassVar[bool] = False
    needs_fitting: ClassVar[bool] = False
    """Then it writes `fitted` too."""
    learns_from_refusals: ClassVar[bool] = False
    """It is fitted to one problem's refused rows, and not to typical people."""
    needs_refits: ClassVar[bool] = False
    """It plans for `problem.noise.refits`, and cannot do without."""
    values_per_column: ClassVar[int] = 8
    """Sets how many rows `solve` gets at once: raise it for a method that holds much per row."""
    rows_worth_a_thread: ClassVar[int | None] = None
    """Set it if `solve` may run on several blocks at once, each of at least so many rows."""

    @abstractmethod
    def solve(self, problem: Problem) -> Plans:
        """Plans for a block of rows, all of which the model refuses. Autograd is on."""

    def fitted(self, data: Problem) -> Self:
        """A copy that has learned from typical people, approved or not."""
        return self

    def not_fitted(self) -> ValueError:
        return ValueError(
            f"{type(self).__name__} learns from data first: use the result of its `fitted`, or of "
            "learn(model, data, features, method=...)."
        )

    def unfit_for(self, problem: Problem) -> str | None:
        """Why it cannot run, if it cannot."""
        if self.needs_gradient and not problem.model.differentiable:
            return "needs the model's gradient, and this model has none"
        if self.needs_refits and not problem.noise.refits:
            return "needs retrained models, and there are none"
        return None

    def __call__(self, problem: Problem, progress: Callable[[int], object] | None = None) -> Plans:
        """`progress` is told how many more rows are done, block by block."""
        if why := self.unfit_for(problem):
            raise ValueError(
                f"{type(self).__name__} {why}. "
                "Use the method 'certified' or 'gs'; both work with any model."
            )
        solve = torch.enable_grad()(self.solve)
        return self.in_blocks(problem, lambda part, _: solve(part), progress)

    @torch.no_grad()
    def in_blocks(
        self,
        problem: Problem,
        solve: Callable[[Problem, Tensor], Plans],
        progress: Callable[[int], object] | None = None,
    ) -> Plans:
        """Call `solve` with each block of refused rows and their numbers; mark the other rows."""
        plans = Plans.none(problem, Status.INVALID_INPUT)
        workers = 1
        if self.rows_worth_a_thread:
            workers = max(
                1,
                min(
                    worker_count(problem.models, problem.origin.device),
                    len(problem) // self.rows_worth_a_thread,
                ),
            )

        def answer(block: slice) -> int:
            origin = problem.origin[block]
            # Zero times infinity or NaN is NaN, which is neither approved nor refused.
            logits = problem.model.take(block).logit(origin) + (origin * 0).sum(1)
            plans.status[block].masked_fill_(logits > 0, Status.ALREADY_APPROVED)
            refused = (logits <= 0).nonzero()[:, 0] + block.start
            if len(refused):
                plans.put(refused, solve(problem.take(refused), refused))
            return len(origin)

        values_per_row = self.values_per_column * problem.origin.shape[1]
        blocks = list(row_blocks(len(problem), values_per_row, problem.origin.device, workers))
        for rows_done in map_blocks(answer, blocks if len(problem) else [], workers):
            if progress:
                progress(rows_done)
        return plans

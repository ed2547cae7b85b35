"""Several models that decide together: a score for each class, or members of an average."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from typing import Self

import torch
from torch import Tensor

from expect_recourse.core.model import Model, Rows, Structure, autograd, per_row


@dataclass(frozen=True)
class ModelSet(Model):
    """Each member keeps its own short cuts, and only their scores are combined."""

    members: tuple[Structure, ...]
    combine: Callable[[Tensor, Tensor], Tensor]
    """The members' scores [n, ..., members] and the `constants` [n, ..., k] -> logits [n, ...]."""
    constants: Tensor
    """[n, k]: whatever else `combine` needs of each row, such as its cut-offs."""
    is_smooth: bool = True
    """Autograd can pass through `combine`."""
    direction: int = 0
    """1 if `combine` is known to rise with every score, and -1 if it falls."""
    cut_off: Tensor | None = None
    """[n]: where there is one member, it approves if `direction` times its score exceeds this."""
    is_self_contained = True

    @property
    def plain(self) -> Structure | None:
        return (
            None
            if self.cut_off is None
            else self.members[0].rescaled(self.direction, -self.cut_off)
        )

    @property
    def kind(self) -> str:  # type: ignore[override]
        return self.members[0].kind

    @property
    def differentiable(self) -> bool:  # type: ignore[override]
        return self.is_smooth and all(member.differentiable for member in self.members)

    @property
    def width(self) -> int:  # type: ignore[override]
        return max(member.width for member in self.members) + 4 * len(self.members)

    @property
    def shifted_width(self) -> int:
        return max(member.shifted_width for member in self.members) + 4 * len(self.members)

    def varied_width(self, columns: int) -> int:
        return max(member.varied_width(columns) for member in self.members) + 4 * len(self.members)

    def _combined(self, scores: Tensor) -> Tensor:
        return self.combine(scores, per_row(self.constants, scores))

    def logit(self, points: Tensor) -> Tensor:
        return self._combined(_stacked(member.logit(points) for member in self.members))

    def logit_and_gradient(self, points: Tensor) -> tuple[Tensor, Tensor]:
        scores, gradients = zip(*(m.logit_and_gradient(points) for m in self.members), strict=True)
        logits, shares = autograd(self._combined, _stacked(scores))
        terms = (shares[..., k, None] * gradient for k, gradient in enumerate(gradients))
        return logits, sum(terms, torch.zeros_like(points))

    def shifted_logits(self, points: Tensor, shifts: Tensor) -> Tensor:
        return self._combined(_stacked(m.shifted_logits(points, shifts) for m in self.members))

    def logits_with(self, points: Tensor, columns: Tensor, values: Tensor) -> Tensor:
        scores = (member.logits_with(points, columns, values) for member in self.members)
        return self._combined(_stacked(scores))

    def highest_logit(self, lower: Tensor, upper: Tensor) -> Tensor:
        if not self.direction:
            return super().highest_logit(lower, upper)
        facing = (member.rescaled(self.direction, torch.zeros(())) for member in self.members)
        best = _stacked(member.highest_logit(lower, upper) for member in facing)
        return self._combined(self.direction * best)

    def take(self, rows: Rows) -> Self:
        members = tuple(member.take(rows) for member in self.members)
        cut_off = self.cut_off
        if cut_off is not None:
            cut_off = cut_off[rows if isinstance(rows, slice) else rows.cpu()]
        return replace(self, members=members, constants=self.constants[rows], cut_off=cut_off)

    def to(self, device: torch.device | str) -> Self:
        members = tuple(member.to(device) for member in self.members)
        return replace(self, members=members, constants=self.constants.to(device))


def _stacked(scores: Iterable[Tensor]) -> Tensor:
    """Members last, but each in one piece in memory, which makes reductions over them fast."""
    return torch.stack(list(scores)).movedim(0, -1)

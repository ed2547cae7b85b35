"""What the library needs of a model, and what else a model may say that it can do."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Self

import torch
from torch import Tensor

Rows = Tensor | slice


class Model(ABC):
    """The paper's f. A point is approved when its logit is above zero; NaN is not approved.

    Points have the shape [n, ..., d]. A model may hold something of its own for each of the n rows,
    such as the effect of columns that never change; `take` then selects those rows.
    """

    kind: str = "called"
    """Its structure, in a word for people. Code asks what it can do instead."""
    differentiable: bool = False
    is_linear: bool = False
    is_self_contained: bool = False
    """It runs none of the user's code, so threads may share it."""
    has_cheap_draws: bool = False
    """Many noisy attempts cost it less than the gradients that could save them."""
    width: int = 64
    """Roughly how many numbers the model holds at once for one point. It sets block sizes."""

    @abstractmethod
    def logit(self, points: Tensor) -> Tensor:
        """[n, ..., d] -> [n, ...]"""

    def logit_and_gradient(self, points: Tensor) -> tuple[Tensor, Tensor]:
        """[n, ..., d] -> [n, ...], [n, ..., d]"""
        raise TypeError("This model has no gradient.")

    def shifted_logits(self, points: Tensor, shifts: Tensor) -> Tensor:
        """The logit of each point under each shift: [n, d], [S, d] -> [n, S]."""
        return self.logit(points[:, None] + shifts)

    def shifted_gradient(self, points: Tensor, shifts: Tensor, numbers: Tensor) -> Tensor:
        """Each point's mean gradient [n, d] under the shifts [S, d] with its `numbers` [n, m]."""
        shifted = torch.nn.functional.embedding(numbers, shifts).add_(points[:, None])
        return self.logit_and_gradient(shifted)[1].nan_to_num(0, 0, 0).mean(1)

    def logits_with(self, points: Tensor, columns: Tensor, values: Tensor) -> Tensor:
        """The logits of points [n, d] when k columns take other values [n, k, S] -> [n, S]."""
        varied = points[:, None].repeat(1, values.shape[2], 1)
        return self.logit(varied.index_copy_(2, columns, values.mT))

    def highest_logit(self, lower: Tensor, upper: Tensor) -> Tensor:
        """[n]: no point of the box between these corners [n, d] has a higher logit."""
        return lower.new_full((len(lower),), torch.inf)

    def linear_bound(self, lower: Tensor, upper: Tensor) -> tuple[Tensor, Tensor]:
        """A slope [n, d] and an offset [n] whose plane the logit stays under throughout the box."""
        return torch.zeros_like(lower), self.highest_logit(lower, upper)

    @property
    def plain(self) -> "Structure | None":
        """A structure that approves the same points, if there is one."""
        return None

    @property
    def layer_weights(self) -> tuple[Tensor, ...]:
        """Of a model that is a stack of layers, which then has a `first_layer`."""
        return ()

    def first_layer(self, points: Tensor) -> Tensor:
        """All that the model knows of each point: [n, ..., d] -> [n, ..., H]."""
        raise TypeError("This model has no layers.")

    @property
    def shifted_width(self) -> int:
        """`width` for `shifted_logits`."""
        return self.width

    def varied_width(self, columns: int) -> int:
        """`width` for `logits_with`."""
        return self.shifted_width

    def take(self, rows: Rows) -> Self:
        return self

    def to(self, device: torch.device | str) -> Self:
        return self


class Structure(Model):
    """A model whose whole form is known, so that an affine map can be folded into it."""

    is_self_contained = True

    @property
    def plain(self) -> Self:
        return self

    def profiles(self, points: Tensor, columns: Tensor, values: Tensor) -> Tensor:
        """Roughly the mean logit of points [n, S, d] as one of k numbers at a time takes other
        values [n, k, M] -> [n, k, M]. Each number's is up to a constant of its own."""
        raise TypeError("This model has no profiles.")

    @abstractmethod
    def rescaled(self, scale: float, shift: Tensor) -> Self:
        """The model whose logit is `scale * logit + shift`, for a shift [] or [n]."""


@dataclass(frozen=True)
class Function(Model):
    """Any torch function from points [m, d] to logits [m]. Autograd gives the gradient."""

    function: Callable[[Tensor], Tensor]
    differentiable: bool = True

    def logit(self, points: Tensor) -> Tensor:
        return self.function(points.reshape(-1, points.shape[-1])).reshape(points.shape[:-1])

    def logit_and_gradient(self, points: Tensor) -> tuple[Tensor, Tensor]:
        if not self.differentiable:
            return super().logit_and_gradient(points)
        return autograd(self.logit, points)


@dataclass(frozen=True)
class RowFunction:
    """A torch function of some columns of a point, and of constants that belong to its row."""

    function: Callable[[Tensor, Tensor], Tensor]
    """[n, ..., len(columns)] and [n, ..., k] -> [n, ..., outputs]"""
    columns: Tensor
    constants: Tensor
    """[n, k]"""

    def __call__(self, points: Tensor) -> Tensor:
        return self.of_columns(points.index_select(-1, self.columns))

    def of_columns(self, values: Tensor) -> Tensor:
        return self.function(values, per_row(self.constants, values))

    def take(self, rows: Rows) -> Self:
        return replace(self, constants=self.constants[rows])

    def to(self, device: torch.device | str) -> Self:
        return replace(self, columns=self.columns.to(device), constants=self.constants.to(device))


def autograd(logit: Callable[[Tensor], Tensor], points: Tensor) -> tuple[Tensor, Tensor]:
    """`logit_and_gradient` for a model that is written in torch."""
    with torch.enable_grad():
        points = points.detach().requires_grad_()
        logits = logit(points)
        if not logits.requires_grad:
            return logits, torch.zeros_like(points)
        (gradient,) = torch.autograd.grad(logits.sum(), points, materialize_grads=True)
    return logits.detach(), gradient


def per_row(values: Tensor, like: Tensor) -> Tensor:
    """Shape values [n, k] to broadcast against `like` [n, ..., k]."""
    return values.reshape(len(values), *[1] * (like.dim() - 2), values.shape[-1])

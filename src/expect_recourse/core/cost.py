"""What a change costs."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Literal, NamedTuple, Self

import torch
from torch import Tensor
from torch.nn.functional import normalize


class Order(NamedTuple):
    """A category whose price is paid for each level that a change moves."""

    columns: slice
    ranks: tuple[float, ...]


@dataclass(frozen=True)
class Cost:
    """The L1 or L2 norm of `weights * change`.

    The columns of one category share a weight. A new level moves two of them, so a price p for the
    category is the weight p / 2 ** (1 / norm).
    """

    weights: Tensor
    norm: Literal[1, 2] = 1
    orders: tuple[Order, ...] = ()

    def __post_init__(self) -> None:
        if self.norm not in (1, 2):
            raise ValueError(f"The cost's norm must be 1 or 2, not {self.norm!r}.")
        if not (self.weights.isfinite() & (self.weights > 0)).all():
            raise ValueError("Every cost weight must be finite and above zero.")

    def __call__(self, change: Tensor) -> Tensor:
        """[..., d] -> [...]"""
        if self.norm == 1 and not self.orders:
            return change.abs() @ self.weights
        return torch.linalg.vector_norm(self.weighted(change), self.norm, dim=-1)

    def weighted(self, change: Tensor) -> Tensor:
        """[..., d]: what the norm is taken of. An ordered category's is in its first column."""
        return change @ self._matrix if self.orders else change * self.weights

    @cached_property
    @torch.inference_mode(False)
    def _matrix(self) -> Tensor:
        matrix = torch.diag(self.weights)
        for columns, ranks in self.orders:
            price = self.weights[columns.start] * 2 ** (1 / self.norm)
            matrix[columns] = 0
            matrix[columns, columns.start] = price * self.weights.new_tensor(ranks)
        return matrix

    def gradient(self, change: Tensor) -> Tensor:
        """[..., d] -> [..., d], and zero at no change."""
        if self.orders:
            parts = self.weighted(change)
            slopes = parts.sign() if self.norm == 1 else normalize(parts, dim=-1)
            return slopes @ self._matrix.T
        if self.norm == 1:
            return change.sign().mul_(self.weights)
        return change * self.weights**2 / self(change).clamp(min=1e-12)[..., None]

    def to(self, device: torch.device | str) -> Self:
        return replace(self, weights=self.weights.to(device))

"""Linear models and multi-layer perceptrons, with the short cuts that their structure allows."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import torch
from torch import Tensor, nn

from expect_recourse.core.activations import ACTIVATIONS, Activation
from expect_recourse.core.arrays import as_array, take_rows
from expect_recourse.core.blocks import row_blocks
from expect_recourse.core.model import Rows, Structure, per_row
from expect_recourse.core.network_bounds import highest_output, plane_above

# Of the size of a logit's terms: several hundred times float32's precision.
_DOUBT = 5e-5
_MOST_FOLDED_COLUMNS = 12
# A bound holds so many layers at once.
_BOUND_WIDTHS = 32
_MODULES: dict[type, Activation] = {nn.ReLU: "relu", nn.Tanh: "tanh", nn.Sigmoid: "logistic"}


@dataclass(frozen=True)
class Network(Structure):
    """Layers `x @ weight + bias` with activations between them. One layer is a linear model.

    Weights are [inputs, outputs] and the last layer has one output. A bias may be [n, outputs], one
    for each row: the first then carries columns that are not among the d, and the last a cut-off.
    """

    weights: tuple[Tensor, ...]
    biases: tuple[Tensor, ...]
    activation: Activation | tuple[Activation, ...] = "relu"
    """The same after every hidden layer, or one for each."""
    samples_in_float32: bool = False
    """It is over twice as fast. A logit near zero is computed again, so that its sign holds."""
    differentiable = True

    @classmethod
    def linear(cls, weight: Tensor, bias: Tensor | float) -> Self:
        """From a weight [d] and a bias that is a number or [n]."""
        bias = torch.as_tensor(bias, dtype=weight.dtype, device=weight.device)
        return cls((weight[:, None],), (bias[..., None],))

    @classmethod
    def from_module(cls, module: nn.Module, dtype: torch.dtype = torch.float32) -> Self:
        """Copy an nn.Linear, or an nn.Sequential of them with one kind of activation between.

        Of two logits the second is the favourable one. Raises ValueError for any other module.
        """
        parts = list(module) if type(module) is nn.Sequential else [module]
        layers = [part for part in parts[::2] if type(part) is nn.Linear]
        kinds = {type(part) for part in parts[1::2]} or {nn.ReLU}
        if 2 * len(layers) - 1 != len(parts) or len(kinds) > 1 or not kinds <= _MODULES.keys():
            raise ValueError("Expected Linear layers with ReLU, Tanh or Sigmoid between them.")
        if layers[-1].out_features > 2:
            raise ValueError(f"Expected one logit or two, not {layers[-1].out_features}.")
        weights = [layer.weight.detach().T.to(dtype).contiguous().clone() for layer in layers]
        biases = [
            weight.new_zeros(layer.out_features)
            if layer.bias is None
            else layer.bias.detach().to(dtype).clone()
            for layer, weight in zip(layers, weights, strict=True)
        ]
        if layers[-1].out_features == 2:
            weights[-1], biases[-1] = weights[-1].diff(), biases[-1].diff()
        return cls(tuple(weights), tuple(biases), _MODULES[kinds.pop()])

    @property
    def is_linear(self) -> bool:  # type: ignore[override]
        return len(self.weights) == 1

    @property
    def kind(self) -> str:  # type: ignore[override]
        return "linear" if self.is_linear else "network"

    @property
    def layer_weights(self) -> tuple[Tensor, ...]:
        return self.weights

    @property
    def _activations(self) -> tuple[Activation, ...]:
        named = self.activation
        return (named,) * (len(self.weights) - 1) if isinstance(named, str) else named

    @property
    def width(self) -> int:  # type: ignore[override]
        return max(max(weight.shape) for weight in self.weights)

    @property
    def _is_fused(self) -> bool:
        return self._activations == ("relu",) and self.weights[0].is_cpu

    def _folds(self, columns: int) -> bool:
        """With more columns varied, too many units of the later layers switch."""
        is_relu = set(self._activations) == {"relu"} and self.weights[0].is_cpu
        return self._is_fused or (is_relu and columns <= _MOST_FOLDED_COLUMNS)

    @property
    def has_cheap_draws(self) -> bool:  # type: ignore[override]
        return self.is_linear or self._is_fused

    def varied_width(self, columns: int) -> int:
        return 1 if self._folds(columns) else self.shifted_width

    @property
    def shifted_width(self) -> int:
        # Blocks that are small enough for the cache leave the threads waiting for the interpreter.
        return 1 if self.has_cheap_draws else 2 * self.width

    def first_layer(self, points: Tensor) -> Tensor:
        return _biased(points @ self.weights[0], self.biases[0])

    def _outputs(self, first_layer: Tensor) -> list[Tensor]:
        """The output of every layer. Overwrites its argument."""
        outputs = [first_layer]
        for name, weight, bias in self._later_layers():
            hidden = ACTIVATIONS[name][0](outputs[-1])
            # A matrix with one column takes a slower path in BLAS than a vector does.
            is_narrow = weight.shape[1] == 1
            product = (hidden @ weight[:, 0])[..., None] if is_narrow else hidden @ weight
            outputs.append(_biased(product, bias))
        return outputs

    def _later_layers(self) -> Iterator[tuple[Activation, Tensor, Tensor]]:
        return zip(self._activations, self.weights[1:], self.biases[1:], strict=True)

    def logit(self, points: Tensor) -> Tensor:
        return self._outputs(self.first_layer(points))[-1][..., 0]

    def logit_and_gradient(self, points: Tensor) -> tuple[Tensor, Tensor]:
        *hidden, logits = self._outputs(self.first_layer(points))
        if not hidden:
            return logits[..., 0], self.weights[0][:, 0].expand_as(points)
        slopes = [ACTIVATIONS[n][1](out) for n, out in zip(self._activations, hidden, strict=True)]
        gradient = slopes[-1] @ (self.weights[-2] * self.weights[-1][:, 0]).T
        for slope, weight in zip(slopes[-2::-1], self.weights[-3::-1], strict=True):
            gradient = gradient.mul_(slope) @ weight.T
        return logits[..., 0], gradient

    def shifted_logits(self, points: Tensor, shifts: Tensor) -> Tensor:
        # The first layer is linear, so points and shifts pass through it apart: n + S, not n * S.
        columns = shifts[:0, 0] if self.has_cheap_draws else shifts.any(0).nonzero()[:, 0]
        if len(columns) and self._folds(len(columns)) and not points.requires_grad:
            return self.logits_with(points, columns, points[:, columns, None] + shifts.T[columns])
        first_layer = self.first_layer(points)
        if self._is_fused and not points.requires_grad:
            from expect_recourse.core.kernels.relu import shifted_relu_sums

            shifts = self.weights[0].T @ shifts.T
            return shifted_relu_sums(first_layer, shifts, self.weights[1], self.biases[1])
        return self._outputs(first_layer[:, None] + shifts @ self.weights[0])[-1][..., 0]

    def shifted_gradient(self, points: Tensor, shifts: Tensor, numbers: Tensor) -> Tensor:
        if not self._is_fused:
            return super().shifted_gradient(points, shifts, numbers)
        from expect_recourse.core.kernels.relu import shares_on

        (inner, outer), first_layer = self.weights, self.first_layer(points)
        shares = shares_on(*map(as_array, (first_layer, shifts @ inner, numbers)))
        return torch.from_numpy(shares) @ (inner.T * outer)

    def logits_with(self, points: Tensor, columns: Tensor, values: Tensor) -> Tensor:
        if self._folds(len(columns)) and not points.requires_grad:
            from expect_recourse.core.kernels.folding import folded_logits

            biases = tuple(np.atleast_2d(as_array(bias, points)) for bias in self.biases)
            given = as_array(points), as_array(columns), as_array(values)
            return torch.from_numpy(
                folded_logits(tuple(map(as_array, self.weights)), biases, *given)
            )
        rest = self.first_layer(points.index_fill(1, columns, 0))
        weight = self.weights[0].index_select(0, columns)
        if self.is_linear:
            return torch.baddbmm(rest[:, None], weight.T.expand(len(rest), 1, -1), values)[:, 0]
        if self.samples_in_float32 and not points.requires_grad:
            return self._in_float32(rest, values.mT, weight)
        return self._outputs((values.mT @ weight).add_(rest[:, None]))[-1][..., 0]

    def _in_float32(self, rest: Tensor, values: Tensor, weight: Tensor) -> Tensor:
        """Around each row's first point, so that large values lose no digits."""
        start = values[:, :1]
        first = (start @ weight).add_(rest[:, None])
        moved = torch.baddbmm(
            first.float(), (values - start).float(), weight.float()[None].expand(len(rest), -1, -1)
        )
        weights, biases = (tuple(p.float() for p in ps) for ps in (self.weights, self.biases))
        *_, last, logits = replace(self, weights=weights, biases=biases)._outputs(moved)
        size = last[:, :1].abs() @ weights[-1].abs() + logits[:, :1].abs() + 1
        logits = logits[..., 0].to(rest)
        row, draw = (~(logits.abs() > _DOUBT * size[:, 0])).nonzero().unbind(1)
        if len(row):
            exact = self.take(row)._outputs(torch.addmm(rest[row], values[row, draw], weight))
            logits[row, draw] = exact[-1][:, 0]
        return logits

    def highest_logit(self, lower: Tensor, upper: Tensor) -> Tensor:
        return highest_output(self.weights, self.biases, self._activations, lower, upper)

    def linear_bound(self, lower: Tensor, upper: Tensor) -> tuple[Tensor, Tensor]:
        each = (
            plane_above(
                self.weights, self.take(rows).biases, self._activations, lower[rows], upper[rows]
            )
            for rows in row_blocks(len(lower), _BOUND_WIDTHS * self.width, lower.device)
        )
        slope, offset = map(torch.cat, zip(*each, strict=True))
        return slope, offset

    def behind(self, slopes: Tensor, offsets: Any) -> Self:
        """The model of `points @ slopes + offsets`, for a dense or sparse array [n, inputs]."""
        first = self.weights[0]
        bias = torch.tensor(offsets @ first.numpy()) + self.biases[0]
        weights = (slopes @ first, *self.weights[1:])
        return replace(self, weights=weights, biases=(bias, *self.biases[1:]))

    def rescaled(self, scale: float, shift: Tensor) -> Self:
        weight, bias = scale * self.weights[-1], scale * self.biases[-1] + shift[..., None]
        return replace(self, weights=(*self.weights[:-1], weight), biases=(*self.biases[:-1], bias))

    def take(self, rows: Rows) -> Self:
        if all(bias.dim() == 1 for bias in self.biases):
            return self
        return replace(
            self, biases=tuple(b if b.dim() == 1 else take_rows(b, rows) for b in self.biases)
        )

    def to(self, device: torch.device | str) -> Self:
        weights = tuple(weight.to(device) for weight in self.weights)
        return replace(self, weights=weights, biases=tuple(bias.to(device) for bias in self.biases))


def _biased(products: Tensor, bias: Tensor) -> Tensor:
    return products.add_(bias if bias.dim() == 1 else per_row(bias, products))

"""Fold a library's layers into the core's networks."""

from typing import Any, get_args

import numpy as np
import torch
from torch import Tensor

from expect_recourse.core.activations import Activation
from expect_recourse.core.network import Network
from expect_recourse.user.readers.predictor import Part, Unreadable

_SQUASHES = ("logistic", "softmax", "log_softmax")


class Layers:
    """Affine layers that follow each other become one, so normalisation costs nothing."""

    def __init__(self, inputs: int = 0) -> None:
        self._weights: list[Tensor] = [torch.eye(inputs).double()] if inputs else []
        self._biases: list[Tensor] = [torch.zeros(inputs).double()] if inputs else []
        self._activations: list[Any] = []

    @property
    def ending(self) -> str:
        """The last activation, or "linear" if an affine layer came after it."""
        is_open = len(self._activations) == len(self._weights)
        return self._activations[-1] if is_open else "linear"

    @property
    def reweighs_probabilities(self) -> bool:
        """The last layer is affine in sigmoids, so its output may still be a probability."""
        return self.ending == "linear" and bool(set(self._activations[-1:]) & set(_SQUASHES))

    def affine(self, weight: Any, bias: Any = None) -> None:
        """`x @ weight + bias`"""
        weight = _tensor(weight)
        bias = _tensor(0 if bias is None else bias).reshape(-1).expand(weight.shape[1])
        if self._weights and self.ending == "linear":
            weight, bias = self._weights.pop() @ weight, self._biases.pop() @ weight + bias
        self._weights.append(weight)
        self._biases.append(bias)

    def scale(self, factor: Any = 1.0, shift: Any = 0.0) -> None:
        """`x * factor + shift`, with a number for all columns or for each."""
        width, factors = self._weights[-1].shape[1], _tensor(factor).reshape(-1)
        if {len(factors), _tensor(shift).numel()} - {1, width}:
            raise Unreadable("it adds or multiplies tensors of different shapes")
        self.affine(torch.diag(factors.expand(width)), shift)

    def normalise(self, mean: Any, variance: Any, gain: Any = None, shift: Any = None) -> None:
        self.scale(shift=-_tensor(mean))
        self.scale(_tensor(variance).rsqrt())
        self.scale(1 if gain is None else gain, 0 if shift is None else shift)

    def activate(self, name: str) -> None:
        if name not in (*get_args(Activation), *_SQUASHES):
            raise Unreadable(f"it uses {name}")
        if name != "identity":
            if self.ending != "linear":
                self.scale()
            self._activations.append(name)

    def leak(self, slope: Any) -> None:
        """A leaky ReLU is relu(x) - slope * relu(-x)."""
        same = torch.eye(self._weights[-1].shape[1]).double()
        self.affine(torch.cat([same, -same], 1))
        self.activate("relu")
        self.affine(torch.cat([same, -_tensor(slope) * same]))

    def part(self) -> Part:
        """A network for each output, before any last sigmoid or softmax.

        Two outputs that compete are one: the log-odds of the second.
        """
        ending = self.ending
        if ending not in ("linear", *_SQUASHES):
            self.scale()
        *weights, last = (weight.contiguous() for weight in self._weights)
        *biases, shift = self._biases
        between = tuple(self._activations[: len(weights)])
        if not set(between) <= set(get_args(Activation)):
            raise Unreadable("it has a softmax between its layers")
        if len(shift) == 2 and ending != "logistic":
            last, shift = last.diff(), shift.diff()
        scores = (
            Network((*weights, last[:, [k]]), (*biases, shift[[k]]), between)
            for k in range(len(shift))
        )
        return Part((), tuple(scores))


def _tensor(values: Any) -> Tensor:
    if isinstance(values, Tensor):
        return values.detach().to("cpu", torch.float64)
    return torch.tensor(np.array(values, dtype=float, order="C"))

"""A margin without sampling: Theorem 1, and a learned correction to it."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from math import isclose
from statistics import NormalDist
from typing import Self

import numpy as np
import torch
from torch import Tensor, nn

from expect_recourse.core.model import Rows
from expect_recourse.core.problem import Problem
from expect_recourse.solvers.margin import Tangent

# Noise rounds off a unit's kink over about this many of its deviations to each side.
_KINK_WIDTH = 1.6
_TRUST = 0.25


class Correction(nn.Module):
    """The true quantile of the attempts' logits, less Theorem 1's f - z * spread.

    It is a quadratic in z = Phi^-1(1 - r), so one correction serves many rates. A small network
    gives the coefficients from what Theorem 1 cannot see: the model's first layer, how near each
    unit is to its kink, and how near each noisy column is to being clipped.
    """

    centre: Tensor
    scale: Tensor
    fingerprint: Tensor

    def __init__(self, inputs: int, hidden: int, fingerprint: Tensor) -> None:
        super().__init__()
        self.hidden, self.output = nn.Linear(inputs, hidden), nn.Linear(hidden, 3)
        self.direct = nn.Linear(inputs, 3, bias=False)
        self.discount = nn.Parameter(torch.zeros(()))
        """The share of Theorem 1's spread, which jumps at every kink, that is taken back."""
        self.register_buffer("centre", torch.zeros(inputs))
        self.register_buffer("scale", torch.ones(inputs))
        self.register_buffer("fingerprint", fingerprint)

    def suits(self, problem: Problem) -> bool:
        trained, given = self.fingerprint.tolist(), fingerprint(problem)
        return len(trained) == len(given) and all(
            map(partial(isclose, rel_tol=1e-5), trained, given)
        )

    def at(self, deviations: Tensor) -> "Gap":
        """The correction at the deviations z [q], with all that does not depend on a row done."""
        powers = torch.stack([torch.ones_like(deviations), deviations, deviations**2])
        hidden, direct = self.hidden.weight / self.scale, powers.T @ self.direct.weight / self.scale
        return Gap(
            hidden=hidden,
            hidden_bias=self.hidden.bias - hidden @ self.centre,
            output=self.output.weight.T @ powers,
            direct=direct,
            bias=self.output.bias @ powers - direct @ self.centre,
            per_spread=self.discount * deviations,
        )


@dataclass(frozen=True)
class Gap:
    hidden: Tensor
    hidden_bias: Tensor
    output: Tensor
    direct: Tensor
    bias: Tensor
    per_spread: Tensor

    def __call__(self, features: Tensor, spread: Tensor) -> tuple[Tensor, Tensor]:
        """Features [n, F] and Theorem 1's spread [n] -> the gap [n, q] and the hidden layer."""
        hidden = (features @ self.hidden.T).add_(self.hidden_bias).relu_()
        gap = torch.addr(self.bias, spread, self.per_spread)
        return gap.addmm(features, self.direct.T).addmm(hidden, self.output), hidden

    def slope(self, hidden: Tensor) -> Tensor:
        """The gradient with respect to the features [n, F], for q = 1."""
        return torch.addmm(self.direct, hidden.sign(), self.hidden * self.output)


def correction_features(
    problem: Problem, targets: Tensor
) -> tuple[Tensor, Callable[[Tensor], Tensor]]:
    """Features [n, F], and the map from a gradient in them to the gradient in the targets [n, d].

    Each quantity appears twice: as it is, and as the nearness of zero to it in noise deviations.
    """
    noise, weight = problem.noise, layer_weights(problem)[0]
    values = problem.model.first_layer(targets)
    if noise.limits is not None:
        noisy = noise.factor.any(0)
        values = torch.cat([values, *((targets - limit)[:, noisy] for limit in noise.limits)], 1)
        weight = torch.cat([weight, *[torch.diag(noisy.to(weight))[:, noisy]] * 2], 1)
    jitter = noise.spread(weight.T).clamp(min=1e-6)
    values, weight = values.float(), weight.float()
    sharpness = (_KINK_WIDTH * jitter.float()).reciprocal()
    nearness = values.abs().mul_(-sharpness).add_(1).relu_()

    def pull_back(gradient: Tensor) -> Tensor:
        plain, near = gradient.chunk(2, 1)
        through_nearness = (near * nearness).mul_(values.sign())
        return (plain @ weight.T).addmm_(through_nearness, (weight * sharpness).T, alpha=-2)

    return torch.cat([values, nearness.square()], 1), pull_back


def fingerprint(problem: Problem) -> list[float]:
    """A few numbers that change with the model's weights or the noise, but not with rounding."""
    numbers = [float(problem.noise.limits is None)]
    for matrix in (*layer_weights(problem), problem.noise.covariance):
        entries = matrix.cpu().double().numpy().ravel()
        sizes = np.sqrt(np.abs(entries))
        numbers += [*matrix.shape, sizes.sum(), sizes.cumsum().sum(), sizes @ (entries > 0)]
    return numbers


def layer_weights(problem: Problem) -> tuple[Tensor, ...]:
    if not problem.model.layer_weights:
        raise ValueError(
            "A correction can be learned for a linear model or a multi-layer perceptron only. "
            "Use the method 'certified', which works with any model."
        )
    return problem.model.layer_weights


@dataclass(frozen=True)
class CorrectedMargin:
    """f - z * sqrt(grad f' Sigma grad f) + correction, and never more than f."""

    deviations: float
    gap: Gap | None

    @classmethod
    def of(cls, correction: Correction | None, rate: float) -> Self:
        z = -NormalDist().inv_cdf(rate)
        return cls(
            z, None if correction is None else correction.at(correction.scale.new_tensor([z]))
        )

    def take(self, rows: Rows) -> Self:
        return self

    def tangent(self, problem: Problem, change: Tensor) -> Tangent:
        """As in EXPECT, the spread is held fixed within a step."""
        targets = problem.actions.target(change)
        logits, gradient = problem.model.logit_and_gradient(targets)
        spread = problem.noise.spread(gradient, targets)
        berth = spread * -self.deviations
        if self.gap is not None:
            features, pull_back = correction_features(problem, targets)
            gap, hidden = self.gap(features, spread.float())
            berth += gap[:, 0]
            applies = berth.sign().clamp_(max=0).neg_()
            gradient = gradient.addcmul(pull_back(self.gap.slope(hidden)), applies[:, None])
        return Tangent.of(problem, logits + berth.clamp_(max=0), gradient, logits, _TRUST)

"""A linear model under noise that grows with the change, which rewards spreading a plan out.

Without clipping, the margin is g . t - z * sqrt(V + sum (q t) ** 2) in the amounts t, which is
concave. Tangents would only zigzag toward its optimum. But sqrt(v) <= v / 2s + s / 2, with equality
at s = sqrt(v), and for a fixed s each amount has a closed form in the constraint's multiplier.
"""

import torch
from torch import Tensor

from expect_recourse.core.problem import Problem

_ROUNDS, _BISECTIONS = 6, 30
_WIDEST_LOG_MULTIPLIER = 20.0
_TINY = 1e-12


def spread_out(problem: Problem, rates: Tensor, start: Tensor) -> Tensor:
    """The changes `start` [n, d], with their numbers at the optimum for unclipped attempts.

    Categories stay as they are and, under a limit on changes, so does the choice of numbers.
    """
    actions, noise, price = problem.actions, problem.noise, problem.cost.weights
    assert noise.growth is not None
    is_number = actions.layout.in_category == 0
    is_free = is_number & ((start != 0) | (actions.max_changes is None))
    fixed = start * ~is_number
    logits, weight = problem.model.logit_and_gradient(actions.target(fixed))
    slope, deviations = actions.pull_back(weight), noise.factor.norm(dim=0)
    room = (
        torch.where(slope > 0, actions.most, -actions.least).clamp(min=0).masked_fill(~is_free, 0)
    )
    gain, z = slope.abs(), -torch.special.ndtri(rates.clamp(max=0.5))[:, None].to(slope)
    steady = (weight * deviations * noise.growth.floor).square().sum(1, keepdim=True)
    growing = (weight * deviations * noise.growth.slope).square()

    def spread(amounts: Tensor) -> Tensor:
        return (steady + (growing * amounts**2).sum(1, keepdim=True)).sqrt().clamp(min=_TINY)

    amounts = start.abs() * is_number
    for _ in range(_ROUNDS):
        bend = (z * growing / spread(amounts)).clamp(min=_TINY)
        low, width = torch.full_like(z, -_WIDEST_LOG_MULTIPLIER), 2 * _WIDEST_LOG_MULTIPLIER
        for _ in range(_BISECTIONS):
            width /= 2
            ease = (-low - width).exp()
            trial = (
                (gain - price * ease) / bend
                if problem.cost.norm == 1
                else gain / (price**2 * ease + bend)
            )
            trial = trial.clamp(min=0).minimum(room)
            suffices = logits[:, None] + (gain * trial).sum(1, keepdim=True) > z * spread(trial)
            amounts, low = (
                torch.where(suffices, trial, amounts),
                torch.where(suffices, low, low + width),
            )
    return fixed + amounts * slope.sign()

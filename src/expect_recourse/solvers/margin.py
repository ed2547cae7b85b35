"""How far a plan is from meeting a rate, in logits.

A rate of at most r says that the r-quantile of the attempts' logits is above zero. The *margin* is
the lower of that quantile and the plan's own logit, so a plan is good enough when it is positive.
"""

from dataclasses import dataclass, replace
from typing import Self

import torch
from torch import Tensor

from expect_recourse.core.arrays import as_array, as_tensor
from expect_recourse.core.blocks import row_blocks
from expect_recourse.core.invalidation import attempt_logits, gradient_near
from expect_recourse.core.linear_guess import LinearGuess
from expect_recourse.core.model import Model, Rows
from expect_recourse.core.noise import Noise
from expect_recourse.core.problem import Problem

# A search aims this many deviations above zero, so that a small error still lands on the good side.
_SLACK, _LEAST_SLACK = 0.005, 1e-5
_MOST_GRADIENT_DRAWS = 48
_MANY_SOURCES = 16
# A guess is doubted so many times as far from its edge as it was seen to err, and so many
# deviations more. If that takes in over this share of the draws, picking them out does not pay.
_DOUBT, _LEAST_DOUBT, _MOST_DOUBTED = 2, 0.15, 0.6
_FAR_LOGIT = 50.0


@dataclass(frozen=True)
class Tangent:
    """A margin to first order."""

    value: Tensor
    """[n]"""
    slope: Tensor
    """[n, d], with respect to the change."""
    spread: Tensor
    """[n]: the deviation of the attempts' logits, to first order."""
    aim: Tensor
    """[n]: the small positive value to steer for."""
    trust: Tensor
    """[n]: a last move whose gains and losses add up to less than this needs no checking."""

    @classmethod
    def of(
        cls, problem: Problem, value: Tensor, gradient: Tensor, logits: Tensor, trust: float
    ) -> Self:
        """`trust` is in deviations. No unchecked move may put approval itself at risk."""
        spread = problem.noise.spread(gradient)
        return cls(
            value,
            problem.actions.pull_back(gradient),
            spread,
            aim=_SLACK * spread + _LEAST_SLACK,
            trust=(trust * spread).minimum(logits - value),
        )


@dataclass(frozen=True)
class SampledMargin:
    """The margin on fixed draws [S, d], for each row's own rate [n]."""

    draws: Tensor
    rates: Tensor
    trust: float
    bar: float = 0.0
    """The logit from which it is measured."""

    def take(self, rows: Rows) -> Self:
        return replace(self, rates=self.rates[rows])

    def value(self, problem: Problem, change: Tensor) -> Tensor:
        if is_guided(problem):
            return self.tangent(problem, change).value
        targets = problem.actions.target(change)
        blocks = attempt_logits(problem.model, problem.noise, targets, self.draws)
        parts = [row_quantiles(finite(logits), self.rates[rows]) for rows, logits in blocks]
        return torch.cat(parts).minimum(finite(problem.model.logit(targets))) - self.bar

    def tangent(self, problem: Problem, change: Tensor) -> Tangent:
        model, noise, targets = problem.model, problem.noise, problem.actions.target(change)
        values = max(len(self.draws), self._gradient_draws(problem) * model.width) // 2
        blocks = list(row_blocks(len(targets), values, targets.device))
        if len(blocks) == 1:
            quantile, gradient = self._quantile(problem, model, noise, targets)
        else:
            parts = (
                self.take(rows)._quantile(
                    problem, model.take(rows), noise.take(rows), targets[rows]
                )
                for rows in blocks
            )
            quantile, gradient = map(torch.cat, zip(*parts, strict=True))
        logits, own_gradient = model.logit_and_gradient(targets)
        own_is_lower = (logits < quantile)[:, None]
        gradient = torch.where(own_is_lower, own_gradient.nan_to_num(0, 0, 0), gradient)
        value = quantile.minimum(finite(logits)) - self.bar
        return Tangent.of(problem, value, gradient, logits - self.bar, self.trust)

    def _gradient_draws(self, problem: Problem) -> int:
        """Fewer where they hardly differ or are dear: with many columns, or clipped and deep."""
        model, noise = problem.model, problem.noise
        if model.is_linear:
            needs_all = noise.refits or noise.growth is not None
        else:
            is_cheap = model.has_cheap_draws or noise.is_additive
            needs_all = noise.refits or (is_cheap and problem.origin.shape[1] < _MANY_SOURCES)
        count = min(_MOST_GRADIENT_DRAWS, len(self.draws) // 5 + 1)
        return count if needs_all else -(-count // 3)

    def _quantile(
        self, problem: Problem, model: Model, noise: Noise, targets: Tensor
    ) -> tuple[Tensor, Tensor]:
        """Each row's quantile [n], and the mean gradient [n, d] of the attempts that lie there."""
        count, rate = self._gradient_draws(problem), problem.max_invalidation
        among = min(len(self.draws), round(3 * count / min(rate, 1 - rate)))
        is_lazy = is_guided(problem) and not model.has_cheap_draws and len(self.draws) > 3 * among
        logits = _logits(model, noise, targets, self.draws[:among] if is_lazy else self.draws)
        quantile = row_quantiles(logits[:, :among] if is_guided(problem) else logits, self.rates)
        gaps = logits[:, :among] - quantile[:, None]
        gradient = gradient_near(model, noise, targets, self.draws, gaps, count)
        if not is_guided(problem):
            return quantile, gradient
        guess = LinearGuess.of(noise, gradient)
        if is_lazy:
            logits = self._completed(model, noise, targets, guess, logits, gaps)
        # Draws that are too kind along the gradient are nearly as kind to the model. So the
        # quantile is taken at the share of them that falls in the tangent's own tail.
        tail = guess.refuses(self.draws, self.rates).sum(1)
        return row_quantiles(logits, (tail + 0.5) / len(self.draws)), gradient

    def _completed(
        self,
        model: Model,
        noise: Noise,
        targets: Tensor,
        guess: LinearGuess,
        first: Tensor,
        gaps: Tensor,
    ) -> Tensor:
        """Logits [n, S] that will do for a quantile, from the true ones of the `first` draws.

        Their `gaps` to their own quantile show how far from its edge the guess can be wrong. Well
        beyond that it is believed, and a draw gets the highest or the lowest of them.
        """
        known, rest = first.shape[1], self.draws[first.shape[1] :]
        guessed, depths = guess.beyond_the_edge(self.draws, self.rates).tensor_split([known], 1)
        guessed = guessed - row_quantiles(guessed, self.rates)[:, None]
        furthest_error = guessed.abs().mul_(guessed * gaps < 0).amax(1, keepdim=True)
        is_near = depths.abs() <= _DOUBT * furthest_error + _LEAST_DOUBT
        logits = torch.where(depths < 0, *first.aminmax(dim=1, keepdim=True))
        is_bent = is_near.sum(1) > _MOST_DOUBTED * len(rest)
        if len(bent := is_bent.nonzero()[:, 0]):
            logits[bent] = _logits(model.take(bent), noise.take(bent), targets[bent], rest)
        row, draw = (is_near & ~is_bent[:, None]).nonzero().unbind(1)
        for some in row_blocks(len(row), model.shifted_width, row.device):
            attempts = targets.index_select(0, row[some]).add_(rest.index_select(0, draw[some]))
            logits[row[some], draw[some]] = finite(model.take(row[some]).logit(attempts))
        return torch.cat([first, logits], 1)


def _logits(model: Model, noise: Noise, targets: Tensor, draws: Tensor) -> Tensor:
    blocks = [some for _, some in attempt_logits(model, noise, targets, draws)]
    return finite(blocks[0] if len(blocks) == 1 else torch.cat(blocks))


def is_guided(problem: Problem) -> bool:
    """With few sources of noise, Sobol points are even enough in every direction."""
    noise = problem.noise
    is_plain = noise.is_additive and noise.is_gaussian and not noise.refits
    return is_plain and problem.model.differentiable and len(noise.factor) >= _MANY_SOURCES


def finite(logits: Tensor) -> Tensor:
    """Make NaN a firm refusal and infinity a number, in place."""
    return logits.nan_to_num_(-_FAR_LOGIT, _FAR_LOGIT, -_FAR_LOGIT)


def row_quantiles(values: Tensor, shares: Tensor) -> Tensor:
    """The `finite` values [n, S] that have these shares [n] or [n, q] of their row below them."""
    from expect_recourse.core.kernels.selection import quantiles

    levels = as_array(shares).astype(float).reshape(len(values), shares.shape[1:].numel())
    return as_tensor(quantiles(as_array(values), levels).reshape(shares.shape), values)

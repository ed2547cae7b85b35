"""The invalidation rate: how often a plan is refused when it is followed imprecisely."""

from collections.abc import Iterator

import torch
from torch import Tensor

from expect_recourse.core.arrays import as_array, as_tensor
from expect_recourse.core.blocks import fits_a_block, row_blocks
from expect_recourse.core.model import Model
from expect_recourse.core.noise import Noise


def attempt_logits(
    model: Model, noise: Noise, targets: Tensor, draws: Tensor
) -> Iterator[tuple[slice, Tensor]]:
    """The logits [rows, S] of the attempts at targets [n, d] under draws [S, d], block by block."""
    width = noise.width(model)
    if fits_a_block(len(targets) * len(draws) * width, targets.device):
        yield slice(0, len(targets)), noise.logits(model, targets, draws)
        return
    some = next(row_blocks(len(draws), width, targets.device))
    pieces = draws.split(noise.refits.in_rounds(max(1, some.stop)))
    for rows in row_blocks(len(targets), len(draws) * width, targets.device):
        ours, theirs = model.take(rows), noise.take(rows)
        parts = [theirs.logits(ours, targets[rows], piece) for piece in pieces]
        yield rows, parts[0] if len(parts) == 1 else torch.cat(parts, 1)


def count_refusals(model: Model, noise: Noise, targets: Tensor, draws: Tensor) -> Tensor:
    """How many of the draws lead to a refusal, [n]. A NaN from the model is a refusal."""
    refusals = torch.full((len(targets),), len(draws), device=targets.device)
    # With many rows, fewer draws at a time let more rows share the work on those draws.
    for some in draws.split(noise.refits.in_rounds(max(2048, 2**20 // max(1, len(targets))))):
        for rows, logits in attempt_logits(model, noise, targets, some):
            refusals[rows] -= logits.gt_(0).sum(1).long()
    return refusals


def sampled_invalidation(model: Model, noise: Noise, targets: Tensor, draws: Tensor) -> Tensor:
    """Definition 1, as P(f(target + noise) <= 0), which also holds for a target that is refused."""
    return count_refusals(model, noise, targets, draws).double() / len(draws)


def closed_form_invalidation(model: Model, noise: Noise, targets: Tensor) -> Tensor:
    """Theorem 1: 1 - Phi(f / sqrt(grad f' Sigma grad f)), [n].

    Exact for a linear model under additive Gaussian noise. Otherwise it is no bound.
    """
    logits, gradient = model.logit_and_gradient(targets)
    return gaussian_invalidation(logits.double(), noise.spread(gradient, targets).double())


def gaussian_invalidation(logits: Tensor, spread: Tensor) -> Tensor:
    """P(N(logits, spread ** 2) <= 0), also where the spread is zero."""
    rate = torch.special.ndtr(-logits / spread.clamp(min=torch.finfo(spread.dtype).tiny))
    return torch.where((spread == 0) & (logits == 0), 1, rate)


def reparametrised_invalidation(
    model: Model, noise: Noise, targets: Tensor, draws: Tensor, temperature: float
) -> tuple[Tensor, Tensor]:
    """A differentiable estimate of the rate [n], and its gradient [n, d].

    The draws are fixed and only the target moves. The step at the boundary becomes
    sigmoid(-f / temperature), so the estimate tends to Definition 1 as the temperature falls.
    """
    rates, gradients = [], []
    for rows in row_blocks(len(targets), len(draws) * model.width, targets.device):
        logits, gradient = attempt_gradients(
            model.take(rows), noise.take(rows), targets[rows], draws
        )
        refused = torch.sigmoid(logits / -temperature)
        slope = refused * (refused - 1) / temperature
        rates.append(refused.mean(1))
        gradients.append((slope[..., None] * gradient).mean(1))
    return torch.cat(rates), torch.cat(gradients)


def attempt_gradients(
    model: Model, noise: Noise, targets: Tensor, draws: Tensor, numbers: Tensor | None = None
) -> tuple[Tensor, Tensor]:
    """The attempts' logits [n, S], and their gradients [n, S, d] with respect to the target.

    Draws [n, S, d] that were picked from others need their `numbers` [n, S], to tell their refits.
    """
    attempts = noise.attempts(targets, draws)
    if noise.refits:
        in_order = torch.arange(attempts.shape[1], device=targets.device).expand(len(targets), -1)
        judges = (in_order if numbers is None else numbers) % len(noise.refits)
        logits, gradient = noise.refits.logits_and_gradients(attempts, judges)
    else:
        logits, gradient = model.logit_and_gradient(attempts)
    return logits, noise.pull_back(targets, draws, gradient)


def gradient_near(
    model: Model, noise: Noise, targets: Tensor, draws: Tensor, gaps: Tensor, count: int
) -> Tensor:
    """The attempts' mean gradient [n, d] under so many of the first draws [S, d]: those whose
    `gaps` [n, at most S] are nearest to zero."""
    from expect_recourse.core.kernels.selection import nearest_to_zero

    numbers = as_tensor(nearest_to_zero(as_array(gaps), count), targets)
    if noise.is_additive and not noise.refits:
        return model.shifted_gradient(targets, draws[: gaps.shape[1]], numbers)
    own = torch.nn.functional.embedding(numbers, draws)
    return attempt_gradients(model, noise, targets, own, numbers)[1].nan_to_num(0, 0, 0).mean(1)

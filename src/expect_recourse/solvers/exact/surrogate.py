"""An additive stand-in for the margin around a plan, as a menu of changes for each feature.

A change gains what the feature adds on average, less a penalty for how that varies over the
attempts: -log E[exp(-a * effect)] / a. With a = z / spread, the gains add up to the tangent of the
mean less z deviations, and they also see that a cliff is worse than a slope.
"""

from collections.abc import Iterator
from typing import NamedTuple

import torch
from scipy.special import ndtri
from torch import Tensor

from expect_recourse.core.actions import ActionSet
from expect_recourse.core.model import Model, Structure
from expect_recourse.core.problem import Problem
from expect_recourse.core.seeds import stream
from expect_recourse.solvers.exact.room import moves_by
from expect_recourse.solvers.menus import Menu, Menus

# Options for a number: no change, the current one, so many over its range, and these nearby, in
# deviations of its noise or, if that is less, in this share of the plan's cost.
_SPREAD_OUT, _NEARBY, _SHARE = 14, (0.08, 0.2, 0.4, 0.7, 1.2, 2.0, 3.0), 0.04
# Points along one column's noise, to so many deviations past the quantile. Then draws of them all.
_POINTS, _TAIL, _DRAWS = 13, 1.3, 4
# Where the logit hardly varies, the spread is taken as this share of the person's shortfall.
_LEAST_SPREAD = 0.1


class Surrogate(NamedTuple):
    menus: Menus
    gain: Tensor
    """[n]: that of the current change."""
    spread: Tensor
    """[n]: the deviation of its attempts' logits."""


def surrogate(problem: Problem, current: Tensor, reach: Tensor, seed: int) -> Surrogate:
    """Around the changes `current` [n, d]. No option costs more than `reach` [n] on its own."""
    actions, cost, layout = problem.actions, problem.cost, problem.actions.layout
    targets, models = actions.target(current), (problem.model, *problem.noise.refits)
    count = -(-_DRAWS // len(models))
    draws = problem.noise.without_refits.draw_evenly(count * len(models), seed)
    points = problem.noise.attempts(targets, draws).split(count, 1)
    logits = torch.stack([model.logit(own) for model, own in zip(models, points, strict=True)])
    spread = logits.std((0, 2)).nan_to_num(0)
    spread = spread.maximum(_LEAST_SPREAD * problem.model.logit(problem.origin).abs()) + 1e-9
    quantile = -float(ndtri(min(problem.max_invalidation, 0.4)))
    aversion = quantile / spread[:, None, None]

    def together(gains: Tensor, now: Tensor) -> Tensor:
        """Gains [models, n, options, k] as one. Models that score the plan lowest count most."""
        if len(gains) == 1:
            return gains[0]
        each = gains - now + logits.mean(2).nan_to_num(0)[..., None, None]
        return -(-aversion * each).logsumexp(0) / aversion

    options = _options(problem, current, reach, stream(seed, "options"))
    judges = list(zip(models, points, strict=True))
    gains = torch.stack([*_gains(problem, judges, options, quantile, aversion)])
    gains = together(gains, gains[:, :, 1:2])
    gains = gains - gains[:, :1]
    prices = ((options.abs() * cost.weights) ** cost.norm).masked_fill_(options == 0, torch.inf)
    menus, gain, runs = [], gains[:, 1].sum(1), {run.start: run for run in actions.categories}
    at_levels = torch.stack([_level_means(model, own, actions) for model, own in judges])
    for column in layout.first.tolist():
        if (run := runs.get(column)) is not None:
            each = at_levels[:, :, run, None]
            means = together(each, (each * targets[:, run, None]).sum(2, keepdim=True))
            menus.append(_levels(problem, means[..., 0], run))
            gain = gain + (menus[-1].gain * targets[:, run]).sum(1)
        else:
            menus.append(Menu(options[..., [column]], prices[..., column], gains[..., column]))
    must_move = ((actions.least > 0) | (actions.most < 0)).to(current) @ layout.membership > 0
    return Surrogate(Menus.of(menus, must_move.cpu()), gain, spread)


def _gains(
    problem: Problem,
    judges: list[tuple[Model, Tensor]],
    options: Tensor,
    quantile: float,
    aversion: Tensor,
) -> Iterator[Tensor]:
    """[n, options, d] for each model, around its own attempts. Only the numbers have any."""
    actions, noise = problem.actions, problem.noise
    numbers = (actions.layout.in_category == 0).nonzero()[:, 0]
    count = 1 if noise.is_precise else _POINTS
    line = torch.linspace(-quantile - _TAIL, quantile + _TAIL, count).to(options)
    many = torch.arange(len(problem), device=options.device).repeat_interleave(options.shape[1])
    draws = (noise.factor.norm(dim=0)[numbers, None] * line).T
    aims = actions.target(options).flatten(0, 1)[:, numbers]
    attempts = noise.of_columns(numbers).take(many).attempts(aims, draws)
    values = attempts.unflatten(0, options.shape[:2]).permute(0, 3, 1, 2).flatten(2)
    # A column that several changes move is credited to its own.
    movers = (moves_by(actions) != 0).to(options)
    movers = torch.where(movers.sum(0) > 1, torch.eye(len(movers)).to(movers), movers)
    for model, points in judges:
        assert isinstance(model, Structure)
        effects = model.profiles(points, numbers, values).unflatten(2, (options.shape[1], count))
        worst = effects.amin(3)
        effects = effects.sub_(worst[..., None]).mul_(-aversion[..., None]).clamp_(min=-50).exp_()
        gains = worst - (effects @ (-(line**2) / 2).softmax(0)).log_() / aversion
        yield gains.mT @ movers[:, numbers].T


def _options(problem: Problem, current: Tensor, reach: Tensor, random: torch.Generator) -> Tensor:
    """[n, options, d]. The categories' columns mean nothing."""
    actions, weights = problem.actions, problem.cost.weights
    far = reach[:, None] / weights
    least, most = actions.least.maximum(-far)[:, None], actions.most.minimum(far)[:, None]
    jitter = torch.rand(_SPREAD_OUT, len(weights), generator=random).to(current)
    shares = (torch.arange(_SPREAD_OUT).to(current)[:, None] + jitter - 0.5) / (_SPREAD_OUT - 1)
    size = problem.noise.factor.norm(dim=0).maximum(
        _SHARE * problem.cost(current)[:, None] / weights
    )
    nearby = torch.tensor([*_NEARBY, *(-offset for offset in _NEARBY)])[:, None]
    nearby = nearby * (0.75 + torch.rand(len(nearby), len(weights), generator=random) / 2)
    nearby = nearby.to(current) * size[:, None]
    nearby = current[:, None] + nearby.sign() * nearby.abs().maximum(actions.step)
    parts = [0 * current[:, None], current[:, None], least.lerp(most, shares.clamp(0, 1)), nearby]
    options = actions.grid.nearest(actions.clamp(torch.cat(parts, 1)))
    return options.index_fill_(1, torch.tensor(0, device=current.device), 0)


def _level_means(model: Model, points: Tensor, actions: ActionSet) -> Tensor:
    """[n, d]: the mean logit of points [n, S, d] that move to each column's level."""
    layout, means = actions.layout, torch.zeros_like(points[:, 0])
    if not len(levels := layout.in_category.nonzero()[:, 0]):
        return means
    elsewhere = layout.feature[levels, None] != layout.feature
    varied = points[:, :, None] * elsewhere + torch.eye(points.shape[2]).to(points)[levels]
    return means.index_copy_(1, levels, model.logit(varied).mean(1))


def _levels(problem: Problem, means: Tensor, run: slice) -> Menu:
    origin, count = problem.origin[:, run], run.stop - run.start
    levels = torch.eye(count).to(origin)
    moves = origin.new_zeros(len(origin), count, problem.origin.shape[1])
    moves[..., run] = levels - origin[:, None]
    is_open = (problem.actions.most[:, run] > 0.5) & (origin < 0.5)
    price = (problem.cost(moves) ** problem.cost.norm).masked_fill(~is_open, torch.inf)
    return Menu(moves[..., run], price, means - (means * origin).sum(1, keepdim=True))

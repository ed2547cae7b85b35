"""Look for a better valley than the one a search is in."""

from functools import lru_cache
from typing import NamedTuple

import torch
from torch import Tensor

from expect_recourse.core.blocks import row_blocks
from expect_recourse.core.problem import Problem
from expect_recourse.core.seeds import stream
from expect_recourse.solvers.best import Best
from expect_recourse.solvers.margin import finite

# In units of cost: how far to look along a feature that has no bounds.
HORIZON = 20.0
# Single features: so many at random, or so many of the steepest.
_MOST_AXES, _STEEPEST_AXES = 64, 12
# A probe is unlike the best plan if the step between them costs this share of the plan.
_UNLIKE = 0.3


class Plane(NamedTuple):
    """The logit around each row's best plan."""

    logit: Tensor
    slope: Tensor
    """[n, d], with respect to the change."""
    allowance: Tensor
    """[n]: a probe may be so far under the bar, if the plane expects it to be still lower."""


def best_probes(
    problem: Problem,
    best: Best,
    bar: Tensor,
    seed: int,
    mixtures: tuple[int, ...],
    plane: Plane | None = None,
) -> tuple[Tensor, Tensor]:
    """The most promising of each group of allowed changes [n, g, d], and whether its logit is
    above `bar` [n, g].

    The first group moves single features. The others hold so many random `mixtures`, most of which
    go up the `plane` if there is one. For a row with a plan, probes cost no more than the
    plan does. For a row without one they roam to the bounds.
    """
    columns = problem.origin.shape[1]
    is_wide = plane is not None and columns > _STEEPEST_AXES
    axes = _STEEPEST_AXES if is_wide else min(2 * columns, _MOST_AXES)
    parts = _design(columns, axes, mixtures, seed)
    directions, sizes, uphill = (part.to(problem.origin) for part in parts)
    groups = (axes, *mixtures)
    changes = directions.new_empty(len(problem), len(groups), columns)
    tops = directions.new_empty(len(problem), len(groups))
    for solved in (True, False):
        chosen = (best.solved == solved).nonzero()[:, 0]
        for block in row_blocks(len(chosen), len(directions) * problem.model.width, chosen.device):
            if not len(rows := chosen[block]):
                break
            part, held, budget = problem.take(rows), best.change[rows], best.cost[rows, None]
            own = plane and Plane(*(piece[rows] for piece in plane))
            headings = _leaning(part, own.slope, directions, uphill, axes) if own else directions
            if solved:
                probes = _spend(part, held, budget, headings, sizes)
            else:
                probes = _roam(part, headings * 4 * sizes[:, :1].square())
            scores = _promise(part, probes, held, budget, bar[rows, None], own)
            picks = [group.max(1) for group in scores.split(groups, 1)]
            index = torch.stack([pick.indices + sum(groups[:g]) for g, pick in enumerate(picks)], 1)
            changes[rows] = probes[torch.arange(len(rows), device=rows.device)[:, None], index]
            tops[rows] = torch.stack([pick.values for pick in picks], 1)
    return changes, tops > 0


@lru_cache(maxsize=64)
def _design(
    columns: int, axes: int, mixtures: tuple[int, ...], seed: int
) -> tuple[Tensor, Tensor, Tensor]:
    """Directions [P, d], two random sizes for each [P, 2], and which go uphill [P, 1]."""
    generator, count = stream(seed, "probes"), sum(mixtures)
    single = torch.cat([torch.eye(columns), -torch.eye(columns)])
    single = single[torch.randperm(len(single), generator=generator)[:axes]]
    density = torch.rand(count, 1, generator=generator).square() + 1 / columns
    mixed = torch.randn(count, columns, generator=generator)
    mixed *= torch.rand(count, columns, generator=generator) < density
    sizes = torch.cat([torch.ones(len(single), 2), torch.rand(count, 2, generator=generator)])
    uphill = torch.cat([torch.zeros(len(single)), (torch.arange(count) % 3).sign()])
    return torch.cat([single, mixed]), sizes, uphill[:, None]


def _leaning(
    problem: Problem, slope: Tensor, directions: Tensor, uphill: Tensor, axes: int
) -> Tensor:
    """[n, P, d]: the directions turned uphill. Of too many axes, each row gets its steepest."""
    actions, layout = problem.actions, problem.actions.layout
    lean = slope * actions.clamp(slope).sign().abs() / problem.cost.weights
    lean /= lean.abs().amax(1, keepdim=True).clamp(min=1e-12)
    headings = (directions * (1 - uphill)).addcmul(directions.abs() * uphill, lean[:, None])
    if axes < 2 * slope.shape[1]:
        left = ((slope * actions.origin * layout.in_category) @ layout.membership)[
            :, layout.feature
        ]
        gain = (slope - left) / (problem.cost.weights * (1 + layout.in_category))
        is_open = actions.most > 0, (actions.least < 0) & (layout.in_category == 0)
        gains = torch.cat([gain, -gain], 1).masked_fill_(~torch.cat(is_open, 1), -torch.inf)
        steepest = gains.topk(axes).indices[..., None]
        ways = 1 - 2 * (steepest >= slope.shape[1]).to(slope)
        headings[:, :axes].zero_().scatter_(2, steepest % slope.shape[1], ways)
    return headings


def _promise(
    problem: Problem, probes: Tensor, held: Tensor, budget: Tensor, bar: Tensor, plane: Plane | None
) -> Tensor:
    """Over the bar, the rise in logit for the cost. Under it, how far under."""
    logits = finite(problem.model.logit(problem.actions.target(probes)))
    costs, steps = problem.cost(probes), probes - held[:, None]
    if plane:  # a search from where the plane is right would only come back
        surprise = logits - plane.logit[:, None] - (steps @ plane.slope[..., None])[..., 0]
        bar = bar - surprise.nan_to_num_(0).clamp_(min=0).minimum(plane.allowance[:, None])
    excess = logits - bar
    rise = excess + (bar - problem.model.logit(problem.origin)[:, None]).clamp(min=0)
    unlike = problem.cost(steps) > _UNLIKE * problem.cost(held)[:, None]
    # Without a plan, the highest logit is the best lead whatever it costs.
    scores = torch.where((excess > 0) & budget.isfinite(), rise / costs.clamp(min=1e-9), excess)
    return scores.masked_fill_(~(unlike & (costs <= budget * 1.001)), -torch.inf)


def _spend(
    problem: Problem, held: Tensor, budget: Tensor, directions: Tensor, sizes: Tensor
) -> Tensor:
    """Spend a share of the budget along each direction. Half of them spend the rest on `held`."""
    cost, actions = problem.cost, problem.actions
    directions = directions / cost.weights
    shares = sizes[:, :1].sqrt() * directions / cost(directions).clamp(min=1e-9)[..., None]
    moves = actions.project(budget[..., None] * shares, cost.weights)
    left = (1 - (cost(moves) / budget) ** cost.norm).clamp_(min=0) ** (1 / cost.norm)
    left *= sizes[:, 1] > 0.5
    return actions.project(moves.addcmul_(left[..., None], held[:, None]), cost.weights)


def _roam(problem: Problem, extents: Tensor) -> Tensor:
    actions, far = problem.actions, HORIZON / problem.cost.weights
    most, least = actions.most.minimum(far)[:, None], actions.least.maximum(-far)[:, None]
    changes = most * extents.clamp(0, 1) - least * extents.clamp(-1, 0)
    return actions.project(changes, problem.cost.weights)

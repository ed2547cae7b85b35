"""The search for models with a gradient: local searches from promising starts."""

from dataclasses import replace

import torch
from torch import Tensor

from expect_recourse.core.problem import Problem
from expect_recourse.core.seeds import derive_seed
from expect_recourse.solvers import gradient_free
from expect_recourse.solvers.best import Best
from expect_recourse.solvers.gradient.local import local_search
from expect_recourse.solvers.linear.cheapest import QUICK
from expect_recourse.solvers.linear.exact import LinearSolver, cheapest_for_linear_model
from expect_recourse.solvers.margin import SampledMargin
from expect_recourse.solvers.probes import Plane, best_probes
from expect_recourse.solvers.sampled import SampledSolver

_ITERATIONS = 16
_TOLERANCE = 0.005
# Every row gets a few probes. One that they challenge gets waves of restarts, one for each group.
_GROUPS, _WAVES = 3, 3
# The mixtures in a group: with many columns, they are dear and seldom find anything.
_FEWEST_MIXTURES, _MOST_MIXTURES, _MIXTURE_VALUES = 6, 32, 640
# A probe is worth a search if its logit is within this many deviations of the best plan's.
_THREAT = 0.15
_MOST_PROBES, _PROBES_PER_COLUMN = 72, 4
# A wave must save this share of the cost to earn another.
_PROGRESS = 0.02
_POLISH_REACH, _RESTART_REACH, _LEAST_REACH = 0.2, 0.5, 1e-3
_LONG_STEP_ROUNDS = 2
# In deviations of a column's noise.
_CLIPPED_WITHIN = 2.5


class GradientSolver(SampledSolver):
    name = "gradient"

    def takes(self, problem: Problem) -> bool:
        return all(model.differentiable for model in problem.models)

    def explore(self, problem: Problem, margin: SampledMargin) -> Best:
        best = from_the_origin(problem, margin)
        _restart(problem, margin, best)
        _try_long_steps(problem, margin, best)
        return best

    def polish(self, problem: Problem, margin: SampledMargin, start: Tensor) -> Best:
        return _from(problem, margin, start, _POLISH_REACH)


def from_the_origin(problem: Problem, margin: SampledMargin) -> Best:
    """At the end of a column's range the worst attempts are all clipped, so a short move away from
    it gains nothing and the margin's gradient hides the column. Such rows also start from the plan
    that they would get if attempts were neither clipped nor rounded.
    """
    best = _from(problem, margin)
    noise, actions = problem.noise, problem.actions
    if noise.is_additive or noise.limits is None:
        return best
    near = _CLIPPED_WITHIN * noise.factor.norm(dim=0)
    slope = problem.model.logit_and_gradient(problem.origin)[1]
    rising = (problem.origin - noise.limits[0] < near) & (actions.most > 0) & (slope > 0)
    falling = (noise.limits[1] - problem.origin < near) & (actions.least < 0) & (slope < 0)
    if len(rows := (rising | falling).any(1).nonzero()[:, 0]):
        part, margin = problem.take(rows), margin.take(rows)
        free = replace(part, noise=replace(part.noise, limits=None, grain=None))
        if LinearSolver().takes(free):
            start, _ = cheapest_for_linear_model(free, margin.rates, QUICK)
        else:
            start = _from(free, margin).change
        best.adopt(rows, _from(part, margin, start, _RESTART_REACH))
    return best


def _from(
    problem: Problem, margin: SampledMargin, start: Tensor | None = None, reach: float = 0
) -> Best:
    """A local search from the origin, or one whose first moves cost `reach` times the start."""
    limit = None if start is None else (reach * problem.cost(start)).clamp(min=_LEAST_REACH)
    start = torch.zeros_like(problem.origin) if start is None else start
    return local_search(
        problem, margin, start, iterations=_ITERATIONS, tolerance=_TOLERANCE, reach=limit
    )


def _restart(problem: Problem, margin: SampledMargin, best: Best) -> None:
    """Where a probe challenges the best plan, search again from others."""
    columns = problem.origin.shape[1]
    size = min(max(_FEWEST_MIXTURES, _MIXTURE_VALUES // columns), _MOST_MIXTURES)
    # With few columns, probes are cheap and single features cover little.
    screen = max(size // 4, _MOST_PROBES - _PROBES_PER_COLUMN * columns)
    mixtures = (size,) * _GROUPS
    rows = _challenge(problem, best, (screen,), 0)[1].any(1).nonzero()[:, 0]
    for wave in range(_WAVES):
        if not len(rows):
            break
        before = best.take(rows)
        probes, promising = _challenge(problem.take(rows), before, mixtures, wave)
        repeats = (probes[:, :, None] == probes[:, None]).all(3).tril(-1).any(2)
        row, group = (promising & ~repeats).nonzero().unbind(1)
        rivals, starts = rows[row], probes[row, group]
        if len(rivals):
            found = _from(problem.take(rivals), margin.take(rivals), starts, _RESTART_REACH)
            best.adopt(rivals, found)
        after = best.take(rows)
        rows = rows[~before.solved | (after.cost < (1 - _PROGRESS) * before.cost)]


def _try_long_steps(problem: Problem, margin: SampledMargin, best: Best) -> None:
    """A gradient can be wrong about a long step, such as a switch: try those where none helped."""
    rows = (~best.solved).nonzero()[:, 0]
    if not len(rows):
        return
    found = gradient_free.repair(
        problem.take(rows), margin.take(rows), best.change[rows], _LONG_STEP_ROUNDS
    )
    best.adopt(rows, found)
    if len(rows := rows[found.solved]):
        found = _from(problem.take(rows), margin.take(rows), best.change[rows], _POLISH_REACH)
        best.adopt(rows, found)


def _challenge(
    problem: Problem, best: Best, mixtures: tuple[int, ...], wave: int
) -> tuple[Tensor, Tensor]:
    """New starts for each row [n, g, d], and whether each is worth a search [n, g]."""
    logits, gradient = problem.model.logit_and_gradient(problem.actions.target(best.change))
    spread = problem.noise.spread(gradient)
    # Elsewhere the noise may matter less, so a high logit at the plan is not asked of a probe.
    bar = (logits - best.margin).clamp(min=0).minimum(spread)
    floor = problem.model.logit(problem.origin) / 2
    allowance = (_THREAT * spread).minimum(bar - floor) * best.solved
    plane = Plane(logits, problem.actions.pull_back(gradient), allowance)
    seed = derive_seed(problem.seed, "wave", wave)
    probes, promising = best_probes(problem, best, bar * best.solved, seed, mixtures, plane)
    return probes, promising | ~best.solved[:, None]

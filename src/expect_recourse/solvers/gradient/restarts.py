"""The search for models with a gradient: local searches from promising starts."""

import torch
from torch import Tensor

from expect_recourse.core.network import is_linear
from expect_recourse.core.problem import Problem
from expect_recourse.core.seeds import derive_seed
from expect_recourse.solvers import gradient_free
from expect_recourse.solvers.best import Best
from expect_recourse.solvers.gradient.local import local_search
from expect_recourse.solvers.margin import SampledMargin
from expect_recourse.solvers.probes import best_probes

_ITERATIONS = 16
_TOLERANCE = 0.005
# Every row gets a few probes. One that they challenge gets waves of restarts, one for each group.
_WAVE, _WAVES = (32, 32, 32), 3
# A probe is worth a search if its logit is within this many deviations of the best plan's.
_THREAT = 0.15


def explore(problem: Problem, margin: SampledMargin) -> Best:
    """Search from the origin. Where a probe challenges the result, search again from others."""
    start = torch.zeros_like(problem.origin)
    best = local_search(problem, margin, start, iterations=_ITERATIONS, tolerance=_TOLERANCE)
    if is_linear(problem.model):
        return best
    # With few columns, probes are cheap and single features cover little.
    screen = max(18, 72 - 4 * start.shape[1])
    rows = _challenge(problem, best, (screen,), 0)[1].any(1).nonzero()[:, 0]
    for wave in range(_WAVES):
        if not len(rows):
            break
        before = best.take(rows)
        probes, promising = _challenge(problem.take(rows), before, _WAVE, wave)
        repeats = (probes[:, :, None] == probes[:, None]).all(3).tril(-1).any(2)
        row, group = (promising & ~repeats).nonzero().unbind(1)
        rivals, starts = rows[row], probes[row, group]
        if len(rivals):
            found = local_search(
                problem.take(rivals),
                margin.take(rivals),
                starts,
                iterations=_ITERATIONS,
                tolerance=_TOLERANCE,
                reach=(0.5 * problem.cost(starts)).clamp(min=1e-3),
            )
            for number in range(promising.shape[1]):
                some = (group == number).nonzero()[:, 0]
                best.offer(rivals[some], found.change[some], found.margin[some], found.cost[some])
        after = best.take(rows)
        rows = rows[~before.solved | (after.cost < 0.98 * before.cost)]
    _try_long_steps(problem, margin, best)
    return best


def _try_long_steps(problem: Problem, margin: SampledMargin, best: Best) -> None:
    """A gradient can be wrong about a long step, such as a switch: try those where none helped."""
    rows = (~best.solved).nonzero()[:, 0]
    if not len(rows):
        return
    found = gradient_free.repair(problem.take(rows), margin.take(rows), best.change[rows], rounds=2)
    best.offer(rows, found.change, found.margin, found.cost)
    if len(rows := rows[found.solved]):
        found = polish(problem.take(rows), margin.take(rows), best.change[rows])
        best.offer(rows, found.change, found.margin, found.cost)


def _challenge(
    problem: Problem, best: Best, mixtures: tuple[int, ...], wave: int
) -> tuple[Tensor, Tensor]:
    """New starts for each row [n, g, d], and whether each is worth a search [n, g]."""
    logits, gradient = problem.model.logit_and_gradient(problem.actions.target(best.change))
    spread = problem.noise.spread(gradient)
    # Elsewhere the noise may matter less, so a high logit at the plan is not asked of a probe.
    bar = (logits - best.margin).clamp(min=0).minimum(spread) - _THREAT * spread
    bar = bar.maximum(problem.model.logit(problem.origin) / 2) * best.solved
    seed, slope = derive_seed(problem.seed, "wave", wave), problem.actions.pull_back(gradient)
    probes, promising = best_probes(problem, best, bar, seed, mixtures, slope)
    return probes, promising | ~best.solved[:, None]


def polish(problem: Problem, margin: SampledMargin, start: Tensor) -> Best:
    """Move changes [n, d] that are nearly right onto a more exact margin."""
    reach = (0.2 * problem.cost(start)).clamp(min=1e-3)
    return local_search(
        problem, margin, start, iterations=_ITERATIONS, tolerance=_TOLERANCE, reach=reach
    )

"""The search under noise: a beam that starts from exact optima, which lie in several valleys."""

from collections.abc import Callable
from typing import NamedTuple

import torch
from torch import Tensor

from expect_recourse.core.blocks import row_blocks
from expect_recourse.core.invalidation import attempt_logits
from expect_recourse.core.problem import Problem
from expect_recourse.core.seeds import derive_seed
from expect_recourse.solvers.best import Best
from expect_recourse.solvers.exact.beam import Beam
from expect_recourse.solvers.exact.room import Optimum
from expect_recourse.solvers.gradient_free import trim
from expect_recourse.solvers.margin import SampledMargin
from expect_recourse.solvers.sampled import fine_margin, rough_margin


class _Pass(NamedTuple):
    levels: tuple[float, ...]
    """Exact optima are sought for logits so many deviations above zero."""
    widths: tuple[int, ...]
    """How many of a row's plans are expanded in each turn on the rough margin."""
    effort: int
    """Multiplies the draws."""


_FIRST, _SECOND = _Pass((2.0,), (3, 2, 1), 1), _Pass((1.2, 3.5, 6.0), (4, 3, 2), 4)
# A row gets the second pass if safety costs it so many deviations of the noise.
_LONG_WAY = 10.0
_PROMOTED, _FINE_WIDTHS = 3, (2, 1)
_ALIKE = 0.2
# An exact optimum sits on its splits, where half of the attempts fall short. So it is pushed on by
# so many deviations.
_PUSH = 1.3
# A risky plan's rate may be this share of the way from the aim to r. The certificate will tell.
_RISK = 0.3
_VALUES_PER_FEATURE = 384

Solve = Callable[[Problem, Tensor], Optimum]


def best_valley(
    solve: Solve, problem: Problem, rates: Tensor, draws: int, failed: Tensor | None
) -> Best:
    """`failed` are changes that the certificate has turned down. Then no more risks are taken."""
    best, everyone = Best.nothing(problem), torch.arange(len(problem), device=rates.device)
    lead = solve(problem, 0 * rates).change if problem.lead is None else problem.lead
    lead = problem.actions.snap(lead)
    stride = float((problem.noise.factor.norm(dim=0) * problem.cost.weights).max())
    features = len(problem.actions.layout.first)
    for block in row_blocks(len(problem), _VALUES_PER_FEATURE * features, rates.device):
        rows, known = everyone[block], None if failed is None else failed[block]
        for search in (_FIRST, _SECOND):
            part = problem.take(rows)
            beam = _rough_search(solve, part, rates[rows], lead[rows], known, search)
            fine = Beam(part, fine_margin(part, rates[rows], draws))
            fine.add(beam.best.change)
            fine.measure(*beam.leaders(_PROMOTED, _ALIKE / 2)[:2])
            _refine(fine)
            if failed is None:
                fine.take_risks(rates[rows] + _RISK * (problem.max_invalidation - rates[rows]))
            best.adopt(rows, fine.best)
            rows = rows[best.cost[rows] > problem.cost(lead[rows]) + _LONG_WAY * stride]
            known = best.change[rows]
            if not len(rows):
                break
    return best


def mended(problem: Problem, rates: Tensor, draws: int, start: Tensor) -> Best:
    """A short search near changes that fall short."""
    beam = Beam(problem, fine_margin(problem, rates, draws))
    beam.add(start)
    _refine(beam)
    return beam.best


def _rough_search(
    solve: Solve, problem: Problem, rates: Tensor, lead: Tensor, known: Tensor | None, search: _Pass
) -> Beam:
    beam, actions = Beam(problem, rough_margin(problem, rates, search.effort)), problem.actions
    deviations = problem.noise.factor.norm(dim=0)
    optima = lead, *_higher_optima(solve, problem, lead, beam.margin, search.levels)
    starts = [actions.snap(change + _PUSH * change.sign() * deviations) for change in optima]
    beam.add(*starts, *([] if known is None else [known]), 0 * lead)
    seed = derive_seed(problem.seed, "valleys", search.effort)
    beam.expand(beam.add(actions.snap(0 * lead)), seed, widely=True)
    for turn, width in enumerate(search.widths):
        beam.expand(beam.leaders(width, _ALIKE, fresh=True), derive_seed(seed, turn), widely=True)
    return beam


def _refine(beam: Beam) -> None:
    for turn, width in enumerate(_FINE_WIDTHS):
        seed = derive_seed(beam.problem.seed, "fine", len(beam.margin.draws), turn)
        beam.expand(beam.leaders(width, _ALIKE), seed, widely=False)
    trim(beam.problem, beam.margin, beam.best)


def _higher_optima(
    solve: Solve, problem: Problem, lead: Tensor, margin: SampledMargin, levels: tuple[float, ...]
) -> tuple[Tensor, ...]:
    targets = problem.actions.target(lead)
    blocks = attempt_logits(problem.model, problem.noise, targets, margin.draws)
    spread = torch.cat([logits.std(1) for _, logits in blocks]).double()
    rows = torch.arange(len(problem), device=lead.device).repeat(len(levels))
    found = solve(problem.take(rows), torch.cat([level * spread for level in levels]))
    return tuple(found.change.split(len(problem)))

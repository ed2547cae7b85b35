"""Train a correction where it will be used: at and around the solver's own answers."""

from dataclasses import replace

import torch
from pydantic import PositiveFloat, PositiveInt
from torch import Tensor

from expect_recourse.core.invalidation import attempt_logits
from expect_recourse.core.problem import Problem
from expect_recourse.core.seeds import derive_seed, stream
from expect_recourse.settings import Settings
from expect_recourse.solvers.gradient.local import local_search
from expect_recourse.solvers.learned.correction import (
    CorrectedMargin,
    Correction,
    correction_features,
    fingerprint,
)
from expect_recourse.solvers.margin import finite, row_quantiles

# The problem's own r is trained on as often as all of these together.
_OTHER_RATES = (0.03, 0.1, 0.2, 0.4)
# In deviations of the noise.
_ORIGIN_JITTER, _TARGET_JITTER = 0.3, 0.2
_ITERATIONS, _TOLERANCE = 6, 0.01


class CorrectionTraining(Settings):
    """Each round solves with the correction so far, samples the true quantiles there, and fits."""

    hidden_units: PositiveInt = 32
    rounds: PositiveInt = 3
    points_per_round: PositiveInt = 6000
    draws: PositiveInt = 2048
    steps_per_round: PositiveInt = 600
    batch_size: PositiveInt = 256
    learning_rate: PositiveFloat = 0.01


def train_correction(problem: Problem, training: CorrectionTraining) -> Correction:
    """`problem` holds refused training rows."""
    generator = stream(problem.seed, "correction")
    rates = [*_OTHER_RATES, *[problem.max_invalidation] * len(_OTHER_RATES)]
    levels = torch.tensor(rates, device=problem.origin.device)
    correction: Correction | None = None
    examples = []
    for number in range(training.rounds):
        share = training.points_per_round // len(rates) + 1
        visits = [_visit(problem, correction, rate, share, generator) for rate in rates]
        rows, targets = (torch.cat(parts) for parts in zip(*visits, strict=True))
        draws = problem.noise.draw_evenly(training.draws, derive_seed(problem.seed, "gap", number))
        examples.append(_measure(problem.take(rows), targets, levels, draws))
        features, *rest = (torch.cat(parts) for parts in zip(*examples, strict=True))
        correction = correction or _untrained(problem, features, training.hidden_units)
        _fit(correction, features, *rest, levels=levels, training=training, generator=generator)
    assert correction is not None
    return correction


def _visit(
    problem: Problem,
    correction: Correction | None,
    rate: float,
    count: int,
    random: torch.Generator,
) -> tuple[Tensor, Tensor]:
    """Rows, and points near their solutions. A quarter lie on the way there."""
    rows = torch.randint(len(problem), (count,), generator=random).to(problem.origin.device)
    part = problem.take(rows)
    # Jitter stands in for people who are not among the training rows.
    origin = part.origin + _ORIGIN_JITTER * part.noise.draw(count, random)
    part = replace(part, actions=replace(part.actions, origin=origin))
    start = torch.zeros_like(origin)
    margin = CorrectedMargin.of(correction, rate)
    change = local_search(part, margin, start, iterations=_ITERATIONS, tolerance=_TOLERANCE).change
    way = (4 * torch.rand(count, 1, generator=random)).clamp(max=1).to(change)
    jitter = _TARGET_JITTER * part.noise.draw(count, random)
    return rows, part.noise.attempts(part.actions.target(way * change), jitter[:, None])[:, 0]


def _measure(
    problem: Problem, targets: Tensor, levels: Tensor, draws: Tensor
) -> tuple[Tensor, Tensor, Tensor, Tensor]:
    """Features [n, F], Theorem 1's spread [n], its gaps [n, q], and the weight of each gap."""
    quantile, deviation = targets.new_empty(len(targets), len(levels)), targets[:, :1].clone()
    for rows, attempts in attempt_logits(problem.model, problem.noise, targets, draws):
        deviation[rows] = finite(attempts)[:, :128].std(1, keepdim=True).clamp(min=1e-3)
        quantile[rows] = row_quantiles(attempts, levels.expand(len(attempts), -1))
    logits, gradient = problem.model.logit_and_gradient(targets)
    spread = problem.noise.spread(gradient, targets)
    gaps = quantile - (logits[:, None] + torch.special.ndtri(levels) * spread[:, None])
    # An error matters in proportion to the spread, and most where the quantile is near zero.
    weights = 1 / (deviation + 2 * quantile.abs())
    features, _ = correction_features(problem, targets)
    return features, spread.float(), gaps.float(), weights.float()


def _untrained(problem: Problem, features: Tensor, hidden_units: int) -> Correction:
    with torch.random.fork_rng(devices=[]):
        torch.default_generator.manual_seed(derive_seed(problem.seed, "correction weights"))
        marks = torch.tensor(fingerprint(problem), dtype=torch.float64)
        correction = Correction(features.shape[1], hidden_units, marks)
    correction.requires_grad_(False).to(features.device)
    for parameter in (correction.direct.weight, *correction.output.parameters()):
        parameter.zero_()
    correction.centre.copy_(features.mean(0))
    correction.scale.copy_(features.std(0).clamp(min=0.1) * features.shape[1] ** 0.25)
    return correction


@torch.enable_grad()
def _fit(
    correction: Correction,
    *examples: Tensor,
    levels: Tensor,
    training: CorrectionTraining,
    generator: torch.Generator,
) -> None:
    steps, deviations = training.steps_per_round, -torch.special.ndtri(levels)
    optimiser = torch.optim.Adam(correction.requires_grad_().parameters(), fused=True)
    batches = torch.randint(len(examples[0]), (steps, training.batch_size), generator=generator)
    for step, batch in enumerate(batches.to(levels.device)):
        features, spread, gaps, weights = (part.index_select(0, batch) for part in examples)
        errors = (correction.at(deviations)(features, spread)[0] - gaps) * weights
        optimiser.param_groups[0]["lr"] = training.learning_rate * (1 - step / steps)
        optimiser.zero_grad()
        errors.square().mean().backward()
        optimiser.step()
    correction.requires_grad_(False).zero_grad()

"""Sample each plan until its rate is bounded by r, or that looks unlikely to happen."""

import math
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from expect_recourse.core.blocks import row_blocks
from expect_recourse.core.invalidation import attempt_logits, gradient_near
from expect_recourse.core.linear_guess import LinearGuess
from expect_recourse.core.problem import Problem
from expect_recourse.core.rate_bounds import betting_bound, easy_rate, tilt
from expect_recourse.core.seeds import derive_seed

# When it looks at the bound, in multiples of the draws that a plain count is expected to take.
_LOOKS = (0.5, 0.75, 1, 1.25, 1.5, 2, 2.5, 3, 4)
# A guess can settle it sooner, and soonest if attempts are neither clipped nor rounded.
_EARLY_LOOKS, _EARLIEST_LOOKS = (0.25, 0.32, 0.4), (0.06, 0.08, 0.1, 0.125, 0.16, 0.2)
# The better the guess, the more can be staked on it. All bets share the allowed error.
_STAKES = (0.8, 0.3)
# It gives up once the draws favour r by these odds, over the highest rate that it can tell from r.
_GIVE_UP_ODDS = 10.0
_MOST_DRAWS_AT_ONCE = 2**16
# The guess comes from the gradients at so many of so many draws.
_GRADIENT_DRAWS, _EDGE_DRAWS = 24, 128


def sequential_test(
    problem: Problem, targets: Tensor, error: float, expected_draws: int, random: torch.Generator
) -> tuple[Tensor, Tensor]:
    """Each target's measured rate [n], and a bound on it [n] that is wrong with chance `error`."""
    guess = _guess_for(problem, targets)
    test = _Test(problem.max_invalidation, error, expected_draws, _STAKES if guess else ())
    if test.plain_bound(np.zeros(1), round(_LOOKS[-1] * expected_draws)) > test.rate:
        raise ValueError(
            f"{expected_draws} draws are too few to certify a rate of {test.rate} at this "
            "confidence. Raise `draws`, or leave it out."
        )
    early = _EARLIEST_LOOKS * problem.noise.is_additive + _EARLY_LOOKS if guess else ()
    rows, drawn = np.arange(len(targets)), 0
    counts, results = np.zeros((3, len(targets))), np.empty((2, len(targets)))
    for look in early + _LOOKS:
        count = problem.noise.refits.in_rounds(max(1, round(look * expected_draws) - drawn))
        for draws in problem.noise.draw(count, random).split(
            problem.noise.refits.in_rounds(_MOST_DRAWS_AT_ONCE)
        ):
            counts += _tally(problem, targets, draws, guess, test.aim)
        drawn += count
        measured, bound, has_hope = test.look(counts, drawn)
        results[:, rows] = measured, bound
        going = np.flatnonzero((bound > test.rate) & has_hope)
        if not len(going):
            break
        if len(going) < len(rows):
            index = torch.from_numpy(going).to(targets.device)
            problem, guess = problem.take(index), guess and guess.take(index)
            targets, rows, counts = targets[index], rows[going], counts[:, going]
    measured, bound = torch.from_numpy(results.clip(0, 1)).to(targets.device)
    return measured, bound


def _guess_for(problem: Problem, targets: Tensor) -> LinearGuess | None:
    noise = problem.noise.without_refits
    if not (problem.model.differentiable and noise.is_gaussian and noise.factor.any()):
        return None
    # It knows nothing of rounding and clipping, so then it only pays where draws are dear.
    if not noise.is_additive and problem.model.has_cheap_draws:
        return None
    gradient = problem.model.logit_and_gradient(targets)[1].clone()
    guess = LinearGuess.of(noise, noise.per_draw(gradient, targets))
    # The gradient where attempts turn from refused to approved is a better one still.
    draws = noise.draw_evenly(_EDGE_DRAWS, derive_seed(problem.seed, "guess"))
    for rows in row_blocks(len(targets), 4 * _GRADIENT_DRAWS * problem.model.width, targets.device):
        model, own = problem.model.take(rows), noise.take(rows)
        gaps = guess.take(rows).beyond_the_edge(draws, problem.max_invalidation)
        gradient[rows] = gradient_near(model, own, targets[rows], draws, gaps, _GRADIENT_DRAWS)
    return LinearGuess.of(noise, noise.per_draw(gradient, targets))


def _tally(
    problem: Problem, targets: Tensor, draws: Tensor, guess: LinearGuess | None, aim: float
) -> np.ndarray:
    """[3, n]: the refusals, those of them that the guess missed, and its false alarms."""
    sums = targets.new_zeros(3, len(targets))
    for rows, logits in attempt_logits(problem.model, problem.noise, targets, draws):
        sums[0, rows] = logits.gt_(0).sum(1)  # a NaN is not approved
        if guess:
            guessed = guess.take(rows).refuses(draws, aim)
            sums[1, rows] = guessed.sum(1)
            sums[2, rows] = guessed.mul_(logits).sum(1)
    approved, alarms, false_alarms = sums.cpu().double().numpy()
    refusals = len(draws) - approved
    return np.array([refusals, refusals - (alarms - false_alarms), false_alarms])


@dataclass(frozen=True)
class _Test:
    rate: float
    error: float
    expected_draws: int
    stakes: tuple[float, ...]
    """Of the bets on a guess."""

    @property
    def aim(self) -> float:
        """The share of draws that a guess refuses."""
        return easy_rate(self.rate, self.error, self.expected_draws)

    @property
    def share(self) -> float:
        return self.error / (1 + len(self.stakes))

    def plain_bound(self, refusals: np.ndarray, draws: int) -> np.ndarray:
        """Wald's test of r against the aim."""
        stake = -math.expm1(-tilt(self.rate, self.error, self.expected_draws))
        return betting_bound(refusals, 0 * refusals, draws, stake, self.share)

    def look(self, counts: np.ndarray, draws: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The measured rates, their bounds, and whether more draws may yet bring one down to r."""
        refusals, missed, false_alarms = counts
        measured, bound = refusals / draws, self.plain_bound(refusals, draws)
        variance = np.full_like(bound, self.rate * (1 - self.rate))
        if self.stakes:
            bets = [betting_bound(missed, false_alarms, draws, s, self.share) for s in self.stakes]
            bound = bound.clip(max=self.aim + np.min(bets, 0))
            differences = (missed + false_alarms + 1) / draws
            is_closer = differences < measured * (1 - measured)
            measured = np.where(is_closer, self.aim + (missed - false_alarms) / draws, measured)
            variance = variance.clip(max=differences)
        gap = np.sqrt(-2 * math.log(self.error) * variance / self.expected_draws)
        doubt = math.log(_GIVE_UP_ODDS) * variance / (gap * draws)
        return measured.clip(max=bound), bound, measured < self.rate - gap / 2 + doubt

"""The search for models without a gradient.

Each round tries other values for one feature at a time, assumes that their effects add up, and
tests the cheapest combinations that this predicts to be good enough.
"""

from dataclasses import dataclass

import torch
from torch import Tensor

from expect_recourse.core.blocks import row_blocks
from expect_recourse.core.invalidation import attempt_logits
from expect_recourse.core.problem import Problem
from expect_recourse.core.seeds import derive_seed, stream
from expect_recourse.solvers.best import Best
from expect_recourse.solvers.margin import SampledMargin, finite
from expect_recourse.solvers.probes import HORIZON, best_probes
from expect_recourse.solvers.sampled import SampledSolver

_ROUNDS, _ROUNDS_WITHOUT_A_PLAN, _POLISH_ROUNDS = 7, 14, 5
_PROFILE_DRAWS, _BLOCKS_AT_ONCE = 16, 4
_GRID = 7
_NEARBY = (-0.3, -0.1, -0.03, 0.03, 0.1, 0.3)
_OPTIONS = 2 + _GRID + len(_NEARBY)
_GRID_OVERHANG, _NEARBY_JITTER = 0.05, 0.3
_PRICES, _PRICE_RATIO = 10, 2.2
# A round that saves less than this share of the cost is followed by a detour.
_PROGRESS = 0.03
_TRIMMED, _FIRST_CUT, _LEAST_CUT, _SHRINK = 3, 0.04, 0.0015, 0.45
_MIXTURES = (16, 16, 16)
# How far above the need each tested combination is predicted to be, in units of the logit's spread.
_CUSHIONS = (-0.15, 0.0, 0.12, 0.4, 1.2)
# Where the noise is slight, that unit is a share of the need instead.
_SHARE_OF_NEED, _LEAST_UNIT = 0.25, 0.02


@dataclass(frozen=True)
class _Options:
    """Values [n, G, d] to try for each feature. Option 0 is no change, and 1 the current one."""

    values: Tensor
    gains: Tensor
    """[n, G, features]: what the option adds to the margin."""
    costs: Tensor
    """[n, G, features]: to the power of the norm, so that they add up."""
    spread: Tensor


class GradientFreeSolver(SampledSolver):
    name = "gradient-free"

    def takes(self, problem: Problem) -> bool:
        return True

    def explore(self, problem: Problem, margin: SampledMargin) -> Best:
        return _explore(problem, margin)

    def polish(self, problem: Problem, margin: SampledMargin, start: Tensor) -> Best:
        best = repair(problem, margin, start, _POLISH_ROUNDS)
        trim(problem, margin, best)
        return best


def _explore(problem: Problem, margin: SampledMargin) -> Best:
    best = Best.nothing(problem)
    rows = torch.arange(len(problem), device=problem.origin.device)
    current = torch.zeros_like(problem.origin)
    value = margin.value(problem, current)
    best.offer(rows, current, value, problem.cost(current))
    rounds_with_a_plan = torch.zeros_like(rows)
    for turn in range(_ROUNDS_WITHOUT_A_PLAN + _ROUNDS):
        seed = derive_seed(problem.seed, "explore", turn)
        current, value = _round(problem, margin, best, rows, current, value, seed, probe=True)
        rounds_with_a_plan += best.solved
        going = torch.where(
            best.solved,
            rounds_with_a_plan < _ROUNDS,
            turn < _ROUNDS_WITHOUT_A_PLAN,
        )
        going = going[rows]
        rows, current, value = rows[going], current[going], value[going]
        if not len(rows):
            break
    return best


def trim(problem: Problem, margin: SampledMargin, best: Best) -> None:
    """Take back what is not needed of each plan's dearest changes. A cut that holds is doubled,
    until one has failed; after that each is under half the last."""
    actions, columns = problem.actions, problem.origin.shape[1]
    sizes = best.change.abs() * problem.cost.weights * (1 - actions.layout.in_category)
    dearest = sizes.topk(min(_TRIMMED, columns)).indices
    for column in torch.nn.functional.one_hot(dearest.T, columns).to(best.change):
        cut, has_failed = torch.full_like(best.cost, _FIRST_CUT), ~best.solved
        is_open = best.solved & (sizes * column).any(1)
        while is_open.any():
            change = actions.snap(best.change * (1 - cut[:, None] * column))
            cost, failed = problem.cost(change), torch.zeros_like(is_open)
            if len(rows := (is_open & (cost < best.cost)).nonzero()[:, 0]):
                found = margin.take(rows).value(problem.take(rows), change[rows])
                best.offer(rows, change[rows], found, cost[rows])
                failed[rows] = found <= 0
            has_failed |= failed
            cut *= torch.where(has_failed, _SHRINK, 2.0)
            is_open &= (cut > _LEAST_CUT) & (cut < 1)


def repair(problem: Problem, margin: SampledMargin, start: Tensor, rounds: int) -> Best:
    """Repair the changes [n, d] whose margin falls short."""
    best = Best.nothing(problem)
    rows = torch.arange(len(problem), device=start.device)
    best.offer(rows, start, margin.value(problem, start), problem.cost(start))
    for turn in range(rounds):
        rows = (~best.solved).nonzero()[:, 0]
        if not len(rows):
            break
        seed = derive_seed(problem.seed, "polish", len(margin.draws), turn)
        _round(problem, margin, best, rows, best.change[rows], best.margin[rows], seed, probe=False)
    return best


def _round(
    problem: Problem,
    margin: SampledMargin,
    best: Best,
    rows: Tensor,
    current: Tensor,
    value: Tensor,
    seed: int,
    probe: bool,
) -> tuple[Tensor, Tensor]:
    """Improve `best` for these rows. Returns where the next round starts, and the margin there."""
    values = _OPTIONS * problem.actions.layout.membership.numel() // _BLOCKS_AT_ONCE
    if len(blocks := list(row_blocks(len(rows), values, rows.device))) > 1:
        each = ((rows[some], current[some], value[some]) for some in blocks)
        parts = zip(
            *(_round(problem, margin, best, *own, seed, probe) for own in each), strict=True
        )
        current, value = map(torch.cat, parts)
        return current, value
    problem, margin, budget = problem.take(rows), margin.take(rows), best.cost[rows]
    options = _profile(problem, margin, current, budget, seed)
    candidates = _combine(problem, options, -value)
    if probe:
        held, bar = best.take(rows), torch.zeros_like(budget)
        changes, approved = best_probes(problem, held, bar, seed, _MIXTURES)
        worthwhile = (approved | ~held.solved[:, None])[..., None]
        candidates += torch.where(worthwhile, changes, current[:, None]).unbind(1)

    # Going on from the nearest miss lets the next round repair it, and so change course.
    miss, miss_margin = current.clone(), torch.full_like(value, -torch.inf)
    tested = [current]
    for candidate in candidates:
        cost = problem.cost(candidate)
        is_new = torch.stack([(candidate != other).any(1) for other in tested]).all(0)
        tested.append(candidate)
        some = (is_new & (cost < best.cost[rows])).nonzero()[:, 0]
        if len(some):
            found = margin.take(some).value(problem.take(some), candidate[some])
            best.offer(rows[some], candidate[some], found, cost[some])
            nearer = (found <= 0) & (found > miss_margin[some])
            miss[some[nearer]], miss_margin[some[nearer]] = candidate[some[nearer]], found[nearer]
    detour = miss_margin.isfinite() & (best.cost[rows] >= (1 - _PROGRESS) * budget)
    return (
        torch.where(detour[:, None], miss, best.change[rows]),
        torch.where(detour, miss_margin, best.margin[rows]),
    )


def _values_to_try(problem: Problem, current: Tensor, budget: Tensor, seed: int) -> Tensor:
    actions, weights, generator = problem.actions, problem.cost.weights, stream(seed, "options")
    far = budget.clamp(max=HORIZON)[:, None] / weights
    least, most = actions.least.maximum(-far)[:, None], actions.most.minimum(far)[:, None]
    # Evenly over each side in turn, and a little beyond, so that the bounds are tried too.
    jitter = torch.rand(_GRID, current.shape[1], generator=generator).to(current)
    grid = (torch.arange(_GRID).to(current)[:, None] + jitter) / _GRID
    grid = grid * (1 + 2 * _GRID_OVERHANG) - _GRID_OVERHANG
    grid = (least + (most - least) * grid).clamp(least, most)
    length = (problem.cost(current)[:, None] / weights).minimum(most[:, 0] - least[:, 0])
    stretch = torch.rand(len(_NEARBY), current.shape[1], generator=generator)
    stretch = 1 - _NEARBY_JITTER + 2 * _NEARBY_JITTER * stretch
    nearby = (torch.tensor(_NEARBY)[:, None] * stretch).to(current) * length[:, None]
    nearby = nearby.sign() * nearby.abs().maximum(actions.step)
    fixed = torch.stack([torch.zeros_like(current), current], 1)
    values = torch.cat([fixed, grid, current[:, None] + nearby], 1)
    for columns in actions.categories:
        levels = torch.randperm(columns.stop - columns.start, generator=generator)
        levels = levels[torch.arange(_OPTIONS - 2) % len(levels)]
        one_hot = torch.nn.functional.one_hot(levels, columns.stop - columns.start).to(current)
        # The person's own level keeps a little weight, so that a barred level snaps back to it.
        values[:, 2:, columns] = one_hot - 0.9 * actions.origin[:, None, columns]
    return actions.snap(values)


def _profile(
    problem: Problem, margin: SampledMargin, current: Tensor, budget: Tensor, seed: int
) -> _Options:
    values, membership = (
        _values_to_try(problem, current, budget, seed),
        problem.actions.layout.membership,
    )
    # Options often coincide (a 0/1 feature has two), and each distinct one is evaluated once.
    codes = (values * torch.arange(1, values.shape[2] + 1).to(values)) @ membership
    first = (codes[:, :, None] == codes[:, None]).to(torch.uint8).argmax(2)
    is_current = codes == codes[:, 1:2]
    is_first = first == torch.arange(_OPTIONS, device=first.device)[:, None]
    row, feature, option = (is_first & ~is_current).mT.nonzero().unbind(1)
    changes = torch.where(membership.T[feature] > 0, values[row, option], current[row])

    rows = torch.cat([torch.arange(len(current), device=row.device), row])
    trial = problem.take(rows)
    targets = trial.actions.target(torch.cat([current, changes]))
    draws = problem.noise.draw_evenly(_PROFILE_DRAWS, derive_seed(problem.seed, "profile"))
    blocks = attempt_logits(trial.model, trial.noise, targets, draws)
    spread, mean = torch.std_mean(torch.cat([finite(logits) for _, logits in blocks]), 1)
    # So few draws cannot give a quantile, but they do give a normal approximation to one.
    scores = mean + torch.special.ndtri(margin.rates[rows].clamp(max=0.5)).to(mean) * spread
    gains = torch.zeros_like(codes)
    gains[row, option, feature] = scores[len(current) :] - scores[row]
    costs = problem.cost.weighted(values).abs() ** problem.cost.norm @ membership
    return _Options(values, gains.gather(1, first), costs, spread[: len(current)])


def _combine(problem: Problem, options: _Options, need: Tensor) -> list[Tensor]:
    """For each cushion, the cheapest change predicted to gain that much more than the need."""
    gains, costs, limit = options.gains, options.costs, problem.actions.max_changes
    # At a price on cost, every feature picks its own best option. The current options join in.
    worth = ((gains - gains[:, :1]) / costs.clamp(min=1e-12)).flatten(1).amax(1).clamp(min=1e-12)
    ladder = torch.cat([_PRICE_RATIO ** -torch.arange(1, _PRICES), torch.zeros(1)]).to(worth)
    profit = gains[:, None] - (worth[:, None] * ladder)[..., None, None] * costs[:, None]
    top, picks = profit.max(2)
    if limit is not None and limit < picks.shape[2]:
        kept = (top - profit[:, :, 0]).topk(limit).indices
        picks = torch.zeros_like(picks).scatter_(2, kept, picks.gather(2, kept))
    picks = torch.cat([picks, torch.ones_like(picks[:, :1]), torch.zeros_like(picks[:, :1])], 1)

    def with_one_swap(table: Tensor) -> Tensor:
        """The total of each set of picks, with any one feature's option replaced."""
        picked = table.gather(1, picks)
        return ((picked.sum(2, keepdim=True) - picked)[:, :, None] + table[:, None]).flatten(1)

    gain, cost = with_one_swap(gains), with_one_swap(costs)
    if limit is not None:
        gain.masked_fill_(with_one_swap(costs.sign()) > limit, -torch.inf)
    greatest = gain.amax(1)
    unit = options.spread.maximum(_SHARE_OF_NEED * need.abs()).clamp(min=_LEAST_UNIT)
    everyone = torch.arange(len(need), device=need.device)
    candidates = []
    for cushion in _CUSHIONS:
        wanted = (need + cushion * unit).minimum(greatest)
        choice = cost.masked_fill(gain < wanted[:, None], torch.inf).argmin(1)
        base, option, feature = torch.unravel_index(choice, (picks.shape[1], *gains.shape[1:]))
        chosen = picks[everyone, base].scatter(1, feature[:, None], option[:, None])
        by_column = chosen[:, problem.actions.layout.feature]
        candidates.append(options.values.gather(1, by_column[:, None])[:, 0])
    return candidates

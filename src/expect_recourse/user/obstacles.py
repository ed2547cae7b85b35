"""For people with no plan: how near they can get, and which one looser rule would give them one."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import product
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import torch
from torch import Tensor

from expect_recourse.core.problem import Problem
from expect_recourse.evaluation import evaluate
from expect_recourse.user.encoding.actions import Leeway, bounds
from expect_recourse.user.encoding.compliance import judge
from expect_recourse.user.encoding.encoder import People
from expect_recourse.user.planning import Planner

COLUMNS = ["best_score", "lowest_rate", "rule", "column", "now", "needed", "cost"]
_BISECTIONS, _DRAWS = 7, 10_000
# A measured rate is rounded up by this factor to one at which the plan would be certified.
_ROOM_FOR_THE_CERTIFICATE = 1.15


class _Loosening(NamedTuple):
    """One rule, for m people. The size is infinite for those who get no plan from it."""

    size: np.ndarray
    """What the part of the plan that the rule forbids would cost."""
    rule: Any
    column: Any
    now: Any
    needed: Any
    cost: np.ndarray


@dataclass(frozen=True)
class _Stuck:
    planner: Planner
    rows: np.ndarray

    @property
    def people(self) -> People:
        return self.planner.case.people.take(self.rows)

    def take(self, some: np.ndarray) -> "_Stuck":
        return replace(self, rows=self.rows[some])

    def problem(self, leeway: Leeway = Leeway(), **changed: Any) -> Problem:  # noqa: B008
        terms = self.planner.terms.model_copy(update=changed)
        problem = self.planner.case.pose(self.people, terms, leeway=leeway).problem
        if self.planner.budgets is None:
            return problem
        # Within a budget any approved plan will do.
        return replace(problem, noise=problem.noise.silenced)

    def plans(
        self, problem: Problem, any_cost: bool = False
    ) -> tuple[People, np.ndarray, np.ndarray]:
        """The people at their plans, the cost (infinite without one), and each feature's effort."""
        case, method = self.planner.case, self.planner.certified
        plans = method.model_copy(update={"bound_costs": False})(problem)
        after = case.encoder.settle(self.people, plans.targets)
        verdict = judge(case.encoder, self.people, after, None)
        cost = verdict.cost(problem.cost.norm)
        works = plans.found.cpu().numpy() & case.lender.decide(after.cells).approved
        if self.planner.budgets is not None and not any_cost:
            works &= cost <= self.planner.budgets[self.rows]
        return after, np.where(works, cost, np.inf), verdict.efforts


@torch.no_grad()
def obstacles(planner: Planner, rows: np.ndarray) -> pd.DataFrame:
    """`COLUMNS` for these rows, in their order."""
    blocks = [
        _of_a_block(_Stuck(planner, some)) for some in planner.case.blocks(rows, planner.terms)
    ]
    return pd.concat(blocks, ignore_index=True) if blocks else pd.DataFrame(columns=COLUMNS)


def _of_a_block(stuck: _Stuck) -> pd.DataFrame:
    count = len(stuck.rows)
    table = {name: np.full(count, None, object) for name in COLUMNS}
    smallest = np.full(count, np.inf)
    for found in (*_limits(stuck), *_levels(stuck), *_one_more_change(stuck), *_budget(stuck)):
        is_smaller = found.size < smallest
        smallest = np.minimum(smallest, found.size)
        for name in COLUMNS[2:]:
            table[name][is_smaller] = np.broadcast_to(_as_objects(getattr(found, name)), count)[
                is_smaller
            ]
    table["best_score"], table["lowest_rate"], costs = _within_reach(stuck)
    rates = np.ceil(100 * _ROOM_FOR_THE_CERTIFICATE * table["lowest_rate"]) / 100
    aim = stuck.planner.terms.max_invalidation
    by_rate = np.isinf(smallest) & (aim < rates) & (rates < 1) & (stuck.planner.budgets is None)
    table["rule"][by_rate], table["now"][by_rate] = "max_invalidation", aim
    table["needed"][by_rate], table["cost"][by_rate] = rates[by_rate], costs[by_rate]
    frame = pd.DataFrame({name: pd.Series(part, dtype=part.dtype) for name, part in table.items()})
    return frame.astype({"cost": float})


def _as_objects(values: Any) -> np.ndarray:
    if isinstance(values, np.ndarray):
        return values.astype(object)
    return np.fromiter([values], object)


def _within_reach(stuck: _Stuck) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The best score, and the lowest rate of an approved plan with that plan's cost."""
    planner, people = stuck.planner, stuck.people
    problem, method = planner.case.pose(people, planner.terms).problem, planner.certified
    actions = problem.actions
    peak = actions.target(method.solver_for(problem).highest(problem))
    after = planner.case.encoder.settle(people, peak)
    scores, approved, _ = planner.case.lender.decide(after.cells)
    rates, costs = np.full((2, len(people)), np.nan)
    if len(rows := np.flatnonzero(approved)):
        part = problem.take(torch.from_numpy(rows).to(peak.device))
        tried: list[Tensor] = [peak[rows]] + [method.search(part)] * (not part.noise.is_silent)
        for targets in tried:
            scored = evaluate(part, targets, _DRAWS)
            is_lower = (scored.valid & ~scored.violations).cpu().numpy()
            rate, cost = scored.invalidation.cpu().numpy(), scored.cost.cpu().numpy()
            is_lower &= ~(rates[rows] <= rate)
            rates[rows[is_lower]], costs[rows[is_lower]] = rate[is_lower], cost[is_lower]
    return scores, rates, costs


def _limits(stuck: _Stuck) -> Iterator[_Loosening]:
    """Each `min` and `max`, moved out as far as the reference data goes. Directions stay."""
    encoder = stuck.planner.case.encoder
    ends, smallest = np.array(bounds(encoder, stuck.people)), np.full(len(stuck.rows), np.inf)
    for (j, number), side in product(enumerate(encoder.numbers), (0, 1)):
        now, way, weight = ends[side, :, j], 2 * side - 1, number.cost / number.scale
        # Only a smaller loosening than any so far is worth a search.
        room = np.minimum(way * ((number.lowest, number.highest)[side] - now), smallest / weight)
        some = np.flatnonzero(room >= number.tidy_step)
        if len(some) and number.actionable and number.direction != ("up", "down")[side]:
            needed, cost = np.full((2, len(now)), np.inf)
            far = (now[some] + way * room[some]).clip(number.lowest, number.highest)
            needed[some], cost[some] = _nearest_end(stuck.take(some), ends[:, some], side, j, far)
            size = np.where(np.isfinite(cost), abs(needed - now) * weight, np.inf)
            smallest = np.minimum(smallest, size)
            yield _Loosening(size, ("min", "max")[side], number.name, now, needed, cost)


def _nearest_end(
    stuck: _Stuck, ends: np.ndarray, side: int, j: int, far: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Bisect for the least that one end of number j must move, and the plan's cost with that."""
    way, step = 2 * side - 1, stuck.planner.case.encoder.numbers[j].tidy_step
    fails, now = ends[side, :, j].copy(), ends[side, :, j]
    enough, costs, rows = far.copy(), np.full(len(now), np.inf), np.arange(len(now))
    trial = enough.copy()
    for _ in range(1 + _BISECTIONS):
        part, moved = stuck.take(rows), ends[:, rows].copy()
        moved[side, :, j] = trial
        after, cost, _ = part.plans(part.problem(Leeway(ends=(moved[0], moved[1]))))
        # A plan within the old limit is luck, and says nothing about the limit.
        reached = stuck.planner.case.encoder.as_meant(after)[:, j]
        works = np.isfinite(cost) & (way * (reached - now[rows]) > step / 4)
        enough[rows[works]], costs[rows[works]] = reached[works], cost[works]
        fails[rows[~works]] = trial[~works]
        rows = rows[np.isfinite(costs[rows]) & (way * (enough - fails)[rows] > 1.5 * step)]
        if not len(rows):
            break
        trial = (enough[rows] + fails[rows]) / 2
    return enough, costs


def _levels(stuck: _Stuck) -> Iterator[_Loosening]:
    for j, category in enumerate(stuck.planner.case.encoder.categories):
        if len(category.allowed) < len(category.levels) and not category.order:
            after, cost, _ = stuck.plans(stuck.problem(Leeway(opened=j)))
            held, levels = after.held[:, j], np.fromiter(category.levels, object)
            is_new = (
                np.isfinite(cost)
                & (held != stuck.people.held[:, j])
                & ~np.isin(held, category.allowed)
            )
            size = np.where(is_new, category.cost, np.inf)
            yield _Loosening(size, "levels", category.name, None, levels[held], cost)


def _one_more_change(stuck: _Stuck) -> Iterator[_Loosening]:
    if (limit := stuck.planner.terms.max_changes) is not None:
        _, cost, efforts = stuck.plans(stuck.problem(max_changes=limit + 1))
        least = np.where(efforts > 0, efforts, np.inf).min(1)
        size = np.where(np.isfinite(cost) & (np.count_nonzero(efforts, 1) > limit), least, np.inf)
        yield _Loosening(size, "max_changes", None, limit, limit + 1, cost)


def _budget(stuck: _Stuck) -> Iterator[_Loosening]:
    if stuck.planner.budgets is not None:
        budgets, cost = stuck.planner.budgets[stuck.rows], stuck.plans(stuck.problem(), True)[1]
        size = np.where(cost > budgets, cost - budgets, np.inf)
        yield _Loosening(size, "budget", None, budgets, np.ceil(100 * cost) / 100, cost)

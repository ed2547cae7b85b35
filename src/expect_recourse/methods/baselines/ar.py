"""Actionable Recourse: Ustun, Spangher and Liu (2019)."""

from dataclasses import replace
from typing import ClassVar

import torch
from pydantic import Field, PositiveInt
from torch import Tensor

from expect_recourse.core.actions import ActionSet
from expect_recourse.core.grid import Grid
from expect_recourse.core.problem import Plans, Problem
from expect_recourse.methods.base import Method
from expect_recourse.methods.baselines.lime import local_linear_model
from expect_recourse.solvers.linear.cheapest import cheapest_change
from expect_recourse.solvers.linear.knapsack import EXACT, Effort

# The integer programme asks for "at least", and approval for "more than".
_STRICTLY = 1e-6
# Later candidates are solved as closely as integer solvers do by default.
_CANDIDATE = Effort(gap=1e-4, nodes=200)


class ActionableRecourse(Method):
    """The integer programme for the cheapest action on a grid that flips a linear score.

    A model that is not linear is replaced by LIME's local model. Actions that change distinct sets
    of features are then tried in order of cost, and the first that the real model approves is kept.
    """

    values_per_column: ClassVar[int] = 64

    grid_step: float = Field(default=0.01, gt=0)
    """In units of cost, for features that have no step of their own."""
    candidates: PositiveInt = 150
    lime_samples: PositiveInt = 5000

    @torch.no_grad()
    def solve(self, problem: Problem) -> Plans:
        if problem.model.is_linear:
            score, slope = problem.model.logit_and_gradient(problem.origin)
        else:
            score, slope = local_linear_model(problem, self.lime_samples)
        problem = replace(problem, actions=self._on_grid(problem))
        slope, need = problem.actions.pull_back(slope), _STRICTLY - score
        change, reached = cheapest_change(problem.actions, problem.cost, slope, need, EXACT)
        plans = Plans.where_approved(problem, problem.actions.target(change * reached[:, None]))
        rows = (reached & ~plans.found).nonzero()[:, 0]
        if len(rows) and self.candidates > 1:
            flipset = _Flipset(problem.take(rows), slope[rows], need[rows], change[rows])
            plans.put(rows, flipset.first_approved(self.candidates - 1))
        return plans

    def _on_grid(self, problem: Problem) -> ActionSet:
        actions = problem.actions
        step = torch.where(actions.step > 0, actions.step, self.grid_step / problem.cost.weights)
        grid = Grid(step, actions.phase)
        least, most = grid.ceil(actions.least), grid.floor(actions.most)
        return replace(actions, least=least, most=most, step=step)


class _Flipset:
    """Each row's actions in order of cost, one for each set of changed features (Lawler, 1972).

    A queue entry is the cheapest action among those that agree with its `rules`: for each feature,
    1 if it must change, -1 if it must not, and 0 if it may.
    """

    def __init__(self, problem: Problem, slope: Tensor, need: Tensor, tried: Tensor) -> None:
        self.problem, self.slope, self.need, self.tried = problem, slope, need, tried
        self.membership = problem.actions.layout.membership
        unlimited = replace(problem.actions, max_changes=None)
        everything, _ = cheapest_change(unlimited, problem.cost, slope, need + torch.inf)
        self.helpful = (everything.abs() @ self.membership).sign()

    def first_approved(self, candidates: int) -> Plans:
        plans = Plans.none(self.problem)
        rows = torch.arange(len(self.problem), device=self.slope.device)
        change, rules = self.tried, self.helpful - 1
        # Entries beyond the cheapest `candidates` would never be reached, so the queue is bounded.
        costs = change.new_full((len(rows), candidates + rules.shape[1]), torch.inf)
        changes = change.new_zeros(*costs.shape, change.shape[1])
        rulebook = change.new_zeros(*costs.shape, rules.shape[1])
        for _ in range(candidates):
            parent, place, child_rules = self._partition(change, rules)
            owner = rows[parent]
            slot = costs[rows].topk(rules.shape[1]).indices[parent, place]
            changes[owner, slot], costs[owner, slot] = self._cheapest(owner, child_rules)
            rulebook[owner, slot] = child_rules

            cost, slot = costs[rows].min(1)
            costs[rows, slot] = torch.inf
            rows, slot = rows[cost.isfinite()], slot[cost.isfinite()]
            part = self.problem.take(rows)
            attempt = Plans.where_approved(part, part.actions.target(changes[rows, slot]))
            plans.put(rows, attempt)
            rows, slot = rows[~attempt.found], slot[~attempt.found]
            if not len(rows):
                break
            change, rules = changes[rows, slot], rulebook[rows, slot]
        return plans

    def _partition(self, change: Tensor, rules: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """Split what `rules` allows, less this action's set, by the first feature that differs."""
        chosen = (change.abs() @ self.membership).sign() * 2 - 1
        parent, feature = (rules == 0).nonzero().unbind(1)
        offset = torch.arange(rules.shape[1], device=rules.device) - feature[:, None]
        decided = chosen[parent] * (1 - 2 * (offset == 0).to(rules))
        return parent, feature, torch.where(offset <= 0, decided, rules[parent])

    def _cheapest(self, rows: Tensor, rules: Tensor) -> tuple[Tensor, Tensor]:
        actions, slope = self.problem.actions.take(rows), self.slope[rows]
        by_column = rules @ self.membership.T
        allowed, forced = (by_column + 1).clamp(max=1), by_column.clamp(min=0)
        first_step = forced * slope.sign() * actions.step
        least = torch.where(first_step > 0, first_step, actions.least).masked_fill(allowed == 0, 0)
        most = torch.where(first_step < 0, first_step, actions.most).masked_fill(allowed == 0, 0)
        for columns in actions.categories:
            left = forced[:, columns] * actions.origin[:, columns]
            most[:, columns] = actions.most[:, columns] * allowed[:, columns] - left
        actions = replace(actions, least=least, most=most)
        cost = self.problem.cost
        change, reached = cheapest_change(actions, cost, slope, self.need[rows], _CANDIDATE)
        if actions.max_changes is not None:
            reached &= rules.clamp(min=0).sum(1) <= actions.max_changes
        return change, cost(change).masked_fill(~reached, torch.inf)

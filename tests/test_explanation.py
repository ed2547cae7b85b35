import itertools
from dataclasses import replace

import pytest
import torch
from problems import CATEGORY, mixed_problem

from expect_recourse.core.actions import ActionSet
from expect_recourse.evaluation.attribution import explain
from expect_recourse.methods.certified import Certified


def test_on_a_linear_model_every_part_has_a_closed_form():
    problem = mixed_problem(0)
    problem = replace(problem, actions=ActionSet.create(problem.origin, lower=-0.5, upper=1.5))
    plans = Certified()(problem)
    change, parts = plans.targets - problem.origin, explain(problem, plans.targets)
    before, after = problem.model.logit(problem.origin), problem.model.logit(plans.targets)
    share = torch.where(plans.found, before / (before - after), 0)
    torch.testing.assert_close(parts.boundary_cost, share * problem.cost(change), atol=1e-3, rtol=0)
    torch.testing.assert_close(parts.logit_gains, change * problem.model.weights[0][:, 0])
    torch.testing.assert_close(parts.cost_shares, change.abs() * problem.cost.weights)
    assert (parts.safety_cost[plans.found] > 0).all()


@pytest.mark.parametrize("norm", [1, 2])
def test_the_parts_add_up_on_a_network(norm):
    problem = mixed_problem(1, 12, norm=norm)
    wild = torch.randn(12, 8, generator=torch.Generator().manual_seed(0)).double()
    change = problem.actions.project(wild, problem.cost.weights)
    targets = problem.origin + change
    parts, cost = explain(problem, targets), problem.cost(change)
    rise = problem.model.logit(targets) - problem.model.logit(problem.origin)
    torch.testing.assert_close(parts.boundary_cost + parts.safety_cost, cost)
    torch.testing.assert_close(parts.cost_shares.sum(1), cost)
    torch.testing.assert_close(parts.logit_gains.sum(1), rise)


def test_gains_of_three_features_are_their_shapley_values():
    problem = mixed_problem(2, 12).take(slice(0, 1))
    moves = torch.zeros(3, 8, dtype=torch.float64)
    moves[0, 1], moves[1, 2] = 0.4, -0.3
    moves[2, CATEGORY] = problem.origin[0, CATEGORY].roll(1) - problem.origin[0, CATEGORY]
    expected = torch.zeros(3, dtype=torch.float64)
    for order in map(list, itertools.permutations(range(3))):
        path = torch.cat([problem.origin, problem.origin + moves[order].cumsum(0)])
        expected[order] += problem.model.logit(path).diff() / 6
    gains = explain(problem, problem.origin + moves.sum(0)).logit_gains[0]
    torch.testing.assert_close(gains[[1, 2, CATEGORY.start]], expected)

from dataclasses import replace

import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from problems import every_change, mixed_problem
from reference_search import highs_cost
from scipy.stats import norm
from sklearn.linear_model import Ridge

from expect_recourse.core.actions import ActionSet
from expect_recourse.core.cost import Cost
from expect_recourse.core.model import Function
from expect_recourse.core.network import Network
from expect_recourse.core.noise import Noise
from expect_recourse.core.problem import Problem, Status
from expect_recourse.methods.baselines import ar
from expect_recourse.methods.baselines.gs import GrowingSpheres
from expect_recourse.methods.baselines.lime import local_linear_model
from expect_recourse.methods.baselines.wachter import Wachter
from expect_recourse.methods.expect import Expect
from expect_recourse.methods.expect_mc import ExpectMonteCarlo


def plane(rate=0.35):
    """f = 3x + 4y - 2, whose spread under the noise is 0.5."""
    origin = torch.tensor([[0.0, 0.0], [0.3, -0.4], [-0.5, 0.2]], dtype=torch.float64)
    model = Network.linear(torch.tensor([3.0, 4.0], dtype=torch.float64), -2.0)
    noise, cost = Noise.isotropic(0.01, 2, torch.float64), Cost(torch.ones(2, dtype=torch.float64))
    return Problem(model, ActionSet.create(origin), noise, cost, rate)


def test_wachter_follows_torchs_own_amsgrad_row_by_row():
    problem = mixed_problem(0, 12)
    problem = replace(
        problem, actions=ActionSet.create(problem.origin), cost=Cost(torch.ones(8).double())
    )
    plans = Wachter()(problem)
    for row in plans.found.nonzero()[:4, 0]:
        change = torch.zeros(8, dtype=torch.float64, requires_grad=True)
        state, step = torch.zeros(3, 8, dtype=torch.float64), torch.zeros(())
        while (logit := problem.model.logit(problem.origin[row] + change)) <= 0:
            loss = torch.nn.functional.softplus(-logit) + 0.01 * change.abs().sum()
            with torch.no_grad():
                gradients = list(torch.autograd.grad(loss, change))
                torch.optim._functional.adam(
                    [change], gradients, [state[0]], [state[1]], [state[2]], [step],
                    amsgrad=True, beta1=0.9, beta2=0.999, lr=0.01, weight_decay=0, eps=1e-8,
                    maximize=False, foreach=False,
                )  # fmt: skip
        torch.testing.assert_close(plans.targets[row], problem.origin[row] + change.detach())


@pytest.mark.parametrize("method", [Expect(), ExpectMonteCarlo()])
@pytest.mark.parametrize("rate", [0.35, 0.05])
def test_expect_goes_past_the_boundary_and_stops_just_under_the_target(method, rate):
    """Algorithm 1 as printed loops on "and", which would stop at a rate near 0.5."""
    problem = plane(rate)
    true = norm.sf(problem.model.logit(method(problem).targets) / 0.5)
    assert (true <= rate).all() and (true > rate - 0.02).all()


def test_a_cost_weight_that_blocks_the_way_is_lowered():
    assert Wachter(cost_weight=20)(plane()).found.all()


def test_the_iteration_count_is_a_hard_limit():
    assert (Wachter(max_iterations=3)(plane()).status == Status.NOT_FOUND).all()


def test_growing_spheres_comes_close_to_the_nearest_point_of_a_plane():
    problem = plane()
    distance = (GrowingSpheres()(problem).targets - problem.origin).norm(dim=1)
    nearest = -problem.model.logit(problem.origin) / 5
    assert (distance > nearest).all() and (distance < nearest + 0.04).all()


@settings(max_examples=20, deadline=None, derandomize=True)
@given(st.integers(0, 10**6))
def test_ar_equals_highs_on_its_grid(seed):
    problem = mixed_problem(seed, rows=6)
    plans = ar.ActionableRecourse()(problem)
    step = torch.where(problem.actions.step > 0, problem.actions.step, 0.01 / problem.cost.weights)
    for row in (plans.status != Status.ALREADY_APPROVED).nonzero()[:, 0]:
        optimum = highs_cost(problem, row, 1e-6, step.numpy())
        assert plans.found[row] == (optimum is not None)
        cost = problem.cost(plans.targets[row] - problem.origin[row])
        assert cost == pytest.approx(optimum or 0, abs=1e-6)


def test_ar_tries_feature_sets_in_order_of_cost(monkeypatch):
    """The real model wants column 2 or the category changed, unknown to the local model."""
    for seed in range(6):
        problem = mixed_problem(seed, smooth=False).take(slice(0, 1))
        linear, origin = problem.model, problem.origin[0]
        score, slope = linear.logit_and_gradient(problem.origin)
        monkeypatch.setattr(ar, "local_linear_model", lambda *_, fit=(score, slope): fit)

        def real(points, linear=linear, origin=origin):
            moved = ((points - origin)[:, [2, 5, 6, 7]].abs() > 1e-9).any(1)
            return torch.where(moved, linear.logit(points), -1)

        plans = ar.ActionableRecourse()(replace(problem, model=Function(real)))
        changes = every_change(problem, 0)
        helpful = (changes * slope)[:, :5].min(1).values >= -1e-12
        helpful &= (changes * slope)[:, 5:].sum(1) >= -1e-12
        good = changes[helpful & (real(origin + changes) > 0)]
        assert plans.found.item() == (len(good) > 0)
        if len(good):
            cost = problem.cost(plans.targets[0] - origin)
            assert cost == pytest.approx(float(problem.cost(good).min()), rel=1e-4)


def test_lime_equals_scikit_learns_weighted_ridge_on_the_same_samples():
    problem, seen = mixed_problem(0, 12).take(slice(0, 1)), []
    network = problem.model
    spy = Function(lambda points: network.logit(seen.append(points) or points))
    score, slope = local_linear_model(replace(problem, model=spy), 500)
    scale = np.r_[problem.reference[:, :4].std(0, correction=0), np.ones(4)]
    offsets = (seen[0] - problem.origin).numpy() / scale
    weights = np.exp(-(offsets**2).sum(1) / (2 * 0.75**2 * 8))
    ridge = Ridge(alpha=1).fit(offsets, network.logit(seen[0]).sigmoid(), weights)
    np.testing.assert_allclose(slope[0], ridge.coef_ / scale, atol=1e-6)
    assert score.item() == pytest.approx(ridge.intercept_ - 0.5, abs=1e-6)

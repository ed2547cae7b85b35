"""The settings that follow the EXPECT paper's released code, against independent versions."""

from dataclasses import replace
from itertools import product

import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from problems import mixed_problem, random_network, refusing_most
from scipy.optimize import Bounds, LinearConstraint, milp
from scipy.stats import gaussian_kde, norm
from sklearn.linear_model import Ridge

from expect_recourse.core.actions import ActionSet
from expect_recourse.core.cost import Cost
from expect_recourse.core.model import Function
from expect_recourse.core.noise import Noise
from expect_recourse.core.problem import Problem
from expect_recourse.methods.baselines.ar import ActionableRecourse
from expect_recourse.methods.baselines.gs import GrowingSpheres
from expect_recourse.methods.baselines.lime import local_linear_model, misread
from expect_recourse.methods.baselines.wachter import Wachter
from expect_recourse.methods.expect import Expect
from expect_recourse.methods.expect_released import ExpectReleased
from expect_recourse.solvers.menus import Menu, Menus


def table_problem(seed, *hidden, rows=6):
    """Four skewed numbers, of which the first is frozen, and two 0/1 columns."""
    random = np.random.default_rng(seed)
    table = torch.tensor(np.c_[random.beta(1, 4, (400, 4)), random.random((400, 2)) < 0.3])
    model = refusing_most(random_network(seed, 6, *hidden), table)
    step = torch.tensor([0, 0, 0, 0, 1, 1.0]).double()
    slack = torch.where(step > 0, 0, torch.inf).double()
    origin = table[model.logit(table) <= 0][:rows]
    actions = ActionSet.create(
        origin, lower=-slack, upper=1 + slack, step=step, frozen=torch.arange(6) == 0
    )
    noise, cost = Noise.isotropic(0.01, 6, torch.float64), Cost(torch.ones(6).double())
    return Problem(model, actions, noise, cost, reference=table)


def library_options(values, x, weight):
    """One column's moves and their costs, as the `actionable-recourse` library defines them."""
    low, high = np.percentile(values, [1, 99])
    step = 0.01 * (high - low)
    grid = np.array([0, 1]) if len(set(values)) == 2 else np.arange(low, high + step, step)
    below = gaussian_kde(values)(grid).cumsum()
    shares = (below + 1e-6) / (below[-1] + 2e-6)
    here = np.interp(x, grid, shares, 1e-6, 1 - 1e-6)
    costs = np.sign(weight) * np.log((1 - here) / (1 - shares))
    helps = ((grid - x) * weight > 0) & (costs > 0)
    return (grid - x)[helps], costs[helps]


def options_of(problem, row, slope):
    columns = zip(problem.reference.T.numpy(), problem.origin[row].numpy(), slope, strict=True)
    return [library_options(*column) for column in columns][1:]


@pytest.mark.parametrize("seed", range(3))
def test_ar_on_percentiles_has_the_grid_and_the_optimum_of_highs(seed):
    problem = table_problem(seed)
    plans = ActionableRecourse(grid="percentiles")(problem)
    scores, slopes = problem.model.logit_and_gradient(problem.origin)
    assert plans.found.sum() >= 4
    for row, slope in enumerate(slopes.numpy()):
        options = options_of(problem, row, slope)
        moves, costs = map(np.concatenate, zip(*options, strict=True))
        owner = np.repeat(range(1, 6), [len(amounts) for amounts, _ in options])
        at_most_one = LinearConstraint(owner == np.arange(6)[:, None], 0, 1)
        flips = LinearConstraint(moves * slope[owner], 1e-6 - scores[row].item())
        solved = milp(
            costs,
            constraints=[at_most_one, flips],
            integrality=1,
            bounds=Bounds(0, 1),
            options={"mip_rel_gap": 0},
        )
        assert plans.found[row] == solved.success
        if solved.success:
            optimum = np.bincount(owner, moves * solved.x.round(), 6)
            np.testing.assert_allclose(plans.targets[row] - problem.origin[row], optimum, atol=1e-6)


@pytest.mark.parametrize("candidates", [1, 4, 150])
def test_with_its_fault_ar_tries_only_the_smallest_steps_in_order_of_cost(candidates):
    problem = table_problem(1, 12, rows=60)
    method = ActionableRecourse(
        grid="percentiles", lime_flags="jittered", lime_fault=True, candidates=candidates
    )
    plans = method(problem)
    scores, slopes = misread(problem, *local_linear_model(problem, 5000, draws_flags=False))
    assert (scores > 0).all() and not plans.found.all()
    assert plans.found.any() or candidates == 1
    for row, slope in enumerate(slopes.numpy()):
        smallest = [
            [(0, 0), *([(moves[costs.argmin()], costs.min())] if len(moves) else [])]
            for moves, costs in options_of(problem, row, slope)
        ]
        actions = np.array(sorted(product(*smallest), key=lambda a: sum(cost for _, cost in a)))
        tried = problem.origin[row] + torch.tensor(np.pad(actions[1:, :, 0], ((0, 0), (1, 0))))
        approved = tried[:candidates][problem.model.logit(tried[:candidates]) > 0]
        expected = approved[0] if len(approved) else problem.origin[row]
        torch.testing.assert_close(plans.targets[row], expected)


def test_the_fault_takes_the_ridge_on_standardised_inputs_as_it_comes():
    problem, seen = table_problem(0, 12, rows=1), []
    network, table = problem.model, problem.reference.numpy()
    spy = Function(lambda points: network.logit(seen.append(points) or points))
    fit = local_linear_model(replace(problem, model=spy), 500, draws_flags=False)
    score, slope = misread(problem, *fit)
    samples, row = ((x.numpy() - table.mean(0)) / table.std(0) for x in (seen[0], problem.origin))
    weights = np.exp(-((samples - row) ** 2).sum(1) / (0.75**2 * 6)) ** 0.5
    ridge = Ridge(alpha=1).fit(samples, network.logit(seen[0]).sigmoid(), weights)
    assert len(seen[0][:, 5].unique()) == 500
    np.testing.assert_allclose(slope[0], ridge.coef_, atol=1e-6)
    assert score.item() == pytest.approx(ridge.predict(problem.origin.numpy())[0], abs=1e-6)


@pytest.mark.parametrize(
    "method",
    [
        ActionableRecourse(grid="percentiles"),
        GrowingSpheres(norm=1, even_in="radius", shell_thickness=0.1),
    ],
)
@pytest.mark.parametrize("limit", [None, 2])
def test_the_released_settings_keep_to_any_action_set(method, limit):
    problem = mixed_problem(4, 12, rows=20, max_changes=limit)
    plans = method(problem)
    assert plans.found.sum() >= 7 and not problem.actions.violates(plans.targets).any()


def test_thin_shells_in_l1_find_the_nearest_point_in_l1_unless_a_flip_wins_first():
    problem = table_problem(0, rows=20)
    method = GrowingSpheres(norm=1, even_in="radius", shell_thickness=0.01, max_shells=400)
    logits, slope = problem.model.logit_and_gradient(problem.origin)
    two = replace(problem, actions=ActionSet.create(problem.origin, frozen=torch.arange(6) > 1))
    nearest = -logits / slope[0, :2].abs().max()
    costs = problem.cost(method(two).targets - problem.origin)
    assert (costs >= nearest).all() and (costs < 1.01 * nearest + 0.01).all()
    by_flips = (slope * (1 - 2 * problem.origin))[:, 4:].clamp(min=0).sum(1) > -logits
    change = (method(problem).targets - problem.origin)[by_flips]
    assert by_flips.any() and (change[:, :4].abs().sum(1) <= 0.01).all()


def by_autograd(problem, row, loss, stops, rate, weight_at=lambda step: 0.01):
    """One row, with torch's own Adam."""
    x = problem.origin[row].clone().requires_grad_()
    optimiser = torch.optim.Adam([x], rate, amsgrad=True)
    for step in range(5000):
        logit = problem.model.logit(x)
        if stops(step, logit, x):
            return x.detach()
        slope = torch.autograd.grad(logit, x, retain_graph=True)[0]
        closed_form = torch.special.ndtr(-logit / (0.1 * slope.norm()))
        optimiser.zero_grad()
        cost = (x - problem.origin[row]).abs().sum()
        (loss(logit, closed_form) + weight_at(step) * cost).backward()
        optimiser.step()
    raise AssertionError("It never stopped.")


def free_problem(*hidden):
    problem = table_problem(2, *hidden, rows=2)
    return replace(problem, actions=ActionSet.create(problem.origin))


def test_expect_released_is_its_loss_in_rounds_with_a_lambda_that_turns_negative():
    problem, rounds = replace(free_problem(), max_invalidation=0.1), []
    spread = 0.1 * problem.model.weights[0].norm()

    def loss(logit, rate):
        target = torch.tensor(0.55).double()
        entropy = torch.nn.functional.binary_cross_entropy_with_logits(logit, target)
        return 3 * (rate - 0.1).relu() + entropy

    def stops(step, logit, _):
        rounds.append(step / 50)
        return step % 50 == 0 and norm.sf(logit.item() / spread) < 0.11

    plans = ExpectReleased(round_length=50, check_draws=200_000)(problem)
    for row in range(2):
        expected = by_autograd(problem, row, loss, stops, 0.001, lambda s: 0.01 - s // 50 * 0.1)
        torch.testing.assert_close(plans.targets[row], expected, atol=1e-5, rtol=0)
    assert max(rounds) > 1


def test_expect_released_stops_on_the_true_rate_where_theorem_1_is_too_low():
    model = Function(lambda x: x[:, 0] - 0.03 - 3 * torch.relu(x[:, 1].abs() - 0.1))
    noise = Noise.isotropic(0.01, 2)
    problem = Problem(model, ActionSet.create(torch.zeros(1, 2)), noise, Cost(torch.ones(2)))
    draws = noise.draw(50_000, torch.Generator().manual_seed(0))
    printed, released = (
        (model.logit(method(problem).targets + draws) <= 0).float().mean()
        for method in (Expect(), ExpectReleased())
    )
    assert released < 0.37 and printed > 0.42


def test_the_squared_errors_are_equations_1_and_5():
    problem = free_problem(12)
    expected = by_autograd(
        problem, 0, lambda logit, _: (logit.sigmoid() - 1) ** 2, lambda _, f, __: f > 0, 0.01
    )
    torch.testing.assert_close(Wachter(loss="squared")(problem).targets[0], expected)

    problem = free_problem()
    bar = norm.isf(0.35) * 0.1 * problem.model.weights[0].norm()
    expected = by_autograd(
        problem,
        0,
        lambda logit, rate: (rate - 0.35).relu() + (logit - 2) ** 2,
        lambda _, logit, __: logit >= bar,
        0.01,
    )
    method = Expect(loss="squared", target_score=2, hinge_weight=1, learning_rate=0.01)
    torch.testing.assert_close(method(problem).targets[0], expected)


@settings(max_examples=40, deadline=None, derandomize=True)
@given(st.integers(0, 10**6), st.sampled_from([None, 1, 2]), st.sampled_from([2, 10**5]))
def test_the_cheapest_choice_from_menus_is_that_of_brute_force(seed, limit, nodes):
    random = np.random.default_rng(seed)
    lists = [
        (random.integers(0, 8, size) / 2, random.normal(1, 1, size).round(1))
        for size in random.integers(1, 6, 4)
    ]
    offered = [
        Menu(*(torch.tensor(part)[None] for part in (gain[:, None], price, gain)))
        for price, gain in lists
    ]
    need = random.uniform(0, 5, 8)
    rows = np.zeros(8, int)
    found = Menus.of(offered).cheapest(rows, need, limit, most_nodes=nodes)
    every = np.array(list(product(*([(0, 0), *zip(*both, strict=True)] for both in lists))))
    every = every[every.any(2).sum(1) <= (limit or 4)].sum(1)
    best = np.where(every[:, 1] >= need[:, None], every[:, 0], np.inf).min(1)
    assert (found.bound <= best + 1e-9).all() and (found.price >= best).all()
    if nodes > 2:
        np.testing.assert_allclose(found.price, best)
        np.testing.assert_allclose(found.bound, best)
    assert ((found.change.sum(1) >= need) == np.isfinite(found.price)).all()

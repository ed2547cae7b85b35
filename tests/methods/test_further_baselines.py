"""DiCE, ROAR and ARAR, each against what it promises."""

import itertools

import torch
from problems import random_network, refusing_most

from expect_recourse.core.actions import ActionSet
from expect_recourse.core.cost import Cost
from expect_recourse.core.noise import Noise
from expect_recourse.core.problem import Problem
from expect_recourse.methods.baselines.arar import AdversariallyRobust
from expect_recourse.methods.baselines.dice import Dice, diversity_gradient
from expect_recourse.methods.baselines.roar import Roar


def refused_rows(*hidden, columns=3):
    origin = torch.rand(20, columns, generator=torch.Generator().manual_seed(0)).double()
    model = refusing_most(random_network(1, columns, *hidden), origin)
    actions = ActionSet.create(origin[model.logit(origin) <= 0])
    noise = Noise.isotropic(0.01, columns, torch.float64)
    return Problem(model, actions, noise, Cost(torch.ones(columns).double()))


def test_roar_just_survives_every_corner_of_the_model_shifts():
    problem = refused_rows()
    plans = Roar(max_shift=0.1, learning_rate=0.005)(problem)
    corners = 0.1 * torch.tensor(list(itertools.product([-1, 1], repeat=4))).double()
    shifted = problem.model.logit(plans.targets)[:, None] + plans.targets @ corners[:, :3].T
    worst = (shifted + corners[:, 3]).amin(1)
    assert plans.found.all() and (worst > 0).all() and (worst < 0.03).all()


def test_arar_stops_one_radius_beyond_a_linear_boundary():
    problem = refused_rows()
    targets = AdversariallyRobust(radius=0.2, learning_rate=0.005)(problem).targets
    distance = problem.model.logit(targets) / problem.model.weights[0].norm()
    assert (distance > 0.2).all() and (distance < 0.21).all()


def test_arar_survives_nearly_all_of_the_circle_on_a_network():
    problem = refused_rows(12, columns=2)
    plans = AdversariallyRobust(radius=0.1)(problem)
    angles = torch.linspace(0, 2 * torch.pi, 360).double()
    circle = 0.1 * torch.stack([angles.cos(), angles.sin()], 1)
    logits = problem.model.logit(plans.targets[plans.found, None] + circle)
    assert plans.found.sum() >= 12 and logits.min() > -1e-3


def test_the_diversity_gradient_is_that_of_the_determinant():
    points = torch.randn(5, 4, 3, generator=torch.Generator().manual_seed(0)).double()
    variable = points.clone().requires_grad_()
    kernel = 1 / (1 + (variable[:, :, None] - variable[:, None]).abs().sum(-1))
    kernel.det().sum().backward()
    torch.testing.assert_close(diversity_gradient(points), variable.grad, rtol=0.01, atol=1e-4)


def test_dice_spreads_its_plans_and_keeps_the_cheapest():
    problem = refused_rows()
    diverse, alike = (Dice(diversity_weight=w).diverse_changes(problem) for w in (1, 0))
    assert (problem.model.logit(problem.actions.target(diverse)) > 0).all()
    assert diverse.std(1).mean() > 3 * alike.std(1).mean()
    kept = problem.cost(Dice()(problem).targets - problem.origin)
    torch.testing.assert_close(kept, problem.cost(diverse).amin(1))

"""Noise that is not the paper's gets no closed form and no short cut."""

from dataclasses import replace

import pytest
import torch

from expect_recourse.core.actions import ActionSet
from expect_recourse.core.cost import Cost
from expect_recourse.core.network import Network
from expect_recourse.core.noise import Noise
from expect_recourse.core.problem import Problem
from expect_recourse.evaluation import evaluate
from expect_recourse.methods.certified import Certified
from expect_recourse.solvers.linear.exact import LinearSolver

ONE = torch.ones(1, dtype=torch.float64)


class Uniform(Noise):
    """With the variance that `factor` states."""

    def draw(self, count, generator):
        return (torch.rand(count, 1, generator=generator).double() * 2 - 1) * 3**0.5 @ self.factor


class Proportional(Noise):
    def attempts(self, targets, draws):
        return targets[:, None] * (1 + draws)

    def pull_back(self, targets, draws, gradient):
        return gradient * (1 + draws)


def above_three(noise):
    origin = torch.ones(1, 1, dtype=torch.float64)
    return Problem(Network.linear(ONE, -3.0), ActionSet.create(origin), noise, Cost(ONE), 0.2)


@pytest.mark.parametrize(
    ("noise", "true_rate"),
    [
        (Uniform(ONE[None]), lambda x: 0.5 - (x - 3) / 12**0.5),
        (Proportional(0.3 * ONE[None]), lambda x: torch.special.ndtr((3 / x - 1) / 0.3)),
    ],
)
def test_the_certificate_and_the_evaluation_are_about_the_noise_as_it_is(noise, true_rate):
    problem = above_three(noise)
    plans = Certified()(problem)
    rate = float(true_rate(plans.targets[0, 0]))
    assert 0.17 < rate <= plans.invalidation_bound[0] <= 0.2
    assert evaluate(problem, plans.targets).invalidation.item() == pytest.approx(rate, abs=0.012)
    with pytest.raises(ValueError, match="does not take"):
        Certified(solver=LinearSolver())(problem)


def test_a_result_says_which_solver_ran():
    plain = above_three(Noise(ONE[None]))
    clipped = replace(plain, noise=Noise(ONE[None], (0 * ONE[None], 9 * ONE[None])))
    assert [Certified()(problem).solver for problem in (plain, clipped)] == [
        "linear",
        "clipped linear",
    ]

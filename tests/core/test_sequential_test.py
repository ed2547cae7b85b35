from dataclasses import dataclass, field, replace

import numpy as np
import pytest
import torch
from problems import random_network
from scipy.stats import binom, norm

from expect_recourse.core.actions import ActionSet
from expect_recourse.core.cost import Cost
from expect_recourse.core.invalidation import sampled_invalidation
from expect_recourse.core.linear_guess import LinearGuess
from expect_recourse.core.model import Model
from expect_recourse.core.noise import Noise
from expect_recourse.core.problem import Problem
from expect_recourse.core.rate_bounds import betting_bound, easy_rate
from expect_recourse.core.refits import Refits
from expect_recourse.core.seeds import stream
from expect_recourse.core.sequential_test import sequential_test
from expect_recourse.methods.certified import Certified

RATE = 0.2


@dataclass(frozen=True)
class Misleading(Model):
    """Approved if x > 0 and y < `pocket`, whatever its gradient says. It counts its points."""

    claimed: tuple[float, float] = (1, 0)
    pocket: float = np.inf
    differentiable: bool = True
    calls: list = field(default_factory=list)

    def logit(self, points):
        self.calls.append(points.shape[:-1].numel())
        return points[..., 0].minimum(self.pocket - points[..., 1])

    def logit_and_gradient(self, points):
        return self.logit(points), points.new_tensor(self.claimed).expand_as(points)

    def rate(self, targets):
        x, y = targets[0].tolist()
        return 1 - norm.cdf(x) * norm.cdf(self.pocket - y)

    def target_at(self, rate):
        return torch.tensor([[norm.ppf((1 - rate) / norm.cdf(self.pocket)), 0]]).double()


MODELS = {
    "right": Misleading(),
    "a little off": Misleading((1, 0.1)),
    "poor": Misleading((1, 1)),
    "across": Misleading((0, 1)),
    "the wrong way": Misleading((-1, 0)),
    "flat": Misleading((0, 0)),
    "not a number": Misleading((np.nan, 1)),
    "blind to a pocket": Misleading(pocket=1.9),
}


def problem_for(model, columns=2, deviation=1.0, rate=RATE):
    actions = ActionSet.create(-torch.ones(1, columns, dtype=torch.float64))
    noise = Noise.isotropic(deviation**2, columns, torch.float64)
    return Problem(model, actions, noise, Cost(torch.ones(columns).double()), rate)


@pytest.mark.parametrize(
    ("worse", "better", "stake"), [(0.2, 0, 0.26), (0.02, 0.01, 0.35), (0.001, 0.004, 0.75)]
)
def test_a_bet_holds_however_often_it_is_looked_at_and_has_little_to_spare(worse, better, stake):
    chance = np.random.default_rng(0).random((3000, 4000))
    counts = (chance < worse).cumsum(1), (chance > 1 - better).cumsum(1)
    bounds = betting_bound(*counts, np.arange(1, 4001), stake, 0.05)
    ever_wrong = (bounds.min(1) < worse - better).mean()
    assert 0.03 < ever_wrong <= 0.05 + 2 * (0.05 * 0.95 / 3000) ** 0.5


@pytest.mark.parametrize("gradient", [[1, 2, 3], [0, 0, 0], [1, -1, 1e-9], [np.inf, 0, 0]])
def test_a_guess_refuses_its_share_under_any_covariance(gradient):
    covariance = torch.tensor([[4.0, 4, 0], [4, 4, 0], [0, 0, 1e-4]])
    noise = Noise.from_covariance(covariance)
    guess = LinearGuess.of(noise, torch.tensor([gradient], dtype=torch.float32))
    assert guess.refuses(noise.draw(200_000, stream(0)), 0.3).mean() == pytest.approx(0.3, abs=4e-3)


@pytest.mark.parametrize("name", MODELS)
def test_a_plan_just_over_the_rate_passes_no_more_often_than_allowed(name):
    model, trials, error = MODELS[name], 200, 0.2
    problem, target = problem_for(model), model.target_at(RATE + 1e-4)
    bounds = [sequential_test(problem, target, error, 1024, stream(s))[1] for s in range(trials)]
    assert (torch.cat(bounds) < model.rate(target)).sum() <= binom.ppf(0.99, trials, error)


@pytest.mark.parametrize("name", ["a little off", "the wrong way", "blind to a pocket"])
def test_the_promise_holds_across_retries(name):
    model, trials, wrong = MODELS[name], 120, 0
    for seed in range(trials):
        problem = replace(problem_for(model), seed=seed)
        plans = Certified(confidence=0.8, draws=400).certify(problem, model.target_at(RATE + 1e-4))
        wrong += bool(plans.found) and model.rate(plans.targets) > plans.invalidation_bound.item()
    assert wrong <= binom.ppf(0.99, trials, 0.2)


def test_a_guess_from_todays_model_does_not_hide_what_a_refit_refuses():
    refits = Refits.of([Misleading(), Misleading(pocket=1.5)], 1)
    problem, target = problem_for(Misleading()), Misleading().target_at(0.18)
    problem = replace(problem, noise=replace(problem.noise, refits=refits))
    true = np.mean([refit.rate(target) for refit in refits])
    bounds = torch.cat(
        [sequential_test(problem, target, 0.01, 2048, stream(s))[1] for s in range(40)]
    )
    assert true > RATE and (bounds < true).sum() <= 2


def points_needed(model):
    model, target = replace(model, calls=[]), model.target_at(easy_rate(RATE, 0.01, 8192))
    bounds = [
        sequential_test(problem_for(model), target, 0.01, 8192, stream(s))[1] for s in range(30)
    ]
    assert (torch.cat(bounds) <= RATE).sum() >= 22
    return sum(model.calls)


def test_a_good_guess_saves_most_draws_and_a_bad_one_costs_few():
    plain = points_needed(Misleading(differentiable=False))
    assert points_needed(MODELS["right"]) < plain / 8
    assert points_needed(MODELS["the wrong way"]) < 1.5 * plain


@pytest.mark.parametrize("activation", ["relu", "tanh", "logistic", "elu"])
def test_a_deep_network_is_certified_on_few_draws(activation, monkeypatch):
    network = random_network(3, 8, 16, 16, 16, activation=activation)
    problem, target = problem_for(network, 8, 0.004, 0.35), torch.zeros(1, 8).double()
    many = problem.noise.draw(200_000, stream(1))
    cut_off = network.logit(many).quantile(easy_rate(0.35, 0.01, 8192))
    problem = replace(problem, model=network.rescaled(1, -cut_off))
    drawn, standard = [], Noise._standard
    monkeypatch.setattr(Noise, "_standard", lambda *a: drawn.append(a[1]) or standard(*a))
    measured, bound = sequential_test(problem, target, 0.01, 8192, stream(0))
    true = sampled_invalidation(problem.model, problem.noise, target, many)
    assert sum(drawn) <= 2048 and true < bound <= 0.35 and abs(measured - true) < 0.01

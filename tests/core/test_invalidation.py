from dataclasses import replace

import numpy as np
import pytest
import torch
from problems import mixed_problem, random_network
from scipy.stats import binom, norm

from expect_recourse.core.invalidation import (
    closed_form_invalidation,
    reparametrised_invalidation,
    sampled_invalidation,
)
from expect_recourse.core.network import Network
from expect_recourse.core.noise import Noise
from expect_recourse.core.rate_bounds import binomial_upper_bound
from expect_recourse.core.seeds import stream

WEIGHT = torch.tensor([1.0, -2.0, 0.5], dtype=torch.float64)
COVARIANCE = torch.tensor([[4, 1, 0], [1, 2, -1], [0, -1, 3]], dtype=torch.float64) / 100
TARGETS = torch.tensor([[0.3, 0, 0], [0, 0.1, 0], [0, 0, 0]], dtype=torch.float64)
LINEAR, NOISE = Network.linear(WEIGHT, 0.0), Noise.from_covariance(COVARIANCE)
SPREAD = (WEIGHT @ COVARIANCE @ WEIGHT).sqrt()
EXACT = norm.sf(TARGETS @ WEIGHT / SPREAD)


def test_the_three_rates_agree_on_a_linear_model_under_a_full_covariance():
    draws = NOISE.draw(200_000, stream(0))
    np.testing.assert_allclose(closed_form_invalidation(LINEAR, NOISE, TARGETS), EXACT)
    np.testing.assert_allclose(
        sampled_invalidation(LINEAR, NOISE, TARGETS, draws), EXACT, atol=4e-3
    )
    rate, gradient = reparametrised_invalidation(LINEAR, NOISE, TARGETS, draws, 0.02)
    np.testing.assert_allclose(rate, EXACT, atol=4e-3)
    slope = -norm.pdf(TARGETS @ WEIGHT / SPREAD)[:, None] * (WEIGHT / SPREAD).numpy()
    np.testing.assert_allclose(gradient, slope, rtol=0.05)


def test_the_reparametrised_gradient_is_that_of_its_rate_also_when_attempts_are_clipped():
    network, draws = random_network(0, 3, 8, activation="tanh"), NOISE.draw(64, stream(0))
    noise = replace(NOISE, limits=(TARGETS - 0.1, TARGETS + 0.2))
    _, gradient = reparametrised_invalidation(network, noise, TARGETS, draws, 0.3)
    for column, nudge in enumerate(1e-7 * torch.eye(3).double()):
        up, down = (
            reparametrised_invalidation(network, noise, TARGETS + shift, draws, 0.3)[0]
            for shift in (nudge, -nudge)
        )
        torch.testing.assert_close(gradient[:, column], (up - down) / 2e-7, atol=1e-6, rtol=0)


def test_stratified_draws_keep_the_covariance_and_remove_a_linear_models_error():
    draws = NOISE.draw_across(100_000, stream(0), WEIGHT)
    torch.testing.assert_close(draws.T.cov(), COVARIANCE, atol=5e-4, rtol=0)
    np.testing.assert_allclose(
        sampled_invalidation(LINEAR, NOISE, TARGETS, draws), EXACT, atol=1e-5
    )


def test_without_noise_the_rate_is_zero_or_one():
    silent = Noise.isotropic(0, 3, torch.float64)
    assert closed_form_invalidation(LINEAR, silent, TARGETS).tolist() == [0, 1, 1]
    draws = silent.draw(10, stream(0))
    assert sampled_invalidation(LINEAR, silent, TARGETS, draws).tolist() == [0, 1, 1]


@pytest.mark.parametrize(
    "covariance",
    [[[1, 1], [1, 1]], [[1e10, 50], [50, 1e-6]], [[0, 0], [0, 2]], [[0, 0], [0, 0]]],
)
def test_singular_and_badly_scaled_covariances_are_kept(covariance):
    covariance = torch.tensor(covariance, dtype=torch.float64)
    torch.testing.assert_close(Noise.from_covariance(covariance).covariance, covariance)


@pytest.mark.parametrize(
    ("covariance", "cause"),
    [
        ([[1, 2], [2, 1]], "positive semi-definite"),
        ([[1e10, 0], [0, -1e-6]], "positive semi-definite"),
        ([[0, 1e-9], [1e-9, 1]], "positive semi-definite"),
        ([[1, 0.5], [0, 1]], "symmetric"),
        ([[1, 0], [0, float("nan")]], "finite"),
        ([[1, 0]], "square"),
    ],
)
def test_what_is_no_covariance_is_refused(covariance, cause):
    with pytest.raises(ValueError, match=cause):
        Noise.from_covariance(torch.tensor(covariance, dtype=torch.float64))


@pytest.mark.parametrize("rate", [0, 1, -0.1, 35, float("nan")])
def test_a_rate_outside_zero_and_one_is_refused(rate):
    with pytest.raises(ValueError, match="above 0 and below 1"):
        mixed_problem(0, rate=rate)


def test_the_binomial_bound_leaves_exactly_the_allowed_error():
    refusals = torch.tensor([0, 7, 7, 499, 500])
    bounds = binomial_upper_bound(refusals, 500, 0.01)
    np.testing.assert_allclose(binom.cdf(refusals[:4], 500, bounds[:4]), 0.01)
    assert bounds[4] == 1

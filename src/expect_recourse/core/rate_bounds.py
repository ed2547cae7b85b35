"""Upper bounds on an invalidation rate that is sampled. docs/certificate.md has the proofs."""

import math

import numpy as np
import torch
from scipy.special import betaincinv
from torch import Tensor


def binomial_upper_bound(refusals: Tensor, draws: int, error: float) -> Tensor:
    """The Clopper-Pearson bound: the true rate lies above it with probability `error` at most.

    The number of draws must have been fixed before any was seen. They may be stratified: a count
    of independent draws with unequal chances has thinner tails still (Hoeffding, 1956).
    """
    counts, positions = refusals.cpu().unique(return_inverse=True)
    distinct = counts.double().numpy()
    bounds = torch.from_numpy(betaincinv(distinct + 1, draws - distinct, 1 - error))
    return bounds.masked_fill(counts == draws, 1)[positions].to(refusals.device)


def betting_bound(
    worse: np.ndarray, better: np.ndarray, draws: int, stake: float, error: float
) -> np.ndarray:
    """On the mean m of draws that are 1 (`worse`), -1 (`better`) or 0, however often one looks.

    Someone who stakes a share of their wealth against each draw has (1 - stake) ** worse times
    (1 + stake) ** better. Divided by (1 - stake * m) ** draws, that is a martingale, which by
    Ville's inequality ever reaches 1 / error with probability `error` at most. The bound is the m
    at which it does.
    """
    wealth = worse * math.log1p(-stake) + better * math.log1p(stake)
    return np.asarray(np.expm1((math.log(error) + wealth) / draws) / -stake)


def easy_rate(rate: float, error: float, expected_draws: int, caution: float = 1) -> float:
    """The true rate that a plain count of `expected_draws` passes, or a lower one."""
    odds = rate / (1 - rate) * math.exp(-caution * tilt(rate, error, expected_draws))
    return odds / (1 + odds)


def tilt(rate: float, error: float, expected_draws: int) -> float:
    """The gap in log-odds at which the evidence adds up to log(1 / error) in so many draws."""
    return math.sqrt(-2 * math.log(error) / (expected_draws * rate * (1 - rate)))

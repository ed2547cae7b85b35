"""Figure 2's experiment: Wachter and EXPECT on two moons."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import pandas as pd
import torch
from sklearn.datasets import make_moons
from torch import Tensor

from expect_recourse.core.actions import ActionSet
from expect_recourse.core.cost import Cost
from expect_recourse.core.network import Network
from expect_recourse.core.noise import Noise
from expect_recourse.core.problem import Problem
from expect_recourse.evaluation import evaluate
from expect_recourse.methods.base import Method
from expect_recourse.paper.experiments.training import train

_GRID_POINTS, _MARGIN = 160, 0.45


def run_moons(
    methods: Mapping[str, Method],
    *,
    rows: int,
    spread: float,
    hidden: Sequence[int],
    training: Mapping[str, Any],
    people: int,
    variance: float,
    rates: Sequence[float],
    seed: int,
    draws: int,
) -> dict[str, pd.DataFrame]:
    """The test `points`, the model's logit on a `grid`, and each method's `plans` at each rate."""
    points, labels = map(torch.tensor, make_moons(rows, noise=spread, random_state=seed))
    trained = train(points, labels, seed=seed, hidden=hidden, **training)
    model = Network.from_module(trained.module, torch.float64)
    points, labels = points[trained.test_rows], labels[trained.test_rows]
    origin = _spread_out(points[model.logit(points) <= 0], people)
    problem = Problem(
        model,
        ActionSet.create(origin),
        Noise.isotropic(variance, 2, origin.dtype),
        Cost(origin.new_ones(2)),
        seed=seed,
    )
    plans = []
    for rate in rates:
        problem = replace(problem, max_invalidation=rate)
        for name, method in methods.items():
            targets = method(problem).targets
            scores = evaluate(problem, targets, draws)
            plans.append(
                _frame(
                    targets, valid=scores.valid, invalidation=scores.invalidation, cost=scores.cost
                )
                .assign(method=name, max_invalidation=rate, variance=variance)
                .join(_frame(origin).add_prefix("origin_"))
            )
    ends = zip(points.amin(0) - _MARGIN, points.amax(0) + _MARGIN, strict=True)
    grid = torch.cartesian_prod(*(torch.linspace(*end, _GRID_POINTS) for end in ends)).double()
    return {
        "points": _frame(points, favourable=labels.bool()),
        "grid": _frame(grid, logit=model.logit(grid)),
        "plans": pd.concat(plans, ignore_index=True),
    }


def _spread_out(points: Tensor, count: int) -> Tensor:
    """Points at evenly spaced ranks from left to right, so that nobody is picked by hand."""
    ranks = ((torch.arange(count) + 0.5) / count * len(points)).long()
    return points[points[:, 0].argsort()[ranks]]


def _frame(points: Tensor, **columns: Tensor) -> pd.DataFrame:
    named = {"x": points[:, 0], "y": points[:, 1], **columns}
    return pd.DataFrame({name: values.numpy() for name, values in named.items()})

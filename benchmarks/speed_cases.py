"""The problems that the methods are timed on."""

from dataclasses import replace
from functools import cache

import torch
from sklearn.datasets import make_classification

from expect_recourse.core.actions import ActionSet
from expect_recourse.core.cost import Cost
from expect_recourse.core.network import Network
from expect_recourse.core.noise import Noise
from expect_recourse.core.problem import Problem
from expect_recourse.methods import method_class
from expect_recourse.methods.base import Method
from expect_recourse.methods.learned import Learned
from expect_recourse.paper.experiments.problems import Cell
from expect_recourse.paper.experiments.training import train

IMMUTABLE = {"adult": ["age", "sex"], "compas": ["age", "race", "sex"], "gmc": ["age"]}
CASES = {
    "adult": "Adult, 50 hidden units",
    "deep": "Adult, 3 layers of 64",
    "wide": "100 features, 128 hidden units",
    "categories": "8 numbers and 12 categories of 10 levels",
}


def cell(dataset: str, model: str = "nn") -> Cell:
    return Cell.load(
        f"data/prepared/{dataset}.parquet", f"results/models/{dataset}/{model}.seed0.safetensors"
    )


def paper_problem(dataset: str, split: str = "test", model: Network | None = None) -> Problem:
    loaded = cell(dataset) if model is None else replace(cell(dataset), model=model)
    return loaded.problem(loaded.rejected(split), immutable=IMMUTABLE[dataset])


def fitted(
    values: torch.Tensor, favourable: torch.Tensor, *hidden: int, epochs: int = 20
) -> Network:
    schedule = {"test_share": 0.25, "learning_rate": 0.002, "epochs": epochs, "batch_size": 256}
    return Network.from_module(train(values, favourable, seed=0, hidden=hidden, **schedule).module)


def unit_box_problem(model: Network, values: torch.Tensor, categories: tuple = ()) -> Problem:
    """The refused rows, in [0, 1], with the paper's noise on every number."""
    origin, weights = values[model.logit(values) <= 0], torch.ones(values.shape[1])
    deviations = torch.full_like(weights, 0.1)
    for columns in categories:
        weights[columns], deviations[columns] = 0.1, 0
    actions = ActionSet.create(origin, lower=0.0, upper=1.0, categories=categories)
    return Problem(model, actions, Noise.independent(deviations), Cost(weights), reference=values)


@cache
def build(name: str) -> tuple[Problem, Problem]:
    """The refused rows to train `learned` on, and other refused rows to time."""
    if name in ("adult", "deep"):
        adult = cell("adult")
        labels = torch.tensor(adult.table.favourable.to_numpy())
        model = fitted(adult.values, labels, 64, 64, 64) if name == "deep" else None
        return paper_problem("adult", "train", model), paper_problem("adult", "test", model)
    columns = 100 if name == "wide" else 20
    data = make_classification(20_000, columns, n_informative=columns // 2, random_state=0)
    values, labels = torch.tensor(data[0]).float(), torch.tensor(data[1])
    values, runs = (values - values.amin(0)) / (values.amax(0) - values.amin(0)), ()
    if name == "categories":
        deciles = values[:, 8:].argsort(0).argsort(0) * 10 // len(values)
        values = torch.cat([values[:, :8], torch.eye(10)[deciles].flatten(1)], 1)
        runs = tuple(slice(start, start + 10) for start in range(8, 128, 10))
    model = fitted(values, labels, 128 if name == "wide" else 50)
    first, second = values.chunk(2)
    return unit_box_problem(model, first, runs), unit_box_problem(model, second, runs)


def methods_for(training: Problem) -> dict[str, Method]:
    """The paper's gradient methods and ours. The leaderboard times all the others."""
    methods = {
        name: method_class(name)() for name in ("certified", "wachter", "expect", "expect_mc")
    }
    learned = Learned.fit(training)
    uncertified = learned.model_copy(update={"certify": False})
    return methods | {"learned": learned, "learned, no certificate": uncertified}


def crowd(problem: Problem, rows: int) -> Problem:
    """So many rows, repeated where there are too few. No method shares work between rows."""
    return problem.take(torch.arange(rows, device=problem.origin.device) % len(problem))

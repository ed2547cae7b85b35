"""Linear models against brute force, for people at the ends of their columns' ranges."""

import itertools

import numpy as np
import pandas as pd
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st
from sklearn.linear_model import LogisticRegression
from sklearn.neural_network import MLPClassifier

import expect_recourse as er

NAMES, TOP, RATE = list("abcd"), 6, 0.1
GRID = pd.DataFrame(itertools.product(range(TOP + 1), repeat=len(NAMES)), columns=NAMES)
# A sampled certificate cannot pass a plan whose rate is within a hair of r.
CERTIFIABLE = 0.085


def problem(seed, linked):
    random = np.random.default_rng(seed)
    weight = random.choice([-1, 1], 4) * np.exp(random.normal(0, 0.8, 4))
    model = LogisticRegression().fit(GRID[::50], GRID["a"][::50] > 2)
    model.coef_ = weight[None]
    model.intercept_ = -np.quantile(GRID @ weight, random.uniform(0.3, 0.98), keepdims=True)
    rules = {
        name: {
            "noise": random.choice([0, 0.3, 0.8, 1.5]),
            "scale": np.exp(random.normal(0, 0.7)),
            "direction": random.choice([None, None, None, "up", "down"]),
        }
        for name in NAMES[: 4 - linked]
    }
    if linked:
        rules["a"]["links"] = {"d": int(random.choice([-1, 1]))}
    worst = np.where(weight > 0, 0, TOP)
    people = np.where(random.random((8, 4)) < 0.6, worst, random.choice([0, 1, 3, 5, TOP], (8, 4)))
    return model, rules, pd.DataFrame(people, columns=NAMES)


def true_rates(model, rules):
    """Of every point of the grid, by plain simulation."""
    deviations = [rules.get(name, {}).get("noise", 0) for name in NAMES]
    draws = np.random.default_rng(0).normal(0, deviations, (6000, 4))
    terms = [
        weight * (np.arange(TOP + 1)[:, None] + draws[:, j]).round().clip(0, TOP)
        for j, weight in enumerate(model.coef_[0])
    ]
    logits = sum(term[GRID[name]] for name, term in zip(NAMES, terms, strict=True))
    return (logits + model.intercept_ <= 0).mean(1)


def allowed_costs(person, rules, max_changes):
    change = GRID - person
    allowed = (change[list(rules)] != 0).sum(axis=1) <= (max_changes or 4)
    for name, rule in rules.items():
        allowed &= {None: True, "up": change[name] >= 0, "down": change[name] <= 0}[
            rule["direction"]
        ]
    if "d" not in rules:
        allowed &= change["d"] == rules["a"]["links"]["d"] * change["a"]
    return sum(change[name].abs() / rule["scale"] for name, rule in rules.items()).where(allowed)


def compare(seed, max_changes, linked):
    """For each refused person: our cost, and the least that certifiably meets the rate."""
    model, rules, people = problem(seed, linked)
    rates, approved = true_rates(model, rules), model.predict(GRID) == 1
    advice = er.advise(model, people, er.Features.from_data(GRID, rules), max_changes=max_changes)
    for (_, person), (_, plan), target in zip(
        people.iterrows(), advice.summary.iterrows(), advice.targets.to_numpy(), strict=True
    ):
        costs = allowed_costs(person, rules, max_changes)
        if plan["status"] == "found":
            assert rates[np.ravel_multi_index(target, [TOP + 1] * 4)] <= RATE + 0.012
        if plan["status"] == "infeasible":
            assert costs[approved & (rates < RATE - 0.012)].isna().all()
        if plan["status"] != "already_approved":
            yield plan["cost"], costs[approved & (rates <= CERTIFIABLE)].min()


@settings(max_examples=60, deadline=None, derandomize=True, database=None)
@given(st.integers(0, 10**6), st.sampled_from([None, 1, 2]), st.booleans())
@example(102, None, False)  # one step less is within the search's trust, and over the rate
def test_a_linear_model_never_misses_a_plan(seed, max_changes, linked):
    for ours, best in compare(seed, max_changes, linked):
        assert np.isnan(best) or np.isfinite(ours)


@pytest.mark.parametrize("max_changes", [None, 1])
def test_plans_cost_nearly_what_brute_force_finds(max_changes):
    pairs = np.array([pair for seed in range(12) for pair in compare(seed, max_changes, False)])
    ours, best = pairs[~np.isnan(pairs[:, 1])].T
    assert len(ours) > 10 and (ours / best).mean() < 1.02 and (ours / best).max() < 1.3


def test_a_network_sees_past_the_clipping_too():
    table = pd.DataFrame({"savings": np.arange(101), "hours": np.arange(101)[::-1]})
    model = MLPClassifier((1,), activation="tanh", max_iter=1)
    model.partial_fit(table, table["savings"] > 50, classes=[False, True])
    model.coefs_ = [np.array([[0.01], [0.001]]), np.array([[20.0]])]
    model.intercepts_ = [np.array([-0.06]), np.array([0.0])]
    features = er.Features.from_data(table, {name: {"noise": 3} for name in table})
    person = pd.DataFrame({"savings": [0], "hours": [40]})
    assert er.advise(model, person, features).targets.iloc[0].tolist() in (
        [6, 40],
        [7, 40],
        [6, 41],
        [6, 42],
    )

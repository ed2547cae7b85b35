"""The certificate is about attempts that can happen, by an independent simulation."""

from functools import cache

import numpy as np
import pandas as pd
import pytest
from lightgbm import LGBMClassifier
from scipy.special import expit
from scipy.stats import norm
from sklearn.linear_model import LogisticRegression
from sklearn.neural_network import MLPClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from xgboost import XGBClassifier

import expect_recourse as er

pytestmark = pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")

DRAWS = 4000
ON_TARGET = 0.1 + 3 * (0.09 / DRAWS) ** 0.5
NOISE = {"inquiries": 0.4, "accounts": 0.7, "debt": 150, "income": 100}


@cache
def borrowers():
    random, n = np.random.default_rng(0), 3000
    table = pd.DataFrame(
        {
            "inquiries": random.poisson(2, n),
            "accounts": random.integers(0, 12, n),
            "debt": random.integers(0, 6000, n),
            "income": random.integers(1500, 6000, n),
            "age": random.integers(20, 70, n),
        }
    )
    table["burden"] = table["debt"] / table["income"]
    odds = 2.5 - 0.7 * table["inquiries"] + 0.25 * table["accounts"] - 3 * table["burden"]
    return table, random.random(n) < expit(odds + (table["age"] - 45) / 25)


@cache
def lender(kind, derived):
    table, repaid = borrowers()
    model = {
        "xgboost": XGBClassifier(n_estimators=25, max_depth=3, n_jobs=1),
        "lightgbm": LGBMClassifier(n_estimators=25, num_leaves=8, n_jobs=1, verbose=-1),
        "mlp": make_pipeline(StandardScaler(), MLPClassifier((12,), max_iter=40, random_state=0)),
    }[kind]
    table = table if derived else table.drop(columns="burden")
    return model.fit(table, repaid), table


def simulated(model, table, people, targets, relative):
    random = np.random.default_rng(1)
    rows = np.arange(len(targets)).repeat(DRAWS)
    attempts = targets.iloc[rows].copy()
    for name, deviation in NOISE.items():
        asked = (targets[name] - people[name]).abs().to_numpy()[rows]
        noisy = random.normal(attempts[name], relative * asked if relative else deviation)
        attempts[name] = noisy.round().clip(table[name].min(), table[name].max())
    if "burden" in table:
        attempts["burden"] = attempts["debt"] / attempts["income"]
    return 1 - model.predict(attempts).reshape(-1, DRAWS).mean(1)


def measured(kind, relative, derived, count):
    """Each plan's simulated rate, and the audit's."""
    model, table = lender(kind, derived)
    rules = {
        n: {"relative_noise": relative} if relative else {"noise": s} for n, s in NOISE.items()
    }
    features = er.Features.from_data(
        table, rules, derived={"burden": "debt / income"} if derived else None
    )
    people = table[model.predict(table) == 0].head(count)
    advice = er.advise(model, people, features)
    assert advice.reading.kind in ("trees", "network")
    is_found = advice.summary["status"] == "found"
    assert is_found.mean() > 0.95
    targets = advice.targets[is_found]
    assert targets.dtypes.equals(table.dtypes) and model.predict(targets).all()
    if derived:
        assert targets["burden"].equals(targets["debt"] / targets["income"])
    report = er.audit(model, people, targets, features, draws=DRAWS)
    assert not report["violations"].any()
    return simulated(model, table, people[is_found], targets, relative), report["invalidation"]


@pytest.mark.parametrize(
    ("relative", "derived"), [(0, False), (0.25, False), (0, True), (0.25, True)]
)
@pytest.mark.parametrize("kind", ["xgboost", "lightgbm", "mlp"])
def test_plans_are_on_target_and_audit_agrees(kind, relative, derived):
    rates, audited = measured(kind, relative, derived, 25)
    assert 0.06 < rates.max() <= ON_TARGET
    np.testing.assert_allclose(audited, rates, atol=0.03)


COUNTS = pd.DataFrame({"cards": np.arange(21), "pay": np.linspace(0, 10.5, 21)})


def at_least_five(people):
    return (people["cards"] >= 5).astype(float)


@pytest.mark.parametrize(
    ("rule", "target", "rate"),
    [
        ({"noise": 0.4}, 5, norm.sf(0.5 / 0.4)),
        ({"noise": 0.4}, 5.3, norm.sf(0.8 / 0.4)),
        ({"noise": 0.4, "step": 0}, 5, 0.5),
        ({"relative_noise": 0.3}, 6, norm.sf(1.5 / (0.3 * 4))),
        ({"relative_noise": 0.3, "noise": 0.9}, 6, norm.sf(1.5 / np.hypot(1.2, 0.9))),
    ],
)
def test_an_attempts_rate_against_its_closed_form(rule, target, rate):
    person, features = COUNTS[2:3], er.Features.from_data(COUNTS, {"cards": rule})
    report = er.audit(at_least_five, person, person.assign(cards=target), features, draws=40_000)
    assert report["invalidation"].item() == pytest.approx(rate, abs=0.007)


def test_under_relative_noise_an_untouched_column_has_none():
    rules = er.Features.from_data(COUNTS, {name: {"relative_noise": 2} for name in COUNTS})
    person = COUNTS[5:6]
    assert er.audit(at_least_five, person, person.assign(pay=9), rules)["invalidation"].item() == 0


def costs_as_columns_are_allowed(seed):
    """[columns allowed - 1, people]"""
    random, names = np.random.default_rng(seed), list("abcde")
    table = pd.DataFrame(random.normal(size=(400, 5)), columns=names)
    model = LogisticRegression().fit(
        table, table @ random.uniform(0.5, 1.5, 5) + random.normal(size=400) > 0
    )
    people = table[model.predict(table) == 0].head(12)
    rules = {name: {"relative_noise": random.choice([0.1, 0.2, 0.4])} for name in names}
    each = (er.Features.from_data(table, dict(list(rules.items())[:k])) for k in range(1, 6))
    return np.array([er.advise(model, people, f).summary["cost"].fillna(np.inf) for f in each])


@pytest.mark.parametrize("seed", range(4))
def test_under_relative_noise_one_more_column_makes_no_linear_plan_dearer(seed):
    costs = costs_as_columns_are_allowed(seed)
    assert np.isfinite(costs[-1]).all()
    # Where the new column is worth using, but only just, a step of 0.001 may round the other way.
    assert (costs[1:] <= costs[:-1] + 1e-3).all()

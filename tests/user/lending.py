"""A made-up lender, and checks of advice that use nothing of the library but its results."""

import warnings
from functools import cache

import numpy as np
import pandas as pd
from scipy.special import expit
from sklearn.compose import make_column_transformer
from sklearn.ensemble import HistGradientBoostingClassifier, RandomForestClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.neural_network import MLPClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler

import expect_recourse as er

NUMBERS = ["income", "debt", "age", "schooling", "dependents"]
CATEGORIES = ["housing", "degree"]
DEGREES = ["none", "school", "college"]
RULES = {
    "income": {"direction": "up", "max": 9000, "step": 50, "noise": 200},
    "debt": {"direction": "down", "noise": 0.03},
    "degree": {"order": DEGREES},
}


def true_score(people):
    return expit(
        (people["income"] - 4000) / 700
        - 4 * (people["debt"] - 0.5)
        + (people["age"] - 42) / 30
        + (people["schooling"] - 12) / 2
        - 0.5 * (people["dependents"] - 2)
        + 0.8 * (people["housing"] == "own")
        + 1.2 * (people["degree"] == "college")
        - 0.8 * (people["degree"] == "none")
    )


def _population(rows=1500):
    random = np.random.default_rng(0)
    people = pd.DataFrame(
        {
            "income": random.integers(30, 130, rows) * 50,
            "debt": random.uniform(0, 1, rows).round(3),
            "age": random.integers(20, 65, rows),
            "schooling": random.integers(8, 19, rows),
            "dependents": random.integers(0, 5, rows),
            "housing": random.choice(["rent", "own", "family"], rows),
            "degree": random.choice(DEGREES, rows),
        }
    )
    return people, (random.random(rows) < true_score(people)).astype(int)


TRAIN, LABELS = _population()


def fit(estimator, numbers=None, categories=None, train=TRAIN, labels=LABELS, **options):
    preprocessing = make_column_transformer(
        (numbers or StandardScaler(), NUMBERS),
        (categories or OneHotEncoder(), CATEGORIES),
        **options,
    )
    with warnings.catch_warnings(action="ignore"):  # the small networks do not converge
        return make_pipeline(preprocessing, estimator).fit(train, labels)


@cache
def model(kind="lr"):
    return fit(
        {
            "lr": LogisticRegression(),
            "mlp": MLPClassifier((10,), learning_rate_init=0.02, max_iter=25, random_state=0),
            "boosted": HistGradientBoostingClassifier(max_iter=30, max_depth=3),
            "forest": RandomForestClassifier(10, max_depth=6, random_state=0),
        }[kind]
    )


def features(rules=RULES, **options):
    return er.Features.from_data(TRAIN, rules, **options)


def scores(lender, people):
    return np.asarray(lender(people)) if callable(lender) else lender.predict_proba(people)[:, 1]


def refused(lender, count=8, people=TRAIN):
    return people[scores(lender, people) < 0.3].head(count)


def failure_rates(lender, targets, noise=None, draws=4000, threshold=0.5):
    """Definition 1 by plain simulation. `noise` maps a column to (deviation, lowest, highest)."""
    noise = noise or {"income": (200, 1500, 9000), "debt": (0.03, 0, 1)}
    random = np.random.default_rng(7)
    attempts = targets.iloc[np.arange(len(targets)).repeat(draws)].copy()
    for name, (deviation, lowest, highest) in noise.items():
        noisy = attempts[name] + random.normal(0, deviation, len(attempts))
        attempts[name] = noisy.clip(lowest, highest)
    return (scores(lender, attempts) <= threshold).reshape(-1, draws).mean(1)


def found(advice):
    return (advice.summary["status"] == "found").to_numpy()


def linear(table, weights, bias):
    lender = LogisticRegression().fit(table.fillna(0)[:2], [0, 1])
    lender.coef_, lender.intercept_ = np.array([weights], float), np.array([bias], float)
    return lender


def exact(**rule):
    return {"noise": 0, "scale": 1} | rule

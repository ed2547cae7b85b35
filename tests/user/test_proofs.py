"""Proofs through `advise`, on real libraries, against the user's own model on every plan."""

from itertools import product

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from lightgbm import LGBMClassifier
from sklearn.ensemble import HistGradientBoostingClassifier, RandomForestClassifier
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression
from sklearn.neural_network import MLPClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import KBinsDiscretizer, StandardScaler
from sklearn.tree import DecisionTreeClassifier
from user import lending
from user.lending import RULES, exact, features, linear, model, refused
from xgboost import XGBClassifier

import expect_recourse as er
from expect_recourse.user.case import Case
from expect_recourse.user.models.criterion import Criterion
from expect_recourse.user.terms import Terms

pytestmark = pytest.mark.filterwarnings("ignore")

# Data lie on tenths, so splits fall on them or on twentieths: both are values that plans can take.
GRIDS = {"share": (np.arange(21) / 20), "count": np.arange(7.0), "amount": np.arange(9) * 250.0}
STEPS, SCALES = (
    {"share": 0.05, "count": 1, "amount": 250},
    {"share": 0.3, "count": 2, "amount": 700},
)
MODELS = {
    "xgboost": lambda: XGBClassifier(n_estimators=15, max_depth=3, n_jobs=1),
    "zero is missing": lambda: XGBClassifier(n_estimators=15, max_depth=3, missing=0, n_jobs=1),
    "lightgbm": lambda: LGBMClassifier(n_estimators=15, num_leaves=6, n_jobs=1, verbose=-1),
    "histograms": lambda: HistGradientBoostingClassifier(max_iter=15, max_depth=3, max_bins=6),
    "forest": lambda: RandomForestClassifier(8, max_depth=4, random_state=0),
    "scaled": lambda: make_pipeline(
        SimpleImputer(), StandardScaler(), XGBClassifier(n_estimators=15, max_depth=3, n_jobs=1)
    ),
    "scaled midpoints": lambda: make_pipeline(
        StandardScaler(), HistGradientBoostingClassifier(max_iter=15, max_depth=3)
    ),
    "scorecard": lambda: make_pipeline(
        SimpleImputer(), KBinsDiscretizer(5, strategy="uniform"), LogisticRegression()
    ),
    "network": lambda: make_pipeline(
        SimpleImputer(), StandardScaler(), MLPClassifier((8,), solver="lbfgs", random_state=0)
    ),
}


def population(seed, dtype):
    random = np.random.default_rng(seed)
    table = pd.DataFrame(
        {
            "share": random.choice(GRIDS["share"][::2], 300),
            "count": random.choice(GRIDS["count"], 300),
            "amount": random.choice(GRIDS["amount"], 300),
            "age": random.normal(size=300),
        }
    )
    score = 2 * np.sin(5 * table["share"]) + table["count"] / 2 - table["amount"] / 900
    labels = (score + 3 * table["age"] + random.normal(size=300) > 1.5).astype(int)
    return table.mask(random.random(table.shape) < 0.08).astype(dtype), labels


def cheapest(model, person, limit, threshold):
    grids = [[np.nan] if np.isnan(person[n]) else GRIDS[n] for n in GRIDS]
    plans = pd.DataFrame(product(*grids), columns=list(GRIDS)).assign(age=person["age"])
    efforts = ((plans - person.astype(str).astype(float)).abs() / pd.Series(SCALES)).fillna(0)
    is_good = model.predict_proba(plans.astype(person.dtype))[:, 1] > threshold
    return efforts.sum(axis=1)[is_good & ((efforts > 1e-9).sum(axis=1) <= (limit or 3))].min()


@pytest.mark.parametrize("name", MODELS)
@settings(max_examples=4, deadline=None, derandomize=True)
@given(st.integers(0, 10**6), st.sampled_from([None, 1]), st.sampled_from([0, 0, 1]))
def test_no_proof_is_false(name, seed, limit, noise):
    dtype = (np.float64, np.float32)[seed % 2]
    table, labels = population(seed, dtype)
    table = table.fillna(0) if name == "forest" and dtype is np.float32 else table
    model = MODELS[name]().fit(table, labels)
    people = table[model.predict_proba(table)[:, 1] <= 0.6].head(12)
    rules = {
        name: {"step": STEPS[name], "scale": SCALES[name], "noise": noise * SCALES[name] / 10}
        for name in GRIDS
    }
    features = er.Features.from_data(table, rules)
    advice = er.advise(model, people, features, threshold=0.6, max_changes=limit)
    summary = advice.summary
    best = people.apply(lambda person: cheapest(model, person, limit, 0.6), axis=1).fillna(np.inf)
    assert not (summary["cost_bound"] > best + 1e-6).any()
    assert best[summary["status"] == "infeasible"].eq(np.inf).all()
    if name != "network" and not noise and dtype is np.float64:
        assert advice.reading.solver in ("trees", "additive")
        np.testing.assert_allclose(summary["cost_bound"], best, atol=1e-9)
        np.testing.assert_allclose(summary["cost"].fillna(np.inf), best, atol=1e-9)


def test_a_plan_takes_more_digits_where_no_round_number_is_approved():
    table = pd.DataFrame({"x": [0.1, 0.50003, 0.50005, 0.50007, 0.8, 0.9]})
    tree = DecisionTreeClassifier().fit(table, [0, 0, 1, 0, 0, 1])
    features = er.Features.from_data(table, {"x": {"noise": 0, "scale": 1}})
    advice = er.advise(tree, table.head(1), features)
    assert 0.50004 < advice.targets["x"].item() < 0.50005
    assert advice.summary["cost_bound"].item() == pytest.approx(0.40004, abs=1e-6)


def test_a_change_may_make_up_for_what_a_link_brings_along():
    """Only b at 3 with a at 1 is approved. b brings a up by 3, so a has to come down by 2."""
    table = pd.DataFrame(product(range(5), range(5)), columns=["a", "b"])
    tree = DecisionTreeClassifier().fit(table, (table["a"] == 1) & (table["b"] == 3))
    rules = {"a": lending.exact(), "b": lending.exact(links={"a": 1})}
    summary = er.advise(tree, table.head(1), er.Features.from_data(table, rules)).summary
    assert summary["status"].item() != "infeasible" and summary["cost_bound"].item() <= 5


@pytest.mark.parametrize("kind", ["boosted", "forest"])
def test_under_noise_the_plan_is_nearly_the_cheapest_on_a_fine_grid(kind):
    lender, random = lending.model(kind), np.random.default_rng(0)
    rules = {
        "income": lending.RULES["income"],
        "debt": {"direction": "down", "noise": 0, "step": 0.05},
    }
    features = lending.features(rules)
    people, scales = lending.refused(lender, 5), features.to_frame()["scale"]
    summary = er.advise(lender, people, features).summary
    for label, person in people.iterrows():
        incomes, debts = np.arange(person["income"], 7000, 50), np.arange(person["debt"], 0, -0.05)
        grid = pd.DataFrame(product(incomes, debts), columns=["income", "debt"])
        costs = ((grid - person[list(grid)]).abs() / scales).sum(axis=1).astype(float)
        cheaper = grid[costs < 0.93 * np.nan_to_num(summary.loc[label, "cost"], nan=np.inf)]
        plans = people.loc[[label] * len(cheaper)].assign(**cheaper.to_dict("list"))
        plans = plans[lending.scores(lender, plans) > 0.5] if len(plans) else plans
        if len(plans):
            plans = plans.iloc[random.permutation(len(plans))[:60]]
            rates = lending.failure_rates(lender, plans, {"income": (200, 1500, 9000)}, 1000)
            assert rates.min() > 0.07
    assert (summary["cost_bound"] <= summary["cost"]).sum() >= 3


def test_a_whole_number_on_a_scaled_split_goes_the_models_own_way():
    lender, incomes = lending.model("boosted"), np.arange(1525, 6500, 50)
    people = lending.TRAIN.iloc[[0] * len(incomes)].assign(income=incomes)
    case = Case(lender, people, lending.features(), Criterion.stated(people, *[None] * 4))
    problem = case.pose(case.people, Terms()).problem
    ours = problem.model.logit(problem.origin)
    np.testing.assert_allclose(ours, lender.decision_function(people), atol=1e-7)


@pytest.mark.parametrize("rule", [{"step": 0.01}, {"grid": 0.01}, {}])
@pytest.mark.parametrize("end", [0, 0.25, 0.3, 0.6, 0.71, 1])
def test_a_float32_plan_may_end_on_its_bound(end, rule):
    table = pd.DataFrame({"x": np.arange(101, dtype=np.float32) / 100})
    way, side = (-1, "min") if end < 0.44 else (1, "max")
    for person in (44, 45, 47):
        lender = linear(table, [way], 1e-4 - way * end)
        rules = er.Features.from_data(table, {"x": {side: end, "noise": 0} | rule})
        assert er.advise(lender, table.loc[[person]], rules).targets["x"].item() == np.float32(end)


def test_a_plan_that_costs_its_budget_is_within_it():
    table = pd.DataFrame({"a": [0, 9], "b": [0, 9]})
    rules = {"a": exact(max=1, scale=10), "b": exact(max=2, scale=10)}
    advice = er.advise(
        linear(table, [1, 1], -2.5), table[:1], er.Features.from_data(table, rules), budget=0.3
    )
    assert advice.targets.to_numpy().tolist() == [[1, 2]]


def test_a_budget_that_only_just_reaches_approval_buys_it():
    people, lender = refused(model("boosted"), 10), model("boosted")
    precise = {
        name: rule | {"noise": 0} if "noise" in rule else rule for name, rule in RULES.items()
    }
    least = er.advise(lender, people, features(precise)).summary["cost"].dropna()
    plans = er.advise(lender, people.loc[least.index], features(), budget=least).summary
    assert len(least) > 5 and (plans["status"] == "found").all()

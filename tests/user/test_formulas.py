"""Derived columns and constraints, against brute force."""

import itertools

import numpy as np
import pandas as pd
import pytest
from lightgbm import LGBMClassifier
from scipy.special import expit
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import KBinsDiscretizer
from user.lending import exact, found, linear

import expect_recourse as er

LOANS = pd.DataFrame(
    itertools.product(range(1000, 9001, 250), range(6, 61, 3)), columns=["loan", "months"]
)
LOANS = LOANS.assign(
    pay=2000 + 500 * (LOANS.index % 5), instalment=(LOANS["loan"] / LOANS["months"]).round(2)
)
LOAN_RULES = {
    "loan": {"step": 250, "scale": 1000, "noise": 0},
    "months": {"step": 3, "scale": 20, "noise": 0},
}
DERIVED = {"instalment": "loan / months"}


def loan_lender(kind):
    good = LOANS["instalment"] < 0.04 * LOANS["pay"]
    if kind == "function":
        return lambda people: expit((0.04 * people["pay"] - people["instalment"]) / 30)
    if kind == "scorecard":
        bins = KBinsDiscretizer(25, strategy="uniform")
        return make_pipeline(bins, LogisticRegression(C=100)).fit(LOANS, good)
    if kind == "trees":
        return LGBMClassifier(n_estimators=20, n_jobs=1, verbose=-1).fit(LOANS, good)
    return linear(LOANS, [0, 0, 0.04 / 30, -1 / 30], 0)


@pytest.mark.parametrize("kind", ["linear", "scorecard", "trees", "function"])
@pytest.mark.parametrize(
    ("constraints", "holds"),
    [
        ([], lambda x: x["loan"] > 0),
        (["months <= loan / 90"], lambda x: x["months"] <= x["loan"] / 90),
        (
            ["12 <= Months < 40", "`loan` >= pay"],
            lambda x: x["months"].between(12, 39) & (x["loan"] >= x["pay"]),
        ),
        (["instalment >= 0.03 * pay"], lambda x: x["instalment"] >= 0.03 * x["pay"]),
    ],
)
def test_derived_columns_and_constraints_against_brute_force(kind, constraints, holds):
    lender = loan_lender(kind)

    def approves(people):
        return lender(people) > 0.5 if kind == "function" else lender.predict(people) == 1

    rules = er.Features.from_data(LOANS, LOAN_RULES, derived=DERIVED, constraints=constraints)
    people = LOANS[~approves(LOANS)].sample(10, random_state=0)
    advice = er.advise(lender, people, rules)
    plans, best = advice.targets[found(advice)], []
    assert approves(plans).all() and holds(plans).all()
    assert plans["instalment"].equals((plans["loan"] / plans["months"]).round(2))
    for _, person in people.iterrows():
        every = LOANS.assign(pay=int(person["pay"]))
        every = every[approves(every) & holds(every)]
        best.append(
            (
                abs(every["loan"] - person["loan"]) / 1000
                + abs(every["months"] - person["months"]) / 20
            ).min()
        )
    assert found(advice).tolist() == (~np.isnan(best)).tolist() and found(advice).sum() > 3
    assert advice.summary["cost"].mean() <= 1.03 * np.nanmean(best)


def test_audit_recomputes_a_stale_column_and_names_each_broken_formula():
    rules = LOAN_RULES | {"loan": exact(min="0.5 * loan")}
    rules = er.Features.from_data(
        LOANS, rules, derived=DERIVED, constraints=["months <= loan / 90"]
    )
    person = LOANS.query("loan == 4000 and months == 12").assign(pay=3000)
    targets = pd.concat(
        [
            person.assign(instalment=1),
            person.assign(loan=1500, months=15, instalment=100),
            person.assign(months=48, instalment=83.33),
            person.assign(months=0),
        ]
    )
    report = er.audit(loan_lender("linear"), person, targets, rules, draws=10)
    assert report["valid"].tolist() == [False, True, True, False]
    assert report["reason"].tolist()[:3] == [
        "instalment is 1, but its formula gives 333.33",
        "loan is lower than allowed",
        "breaks months <= loan / 90",
    ]
    assert "instalment cannot be computed" in report["reason"].iloc[3]


@pytest.mark.parametrize(
    "cells",
    [{"instalment": np.nan}, {"instalment": 999}]
    + [{"months": 0, "instalment": cell} for cell in (np.nan, 0, 999)],
)
def test_a_derived_cell_that_does_not_follow_its_formula_is_scored_as_it_is(cells):
    def lender(people):
        is_known = people["instalment"].between(1, 900)
        return expit((people["pay"] - people["loan"] - 1000.5 * ~is_known) / 100)

    rules = LOAN_RULES | {"pay": exact(scale=10, max=9000)}
    said = {"instalment": {"special": [999]}}
    rules = er.Features.from_data(LOANS, rules, derived=DERIVED, describe=said)
    person = pd.DataFrame([{"loan": 3000, "months": 12, "pay": 3500} | cells])
    advice = er.advise(lender, person, rules)
    pd.testing.assert_frame_equal(advice.targets, person.assign(pay=4001))
    cheaper = er.audit(lender, person, person.assign(loan=2000), rules, draws=10)
    assert "loan must stay" in cheaper["reason"].item()


@pytest.mark.parametrize("kind", ["linear", "trees"])
def test_one_change_is_spent_on_the_column_that_mends_a_constraint(kind):
    lender, limit = loan_lender(kind), ["loan <= 2 * pay"]
    rules = er.Features.from_data(LOANS, LOAN_RULES, derived=DERIVED, constraints=limit)
    people = LOANS[lender.predict(LOANS) == 0].query("loan > 2 * pay and months > 12")
    smallest = people.assign(loan=1000, instalment=(1000 / people["months"]).round(2))
    advice = er.advise(lender, people, rules, max_changes=1)
    assert (lender.predict(smallest) == 1).all() and len(people) > 20
    assert found(advice).all() and set(advice.changes["column"]) == {"loan", "instalment"}


def test_a_derived_cell_that_is_absent_wrong_or_empty():
    rules, lender = er.Features.from_data(LOANS, LOAN_RULES, derived=DERIVED), loan_lender("linear")
    people = LOANS[300:303].assign(instalment=[5.0, np.nan, LOANS["instalment"][302]])
    advice = er.advise(lender, people, rules)
    assert advice.summary["status"].tolist()[:2] == ["invalid_input"] * 2
    assert "its formula gives" in advice.words.iloc[0] and "is empty" in advice.words.iloc[1]
    lacking = er.advise(lender, people[2:].drop(columns="instalment"), rules)
    pd.testing.assert_frame_equal(lacking.targets, advice.targets[2:])
    with pytest.raises(ValueError, match=r"reference data has 166\.67, and loan \* months gives"):
        er.Features.from_data(LOANS, LOAN_RULES, derived={"instalment": "loan * months"})


def test_units_labels_and_promises():
    rules = {"loan": LOAN_RULES["loan"] | {"unit": "$", "label": "the loan"}}
    said = {"instalment": {"label": "the monthly payment", "unit": "%"}}
    rules = er.Features.from_data(LOANS, rules, derived=DERIVED, describe=said)
    person = LOANS.query("loan == 4000 and months == 30").assign(pay=3000)
    assert er.advise(loan_lender("linear"), person, rules).words.item() == (
        "lower the loan from $4,000 to $3,500, the monthly payment then goes from 133.3% to "
        "116.7%; is approved if it is followed exactly"
    )


def test_rules_alone_with_formulas_and_levels_that_are_numbers():
    rules = {
        "loan": LOAN_RULES["loan"] | {"range": [1000, 9000]},
        "months": {"order": ["12", "24", "48"]},
    }
    rules = er.Features.from_data(None, rules, derived=DERIVED)
    person = {"loan": 4000, "months": 12, "pay": 3000}
    plan = er.advise(loan_lender("linear"), person, rules).targets.iloc[0]
    assert plan.tolist() == [4000, 48, 3000, pytest.approx(4000 / 48)]

"""Codes, dummies, orders, grids and wording, against closed forms and brute force."""

import itertools

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.stats import binomtest, t
from sklearn.compose import make_column_transformer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder
from user.lending import LABELS, RULES, TRAIN, exact, features, found, linear, model, refused

import expect_recourse as er
from expect_recourse.user.schema.draft import draft_rules

seeded = settings(max_examples=20, deadline=None, derandomize=True, database=None)


@pytest.mark.parametrize(
    ("values", "codes"),
    [
        ([-9, -8, -7, *range(30)], (-9, -8, -7)),
        ([-999, *np.linspace(0.5, 3, 9)], (-999,)),
        ([-1, *range(0, 5000, 50)], (-1,)),
        ([-1] * 90 + [*range(60)], (-1,)),
        ([-100] * 20 + [*range(60)], (-100,)),
        ([-2, -1, *range(9)], ()),
        ([-6, -3, 0, 3, 6, 9], ()),
        ([-350, -20, *range(0, 5000, 7)], ()),
        ([-2.5, 0, 1, 2, 3], ()),
        ([-1, 1], ()),
    ],
)
def test_which_negative_values_are_codes(values, codes):
    rules = er.Features.from_data(pd.DataFrame({"x": values}), ["x"])
    assert rules.columns["x"].special == codes
    assert rules.to_frame()["min"].item() == min(set(values) - set(codes))
    assert ("special" in repr(rules)) == bool(codes)


def test_a_plan_moves_neither_to_nor_from_a_code_and_has_no_noise_there():
    table = pd.DataFrame({"late": [-9, *range(8)], "pay": np.arange(9) * 10})
    lender, rules = linear(table, [-1, 0.1], -10.45), {"late": {"noise": 3}, "pay": {"noise": 0}}
    people = pd.DataFrame({"late": [-9, -7, 2], "pay": 0})
    advice = er.advise(lender, people, rules := er.Features.from_data(table, rules))
    assert advice.targets.to_numpy().tolist() == [[-9, 15], [-7, 35], [2, 0]]
    assert advice.summary["status"].tolist() == ["found", "found", "infeasible"]
    report = er.audit(lender, people, people.assign(late=[0, -9, -9]), rules, draws=10)
    assert set(report["reason"]) == {"late moves to or from a code"}


@pytest.mark.parametrize(("special", "target"), [([], 98), ([98], 99), ([98, 99], 100)])
def test_a_plan_steps_over_a_code_inside_the_range(special, target):
    table = pd.DataFrame({"x": np.arange(120)})
    rules = er.Features.from_data(table, {"x": exact(special=special)})
    assert er.advise(linear(table, [1], -97.5), table[:1], rules).targets["x"].item() == target


@pytest.mark.parametrize(
    "options",
    [{}, {"dtype": int}, {"drop_first": True, "dtype": float}, {"prefix": "", "prefix_sep": ""}],
)
def test_dummies_give_the_plans_of_the_category_that_they_came_from(options):
    table = pd.get_dummies(TRAIN, **options)
    lender = LogisticRegression().fit(table.assign(income=table["income"] / 1000), LABELS)
    lender.coef_[0, 0] /= 1000
    members = [name for name in table if name.endswith(("own", "rent", "family"))]
    rules = er.Features.from_data(table, {"debt": exact()} | {m: {"cost": 0.05} for m in members})
    assert sorted(len(group.levels) for group in rules.groups) == [3, 3]
    advice = er.advise(lender, table.head(30), rules)
    assert advice.targets.dtypes.equals(table.dtypes)
    assert (advice.targets[members] != table.head(30)[members]).any(axis=None)

    def on_words(people):
        coded = people.astype(
            {name: pd.CategoricalDtype(sorted(set(TRAIN[name]))) for name in ("housing", "degree")}
        )
        return lender.predict_proba(pd.get_dummies(coded, **options))

    plain = er.advise(
        on_words, TRAIN.head(30), features({"debt": exact(), "housing": {"cost": 0.05}})
    )
    assert found(advice).tolist() == found(plain).tolist()
    np.testing.assert_allclose(advice.summary["cost"], plain.summary["cost"], atol=0.01)
    both = table.head(1).assign(**dict.fromkeys(members, 1))
    assert "barred level" in er.audit(lender, table.head(1), both, rules, draws=10)["reason"].item()


def test_flags_that_merely_never_met_are_no_category():
    table = pd.DataFrame({"has_car": np.arange(200) < 3, "has_boat": np.arange(200) > 196})
    assert not er.Features.from_data(table, list(table)).groups


def test_a_stated_group_takes_a_categorys_rules():
    table = pd.DataFrame({"A": [1, 0, 0], "B": [0, 1, 0], "C": [0, 0, 0]})
    rules = {"home": {"levels": ["C"], "labels": {"C": "a house", "A": "a flat"}}}
    stated = er.Features.from_data(table, rules, one_hot={"home": list("ABC")})
    advice = er.advise(linear(table, [-1, 5, 1], 0), table[:1], stated)
    assert advice.targets.to_numpy().tolist() == [[0, 0, 1]]
    assert advice.words.item().startswith("change home from a flat to a house")


def test_one_dummy_alone_cannot_change():
    with pytest.raises(ValueError, match=r"are one category.*Give 'housing' a rule"):
        er.Features.from_data(pd.get_dummies(TRAIN), ["housing_own"])


BANDS = list("abcde")


@seeded
@given(st.integers(0, 10**6), st.sampled_from([1, 2]), st.sampled_from([None, 1, 2]))
def test_ordered_levels_and_a_grid_cost_what_brute_force_finds(seed, norm, limit):
    random = np.random.default_rng(seed)
    every = pd.DataFrame(
        itertools.product(BANDS, BANDS, range(0, 37)), columns=["up", "down", "term"]
    )
    coding = make_column_transformer((OneHotEncoder(), ["up", "down"]), remainder="passthrough")
    lender = make_pipeline(coding, LogisticRegression()).fit(every[::9], every["term"][::9] > 18)
    slopes = np.r_[np.arange(5), -np.arange(5)] + random.normal(0, 1, 10)
    lender[-1].coef_, lender[-1].intercept_ = np.r_[slopes, 0.13][None], np.array([-4.0])
    prices = random.uniform(0.3, 1.5, 2)
    rules = {
        "up": {"order": BANDS, "cost": prices[0]},
        "down": {"order": BANDS, "direction": "down", "cost": prices[1]},
        "term": {"noise": 0, "scale": 7, "grid": 6},
    }
    people = every[lender.predict(every) == 0].sample(6, random_state=seed)
    advice = er.advise(
        lender, people, er.Features.from_data(every, rules), norm=norm, max_changes=limit
    )
    ends = every[(lender.predict(every) == 1) & (every["term"] % 6 == 0)]
    for label, person in people.iterrows():
        climbs = [
            ends[name].map(BANDS.index) - BANDS.index(person[name]) for name in ("up", "down")
        ]
        parts = np.c_[
            climbs[0] * prices[0], -climbs[1] * prices[1], abs(ends["term"] - person["term"]) / 7
        ]
        allowed = (parts >= 0).all(1) & (np.count_nonzero(parts, axis=1) <= (limit or 3))
        best = np.linalg.norm(parts[allowed], norm, axis=1).min(initial=np.inf)
        assert advice.summary["cost"].fillna(np.inf)[label] == pytest.approx(best)


@pytest.mark.parametrize("end", [80, "1.5 * hours"])
def test_no_bound_reaches_past_a_stated_range(end):
    table = pd.DataFrame({"hours": np.arange(41)})
    lender, person = linear(table, [1], -65.5), pd.DataFrame({"hours": [55]})
    rules = er.Features.from_data(table, {"hours": exact(max=end, range=[0, 60])})
    assert er.advise(lender, person, rules).summary["status"].item() == "infeasible"
    assert er.audit(lender, person, person + 11, rules, draws=10)["violations"].item()


@pytest.mark.parametrize(
    ("rule", "may_rent"),
    [
        ({"min": 0, "max": 1, "label": "renting"}, True),
        ({"order": [False, True]}, True),
        ({"order": ["1", "0"], "direction": "down"}, True),
        ({"max": 0}, False),
        ({"levels": [0]}, False),
        ({"order": [1, 0]}, False),
        ({"direction": "down"}, False),
    ],
)
def test_the_rule_of_a_single_dummy_holds(rule, may_rent):
    table = pd.get_dummies(pd.DataFrame({"home": ["own", "rent", "share"]}), dtype=int)
    rules = er.Features.from_data(table, {"home_own": {}, "home_rent": rule})
    lender = linear(table, [0, 1, 0], -0.5)
    advice = er.advise(lender, table[:1], rules)
    assert found(advice).item() == may_rent
    assert ("renting" in advice.words.item()) == ("label" in rule)
    moved = table[1:2].set_axis([0])
    assert er.audit(lender, table[:1], moved, rules, draws=10)["violations"].item() != may_rent
    with pytest.raises(ValueError, match="one level of the category 'home'"):
        er.Features.from_data(table, {"home_own": {}, "home_rent": {"within": [0, 0]}})


LINE = pd.DataFrame({"x": np.arange(0.0, 100.5, 0.5), "y": np.arange(201) % 50})


@pytest.mark.parametrize(
    ("rule", "expected"),
    [
        ({"max": "1.2 * x"}, [[12, 48], [40.01, 20]]),
        ({"max": "x + y / 10"}, [[12, 48], [40.01, 20]]),
        ({"max": np.inf}, [[40.01, 20], [40.01, 20]]),
        ({"within": (45, None)}, [[45, 20], [45, 20]]),
        ({"within": [None, 30]}, [[30, 30], [30, 30]]),
        ({"grid": 7}, [[42, 20], [42, 20]]),
        ({"grid": [6, 12, 18]}, [[18, 42], [18, 42]]),
    ],
)
def test_bounds_ranges_and_grids(rule, expected):
    rules = {"x": exact(scale=10) | rule, "y": exact(scale=1)}
    people = pd.DataFrame({"x": [10.0, 38.0], "y": 20})
    lender, rules = linear(LINE, [1, 1], -59.999), er.Features.from_data(LINE, rules)
    advice = er.advise(lender, people, rules)
    np.testing.assert_allclose(advice.targets, expected, atol=0.011)
    assert not er.audit(lender, people, advice, rules, draws=10)["violations"].any()
    stays = er.audit(lender, people[1:], people[1:], rules, draws=10)["violations"].item()
    assert stays == ("max" not in rule)


def test_targets_are_round_unless_a_step_is_given():
    person, lender = pd.DataFrame({"x": [56.40422650443282], "y": 0}), linear(LINE, [1, 0], -58.693)
    words = [
        er.advise(lender, person, er.Features.from_data(LINE, {"x": rule})).changes["words"].item()
        for rule in ({"noise": 0}, {"noise": 0, "step": 2, "label": "pay", "unit": "k€ a year"})
    ]
    assert words[0] == "raise x from 56.4 to 58.7"
    assert words[1].startswith("raise pay from 56.4 k€ a year to 60.40422650443")


@pytest.mark.parametrize("kind", ["lr", "mlp", "boosted", "forest"])
def test_every_change_in_a_plan_is_needed(kind):
    rules = features(RULES | {"schooling": {}, "dependents": {}, "age": {}, "housing": {}})
    people = refused(model(kind), 25)
    advice = er.advise(model(kind), people, rules)
    fewer = advice.targets.loc[advice.changes.index].copy()
    for row, change in enumerate(advice.changes.itertuples()):
        fewer.iloc[row, fewer.columns.get_loc(change.column)] = change.before
    report = er.audit(model(kind), people, fewer, rules, draws=4000)
    assert len(fewer) > 25 and (~report["valid"] | (report["invalidation"] > 0.085)).all()


def test_rules_alone_give_the_plans_that_reference_data_gives(tmp_path):
    (tmp_path / "rules.yaml").write_text(
        "income: {direction: up, min: 1500, max: 9000, step: 50, noise: 200, scale: 1000}\n"
        "debt: {direction: down, min: 0, max: 1, noise: 0.03, scale: 0.3}\n"
        "degree: {order: [none, school, college]}\n"
    )
    people = refused(model("mlp"))
    alone, usual = (er.Features.from_data(data, tmp_path / "rules.yaml") for data in (None, TRAIN))
    assert "no reference data" in repr(alone)
    plans = er.advise(model("mlp"), people, alone).targets
    pd.testing.assert_frame_equal(plans, er.advise(model("mlp"), people, usual).targets)
    pd.testing.assert_frame_equal(er.advise(model("mlp"), people[3:4], alone).targets, plans[3:4])


def test_rules_alone_ask_for_what_they_lack():
    with pytest.raises(ValueError, match="needs min and max"):
        er.Features.from_data(None, {"income": {"max": 9000}})
    rules = er.Features.from_data(None, {"debt": {"min": 0, "max": 1}})
    with pytest.raises(ValueError, match="step: 1 if it is a whole number"):
        er.advise(model(), TRAIN.head(1).assign(debt=1.0), rules)


def test_a_draft_shows_codes_and_dummies_and_means_what_the_defaults_do(tmp_path):
    table = pd.get_dummies(TRAIN).assign(age=TRAIN["age"].mask(TRAIN.index % 9 == 0, -9))
    (file := tmp_path / "rules.yaml").write_text(
        draft := draft_rules(table, ["age", "housing_own"])
    )
    assert (
        "special: [-9]" in draft and "housing: [housing_family, housing_own, housing_rent]" in draft
    )
    drafted, usual = (
        er.Features.from_data(table, r).to_frame() for r in (file, ["age", "housing"])
    )
    pd.testing.assert_frame_equal(drafted, usual, rtol=0.01)


def test_groups_have_the_textbook_intervals_and_the_page_has_the_record(tmp_path):
    rules = features(
        {"income": {"max": 5000, "label": "<pay>"}}, constraints=["income <= 200 * age"]
    )
    advice = er.advise(model(), TRAIN.head(120), rules, seed=7, threshold=0.6)
    summary = advice.summary[advice.summary["status"] != "already_approved"]
    own, row = (
        summary[TRAIN["housing"][summary.index] == "rent"],
        advice.by_group("Housing").loc["rent"],
    )
    costs = own["cost"].dropna()
    share = binomtest(len(costs), len(own)).proportion_ci(method="wilson")
    cost = t.interval(0.95, len(costs) - 1, costs.mean(), costs.sem())
    assert 0 < row["found"] < 1 and row["people"] == len(own)
    assert row[["found_low", "found_high", "cost_low", "cost_high"]].tolist() == pytest.approx(
        [*share, *cost]
    )
    advice.take(range(12)).to_html(tmp_path / "page.html", group="housing")
    page = (tmp_path / "page.html").read_text(encoding="utf-8")
    for words in (
        "LogisticRegression",
        "is above 0.6",
        "income &lt;= 200 * age",
        "Gaussian",
        ">7<",
        "expect-recourse 0.",
        "95% intervals",
        "&lt;pay&gt;",
    ):
        assert words in page

import numpy as np
import pandas as pd
import pytest
from user.lending import RULES, TRAIN, features

import expect_recourse as er
from expect_recourse.user.schema.draft import draft_rules


def test_defaults():
    values = np.random.default_rng(0).normal(100, 20, 20_000)
    data = pd.DataFrame({"x": values, "count": values.round()})
    x, count = er.Features.from_data(data, ["x", "count"]).to_frame().to_dict("records")
    assert (x["min"], x["max"], x["step"], count["step"]) == (values.min(), values.max(), 0.01, 1)
    assert (x["scale"], x["noise"]) == pytest.approx((20, 2), rel=0.03)


@pytest.mark.parametrize("values", [np.arange(8.0), np.arange(500) // 480, np.zeros(50)])
def test_one_outlier_has_no_say_in_the_scale(values):
    def scale(outlier):
        return (
            er.Features.from_data(pd.DataFrame({"x": [*values, outlier]}), ["x"]).columns["x"].scale
        )

    assert scale(1e9) == scale(100) < 10


@pytest.mark.parametrize(
    ("rules", "message"),
    [
        (["incme"], "no column 'incme'. Did you mean 'income'"),
        ({"income": {"directon": "up"}}, "no setting 'directon'. Did you mean 'direction'"),
        ({"income": {"direction": "upward"}}, "direction cannot be 'upward'.*'up' or 'down'"),
        ({"income": "up"}, "expected settings by name"),
        ({"income": {"noise": -1}}, "noise cannot be -1"),
        ({"income": {"min": 5000, "max": 4000}}, "min .5000. is above max"),
        ({"income": {"links": {"aeg": 1}}}, "Did you mean 'age'"),
        ({"income": {"links": {"age": 1}}, "age": {"links": {"income": 1}}}, "in a circle"),
        ({"degree": {"levels": ["colege"]}}, "no level 'colege'. Did you mean 'college'"),
        ({"degree": {"step": 1}}, "is a category, and step is for numbers"),
        ({"degree": {"direction": "up"}}, "a direction needs order"),
        (["income", "INCOME"], "two rules"),
    ],
)
def test_a_faulty_rule_says_what_to_do(rules, message):
    with pytest.raises(ValueError, match=message):
        features(rules)


def test_a_stray_word_does_not_make_numbers_a_category():
    data = TRAIN.astype({"income": str})
    data.loc[3, "income"] = "ask Bob"
    with pytest.raises(ValueError, match="looks like numbers, but holds the text 'ask Bob'"):
        er.Features.from_data(data, ["income"])


def test_too_many_levels_are_refused():
    with pytest.raises(ValueError, match="the limit is 2,000"):
        er.Features.from_data(pd.DataFrame({"id": [f"p{i}" for i in range(2001)]}), ["id"])


@pytest.mark.parametrize(
    "text",
    [
        # Version 1, which every later release must read.
        "version: 1\nignore: []\nactionable:\n"
        "  income: {direction: up, max: 9000, step: 50, noise: 200}\n"
        "  debt: {direction: down, noise: 0.03}\n  degree: {order: [none, school, college]}\n",
        "\ufeffIncome: {Direction: UP, max: 9e3, step: '50', noise: 200}\r\n"
        "debt: {direction: down, noise: .03}\r\ndegree:\r\n  order: [None, School, College]\r\n",
    ],
)
def test_a_rules_file(text, tmp_path):
    (tmp_path / "rules.yaml").write_bytes(text.encode())
    assert features(tmp_path / "rules.yaml").columns == features(RULES).columns


def test_levels_that_yaml_would_turn_into_other_things(tmp_path):
    (tmp_path / "rules.yaml").write_text("on: {order: [no, yes, 010]}")
    data = pd.DataFrame({"on": ["yes", "no", "010"]})
    levels = er.Features.from_data(data, tmp_path / "rules.yaml").to_frame()["levels"].item()
    assert levels == ["no", "yes", "010"]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("version: 2\nactionable: [income]\nnovelty: 1", "upgrade"),
        ("version: 1\nactionabel: [income]", "Did you mean 'actionable'"),
        ("income: {max: 1}\nincome: {}", "given twice"),
        ("income: {max: 1", "not valid YAML"),
        ("income: !!python/object/apply:len [[]]", "not valid YAML"),
        ("", "Nothing may change"),
    ],
)
def test_a_faulty_rules_file(text, message, tmp_path):
    (tmp_path / "rules.yaml").write_text(text)
    with pytest.raises(ValueError, match=message):
        features(tmp_path / "rules.yaml")


def test_a_draft_freezes_everything_and_shows_the_true_defaults(tmp_path):
    odd = "a: b\nincome: {} # \u2028x"
    table, file = TRAIN.assign(**{odd: "yes\nno"}), tmp_path / "rules.yaml"
    file.write_text(draft_rules(table), encoding="utf-8")
    with pytest.raises(ValueError, match="Nothing may change"):
        er.Features.from_data(table, file)
    file.write_text(draft_rules(table).replace("  # ", "  "), encoding="utf-8")
    drafted, defaults = (er.Features.from_data(table, r).to_frame() for r in (file, list(table)))
    pd.testing.assert_frame_equal(drafted, defaults, rtol=0.01)

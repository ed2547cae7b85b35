"""What counts as approved, on a line where every answer has a closed form."""

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit, logit
from scipy.stats import norm
from sklearn.ensemble import VotingClassifier
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LinearRegression, LogisticRegression, SGDClassifier
from sklearn.model_selection import FixedThresholdClassifier, GridSearchCV
from sklearn.multioutput import MultiOutputClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer
from sklearn.svm import SVC, LinearSVC
from xgboost import XGBClassifier

import expect_recourse as er

LINE = pd.DataFrame({"x": np.linspace(-8, 8, 401)})
EXACT = er.Features.from_data(LINE, {"x": {"step": 0.01, "noise": 0}})
NOISY = er.Features.from_data(LINE, {"x": {"step": 0.01, "noise": 0.5}})
PEOPLE = pd.DataFrame({"x": [-5.0, 5.0], "region": ["north", "south"]}, index=["ann", "bo"])


def line(classes=(0, 1), kind=LogisticRegression):
    """Its decision value for the second class is x."""
    model = kind().fit(LINE, np.where(LINE["x"] > 0, classes[1], classes[0]))
    model.coef_, model.intercept_ = np.array([[1.0]]), np.array([0.0])
    return model


def points():
    return LinearRegression().fit(LINE, 600 + 20 * LINE["x"])


def targets(model, features=EXACT, people=PEOPLE, **settings):
    return er.advise(model, people, features, **settings).targets["x"].tolist()


def near(*values, by=0.011):
    return pytest.approx(list(values), abs=by)


def cut_off(value, classes=(0, 1), **settings):
    wrapper = FixedThresholdClassifier(FrozenEstimator(line(classes)), threshold=value, **settings)
    return wrapper.fit(LINE, np.where(LINE["x"] > 0, classes[1], classes[0]))


@pytest.mark.parametrize("classes", [(0, 1), (-1, 1), (False, True), (0.0, 1.0)])
def test_plain_classes_need_no_favourable(classes):
    assert targets(line(classes)) == [0.01, 5]


@pytest.mark.parametrize(
    "model",
    [
        line((1, 2)),
        line(("bad", "good")),
        line((1, 2)).predict_proba,
        line((1, 2)).predict,
        make_pipeline(FunctionTransformer(), line((1, 2))).decision_function,
        LogisticRegression().fit(LINE, np.digitize(LINE["x"], [-1, 1])),
        lambda people: pd.DataFrame({"no": expit(-people["x"]), "yes": expit(people["x"])}),
    ],
)
def test_other_classes_are_asked_about(model):
    with pytest.raises(ValueError, match="Set favourable"):
        targets(model)


def test_a_bound_method_has_its_models_labels_and_form():
    advice = er.advise(line((1, 2)).predict_proba, PEOPLE, EXACT, favourable=1)
    assert advice.targets["x"].tolist() == near(-5, 0)
    assert advice.reading.kind == "linear"


@pytest.mark.parametrize(
    ("model", "settings", "expected"),
    [
        (cut_off(np.float32(0.8)), {}, (logit(0.8), 5)),
        (cut_off(0.8), {"favourable": 0}, (-5, logit(0.8))),
        (cut_off(0.8, pos_label=0), {}, (logit(0.2), 5)),
        (cut_off(0.3, ("a", "b"), pos_label="a"), {"favourable": "a"}, (-5, logit(0.7))),
        (cut_off(2, response_method="decision_function"), {}, (2, 5)),
        (cut_off("auto"), {}, (0, 5)),
        (make_pipeline(FunctionTransformer(), make_pipeline(cut_off(0.8))), {}, (logit(0.8), 5)),
        (FrozenEstimator(cut_off(0.8)), {}, (logit(0.8), 5)),
        (cut_off(0.8), {"threshold": 0.8}, (logit(0.8), 5)),
        (cut_off(0.8), {"threshold": 0.2, "favourable": 0}, (-5, logit(0.8))),
        (cut_off(0.8), {"approve": (None, 0.8)}, (-5, logit(0.8))),
    ],
)
def test_a_models_own_cut_off_decides(model, settings, expected):
    assert targets(model, **settings) == near(*expected)


@pytest.mark.parametrize(
    "settings",
    [
        {"threshold": 0.5},
        {"threshold": 0.8, "favourable": 0},
        {"threshold": [0.8, 0.9]},
        {"approve": (None, 0.1)},
        {"approve": (0.8, 0.9)},
    ],
)
def test_a_stated_cut_off_that_contradicts_the_models_own_is_an_error(settings):
    with pytest.raises(ValueError, match=r"cut-off of its own \(class 1 from a probability of 0.8"):
        targets(cut_off(0.8), **settings)


class Cautious(LogisticRegression):
    def predict(self, people):
        return (self.predict_proba(people)[:, 1] > 0.8).astype(int)


class WithAPolicy(LogisticRegression):
    def predict(self, people):
        return super().predict(people) * ~people["x"].between(-1, 2).to_numpy()


def test_a_subclass_is_followed_whatever_its_predict_does():
    assert targets(line(kind=Cautious)) == near(logit(0.8), 5, by=0.03)
    assert targets(line(kind=WithAPolicy), NOISY) == near(2 + 0.5 * norm.ppf(0.92), 5, by=0.06)
    with pytest.raises(ValueError, match="cut-off of its own"):
        targets(line(kind=Cautious), threshold=0.6)


def test_an_svc_follows_its_predict_and_shows_its_probability():
    labels = LINE["x"] + np.random.default_rng(0).normal(0, 3, len(LINE)) > 3
    model = SVC(probability=True, class_weight="balanced", random_state=0).fit(LINE, labels)
    people = LINE[200:300:4]
    assert (model.predict(people) != (model.predict_proba(people)[:, 1] > 0.5)).any()
    advice = er.advise(model, people, EXACT)
    assert (advice.summary["status"] == "already_approved").tolist() == model.predict(
        people
    ).tolist()
    assert model.predict(advice.targets).all()
    np.testing.assert_allclose(advice.summary["score_before"], model.predict_proba(people)[:, 1])


def test_a_classifier_with_nothing_but_predict():
    model = VotingClassifier([("a", LogisticRegression())]).fit(LINE, LINE["x"] > 1)
    assert model.predict(er.advise(model, PEOPLE, EXACT).targets[["x"]]).all()


def test_a_search_is_read_through_to_the_cut_off_that_it_chose():
    inner = FixedThresholdClassifier(LogisticRegression())
    model = GridSearchCV(inner, {"threshold": [0.9]}, cv=2).fit(
        LINE, LINE["x"].index % 3 * LINE["x"] > 0
    )
    plan = er.advise(model, PEOPLE, EXACT, threshold=None)
    assert "from a probability of 0.9" in plan.reading.approval


@pytest.mark.parametrize(
    ("model", "approve", "expected", "words"),
    [
        (line(), (None, 0.08), (-5, logit(0.08)), "probability of class 1 is at most 0.08"),
        (line((1, 2)), (0, 0.08), (-5, logit(0.08)), "probability of class 2 is at most 0.08"),
        (line(), (0.3, 0.6), (logit(0.3), logit(0.6)), "at least 0.3 and at most 0.6"),
        (points(), (620, None), (1, 5), "the model's output is at least 620"),
        (points(), (560, np.inf), (-2, 5), "the model's output is at least 560"),
        (points(), (580, 640), (-1, 2), "at least 580 and at most 640"),
        (lambda people: 1e6 * people["x"], (2e6, None), (2, 5), "at least 2,000,000"),
        (lambda people: expit(people["x"]), (None, 0.08), (-5, logit(0.08)), "at most 0.08"),
        (line(kind=LinearSVC).decision_function, (0.5, None), (0.5, 5), "output is at least 0.5"),
    ],
)
def test_approve(model, approve, expected, words):
    advice = er.advise(model, PEOPLE, EXACT, approve=approve)
    assert advice.targets["x"].tolist() == near(*expected, by=0.03)
    assert words in advice.reading.approval
    assert words in repr(advice) and words in advice.summary.attrs["approval"]


def test_the_ends_of_approve_are_in_the_range_and_a_threshold_is_not():
    def whole(people):
        return np.floor(people["x"])

    assert targets(whole, people=PEOPLE.assign(x=3.5), approve=(3, None)) == [3.5, 3.5]
    assert targets(points(), approve=(620, None))[0] in (1, 1.01)
    at_zero = er.advise(line(), PEOPLE.assign(x=0.0), EXACT, threshold=0.5)
    assert (at_zero.summary["status"] == "found").all()


def test_scores_and_gains_are_in_the_models_own_units():
    advice = er.advise(points(), PEOPLE[:1], NOISY, approve=(620, None))
    before, after = advice.summary[["score_before", "score_after"]].iloc[0]
    assert (before, after) == pytest.approx((500, 620 + 10 * norm.ppf(0.91)), abs=0.5)
    assert advice.explain().logit_gains["x"].item() == pytest.approx(after - before)


def test_a_range_is_certified_on_both_sides():
    advice = er.advise(points(), PEOPLE, NOISY, approve=(580, 620))
    x = advice.targets["x"]
    assert (advice.summary["status"] == "found").all()
    assert (norm.cdf((-1 - x) / 0.5) + norm.sf((1 - x) / 0.5) <= 0.1).all()
    narrow = er.advise(points(), PEOPLE, NOISY, approve=(590, 610))
    assert "found" not in set(narrow.summary["status"])


@pytest.mark.parametrize(
    "threshold", [[0.7, 0.999], pd.Series({"bo": 0.999, "cy": 0.1, "ann": 0.7}), "Cut"]
)
@pytest.mark.parametrize("model", [line(), lambda people: expit(people["x"])])
def test_a_threshold_for_each_person(model, threshold):
    people = PEOPLE.assign(cut=[0.7, 0.999])
    advice = er.advise(model, people, EXACT, threshold=threshold)
    assert advice.targets["x"].tolist() == near(logit(0.7), logit(0.999), by=0.03)
    assert advice.take([1]).frontier([0.1]).iloc[0, 0] == pytest.approx(
        advice.summary["cost"]["bo"]
    )
    theirs = pd.DataFrame({"x": [3.0, 3.0, 7.0]}, ["bo", "ann", "bo"])
    report = er.audit(model, people, theirs, EXACT, threshold=threshold)
    assert report["valid"].tolist() == [False, True, True]
    assert report["invalidation"].tolist() == [1, 0, 0]
    assert "each person's own" in report.attrs["approval"]


def test_an_end_for_each_person_through_a_link_that_is_not_linear():
    model = line(kind=lambda: SGDClassifier("modified_huber"))  # its probability is (x + 1) / 2
    advice = er.advise(model, PEOPLE.assign(x=5.0), EXACT, approve=(None, [0.25, 0.9]))
    assert advice.targets["x"].tolist() == near(-0.5, 0.8)
    assert advice.reading.solver == "linear"


@pytest.mark.parametrize(
    ("model", "settings", "message"),
    [
        (points(), {}, r"approve=\(620, None\)"),
        (points(), {"threshold": 0.6}, "returns a number and no class"),
        (points().predict, {}, "must return probabilities.*approve="),
        (line(), {"approve": (620, None)}, "probability of class 1.*not 620"),
        (lambda people: expit(people["x"]), {"approve": (None, 8)}, "Write 8% as 0.08"),
        (line(), {"approve": 0.08}, "a pair"),
        (line(), {"approve": (None, None)}, "at least one end"),
        (line(), {"approve": (0.6, 0.2)}, "above its high end"),
        (line(), {"approve": (None, 0.1), "threshold": 0.9}, "not both"),
        (line(), {"approve": (0.9, None), "favourable": 0}, "does not favour class 0"),
        (line().predict, {"approve": (None, 0.1)}, "gives classes"),
        (line(kind=LinearSVC), {"approve": (0.9, None)}, "decision_function"),
        (line(), {"threshold": [0.5]}, "1 values for 2 people"),
        (line(), {"threshold": pd.Series({"ann": 0.5})}, "labelled 'bo'"),
        (line(), {"threshold": "regoin"}, "Did you mean 'region'"),
        (line(), {"output": "probabilty"}, "Did you mean 'probability'"),
        (line(), {"output": "number"}, "returns a logit"),
        (
            MultiOutputClassifier(LogisticRegression()).fit(LINE, np.c_[LINE > 0, LINE > 1]),
            {},
            "several outcomes",
        ),
    ],
)
def test_what_can_be_read_in_two_ways_or_in_none_is_an_error(model, settings, message):
    with pytest.raises(ValueError, match=message):
        targets(model, **settings)


def test_the_method_that_was_asked_for_runs_or_there_is_an_error():
    huber = line(kind=lambda: SGDClassifier("modified_huber"))
    advice = er.advise(huber, PEOPLE[:1], NOISY, method="wachter")
    assert advice.targets["x"].item() == pytest.approx(0, abs=0.1)  # `certified` would add 0.67
    assert advice.summary["invalidation_bound"].isna().all() and advice.reading.solver is None
    with pytest.raises(
        ValueError, match=r"Wachter needs the model's gradient.*no reader for Cautious"
    ):
        er.advise(line(kind=Cautious), PEOPLE, NOISY, method="wachter")


def test_a_booster_with_a_raw_objective_can_be_read_as_log_odds():
    model = XGBClassifier(objective="binary:logitraw", n_estimators=9, n_jobs=1)
    model.fit(LINE, LINE["x"] > 1)
    with pytest.raises(ValueError, match="set output to 'logit'"):
        targets(model)
    advice = er.advise(model, PEOPLE, EXACT, output="logit")
    assert advice.targets["x"].tolist() == near(1, 5, by=0.1)
    assert "taking its output for log-odds" in advice.reading.approval


@pytest.mark.heavy
def test_statsmodels_turns_a_boolean_round_and_drops_an_offset():
    import statsmodels.api as sm
    import statsmodels.formula.api as smf

    data = LINE.assign(bad=LINE["x"] + np.random.default_rng(0).logistic(size=len(LINE)) > 0)
    flags, numbers = (
        smf.glm("bad ~ x", table, family=sm.families.Binomial()).fit()
        for table in (data, data.astype({"bad": int}))
    )
    assert targets(flags, approve=(None, 0.1)) == targets(numbers, approve=(None, 0.1))
    with pytest.raises(ValueError, match="fitted with an offset"):
        targets(sm.Logit(data["bad"], LINE, offset=LINE["x"] / 2).fit(disp=0))

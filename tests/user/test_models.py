"""Models as users have them, beside the zoo of tests/models."""

import numpy as np
import pytest
import torch
from lightgbm import LGBMClassifier
from sklearn import preprocessing as steps
from sklearn.base import BaseEstimator
from sklearn.calibration import CalibratedClassifierCV
from sklearn.compose import ColumnTransformer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.svm import LinearSVC
from torch import nn
from user import lending
from user.lending import LABELS, NUMBERS, RULES, TRAIN, features, fit, found, model, refused
from xgboost import XGBClassifier

import expect_recourse as er

NUMBER_RULES = {name: RULES[name] for name in ("income", "debt")}


def xgboost(**settings):
    return XGBClassifier(n_estimators=15, max_depth=4, n_jobs=1, **settings)


def lightgbm():
    return LGBMClassifier(n_estimators=15, n_jobs=1, verbose=-1)


def _check(lender, score=None, people=TRAIN, rules=RULES, **settings):
    score = score or lender
    applicants = refused(score, 3, people)
    advice = er.advise(lender, applicants, er.Features.from_data(people, rules), **settings)
    assert found(advice).any()
    plans = advice.targets[found(advice)]
    assert (lending.scores(score, plans) > 0.5).all()
    assert lending.failure_rates(score, plans).max() <= 0.115
    return advice


def test_a_function():
    first = _check(lending.true_score)
    second = _check(lambda people: 1 - lending.true_score(people), lending.true_score, favourable=0)
    assert first.targets.equals(second.targets)


def test_a_curved_step_makes_a_model_additive_unless_its_column_is_frozen():
    def lender(curved):
        parts = [
            ("log", steps.FunctionTransformer(np.log), [curved]),
            ("levels", steps.OneHotEncoder(), slice("housing", "degree")),
        ]
        preprocessing = ColumnTransformer(parts, remainder=steps.StandardScaler())
        return make_pipeline(preprocessing, LogisticRegression()).fit(TRAIN, LABELS)

    assert _check(lender("income")).reading.kind == "additive"
    assert _check(lender("age")).reading.kind == "linear"


def test_a_model_whose_method_was_replaced_is_called_as_it_is():
    lender = fit(LogisticRegression())
    honest = lender.predict_proba
    lender.predict_proba = lambda people: honest(people.assign(income=people["income"] * 0.8))
    assert _check(lender, threshold=0.5).reading.kind == "called"
    people = refused(lender, 3)
    targets = people.assign(income=6000)
    rates = er.audit(lender, people, targets, features(), threshold=0.5, draws=4000)["invalidation"]
    np.testing.assert_allclose(rates, lending.failure_rates(lender, targets), atol=0.04)


def test_a_classifier_without_probabilities():
    lender = fit(LinearSVC())
    _check(lender, lambda people: (lender.decision_function(people) > 0).astype(float))


def test_an_estimator_fitted_on_an_array():
    lender = make_pipeline(steps.StandardScaler(), LogisticRegression())
    lender.fit(TRAIN[NUMBERS].to_numpy(), LABELS)
    _check(lender, lambda p: lender.predict_proba(p.to_numpy())[:, 1], TRAIN[NUMBERS], NUMBER_RULES)


def test_bare_boosters():
    people = TRAIN[NUMBERS].rename(columns={"age": "age in years"})
    trees = xgboost().fit(people, LABELS)
    _check(trees.get_booster(), trees, people, NUMBER_RULES)
    trees = lightgbm().fit(people, LABELS)
    _check(trees.booster_, trees, people, NUMBER_RULES)


def test_boosted_trees_with_categories_of_their_own():
    people = TRAIN.astype({"housing": "category", "degree": "category"})
    advice = _check(lightgbm().fit(people, LABELS), people=people)
    assert advice.targets.dtypes.equals(people.dtypes)


class Squashed(nn.Module):
    def __init__(self, first):
        super().__init__()
        self.first, self.dropout = first, nn.Dropout()

    def forward(self, inputs):
        return torch.sigmoid(self.dropout(self.first(inputs))).squeeze(-1)


@pytest.mark.parametrize("form", ["one logit", "two logits", "sigmoid", "softmax", "custom"])
def test_torch_modules(form):
    weight, bias = torch.tensor([[1 / 700, -4, 0, 0.5, -0.5]]), torch.tensor([-8.5])
    one, two = nn.Linear(5, 1), nn.Linear(5, 2)
    one.load_state_dict({"weight": weight, "bias": bias})
    two.load_state_dict(
        {"weight": torch.cat([-weight, weight]) / 2, "bias": torch.cat([-bias, bias]) / 2}
    )
    module = {
        "one logit": one,
        "two logits": nn.Sequential(two),
        "sigmoid": nn.Sequential(one, nn.Dropout(), nn.Sigmoid()),
        "softmax": nn.Sequential(two, nn.Softmax(1)),
        "custom": Squashed(one),
    }[form]

    def score(people):
        return torch.sigmoid(torch.tensor(people.to_numpy()).float() @ weight[0] + bias).numpy()

    advice = _check(module, score, TRAIN[NUMBERS], NUMBER_RULES)
    assert advice.reading.kind == "linear"
    np.testing.assert_allclose(advice.summary["score_after"], score(advice.targets), atol=1e-5)
    assert module.training
    assert all(parameter.grad is None for parameter in module.parameters())


@pytest.mark.parametrize(
    ("lender", "settings", "message"),
    [
        (lambda people: people["income"], {}, "must return probabilities"),
        (lambda people: [0.5], {}, "returned the shape"),
        (lambda people: people["salary"], {}, "fails even on a typical row.*salary"),
        (LogisticRegression(), {}, "not fitted"),
        ("model.pkl", {}, "no model that can be called"),
        (lending.true_score, {"favourable": "good"}, "no class 'good'"),
        (lending.true_score, {"threshold": 70}, "threshold is a probability"),
        (lending.true_score, {"max_invalidation": 10}, "max_invalidation cannot be 10"),
        (lending.true_score, {"device": "abacus"}, "device cannot be"),
        (lending.true_score, {"method": "certifed"}, "Did you mean 'certified'"),
    ],
)
def test_what_cannot_work_says_why(lender, settings, message):
    with pytest.raises((ValueError, TypeError), match=message):
        er.advise(lender, TRAIN.head(3), features(), **settings)


def test_numbers_that_the_model_reads_as_levels():
    encoder = ColumnTransformer(
        [("a", steps.OneHotEncoder(handle_unknown="ignore"), ["dependents"])]
    )
    lender = make_pipeline(encoder, LogisticRegression()).fit(TRAIN, LABELS)
    people = TRAIN[TRAIN["dependents"] == 4].head(2)
    with pytest.raises(ValueError, match="reads column 'dependents' as a category"):
        er.advise(lender, people, features(["dependents"]), threshold=0.6)
    advice = er.advise(lender, people, features({"dependents": {"levels": [0]}}), threshold=0.6)
    assert advice.targets["dependents"].tolist() == [0, 0]
    assert advice.targets.dtypes.equals(people.dtypes)


def test_a_row_on_which_a_function_fails():
    def fussy(people):
        if (people["age"] == 99).any():
            raise ArithmeticError("too old")
        return lending.true_score(people).mask(people["age"] == 98)

    people = TRAIN.head(3).assign(age=[99, 98, 40], income=9000)
    summary = er.advise(fussy, people, features()).summary
    assert summary["status"].tolist() == ["invalid_input", "invalid_input", "already_approved"]
    assert "too old" in summary["reason"][0]


class Ratio(BaseEstimator):
    def fit(self, people, labels=None):
        return self

    def transform(self, people):
        return np.c_[people["income"] / 1000 / (1 + people["debt"]), people["schooling"]]


def test_a_pipeline_that_starts_with_a_step_of_the_users_own():
    _check(make_pipeline(Ratio(), LogisticRegression()).fit(TRAIN, LABELS))


def test_a_pipeline_inside_another_estimator():
    _check(CalibratedClassifierCV(model(), cv=2).fit(TRAIN, LABELS))


@pytest.mark.parametrize("unknown", ["error", "ignore"])
def test_nobody_is_sent_to_a_level_that_the_model_never_saw(unknown):
    seen = TRAIN["housing"] != "family"
    encoder = steps.OneHotEncoder(handle_unknown=unknown)
    lender = fit(LogisticRegression(), None, encoder, TRAIN[seen], LABELS[seen])
    people = refused(lender, 20, TRAIN[TRAIN["housing"] == "rent"])
    rules = features(RULES | {"housing": {"cost": 0.01}})
    assert set(er.advise(lender, people, rules).targets["housing"]) == {"own"}


@pytest.mark.heavy
@pytest.mark.parametrize("one_hot_max_size", [2, 10])
@pytest.mark.parametrize(("column", "prefix"), [("housing", "iO"), ("degree", "HS-")])
def test_a_level_that_catboost_knows_in_another_case_is_an_error(column, prefix, one_hot_max_size):
    from catboost import CatBoostClassifier

    train = TRAIN.assign(**{column: prefix + TRAIN[column]})
    settings = {"verbose": 0, "allow_writing_files": False, "one_hot_max_size": one_hot_max_size}
    lender = CatBoostClassifier(60, cat_features=["housing", "degree"], **settings)
    lender, people = lender.fit(train, LABELS), train.head(12)
    rules = er.Features.from_data(None, {"income": {"min": 0, "max": 9000, "step": 50}})
    typed = people.assign(**{column: people[column].str.lower()})
    with pytest.raises(ValueError, match=f"'{column}' the model knows '{prefix}.*would take"):
        er.advise(lender, typed, rules)
    mended = er.advise(lender, typed, er.Features.from_data(train, ["income"]))
    assert np.allclose(mended.summary["score_before"], lender.predict_proba(people)[:, 1])
    new = people.assign(**{column: ["Tent", *people[column][1:]]})
    scores = er.advise(lender, new, rules).summary["score_before"]
    assert np.allclose(scores, lender.predict_proba(new)[:, 1])

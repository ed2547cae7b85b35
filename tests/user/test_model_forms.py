"""Models whose outputs or inputs are not what their type suggests."""

import lightgbm
import numpy as np
import pandas as pd
import pytest
import torch
import xgboost
from scipy.special import expit
from sklearn.compose import make_column_transformer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler
from user.lending import LABELS, RULES, TRAIN, failure_rates, found, refused, scores

import expect_recourse as er
from expect_recourse.user.readers.files import load_model

TWO = TRAIN[["income", "debt"]]
TWO_RULES = {name: RULES[name] for name in TWO}


class Ending(torch.nn.Module):
    def __init__(self, last):
        super().__init__()
        self.last = last

    def forward(self, rows):
        return self.last((rows[:, :1] - 4000) / 700 - 4 * (rows[:, 1:] - 0.5))


def ending_scores(people):
    return expit((people["income"] - 4000) / 700 - 4 * (people["debt"] - 0.5))


@pytest.mark.parametrize(
    "last",
    [
        lambda z: z,
        lambda z: 1 - (-z).sigmoid(),
        lambda z: z.sigmoid().clamp(1e-6, 1 - 1e-6),
        lambda z: z.sigmoid().detach(),
        lambda z: torch.stack([z.sigmoid(), z.sigmoid()]).mean(0),
        lambda z: torch.cat([1 - z.sigmoid(), z.sigmoid()], 1),
    ],
)
def test_a_modules_probabilities_are_not_taken_for_logits(last):
    people = refused(ending_scores, 2, TWO)
    advice = er.advise(Ending(last), people, er.Features.from_data(TWO, TWO_RULES))
    assert found(advice).all()
    np.testing.assert_allclose(advice.summary["score_before"], ending_scores(people), atol=1e-5)
    assert failure_rates(ending_scores, advice.targets).max() < 0.115


def test_a_sigmoid_is_seen_in_inference_mode():
    people, rules = TWO.head(3), er.Features.from_data(TWO, TWO_RULES)
    with torch.inference_mode():
        report = er.audit(Ending(lambda z: (z / 20).sigmoid()), people, people, rules, draws=10)
    odds = (1 / ending_scores(people) - 1) ** (1 / 20)
    np.testing.assert_allclose(report["score"], 1 / (1 + odds), atol=1e-5)


def test_a_module_that_returns_several_things_is_told_so():
    with pytest.raises(ValueError, match="returned a tuple"):
        er.advise(Ending(lambda z: (z, z)), TWO.head(1), er.Features.from_data(TWO, TWO_RULES))


@pytest.mark.parametrize("saved", [False, True])
@pytest.mark.parametrize("library", ["xgboost", "lightgbm"])
def test_native_categories_may_come_as_text_and_numbers(library, saved, tmp_path):
    dtypes = {
        "housing": "category",
        "degree": pd.CategoricalDtype(["school", "none", "college"]),
        "dependents": "category",
    }
    train = TRAIN.astype(dtypes)
    if library == "xgboost":
        fitted = xgboost.XGBClassifier(n_estimators=8, enable_categorical=True, n_jobs=1)
        fitted.fit(train, LABELS).save_model(path := tmp_path / "model.json")
    else:
        fitted = lightgbm.LGBMClassifier(n_estimators=8, learning_rate=0.4, n_jobs=1, verbose=-1)
        fitted.fit(train, LABELS).booster_.save_model(path := tmp_path / "model.txt")

    def lender(people):
        return scores(fitted, people.astype(train.dtypes[list(dtypes)].to_dict()))

    people = refused(lender, 4).copy()
    people.iloc[3, people.columns.get_loc("housing")] = "boat"
    rules = er.Features.from_data(TRAIN, RULES)
    advice = er.advise(load_model(path) if saved else fitted, people, rules)
    # LightGBM reads an unseen level as empty. XGBoost would take this one for "family".
    assert ("housing is 'boat'" in advice.summary["reason"].iloc[3]) == (library == "xgboost")
    assert advice.targets.dtypes.equals(people.dtypes)
    advice = advice.take(range(3))
    assert found(advice).all()
    np.testing.assert_allclose(advice.summary["score_before"], lender(people[:3]), atol=1e-6)
    np.testing.assert_allclose(advice.summary["score_after"], lender(advice.targets), atol=1e-6)
    assert failure_rates(lender, advice.targets).max() < 0.115


def test_xgboost_with_accents_in_its_levels():
    housing = TRAIN["housing"].replace({"own": "château"}).astype("category")
    train = TWO.assign(housing=housing)
    fitted = xgboost.XGBClassifier(n_estimators=8, enable_categorical=True, n_jobs=1)
    fitted.fit(train, LABELS)
    people = train.groupby("housing").head(1)
    report = er.audit(fitted, people, people, er.Features.from_data(train, TWO_RULES), draws=10)
    np.testing.assert_allclose(report["score"], scores(fitted, people), atol=1e-6)


def test_codes_that_the_model_knows_as_text_may_come_as_numbers():
    def fitted_on(codes):
        encoding = make_column_transformer(
            (StandardScaler(), list(TWO)), (OneHotEncoder(handle_unknown="ignore"), ["dependents"])
        )
        train = TWO.assign(dependents=codes)
        return make_pipeline(encoding, LogisticRegression()).fit(train, LABELS)

    rules, codes = er.Features.from_data(TRAIN, TWO_RULES), TRAIN["dependents"].astype(str)
    lender = fitted_on(codes)
    advice = er.advise(lender, TRAIN.head(8), rules)
    assert found(advice).any()
    expected = scores(lender, advice.targets.astype({"dependents": str}))
    np.testing.assert_allclose(advice.summary["score_after"], expected)
    padded = fitted_on("0" + codes)
    np.testing.assert_allclose(
        er.advise(padded, TRAIN.head(8), rules).summary["score_after"], expected
    )

"""Four tables in raw units, with models and rules as an analyst has them."""

import time
import warnings
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from lightgbm import LGBMClassifier
from scipy.special import expit
from sklearn.calibration import CalibratedClassifierCV
from sklearn.compose import make_column_transformer
from sklearn.ensemble import HistGradientBoostingClassifier, RandomForestClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import train_test_split
from sklearn.neural_network import MLPClassifier
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import KBinsDiscretizer, OneHotEncoder, OrdinalEncoder, StandardScaler
from xgboost import XGBClassifier

import expect_recourse as er
from expect_recourse.paper.data.datasets import german

DATASETS = ("adult", "gmc")
MODELS = ("lr", "mlp", "trees")
KINDS = (
    *(*MODELS, "deep", "categories", "scorecard"),
    *("calibrated lr", "calibrated trees", "catboost", "ebm"),
)
RATE = 0.1

# Only rules that dice-ml can be given too: ranges, directions, whole numbers and levels.
RULES = {
    "adult": {
        "education-num": {"direction": "up"},
        "hours-per-week": {"min": 10, "max": 60},
        "capital-gain": {"direction": "up", "max": 15_000},
        "occupation": {},
        "workclass": {"levels": ["Private", "Self-emp-inc", "Local-gov", "Federal-gov"]},
    },
    "gmc": {
        "RevolvingUtilizationOfUnsecuredLines": {"direction": "down"},
        "DebtRatio": {"direction": "down"},
        "MonthlyIncome": {"direction": "up", "max": 20_000},
        "NumberOfOpenCreditLinesAndLoans": {"max": 20},
        "NumberRealEstateLoansOrLines": {"direction": "down"},
    },
    "german": {
        "months": {"min": 6, "max": 60},
        "amount": {"direction": "down"},
        "burden": {"direction": "down"},
        "checking": {},
        "savings": {},
        "guarantor": {},
    },
    "wide": {f"x{j}": {} for j in range(20)},
}
# A lender refuses long before default is more likely than not.
THRESHOLDS = {"adult": 0.5, "gmc": 0.9, "german": 0.75, "wide": 0.7}


@dataclass(frozen=True)
class Case:
    dataset: str
    name: str
    model: Any
    train: pd.DataFrame
    refused: pd.DataFrame
    """The test rows that the model refuses, in random order."""
    features: er.Features
    threshold: float
    labels: pd.Series
    """The training rows' outcomes."""

    def without_noise(self) -> "Case":
        rules = {
            name: rule | {"noise": 0} if self.train[name].dtype.kind in "if" else rule
            for name, rule in RULES[self.dataset].items()
        }
        return replace(self, features=er.Features.from_data(self.train, rules))

    def crowd(self, rows: int) -> pd.DataFrame:
        """The refused rows, repeated where there are too few. Nothing is cached between rows."""
        return self.refused.iloc[np.arange(rows) % len(self.refused)].reset_index(drop=True)

    def refits(self, count: int, seed: int) -> list[Pipeline]:
        with warnings.catch_warnings(action="ignore"):
            return er.retrain(self.model, self.train, self.labels, count, seed)

    def advise(self, people: pd.DataFrame, rate: float = RATE, **settings: object) -> er.Advice:
        return er.advise(
            self.model, people, self.features, rate, threshold=self.threshold, **settings
        )

    def audit(self, people: pd.DataFrame, targets: pd.DataFrame) -> pd.DataFrame:
        return er.audit(self.model, people, targets, self.features, threshold=self.threshold)

    def scores(self, table: pd.DataFrame) -> np.ndarray:
        return self.model.predict_proba(table)[:, 1]


def milliseconds(job: Callable[[], Any], rows: int = 1) -> tuple[Any, float]:
    """Its result, and its time for each row."""
    start = time.perf_counter()
    return job(), 1e3 * (time.perf_counter() - start) / rows


def build(dataset: str, name: str, raw: Path, threshold: float | None = None) -> Case:
    table, favourable = _TABLES[dataset](raw)
    train, test, labels, _ = train_test_split(table, favourable.astype(int), random_state=0)
    with warnings.catch_warnings(action="ignore"):  # of early stops, and of bins that coincide
        model = _model(name, train).fit(train, labels)
    threshold = threshold or THRESHOLDS[dataset]
    refused = test[model.predict_proba(test)[:, 1] <= threshold]
    features = er.Features.from_data(train, RULES[dataset])
    return Case(dataset, name, model, train, refused, features, threshold, labels)


def _model(name: str, table: pd.DataFrame) -> Any:
    numbers = list(table.select_dtypes("number"))
    levels = [column for column in table if column not in numbers]

    def after(numeric: Any, estimator: Any, coder: Any = None) -> Pipeline:
        coder = coder or OneHotEncoder(sparse_output=False)
        return make_pipeline(
            make_column_transformer((numeric, numbers), (coder, levels)), estimator
        )

    boosting = partial(HistGradientBoostingClassifier, early_stopping=False, random_state=0)
    network = partial(MLPClassifier, max_iter=20, random_state=0)
    linear = LogisticRegression(max_iter=500)
    match name:
        case "lr":
            return after(StandardScaler(), linear)
        case "mlp":
            return after(StandardScaler(), network((50,)))
        case "deep":
            return after(StandardScaler(), network((64, 64, 64)))
        case "trees":
            return after(StandardScaler(), boosting())
        case "xgboost":
            return after("passthrough", XGBClassifier(n_jobs=1))
        case "lightgbm":
            return after("passthrough", LGBMClassifier(n_jobs=1, verbose=-1))
        case "forest":
            forest = RandomForestClassifier(max_depth=8, min_samples_leaf=5, random_state=0)
            return after("passthrough", forest)
        case "categories":
            trees = boosting(categorical_features=list(range(len(numbers), table.shape[1])))
            return after("passthrough", trees, OrdinalEncoder())
        case "scorecard":
            bins = KBinsDiscretizer(10, encode="onehot-dense", quantile_method="linear")
            return after(bins, linear)
        case "calibrated lr":
            return after(StandardScaler(), CalibratedClassifierCV(linear))
        case "calibrated trees":
            return after(StandardScaler(), CalibratedClassifierCV(boosting(), method="isotonic"))
        case "catboost":
            from catboost import CatBoostClassifier

            quiet = {"verbose": False, "allow_writing_files": False}
            return CatBoostClassifier(300, cat_features=levels, **quiet)
        case "ebm":
            from interpret.glassbox import ExplainableBoostingClassifier

            return ExplainableBoostingClassifier(outer_bags=2, max_rounds=300, n_jobs=1)
    raise ValueError(name)


def _adult(raw: Path) -> tuple[pd.DataFrame, pd.Series]:
    names = (
        "age workclass fnlwgt education education-num marital-status occupation relationship race "
        "sex capital-gain capital-loss hours-per-week native-country income"
    )
    table = pd.read_csv(
        raw / "adult.data", names=names.split(), skipinitialspace=True, na_values="?"
    )
    table = table.drop(columns=["fnlwgt", "education", "native-country"]).dropna()
    return table, table.pop("income") == ">50K"


def _gmc(raw: Path) -> tuple[pd.DataFrame, pd.Series]:
    table = pd.read_csv(raw / "creditscoring1.csv.gz", index_col=0).dropna()
    # Beyond these, the values are codes or errors of entry.
    table = table.query(
        "RevolvingUtilizationOfUnsecuredLines <= 2 and DebtRatio <= 5 "
        "and NumberOfTimes90DaysLate < 90 and MonthlyIncome <= 50_000"
    ).copy()
    return table, table.pop("SeriousDlqin2yrs") == 0


def _wide(_: Path) -> tuple[pd.DataFrame, pd.Series]:
    """Generated, in the shape of a credit bureau's file: correlated counts, shares and amounts."""
    random = np.random.default_rng(0)
    hidden = random.normal(size=(10_000, 4)) @ random.normal(0, 0.4, (4, 24))
    hidden += random.normal(size=hidden.shape)
    kinds = (
        np.exp(1 + hidden / 2).round(),
        (100 * expit(hidden)).round(),
        np.exp(hidden / 2).round(3),
    )
    table = pd.DataFrame({f"x{j}": kinds[j % 3][:, j] for j in range(24)})
    score = np.tanh(hidden) @ (random.choice([-1, 1], 24) * random.exponential(0.4, 24))
    score += 0.3 * (hidden[:, :4] * hidden[:, 4:8]).clip(-2, 2).sum(1)
    return table, pd.Series(random.logistic(size=len(score)) < score)


_TABLES = {
    "adult": _adult,
    "gmc": _gmc,
    "german": lambda raw: german(raw / "german.data"),
    "wide": _wide,
}

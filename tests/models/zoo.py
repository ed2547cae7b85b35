"""Fitted models as lenders have them, each with its own answer in its own library's terms."""

import warnings
from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np
import pandas as pd
import pytest
import torch
from lightgbm import LGBMClassifier, LGBMRegressor
from scipy.special import softmax
from sklearn import ensemble, linear_model, svm
from sklearn import preprocessing as steps
from sklearn.calibration import CalibratedClassifierCV
from sklearn.compose import ColumnTransformer, make_column_transformer
from sklearn.decomposition import PCA
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.frozen import FrozenEstimator
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import (
    FixedThresholdClassifier,
    GridSearchCV,
    TunedThresholdClassifierCV,
)
from sklearn.naive_bayes import GaussianNB
from sklearn.neural_network import MLPClassifier, MLPRegressor
from sklearn.pipeline import make_pipeline
from sklearn.tree import DecisionTreeClassifier
from torch import nn
from user.lending import CATEGORIES, LABELS, NUMBERS, RULES, TRAIN, fit, true_score
from xgboost import XGBClassifier, XGBRegressor

GAPPY = TRAIN.assign(
    income=TRAIN["income"].mask(TRAIN.index % 7 == 0), age=TRAIN["age"].mask(TRAIN.index % 5 == 0)
)
NATIVE = GAPPY.astype(dict.fromkeys([*CATEGORIES, "dependents"], "category"))
YEARS = {"schooling": pd.CategoricalDtype(range(8, 19), ordered=True)}
GRADES = np.digitize(true_score(TRAIN), [0.3, 0.7])
POINTS = 600 + 40 * np.log(true_score(TRAIN) / (1 - true_score(TRAIN)))
SCALED = TRAIN[NUMBERS].mean().to_numpy(), TRAIN[NUMBERS].std().to_numpy()


@dataclass
class Entry:
    model: object
    answer: Callable
    """From a table to the score that decides, and who is approved."""
    table: pd.DataFrame = field(default_factory=lambda: TRAIN)
    settings: dict = field(default_factory=dict)

    @property
    def rules(self):
        rules = RULES | {"housing": {"cost": 2}}
        return {name: rule for name, rule in rules.items() if name in self.table}


BUILDERS, MODELS = {}, []


def add(name, kind, build, heavy=False):
    BUILDERS[name] = build
    MODELS.append(pytest.param(name, kind, id=name, marks=[pytest.mark.heavy] * heavy))


def member(kind, heavy=False):
    return lambda build: add(build.__name__.replace("_", " "), kind, build, heavy)


def built(name):
    with warnings.catch_warnings(action="ignore"):  # the small fits do not converge
        return BUILDERS[name]()


def predicts(model, table=TRAIN, favourable=1, by="predict_proba", **settings):
    """Approved is what `predict` says."""
    place = list(model.classes_).index(favourable)

    def answer(people):
        output = getattr(model, by)(people)
        if by == "decision_function":
            output = softmax(np.c_[0 * output, output] if output.ndim == 1 else output, 1)
        return output[:, place], np.ravel(model.predict(people)) == favourable

    return Entry(
        model, answer, table, settings | ({} if favourable == 1 else {"favourable": favourable})
    )


def within(model, number, low, high, table=TRAIN, **settings):
    def answer(people):
        value = np.asarray(number(people), float)
        return value, (value >= (-np.inf if low is None else low)) & (value <= (high or np.inf))

    return Entry(model, answer, table, settings | {"approve": (low, high)})


def above(model, probability, table=TRAIN, **settings):
    def answer(people):
        value = np.asarray(probability(people), float)
        return value, value > settings.get("threshold", 0.5)

    return Entry(model, answer, table, settings)


def decides(model, **options):
    return predicts(model, by="decision_function", **options)


def second(model):
    return lambda people: model.predict_proba(people)[:, 1]


def xgboost(kind=XGBClassifier, **settings):
    return kind(n_estimators=12, max_depth=4, n_jobs=1, **settings)


def lightgbm(kind=LGBMClassifier, **settings):
    return kind(n_estimators=12, learning_rate=0.3, n_jobs=1, verbose=-1, **settings)


def histogram(kind=ensemble.HistGradientBoostingClassifier, **settings):
    return kind(max_iter=12, learning_rate=0.3, **settings)


def perceptron(kind=MLPClassifier, layers=(8,), **settings):
    return kind(
        hidden_layer_sizes=layers, learning_rate_init=0.02, max_iter=20, random_state=0, **settings
    )


def forest():
    return ensemble.RandomForestClassifier(10, min_samples_leaf=3, random_state=0)


def logistic(numbers, table=TRAIN):
    return predicts(fit(LogisticRegression(max_iter=300), numbers, train=table), table)


def imputed(*rest):
    return make_pipeline(SimpleImputer(), *rest)


def bins(**settings):
    return steps.KBinsDiscretizer(8, strategy="uniform", **settings)


for _name, _build in {
    "logistic regression": lambda: predicts(fit(LogisticRegression())),
    "min-max and ordinal": lambda: predicts(
        fit(LogisticRegression(), steps.MinMaxScaler(), steps.OrdinalEncoder())
    ),
    "pca, sparse": lambda: predicts(
        fit(
            LogisticRegression(),
            make_pipeline(steps.RobustScaler(), PCA(5)),
            steps.OneHotEncoder(drop="first"),
            sparse_threshold=1,
        )
    ),
    "imputed": lambda: logistic(imputed(steps.StandardScaler()), GAPPY),
    "labels in words": lambda: predicts(
        fit(LogisticRegression(), labels=np.where(LABELS, "granted", "refused")),
        favourable="granted",
    ),
    "three grades, the middle wanted": lambda: decides(
        fit(LogisticRegression(), labels=GRADES + 5), favourable=6
    ),
    "discriminant": lambda: predicts(fit(LinearDiscriminantAnalysis())),
    "ridge classifier": lambda: decides(fit(linear_model.RidgeClassifier())),
    "linear svc": lambda: decides(fit(svm.LinearSVC())),
    "svc with a linear kernel": lambda: decides(fit(svm.SVC(kernel="linear"))),
    "modified huber": lambda: above(
        model := fit(linear_model.SGDClassifier("modified_huber", alpha=0.05, random_state=0)),
        second(model),
        threshold=0.8,
    ),
    "default below a cut-off": lambda: within(
        model := fit(LogisticRegression(), labels=1 - LABELS), second(model), None, 0.08
    ),
    "points of a regressor": lambda: within(
        model := fit(linear_model.Ridge(), labels=POINTS), model.predict, 620, None
    ),
    "a regressor's range": lambda: within(
        model := fit(linear_model.LinearRegression(), labels=POINTS), model.predict, 620, 720
    ),
    "poisson": lambda: within(
        model := fit(linear_model.PoissonRegressor(), labels=np.exp((600 - POINTS) / 150)),
        model.predict,
        None,
        0.9,
    ),
    "a bound decision function": lambda: within(
        (model := fit(svm.LinearSVC())).decision_function, model.decision_function, 0.7, None
    ),
    "grid search": lambda: predicts(
        GridSearchCV(fit(LogisticRegression()), {"logisticregression__C": [1]}, cv=2).fit(
            TRAIN, LABELS
        )
    ),
    "tuned cut-off": lambda: predicts(
        fit(TunedThresholdClassifierCV(LogisticRegression(), scoring="f1", cv=2))
    ),
    "fixed cut-off on default": lambda: predicts(
        fit(FixedThresholdClassifier(LogisticRegression(), threshold=0.2), labels=1 - LABELS),
        favourable=0,
    ),
    "cut-off on the decision scale": lambda: decides(
        fit(
            FixedThresholdClassifier(
                LogisticRegression(), threshold=2, response_method="decision_function"
            )
        )
    ),
    "five calibrated members": lambda: predicts(fit(CalibratedClassifierCV(svm.LinearSVC()))),
    "isotonic, around a pipeline": lambda: predicts(
        CalibratedClassifierCV(FrozenEstimator(fit(LogisticRegression())), method="isotonic").fit(
            TRAIN, LABELS
        )
    ),
    "calibrated grades": lambda: predicts(
        fit(CalibratedClassifierCV(LogisticRegression(), cv=2), labels=GRADES), favourable=2
    ),
}.items():
    add(_name, "linear", _build)

for _name, _build in {
    "bins": lambda: logistic(bins()),
    "bins after a scaler": lambda: logistic(imputed(steps.StandardScaler(), bins()), GAPPY),
    "splines": lambda: logistic(imputed(steps.SplineTransformer()), GAPPY),
    "logarithms": lambda: logistic(
        make_pipeline(steps.FunctionTransformer(np.log1p), steps.StandardScaler())
    ),
    "power transform": lambda: logistic(steps.PowerTransformer()),
    "quantiles": lambda: logistic(steps.QuantileTransformer(n_quantiles=50)),
    "clipped min-max": lambda: logistic(steps.MinMaxScaler(clip=True)),
    "calibrated bins": lambda: predicts(
        CalibratedClassifierCV(fit(LogisticRegression(), bins()), cv=2).fit(TRAIN, LABELS)
    ),
}.items():
    add(_name, "additive", _build)

for _name, _build in {
    "one tree": lambda: predicts(
        fit(DecisionTreeClassifier(min_samples_leaf=20, random_state=0), train=GAPPY), GAPPY
    ),
    "forest": lambda: predicts(fit(forest(), "passthrough", train=GAPPY), GAPPY),
    "forest of three grades": lambda: predicts(fit(forest(), labels=GRADES), favourable=2),
    "forest whose votes tie the cut-off": lambda: predicts(
        fit(
            FixedThresholdClassifier(
                ensemble.ExtraTreesClassifier(8, random_state=0), threshold=0.5
            )
        )
    ),
    "forest whose ties go to class 0": lambda: predicts(
        fit(ensemble.ExtraTreesClassifier(4, random_state=0), labels=1 - LABELS), favourable=0
    ),
    "forest whose grades tie": lambda: predicts(
        fit(ensemble.ExtraTreesClassifier(4, random_state=0), labels=2 - GRADES), favourable=0
    ),
    "lightgbm, an ordered category of numbers": lambda: predicts(
        lightgbm().fit(TRAIN[NUMBERS].astype(YEARS), LABELS), TRAIN[NUMBERS].astype(YEARS)
    ),
    "gradient boosting": lambda: predicts(
        fit(ensemble.GradientBoostingClassifier(n_estimators=12, learning_rate=0.4))
    ),
    "histogram": lambda: predicts(fit(histogram(), train=GAPPY), GAPPY),
    "histogram, categories": lambda: predicts(histogram().fit(NATIVE, LABELS), NATIVE),
    "histogram, points": lambda: within(
        model := histogram(ensemble.HistGradientBoostingRegressor).fit(NATIVE, POINTS),
        *(model.predict, 620, None, NATIVE),
    ),
    "xgboost": lambda: predicts(fit(xgboost(), train=GAPPY), GAPPY),
    "xgboost, sparse": lambda: predicts(fit(xgboost(), "passthrough", sparse_threshold=1)),
    "xgboost, categories": lambda: predicts(
        xgboost(enable_categorical=True, max_cat_to_onehot=1).fit(NATIVE, LABELS), NATIVE
    ),
    "xgboost, a mark for gaps": lambda: predicts(
        xgboost(missing=-999).fit(table := GAPPY[NUMBERS].fillna({"age": -999}), LABELS), table
    ),
    "xgboost, dart grades": lambda: predicts(
        fit(xgboost(booster="dart", rate_drop=0.3), labels=GRADES), favourable=2
    ),
    "xgboost, gamma": lambda: within(
        model := fit(xgboost(XGBRegressor, objective="reg:gamma"), labels=POINTS),
        *(model.predict, 620, None),
    ),
    "xgboost booster": lambda: above(
        (model := xgboost().fit(GAPPY[NUMBERS], LABELS)).get_booster(),
        second(model),
        GAPPY[NUMBERS],
    ),
    "lightgbm": lambda: predicts(fit(lightgbm(), "passthrough", train=GAPPY), GAPPY),
    "lightgbm, categories": lambda: predicts(lightgbm().fit(NATIVE, LABELS), NATIVE),
    "lightgbm, zero as missing": lambda: predicts(
        fit(lightgbm(zero_as_missing=True, sigmoid=2), "passthrough")
    ),
    "lightgbm, forest of grades": lambda: predicts(
        lightgbm(boosting_type="rf", subsample=0.5, subsample_freq=1).fit(NATIVE, GRADES), NATIVE, 2
    ),
    "lightgbm booster of points": lambda: within(
        (model := lightgbm(LGBMRegressor).fit(NATIVE, POINTS)).booster_,
        *(model.predict, 620, None, NATIVE),
    ),
    "calibrated lightgbm": lambda: predicts(
        CalibratedClassifierCV(lightgbm(), method="isotonic", cv=2).fit(NATIVE, LABELS), NATIVE
    ),
    "calibrated xgboost under a cut-off": lambda: predicts(
        fit(FixedThresholdClassifier(CalibratedClassifierCV(xgboost(), cv=2), threshold=0.7))
    ),
}.items():
    add(_name, "trees", _build)

for _name, _build in {
    "perceptron": lambda: predicts(fit(perceptron())),
    "deep tanh": lambda: predicts(fit(perceptron(layers=(6, 5), activation="tanh"))),
    "perceptron of grades": lambda: above(
        model := fit(perceptron(), labels=GRADES),
        lambda people: model.predict_proba(people)[:, 2],
        favourable=2,
        threshold=0.7,
    ),
    "perceptron of two labels": lambda: above(
        model := fit(perceptron(), labels=np.c_[TRAIN["age"] > 40, LABELS]), second(model)
    ),
    "perceptron of points": lambda: within(
        model := fit(perceptron(MLPRegressor), labels=POINTS / 100), model.predict, 6.2, None
    ),
}.items():
    add(_name, "network", _build)

for _name, _build in {
    "naive bayes": lambda: predicts(fit(GaussianNB())),
    "svc": lambda: decides(
        fit(svm.SVC(class_weight="balanced"), train=TRAIN[:200], labels=LABELS[:200])
    ),
    "adaboost": lambda: predicts(fit(ensemble.AdaBoostClassifier(n_estimators=8))),
    "interactions": lambda: logistic(
        make_pipeline(steps.StandardScaler(), steps.PolynomialFeatures())
    ),
    "logarithms before trees": lambda: predicts(
        fit(lightgbm(), steps.FunctionTransformer(np.log1p))
    ),
    "lightgbm with linear leaves": lambda: predicts(fit(lightgbm(linear_tree=True))),
    "function": lambda: above(true_score, true_score),
    "function of points": lambda: within(
        points := lambda people: 300 + 500 * true_score(people), points, 620, None
    ),
}.items():
    add(_name, "called", _build)


@member("linear")
def two_column_transformers():
    fill = ColumnTransformer(
        [("gaps", SimpleImputer(), ["age", "income"])],
        remainder="passthrough",
        verbose_feature_names_out=False,
    ).set_output(transform="pandas")
    code = make_column_transformer(
        (steps.OneHotEncoder(), CATEGORIES), remainder=steps.StandardScaler()
    )
    return predicts(make_pipeline(fill, code, LogisticRegression()).fit(GAPPY, LABELS), GAPPY)


@member("additive")
def a_function_of_one_column():
    def band(income):
        return np.c_[np.minimum(income, 5000) / 1000, income == 4000]

    code = make_column_transformer(
        (steps.FunctionTransformer(band), ["income"]),
        (steps.PolynomialFeatures(3), ["debt"]),
        (steps.OneHotEncoder(), CATEGORIES),
        remainder=steps.StandardScaler(),
    )
    return predicts(make_pipeline(code, LogisticRegression(max_iter=300)).fit(TRAIN, LABELS))


class Standardised(nn.Module):
    def __init__(self, *layers):
        super().__init__()
        self.layers = nn.Sequential(*layers)
        for name, values in zip(("mean", "deviation"), SCALED, strict=True):
            self.register_buffer(name, torch.tensor(values).float())

    def forward(self, rows):
        return self.layers((rows - self.mean) / self.deviation)


class Residual(nn.Linear):
    def forward(self, rows):
        return rows + super().forward(rows).relu()


def trained(*layers, loss=nn.functional.binary_cross_entropy_with_logits, labels=LABELS):
    """Left in training mode, as it usually is."""
    module = Standardised(*layers)
    torch.manual_seed(0)
    for part in module.modules():
        getattr(part, "reset_parameters", int)()
    rows, wanted = torch.tensor(TRAIN[NUMBERS].to_numpy()).float(), torch.tensor(np.array(labels))
    optimiser = torch.optim.Adam(module.parameters(), 0.05)
    for _ in range(40):
        optimiser.zero_grad()
        output = module(rows).squeeze(1)
        loss(output, wanted.float() if output.dim() == 1 else wanted).backward()
        optimiser.step()
    return module


def through(module, finish):
    def output(people):
        with torch.no_grad():
            raw = module.eval()(torch.tensor(people.to_numpy()).float())
            module.train()
            return finish(raw).numpy().ravel()

    return output


def of_torch(module, finish=torch.sigmoid, **settings):
    return above(module, through(module, finish), TRAIN[NUMBERS], **settings)


@member("linear")
def torch_linear():
    return of_torch(trained(nn.Linear(5, 3), nn.Linear(3, 1)))


@member("network")
def torch_with_batch_norm_and_dropout():
    first = nn.Linear(5, 8), nn.BatchNorm1d(8), nn.ReLU(), nn.Dropout(0.1)
    rest = (
        nn.Linear(8, 6),
        nn.LeakyReLU(0.1, True),
        nn.BatchNorm1d(6),
        nn.Linear(6, 1),
        nn.Sigmoid(),
    )
    return of_torch(trained(*first, *rest, loss=nn.functional.binary_cross_entropy), torch.clone)


@member("network")
def torch_with_log_softmax():
    layers = (
        nn.Linear(5, 8),
        nn.ELU(),
        nn.Linear(8, 8),
        nn.Tanh(),
        nn.Linear(8, 2),
        nn.LogSoftmax(1),
    )
    module = trained(*layers, loss=nn.functional.nll_loss, labels=1 - LABELS)
    return of_torch(module, lambda logs: logs[:, 0].exp(), favourable=0, threshold=0.7)


@member("module")
def torch_with_gelu():
    return of_torch(trained(nn.Linear(5, 8), nn.GELU(), nn.Linear(8, 1)))


@member("module")
def torch_with_a_skip():
    module = trained(Residual(5, 5), nn.Linear(5, 1), labels=1 - LABELS)
    output = through(module, torch.sigmoid)
    return within(module, output, None, 0.2, TRAIN[NUMBERS], output="logit")

"""The zoo's models from libraries that only `make test-libraries` installs."""

import os

import numpy as np
from models.zoo import (
    GAPPY,
    GRADES,
    POINTS,
    SCALED,
    Entry,
    above,
    member,
    perceptron,
    predicts,
    second,
    within,
)
from sklearn import preprocessing as steps
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from user.lending import CATEGORIES, LABELS, NUMBERS, TRAIN, fit


def catboost(table, labels=LABELS, kind="CatBoostClassifier", **settings):
    import catboost

    settings = {"iterations": 30, "depth": 4, "learning_rate": 0.3} | settings
    quiet = {"verbose": 0, "allow_writing_files": False, "thread_count": 1}
    return getattr(catboost, kind)(**quiet, **settings).fit(table, labels)


@member("trees", heavy=True)
def catboost_on_numbers():
    model = catboost(GAPPY[NUMBERS], nan_mode="Max")
    model.set_probability_threshold(0.7)
    return predicts(model, GAPPY[NUMBERS])


@member("trees", heavy=True)
def catboost_with_combined_categories():
    table = GAPPY.assign(owner=TRAIN["housing"] == "own")
    coded = [*CATEGORIES, "dependents", "owner"]
    return predicts(catboost(table, cat_features=coded, iterations=210, learning_rate=0.05), table)


@member("trees", heavy=True)
def catboost_of_grades_grown_by_leaf():
    model = catboost(TRAIN, GRADES, cat_features=CATEGORIES, grow_policy="Lossguide")
    return predicts(model, favourable=2)


@member("trees", heavy=True)
def catboost_of_points():
    model = catboost(
        TRAIN, POINTS, "CatBoostRegressor", cat_features=CATEGORIES, one_hot_max_size=9
    )
    return within(model, model.predict, 620, None)


def binning(table):
    from optbinning import BinningProcess

    codes = {"income": {"special_codes": [4000]}}
    return BinningProcess(
        list(table)[::-1], categorical_variables=CATEGORIES, binning_fit_params=codes
    )


def scorecard():
    from optbinning import Scorecard

    scale = {"scaling_method": "min_max", "scaling_method_params": {"min": 300, "max": 850}}
    card = Scorecard(binning(GAPPY), LogisticRegression(), rounding=True, **scale)
    return card.fit(GAPPY, 1 - LABELS, metric_special="empirical", metric_missing="empirical")


@member("additive", heavy=True)
def scorecard_of_default():
    return within(card := scorecard(), second(card), None, 0.2, GAPPY)


@member("additive", heavy=True)
def scorecard_in_whole_points():
    return within((card := scorecard()).score, card.score, 600, None, GAPPY)


@member("additive", heavy=True)
def binning_in_a_pipeline():
    return predicts(make_pipeline(binning(GAPPY), LogisticRegression()).fit(GAPPY, LABELS), GAPPY)


def boosting_machine(interactions, table):
    from interpret.glassbox import ExplainableBoostingClassifier

    quick = {"outer_bags": 1, "max_rounds": 60, "smoothing_rounds": 20, "n_jobs": 1}
    quick |= {"learning_rate": 0.1, "interaction_smoothing_rounds": 10}
    model = ExplainableBoostingClassifier(interactions=interactions, **quick).fit(table, LABELS)
    return predicts(model, table)


@member("additive", heavy=True)
def ebm():
    return boosting_machine(0, GAPPY)


@member("additive", heavy=True)
def ebm_with_pairs():
    table = GAPPY.assign(young=TRAIN["age"] < 30, single=(TRAIN["dependents"] == 0).astype(int))
    return boosting_machine([(0, 1), (0, 6), (2, 5), (1, 7), (0, 8), (0, 1, 5)], table)


@member("linear", heavy=True)
def statsmodels_logit():
    import statsmodels.api as sm

    fitted = sm.Logit(1 - LABELS, sm.add_constant(TRAIN[NUMBERS])).fit(disp=0)

    def default(people):
        return fitted.predict(sm.add_constant(people, has_constant="add"))

    return within(fitted, default, None, 0.2, TRAIN[NUMBERS])


def formula(kind, terms, **settings):
    import statsmodels.formula.api as smf

    fitted = getattr(smf, kind)(f"good ~ {terms}", TRAIN.assign(good=LABELS), **settings).fit(
        disp=0
    )
    return above(fitted, lambda people: fitted.predict(people.reset_index()), threshold=0.7)


@member("additive", heavy=True)
def statsmodels_formula():
    return formula(
        "logit", "np.log(income) + debt + I(debt**2) + age*schooling + C(degree) + housing"
    )


@member("linear", heavy=True)
def statsmodels_probit():
    return formula("probit", "income + debt + schooling + degree + housing")


@member("called", heavy=True)
def statsmodels_glm_with_an_interaction():
    import statsmodels.api as sm

    return formula(
        "glm", "income*debt + schooling + degree + housing", family=sm.families.Binomial()
    )


def of_keras(functional, *layers):
    os.environ["KERAS_BACKEND"] = "torch"
    import keras

    keras.utils.set_random_seed(0)
    rows = TRAIN[NUMBERS].to_numpy("float32")
    stack = [keras.layers.Normalization(mean=SCALED[0], variance=SCALED[1] ** 2)]
    stack += [getattr(keras.layers, name)(*arguments) for name, *arguments in layers]
    output = start = keras.Input((5,))
    for layer in stack if functional else ():
        output = layer(output)
    model = keras.Model(start, output) if functional else keras.Sequential([start, *stack])
    model.compile(keras.optimizers.Adam(0.05), "binary_crossentropy")
    model.fit(rows, LABELS.to_numpy(), epochs=4, batch_size=200, verbose=0)

    def probability(people):
        return model.predict(people.to_numpy("float32"), batch_size=10**6, verbose=0)[:, 0]

    return above(model, probability, TRAIN[NUMBERS])


@member("network", heavy=True)
def keras_with_batch_norm_and_dropout():
    hidden = ("Dense", 8, "relu"), ("BatchNormalization", -1, 0.5), ("Dropout", 0.1)
    return of_keras(False, *hidden, ("Dense", 4), ("LeakyReLU",), ("Dense", 1, "sigmoid"))


@member("network", heavy=True)
def keras_functional():
    return of_keras(True, ("Dense", 8, "tanh"), ("Dense", 1), ("Activation", "sigmoid"))


@member("module", heavy=True)
def keras_with_swish():
    return of_keras(False, ("Dense", 8, "swish"), ("Dropout", 0.1), ("Dense", 1, "sigmoid"))


def exported(model, table, **options):
    from skl2onnx import to_onnx

    return to_onnx(model, table[:1], options=options or None)


@member("called", heavy=True)
def onnx_with_named_inputs():
    table = TRAIN.astype(dict.fromkeys(NUMBERS, "float32"))
    model = fit(LogisticRegression(), train=table, labels=np.where(LABELS, "good", "bad"))
    entry = predicts(model, favourable="good")
    return Entry(exported(model, table), entry.answer, TRAIN, entry.settings)


@member("called", heavy=True)
def onnx_session_of_a_perceptron():
    import onnxruntime

    rows = TRAIN[NUMBERS].to_numpy("float32")
    model = make_pipeline(steps.StandardScaler(), perceptron()).fit(rows, 2 - LABELS)
    session = onnxruntime.InferenceSession(exported(model, rows, zipmap=False).SerializeToString())

    def answer(people):
        labels, probabilities = session.run(None, {"X": people.to_numpy("float32")})
        return probabilities[:, 0], labels == 1

    return Entry(session, answer, TRAIN[NUMBERS], {"favourable": 1})

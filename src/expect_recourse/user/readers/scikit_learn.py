"""scikit-learn's linear models, perceptrons, trees, forests and boosting."""

import re
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from scipy import sparse

from expect_recourse.core.trees import Ensemble, Tree
from expect_recourse.user.readers.base import FileOptions, Reader, class_name
from expect_recourse.user.readers.estimators import interface, linked
from expect_recourse.user.readers.layers import Layers
from expect_recourse.user.readers.links import EXPONENTIAL, SHARES, logits_of
from expect_recourse.user.readers.predictor import SAME, Link, Part, Predictor, Step, Unreadable
from expect_recourse.user.readers.request import Request

_LINEAR = re.compile(r"sklearn\.(linear_model\..*|svm\..*|discriminant_analysis\.Linear.*)")
_PICKS_THE_TOP_CLASS = ("sklearn.naive_bayes", "sklearn.discriminant", "sklearn.gaussian_process")
_FORESTS = re.compile(r"(DecisionTree|ExtraTrees?|RandomForest)(Classifier|Regressor)")
# What scikit-learn's own estimators hold and skops does not list: arrays and plain settings.
_TRUSTED = re.compile(
    r"numpy\.dtype|collections\.OrderedDict"
    r"|sklearn\.compose\._column_transformer\._RemainderColsList"
    r"|sklearn\.neural_network\._stochastic_optimizers\.(Adam|SGD)Optimizer"
)


class ScikitLearnReader(Reader):
    suffixes = (".skops",)

    def read(self, model: Any, request: Request) -> Predictor | None:
        if not (name := class_name(model, "sklearn")):
            return None
        path = f"{type(model).__module__}.{name}"
        if _LINEAR.fullmatch(path) and not name.startswith(("RANSAC", "OneClass", "SGDOneClass")):
            return _linear(model, name)
        if name in ("MLPClassifier", "MLPRegressor"):
            return _perceptron(model)
        if _FORESTS.fullmatch(name):
            return linked(interface(model), probability=SHARES).with_parts(partial(_forest, model))
        if name.startswith("GradientBoosting"):
            return interface(model).with_parts(partial(_boosting, model))
        if name.startswith("HistGradientBoosting"):
            return _histogram_boosting(model)
        if path.startswith(_PICKS_THE_TOP_CLASS) or name.startswith("KNeighbors"):
            return replace(interface(model), why=f"{name} has no form that the solvers can use")
        return None

    def load(self, path: Path, options: FileOptions) -> Any:
        import skops.io

        types = skops.io.get_untrusted_types(file=path)
        if unknown := [n for n in types if n not in options.trust and not _TRUSTED.fullmatch(n)]:
            flags = " ".join(f"--trust {name}" for name in unknown)
            raise ValueError(
                f"It holds types that skops cannot vouch for. If you can, add: {flags}"
            )
        return skops.io.load(path, trusted=types)


def _linear(model: Any, name: str) -> Predictor:
    predictor = interface(model)
    count, loss = len(predictor.classes or ()), getattr(model, "loss", None)
    is_kernel_machine = hasattr(model, "kernel")
    if is_kernel_machine or (name == "SGDClassifier" and count > 2):
        predictor = linked(predictor, probability=None)
    elif loss == "modified_huber":
        predictor = linked(predictor, probability=Link(lambda score: logits_of((score + 1) / 2)))
    elif hasattr(model, "_base_loss") and type(model._base_loss.link).__name__ == "LogLink":
        predictor = linked(predictor, number=EXPONENTIAL)
    if "logit" in predictor.outputs:  # `predict` follows it, and not always the probabilities
        outputs = {"logit": predictor.outputs["logit"], **predictor.outputs}
        predictor = replace(predictor, outputs=outputs)
    if is_kernel_machine and count > 2:
        return replace(predictor, predict_is_known=False, why="its classes vote in pairs")
    if is_kernel_machine and model.kernel != "linear":
        return replace(predictor, why=f"{name}'s kernel is not linear")
    weights = model.coef_.toarray() if sparse.issparse(model.coef_) else model.coef_
    layers = Layers()
    layers.affine(np.atleast_2d(weights).T, model.intercept_)
    return replace(predictor, parts=(layers.part(),))


def _perceptron(model: Any) -> Predictor:
    layers = Layers()
    for number, (weight, bias) in enumerate(zip(model.coefs_, model.intercepts_, strict=True)):
        if number:
            layers.activate(model.activation)
        layers.affine(weight, bias)
    predictor = linked(interface(model), number=_number_link(model.out_activation_))
    compete = model.out_activation_ != "logistic" or model.n_outputs_ == 1
    if not compete:
        layers.activate("logistic")
    predict = predictor.predict if compete else None
    return replace(predictor, parts=(layers.part(),), classes_compete=compete, predict=predict)


def _number_link(name: str) -> Link:
    return EXPONENTIAL if name in ("exp", "poisson", "gamma") else SAME


def _tree(tree: Any, value: np.ndarray) -> Tree:
    splits = tree.feature, tree.threshold, tree.missing_go_to_left
    return Tree(tree.children_left, tree.children_right, *splits, value)


def _forest(model: Any) -> list[Part]:
    trees = [member.tree_ for member in getattr(model, "estimators_", [model])]
    count = trees[0].value.shape[2]
    scores = (
        Ensemble.of((_tree(t, t.value[:, 0, k] / len(trees)) for t in trees), is_float32=True)
        for k in ([1] if count == 2 else range(count))
    )
    return [Part((), tuple(scores))]


def _boosting(model: Any) -> list[Part]:
    if model.loss == "exponential" or model.init not in (None, "zero"):
        raise Unreadable("it is boosted with the exponential loss, or from another estimator")
    biases = model._raw_predict_init(np.zeros((1, model.n_features_in_)))[0]
    scores = []
    for members, bias in zip(model.estimators_.T, biases, strict=True):
        trees = (_tree(m.tree_, model.learning_rate * m.tree_.value[:, 0, 0]) for m in members)
        scores.append(Ensemble.of(trees, bias, is_float32=True))
    return [Part((), tuple(scores))]


def _histogram_boosting(model: Any) -> Predictor:
    predictor = linked(interface(model), number=_number_link(model.loss))
    steps: tuple[Step, ...] = ()
    if (coding := model._preprocessor) is not None:
        known = coding.named_transformers_["encoder"].categories_
        places = np.flatnonzero(model.is_categorical_).tolist()
        levels = {place: own.tolist() for place, own in zip(places, known, strict=True)}
        steps = (Step("its coding of categories", coding.transform, "scales", levels=levels),)
    classes = zip(zip(*model._predictors, strict=True), model._baseline_prediction[0], strict=True)
    scores = tuple(Ensemble.of(map(_histogram_tree, trees), bias) for trees, bias in classes)
    return replace(predictor, parts=(Part(steps, scores),))


def _histogram_tree(tree: Any) -> Tree:
    nodes, levels = tree.nodes, {}
    for node in np.flatnonzero(nodes["is_categorical"]).tolist():
        bits = tree.raw_left_cat_bitsets[nodes["bitset_idx"][node]]
        levels[node] = np.unpackbits(bits.view(np.uint8), bitorder="little")
    left = np.where(nodes["is_leaf"], -1, nodes["left"].astype(int))
    fields = ("right", "feature_idx", "num_threshold", "missing_go_to_left", "value")
    return Tree._make([left, *(nodes[name] for name in fields), levels])

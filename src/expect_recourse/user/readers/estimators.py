"""Anything with scikit-learn's interface, and any function, called as it is."""

from collections.abc import Iterable
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from expect_recourse.io.spelling import plain
from expect_recourse.user.readers.base import Reader, is_patched
from expect_recourse.user.readers.predictor import (
    CutOff,
    Link,
    Output,
    Predictor,
    Scale,
    Table,
    UnusableModel,
)
from expect_recourse.user.readers.request import Names, Request, add_up_to_one, as_columns

METHODS: dict[Scale, str] = {"probability": "predict_proba", "logit": "decision_function"}


class LastResortReader(Reader):
    is_last_resort = True

    def read(self, model: Any, request: Request) -> Predictor | None:
        if callable(model) and not any(hasattr(model, method) for method in METHODS.values()):
            return function(model, request)
        is_estimator = any(hasattr(model, method) for method in (*METHODS.values(), "predict"))
        return unknown_estimator(model, request) if is_estimator else None


def interface(model: Any) -> Predictor:
    """What an estimator tells of itself. Its library's reader adds the rest."""
    names, takes_arrays = fitted_inputs(model)
    predictor = Predictor({}, inputs=names, takes_arrays=takes_arrays)
    outputs = {s: Output(getattr(model, m)) for s, m in METHODS.items() if hasattr(model, m)}
    classes = getattr(model, "classes_", None)
    classes = classes if classes is not None and len(classes) else None
    if not outputs and classes is None:
        return replace(predictor, outputs={"number": Output(model.predict)})
    if classes is not None:
        if np.ndim(classes[0]) or getattr(model, "n_outputs_", 1) not in (1, len(classes)):
            raise UnusableModel(
                "The model predicts several outcomes. Pass a function that returns the "
                "probability of the one that decides."
            )
        classes = np.asarray(classes).tolist()
        if len(classes) < 2:
            raise UnusableModel(f"The model was fitted on one class only, {classes[0]!r}.")

    def votes(table: Table) -> np.ndarray:
        return np.asarray(model.predict(table)).reshape(-1, 1) == np.asarray(classes)

    outputs = outputs or {"probability": Output(votes)}
    predict = getattr(model, "predict", None)
    return replace(predictor, outputs=outputs, classes=classes, predict=predict)


def fitted_inputs(model: Any) -> tuple[Names, bool]:
    """The names of its columns, and whether it was fitted on an array instead."""
    if hasattr(model, "__sklearn_tags__") and hasattr(model, "fit"):
        from sklearn.utils.validation import check_is_fitted

        check_is_fitted(model)
    names = getattr(model, "feature_names_in_", None)
    if names is None or names[0] == "Column_0":  # LightGBM makes names up for an array
        return None, hasattr(model, "n_features_in_")
    return np.asarray(names).tolist(), False


def are_plain(classes: Iterable[Any]) -> bool:
    """Whether it goes without saying that the second class is the wanted one."""
    return set(map(plain, classes)) in ({"0", "1"}, {"-1", "1"}, {"false", "true"})


def linked(predictor: Predictor, **links: Link | None) -> Predictor:
    """With other links for some of its outputs, by their scales."""
    outputs = predictor.outputs.items()
    return replace(
        predictor, outputs={s: o._replace(link=links.get(s, o.link)) for s, o in outputs}
    )


def unknown_estimator(model: Any, request: Request) -> Predictor:
    why = f"there is no reader for {type(model).__name__}"
    why = "one of its methods was replaced" if is_patched(model) else why
    predictor = replace(interface(model), predict_is_known=False, why=why)
    scale, output = next(iter(predictor.outputs.items()))
    if scale == "number":
        return predictor

    def answers(table: Table) -> tuple[np.ndarray, Any]:
        labels = predictor.predict(table) if predictor.predict else None
        return as_columns(output.call(table), table.shape[0]), labels

    values, labels = request.tried(answers, predictor.inputs, predictor.takes_arrays)
    labels = None if labels is None else np.ravel(labels)
    if labels is None or len(labels) != len(values) or _are_amounts(labels):
        predictor, labels = replace(predictor, predict=None), None
    classes, cut_off = predictor.classes or _observed_classes(values, labels), None
    if labels is not None and len(classes) == 2:
        cut_off = _observed_cut_off(scale, values[:, -1], labels == classes[1])
    compete = scale == "logit" or values.shape[1] == 1 or add_up_to_one(values)
    return replace(predictor, classes=classes, cut_off=cut_off, classes_compete=compete)


def _are_amounts(labels: np.ndarray) -> bool:
    """Some libraries' `predict` gives probabilities, and so no decision."""
    return labels.dtype.kind == "f" and bool((labels % 1 > 0).any())


def _observed_classes(values: np.ndarray, labels: np.ndarray | None) -> list[Any]:
    count = max(2, values.shape[1])
    if labels is None or set(labels.tolist()) <= set(range(count)):
        return list(range(count))
    if count == 2 == len(means := pd.Series(values[:, -1]).groupby(labels).mean()):
        return means.sort_values().index.tolist()
    raise UnusableModel(
        f"The model's predict gives {pd.unique(labels)[:5].tolist()}, and nothing says which of "
        "its probabilities is whose. Give it classes_, in the order of its probabilities."
    )


def _observed_cut_off(scale: Scale, values: np.ndarray, is_second: np.ndarray) -> CutOff | None:
    """One that explains the model's own decisions, if the usual one does not."""
    if is_second.all() or not is_second.any():
        return None
    below, above = values[~is_second].max(), values[is_second].min()
    if not below < above or below <= (0.5 if scale == "probability" else 0) <= above:
        return None
    return CutOff(scale, 1, (below + above) / 2, doubt=(above - below) / 2)


def function(call: Any, request: Request, names: Names = None, as_array: bool = False) -> Predictor:
    """It returns probabilities, or the number that `approve` is about, unless `output` differs."""

    def answer(table: Table) -> tuple[Any, np.ndarray]:
        return (returned := call(table)), as_columns(returned, table.shape[0])

    returned, values = request.tried(answer, names, as_array)
    scale = request.output or "probability"
    if request.output is None and request.ends is not None and values.shape[1] == 1:
        scale, seen = "number", values[np.isfinite(values)]
        if (
            (request.ends > 1).any()
            and (seen % 1 > 0).any()
            and seen.min() >= 0
            and seen.max() <= 1
        ):
            raise UnusableModel(
                f"The function returns numbers from 0 to 1, and approve has an end of "
                f"{request.ends.max():g}. Write 8% as 0.08, or else set output to 'number'."
            )
    predictor = of_outputs(Output(call), scale, values)
    if isinstance(returned, pd.DataFrame) and values.shape[1] > 1:
        predictor = replace(predictor, classes=returned.columns.tolist())
    return replace(predictor, inputs=names, takes_arrays=as_array, why="it is a function")


def of_outputs(output: Output, scale: Scale, values: np.ndarray) -> Predictor:
    """For a model with no labels of its own, from its outputs [rows, columns] for the examples."""
    count = values.shape[1]
    compete = scale != "probability" or count == 1 or add_up_to_one(values)
    classes = None if scale == "number" else list(range(max(2, count)))
    return Predictor({scale: output}, classes, classes_compete=compete)

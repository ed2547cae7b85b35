"""XGBoost's estimators, its Booster, and their .json and .ubj files."""

import json
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import logit

from expect_recourse.core.trees import Ensemble, Tree
from expect_recourse.io.cell_types import Marks, read_numbers
from expect_recourse.io.spelling import Vocabulary
from expect_recourse.user.readers import boosting
from expect_recourse.user.readers.base import FileOptions, Reader, class_name
from expect_recourse.user.readers.estimators import interface
from expect_recourse.user.readers.predictor import (
    Part,
    Predictor,
    Table,
    Unreadable,
    UnusableModel,
)
from expect_recourse.user.readers.request import Request
from expect_recourse.user.schema.codes import looks_like_a_code

_ESTIMATORS = ("XGBClassifier", "XGBRegressor", "XGBRFClassifier", "XGBRFRegressor")
_ENDINGS = {
    **dict.fromkeys(("binary:logistic", "reg:logistic"), "sigmoid"),
    **dict.fromkeys(("multi:softprob", "multi:softmax"), "softmax"),
    **dict.fromkeys(("count:poisson", "reg:gamma", "reg:tweedie"), "exp"),
    **dict.fromkeys(("reg:squarederror", "reg:absoluteerror", "reg:pseudohubererror"), "identity"),
}


@dataclass(frozen=True)
class SavedBooster:
    """A Booster, with the mark for a missing value that its training data had."""

    booster: Any
    missing: float


class XGBoostReader(Reader):
    suffixes = (".json", ".ubj")

    def read(self, model: Any, request: Request) -> Predictor | None:
        name = class_name(model, "xgboost")
        if name in _ESTIMATORS:
            predictor, booster, missing = interface(model), model.get_booster(), model.missing
        elif name == "Booster" or isinstance(model, SavedBooster):
            predictor = None
            booster, missing = (model, np.nan) if name else (model.booster, model.missing)
        else:
            return None
        learner = _learner(booster)
        ending = _ENDINGS.get(learner["objective"]["name"])
        rounds = None
        if predictor is None:
            count = int(learner["learner_model_param"]["num_class"])
            call = partial(_predict, booster, missing, ending == "softmax")
            predictor = boosting.bare_booster(call, ending, count, booster.feature_names, request)
        elif booster.attr("best_iteration") is not None:  # a bare Booster uses every round
            rounds = booster.best_iteration + 1
        levels = {} if predictor.takes_arrays else _levels(booster)
        # XGBoost 3.2 fails on an unseen level, or silently takes it for the next in the alphabet.
        predictor = replace(predictor, steps=boosting.as_categories(levels, refuses_unseen=True))
        coded = [j for j, kind in enumerate(booster.feature_types or ()) if kind == "c"]

        def parts() -> list[Part]:
            if not predictor.takes_arrays and len(levels) < len(coded):
                raise Unreadable("XGBoost does not give back the levels of its categories whole")
            missing_mark = np.nan if missing is None else missing
            return [Part((boosting.as_codes(coded),), _scores(learner, rounds, missing_mark))]

        return boosting.with_ending(predictor, ending, request).with_parts(parts)

    def load(self, path: Path, options: FileOptions) -> Any:
        """As the kind of object that saved the file, so that it answers as that one does."""
        import xgboost

        booster = xgboost.Booster(model_file=path)
        if options.missing is None and options.reference is not None:
            _ask_if_gaps_were_coded(booster, options.reference)
        missing = np.nan if options.missing is None else options.missing
        if (saved_by := booster.attr("scikit_learn")) is None:
            return SavedBooster(booster, missing)
        model = (xgboost.XGBRegressor if "regressor" in saved_by else xgboost.XGBClassifier)()
        model.load_model(path)
        model.missing = missing
        return model


def _learner(booster: Any) -> Any:
    return json.loads(booster.save_raw("json"))["learner"]


def _predict(booster: Any, missing: float, has_classes: bool, table: Table) -> Any:
    import xgboost
    from scipy.special import softmax

    matrix = xgboost.DMatrix(table, missing=missing, enable_categorical=True)
    output = booster.predict(matrix, output_margin=has_classes)
    return softmax(output, axis=1) if has_classes else output


def _levels(booster: Any) -> dict[int, list[Any]]:
    """Only what the model itself remembers: guessed levels could get the wrong codes."""
    if "c" not in (booster.feature_types or ()) or not hasattr(booster, "get_categories"):
        return {}  # XGBoost stores them from version 3.1
    stored = booster.get_categories(export_to_arrow=True).to_arrow() or ()
    return {
        place: levels.to_pylist()
        for place, (_, levels) in enumerate(stored)
        # XGBoost 3.2 cuts text at the wrong places once a letter takes several bytes.
        if levels is not None and (levels.type != "string" or bytes(levels.buffers()[-1]).isascii())
    }


def _forest(learner: Any) -> Any:
    booster = learner["gradient_booster"]
    return booster.get("gbtree", booster)["model"]


def _scores(learner: Any, rounds: int | None, missing: float) -> tuple[Ensemble, ...]:
    objective, forest = learner["objective"]["name"], _forest(learner)
    settings = learner["learner_model_param"]
    if "trees" not in forest or objective not in _ENDINGS:
        raise Unreadable(f"its booster is not trees, or its objective {objective} is unusual")
    if any(int(tree["tree_param"]["size_leaf_vector"]) > 1 for tree in forest["trees"]):
        raise Unreadable("each of its leaves holds several outputs")
    count = max(1, int(settings["num_class"]))
    start = np.broadcast_to(json.loads(settings["base_score"]), count)
    biases = {"sigmoid": logit, "exp": np.log}.get(_ENDINGS[objective], np.asarray)(start)
    trees = forest["trees"][: None if rounds is None else forest["iteration_indptr"][rounds]]
    weights = learner["gradient_booster"].get("weight_drop") or [1] * len(trees)
    owned = list(zip(trees, weights, forest["tree_info"], strict=False))
    return tuple(
        Ensemble.of(
            (_tree(tree, weight) for tree, weight, owner in owned if owner == k),
            bias,
            is_float32=True,
            missing=missing,
            absent_is_missing=True,
        )
        for k, bias in enumerate(biases)
    )


def _tree(tree: Any, weight: float) -> Tree:
    # At a leaf the condition is the value. Elsewhere the test is "less than", in float32.
    condition = np.array(tree["split_conditions"], np.float32)
    threshold = np.nextafter(condition, np.float32(-np.inf))
    left, right = np.array(tree["left_children"]), np.array(tree["right_children"])
    missing_left, levels = np.array(tree["default_left"], bool), {}
    runs = (tree[f"categories_{field}"] for field in ("nodes", "segments", "sizes"))
    for node, start, size in zip(*runs, strict=True):
        levels[node] = boosting.among(tree["categories"][start : start + size])
        # XGBoost sends the listed levels right.
        left[node], right[node], missing_left[node] = right[node], left[node], ~missing_left[node]
    values = weight * condition.astype(float)
    return Tree(left, right, tree["split_indices"], threshold, missing_left, values, levels)


def _ask_if_gaps_were_coded(booster: Any, reference: pd.DataFrame) -> None:
    """Where training saw no missing value, every split on a number sends them the same way."""
    ways: dict[int, set[int]] = {}
    for tree in _forest(_learner(booster)).get("trees", ()):
        fields = ("split_indices", "default_left", "left_children", "split_type")
        for place, way, child, is_category in zip(*map(tree.get, fields), strict=True):
            if child >= 0 and not is_category:
                ways.setdefault(place, set()).add(way)
    names, columns = booster.feature_names, Vocabulary(reference.columns)
    for place in (place for place, seen in ways.items() if len(seen) > 1):
        name = (
            columns.get(names[place])
            if names
            else columns.known[min(place, reference.shape[1] - 1)]
        )
        values = (
            np.zeros(1)
            if name is None
            else np.fmin(*(read_numbers(reference[name], Marks(m)) for m in ".,"))
        )
        if not np.isnan(values).any() or any(map(looks_like_a_code, np.unique(values[values < 0]))):
            raise UnusableModel(
                f"The model was fitted with missing values in {name!r}, and XGBoost's file does "
                "not say what marked them. Give the mark, as in --missing -999, or --missing nan "
                "if they were empty cells."
            )

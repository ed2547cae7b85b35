"""LightGBM's estimators, its Booster, and its text files."""

from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from expect_recourse.core.trees import Ensemble, Split, Tree
from expect_recourse.io.spelling import plain
from expect_recourse.user.readers import boosting
from expect_recourse.user.readers.base import FileOptions, Reader, class_name
from expect_recourse.user.readers.estimators import are_plain, interface
from expect_recourse.user.readers.predictor import Part, Predictor, Unreadable, UnusableModel
from expect_recourse.user.readers.request import Request

_ENDINGS = {
    **dict.fromkeys(("binary", "cross_entropy"), "sigmoid"),
    "multiclass": "softmax",
    **dict.fromkeys(("poisson", "gamma", "tweedie"), "exp"),
    **dict.fromkeys(("regression", "regression_l1", "huber", "fair", "quantile"), "identity"),
}


class LightGBMReader(Reader):
    suffixes = (".txt",)

    def read(self, model: Any, request: Request) -> Predictor | None:
        name = class_name(model, "lightgbm")
        if name not in ("LGBMClassifier", "LGBMRegressor", "Booster"):
            return None
        predictor = None if name == "Booster" else interface(model)
        booster = getattr(model, "booster_", model)
        dump = booster.dump_model()
        objective, *options = dump.get("objective", "custom").split()
        ending = None if "sqrt" in options else _ENDINGS.get(objective)
        if predictor is None:
            names = None if dump["feature_names"][0] == "Column_0" else dump["feature_names"]
            call, count = booster.predict, dump["num_class"]
            predictor = boosting.bare_booster(call, ending, count, names, request)
        infos = dump["feature_infos"]
        coded = [j for j, n in enumerate(dump["feature_names"]) if infos.get(n, {}).get("values")]
        levels = _levels(booster.pandas_categorical or [], coded, predictor, request)
        predictor = replace(predictor, steps=boosting.as_categories(levels, refuses_unseen=False))

        def parts() -> list[Part]:
            if ending is None:
                raise Unreadable(f"its objective {' '.join([objective, *options])} is unusual")
            steepness = float(dict(o.split(":") for o in options).get("sigmoid", 1))
            return [Part((boosting.as_codes(coded),), _scores(dump, steepness))]

        return boosting.with_ending(predictor, ending, request).with_parts(parts)

    def load(self, path: Path, options: FileOptions) -> Any:
        import lightgbm

        booster = lightgbm.Booster(model_file=path)
        if not options.classes and booster.params.get("objective") in ("binary", "multiclass"):
            _ask_if_labels_matter(booster, options)
        return booster


def _levels(
    stored: list[list[Any]], coded: list[int], predictor: Predictor, request: Request
) -> dict[int, list[Any]]:
    """LightGBM stores the levels of each pandas category in turn, but not their columns."""
    if not stored or predictor.takes_arrays:
        return {}
    table = request.tried(pd.DataFrame, predictor.inputs, False)
    text = {place for place, dtype in enumerate(table.dtypes) if dtype.kind == "O"}
    # It reads an ordered category as a number, so only the range tells which column that was.
    spans = {(min(levels), max(levels)) for levels in stored if levels}
    numbers = (place for place in range(table.shape[1]) if place not in text)
    ordered = {p for p in numbers if (table.iloc[:, p].min(), table.iloc[:, p].max()) in spans}
    for places in (text, text | set(coded), text | set(coded) | ordered):
        if len(places) == len(stored):
            return dict(zip(sorted(places), stored, strict=True))
    raise UnusableModel(
        f"The model was fitted on {len(stored)} pandas categories, and does not say which columns "
        "they were. Give the reference data those columns as pandas categories, in Python or in a "
        "Parquet file."
    )


def _scores(dump: Any, steepness: float) -> tuple[Ensemble, ...]:
    count, missing = dump["num_tree_per_iteration"], np.full(len(dump["feature_names"]), np.nan)
    roots = [tree["tree_structure"] for tree in dump["tree_info"]]
    weight = steepness / (len(roots) / count if dump["average_output"] else 1)

    def expand(node: Any) -> Split | float:
        if "leaf_const" in node:
            raise Unreadable("its leaves hold linear models")
        if "leaf_value" in node:
            return float(weight * node["leaf_value"])
        place, test, kind = node["split_feature"], node["threshold"], node["missing_type"]
        children = node["left_child"], node["right_child"]
        if node["decision_type"] == "==":
            return Split(place, boosting.among([*map(int, test.split("||"))]), False, *children)
        if kind == "Zero":
            missing[place] = 0
        # A split that saw no missing value in training reads one as zero.
        return Split(place, test, test >= 0 if kind == "None" else node["default_left"], *children)

    trees = [Tree.grown(root, expand) for root in roots]
    return tuple(Ensemble.of(trees[k::count], missing=missing.tolist()) for k in range(count))


def _ask_if_labels_matter(booster: Any, options: FileOptions) -> None:
    """The file numbers its classes from 0. Of the labels 1 and 2, its class 1 is the label 2."""
    count, cause = max(2, booster.num_model_per_iteration()), ""
    if options.favourable is not None and plain(options.favourable) != "0":
        cause = f"so it cannot tell which of them is {options.favourable!r}"
    elif options.favourable is None and options.reference is not None:
        inputs = {plain(name) for name in booster.feature_name()}
        for name, cells in options.reference.items():
            labels = cells.dropna().unique()
            is_spare = "column_0" not in inputs and plain(name).replace(" ", "_") not in inputs
            if is_spare and len(labels) == count and not are_plain(labels):
                cause = f"and they may be the {sorted(map(str, labels))} of column {name!r}"
    if cause:
        raise UnusableModel(
            f"LightGBM's file does not hold the labels of its classes, {cause}. List them in "
            "sorted order, as in --classes 0,1 or --classes bad,good."
        )

"""The pandas categories that XGBoost and LightGBM were fitted on, which no CSV file keeps."""

from collections.abc import Hashable
from typing import Any

import pandas as pd

from expect_recourse.user.classifier import Classifier, booster_kind, booster_of
from expect_recourse.user.schema.columns import Category, Column


def native_categories(
    classifier: Classifier, columns: dict[Hashable, Column]
) -> dict[Hashable, pd.CategoricalDtype]:
    """Only what the model itself remembers: guessed levels could get the wrong codes."""
    booster, names = booster_of(classifier.model), list(classifier.inputs.values())
    kind = booster_kind(booster)
    if kind is None or classifier.takes_arrays:
        return {}
    levels = _of_xgboost(booster, names) if kind == "xgboost" else {}
    if kind == "lightgbm":
        levels = _of_lightgbm(booster, [columns[name] for name in names])
    return {name: pd.CategoricalDtype(known) for name, known in levels.items()}


def _of_xgboost(booster: Any, names: list[Hashable]) -> dict[Hashable, Any]:
    if "c" not in (booster.feature_types or ()) or not hasattr(booster, "get_categories"):
        return {}  # XGBoost stores them from version 3.1
    stored = booster.get_categories(export_to_arrow=True).to_arrow() or ()
    return {
        name: levels.to_pandas()
        for name, (_, levels) in zip(names, stored, strict=False)
        # XGBoost 3.2 cuts text at the wrong places once a letter takes several bytes.
        if levels is not None and (levels.type != "string" or bytes(levels.buffers()[-1]).isascii())
    }


def _of_lightgbm(booster: Any, columns: list[Column]) -> dict[Hashable, Any]:
    """LightGBM stores the levels of each such column in turn, but not which columns they are."""
    stored = booster.pandas_categorical or []
    text = {i for i, c in enumerate(columns) if isinstance(c, Category) and c.dtype.kind == "O"}
    declared = booster.params.get("categorical_column", booster.params.get("categorical_feature"))
    for positions in (text, text | {i for i in declared or () if isinstance(i, int)}):
        if len(positions) == len(stored):
            return {columns[i].name: own for i, own in zip(sorted(positions), stored, strict=True)}
    return {}

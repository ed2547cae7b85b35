"""What scikit-learn's transformers do to their columns."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from expect_recourse.user.readers.base import Reader, class_name, readers
from expect_recourse.user.readers.predictor import Branch, Step

_SCALERS = {"StandardScaler", "MinMaxScaler", "MaxAbsScaler", "RobustScaler"}
_ENCODERS = {"OneHotEncoder", "OrdinalEncoder", "TargetEncoder"}
_SELECTORS = {"VarianceThreshold", "SelectKBest", "SelectPercentile", "SelectFromModel", "RFE"}
_BREAKS = {
    "KBinsDiscretizer": lambda step: step.bin_edges_,
    "Binarizer": lambda step: [[step.threshold]] * step.n_features_in_,
    "SplineTransformer": lambda step: [spline.t for spline in step.bsplines_],
    "QuantileTransformer": lambda step: step.quantiles_.T,
    "PowerTransformer": lambda step: (),
}


def steps_of(transformer: Any) -> list[Step]:
    """From whichever reader knows the transformer. Pipelines are flattened."""
    if transformer is None or isinstance(transformer, str):
        return []
    if is_pipeline(transformer):
        # A sampler of imbalanced-learn acts in `fit` alone.
        active = (part for _, part in transformer.steps if not hasattr(part, "fit_resample"))
        return [step for part in active for step in steps_of(part)]
    known = (reader.step(transformer) for reader in readers())
    return [next(filter(None, known), Step(type(transformer).__name__, transformer.transform))]


def is_pipeline(model: object) -> bool:
    return "Pipeline" in (class_name(model, "sklearn"), class_name(model, "imblearn"))


class TransformerReader(Reader):
    def step(self, transformer: Any) -> Step | None:
        name = class_name(transformer, "sklearn")
        facts = _facts(transformer, name)
        return None if facts is None else Step(name, transformer.transform, **facts)


def _facts(step: Any, name: str) -> dict[str, Any] | None:
    if name in _SCALERS:
        return {
            "effect": "bends" if getattr(step, "clip", False) else "scales",
            "keeps_columns": True,
        }
    if name in _ENCODERS:
        levels = dict(enumerate(known.tolist() for known in step.categories_))
        return {"effect": "scales", "levels": levels, "keeps_columns": name == "OrdinalEncoder"}
    if name in _BREAKS:
        keeps = name != "SplineTransformer" and getattr(step, "encode", "ordinal") == "ordinal"
        breaks = dict(enumerate(_BREAKS[name](step)))
        return {"effect": "bends", "breaks": breaks, "keeps_columns": keeps}
    if name == "SimpleImputer":
        if not pd.isna(step.missing_values):
            marks = [] if isinstance(step.missing_values, str) else [step.missing_values]
            return {"effect": "bends", "breaks": dict.fromkeys(range(step.n_features_in_), marks)}
        drops = pd.isna(step.statistics_).any()
        return {"effect": "copies", "keeps_columns": not (step.add_indicator or drops)}
    if name == "FunctionTransformer" and (step.func is None or isinstance(step.func, np.ufunc)):
        return {"effect": "bends" if step.func else "copies", "keeps_columns": True}
    if name in _SELECTORS:
        return {"effect": "scales"}
    if name in ("PCA", "TruncatedSVD"):
        return {"effect": "mixes"}
    if name == "FeatureUnion":
        return {"branches": [Branch(None, steps_of(part)) for _, part in step.transformer_list]}
    if name == "ColumnTransformer":
        branches = [
            Branch(_selected(step, selection), steps_of(part), place.stop - place.start)
            for label, part, selection in step.transformers_
            if (place := step.output_indices_[label]).stop > place.start
        ]
        return {"branches": branches}
    return None


def _selected(transformer: Any, selection: Any) -> Sequence[int]:
    names = list(getattr(transformer, "feature_names_in_", ()))
    if isinstance(selection, slice):
        if isinstance(selection.start, str) or isinstance(selection.stop, str):
            selection = pd.Index(names).slice_indexer(selection.start, selection.stop)
        return range(transformer.n_features_in_)[selection]
    chosen = np.atleast_1d(selection).tolist()
    if chosen and isinstance(chosen[0], bool):
        return np.flatnonzero(chosen).tolist()
    return [names.index(key) if isinstance(key, str) else key for key in chosen]

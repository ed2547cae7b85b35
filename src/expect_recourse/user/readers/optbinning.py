"""optbinning's Scorecard, and its BinningProcess as a step of a Pipeline."""

import inspect
from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from expect_recourse.user.readers.base import Reader, class_name, read
from expect_recourse.user.readers.layers import Layers
from expect_recourse.user.readers.predictor import Output, Part, Predictor, Step, Table
from expect_recourse.user.readers.request import Request


class OptBinningReader(Reader):
    def read(self, model: Any, request: Request) -> Predictor | None:
        if inspect.ismethod(model) and model.__name__ == "score":
            card = model.__self__
            return _points(card) if class_name(card, "optbinning") == "Scorecard" else None
        if class_name(model, "optbinning") != "Scorecard":
            return None
        model._check_is_fitted()
        process = model.binning_process_

        def weights(table: pd.DataFrame) -> Table:
            return model._transform(table, None, model._metric_special, model._metric_missing)

        step, names = _binning(process, weights), list(process.variable_names)
        inner = read(model.estimator_, request.behind([step], names, False))
        return replace(inner, inputs=names, takes_arrays=False, steps=(step, *inner.steps))

    def step(self, transformer: Any) -> Step | None:
        is_known = class_name(transformer, "optbinning") == "BinningProcess"
        return _binning(transformer, transformer.transform) if is_known else None


def _points(card: Any) -> Predictor:
    """`Scorecard.score`, whose points may be rounded, so that they differ from the estimator's."""
    card._check_is_fitted()
    total = Layers()
    total.affine([[1.0]])
    step = _binning(card.binning_process_, lambda table: card.score(table)[:, None])
    return Predictor(
        {"number": Output(card.score)},
        inputs=list(card.binning_process_.variable_names),
        parts=(Part((step,), total.part().scores),),
    )


def _binning(process: Any, transform: Callable[[Table], Table]) -> Step:
    breaks, levels = {}, {}
    for place, name in enumerate(process.variable_names):
        binning = process.get_binned_variable(name)
        special = binning.special_codes
        special = list(special.values()) if isinstance(special, dict) else special
        codes = [
            code
            for some in ([] if special is None else special)
            for code in np.ravel(some).tolist()
        ]
        if getattr(binning, "dtype", "numerical") == "categorical":
            levels[place] = [level for group in binning.splits for level in list(group)] + codes
        else:
            breaks[place] = [*binning.splits, *(c for c in codes if not isinstance(c, str))]
    names = list(process.variable_names)
    return Step("BinningProcess", transform, "bends", breaks=breaks, levels=levels, names=names)

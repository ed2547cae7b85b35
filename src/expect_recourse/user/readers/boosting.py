"""What XGBoost and LightGBM share: objectives, and categories that come from pandas."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
import torch

from expect_recourse.user.readers.estimators import linked, of_outputs
from expect_recourse.user.readers.links import EXPONENTIAL
from expect_recourse.user.readers.predictor import SAME, Link, Output, Predictor, Step, Table
from expect_recourse.user.readers.request import Names, Request, as_columns

_NUMBER_LINKS = {"identity": SAME, "exp": EXPONENTIAL, "sigmoid": Link(torch.sigmoid)}


def bare_booster(
    call: Callable[[Table], Any], ending: str | None, count: int, names: Names, request: Request
) -> Predictor:
    """`ending` is what its objective does to the sum of the trees, if that is known."""
    if ending in ("sigmoid", "softmax"):
        predictor = Predictor({"probability": Output(call)}, list(range(max(2, count))))
    elif ending in _NUMBER_LINKS:
        predictor = Predictor({"number": Output(call)})
    else:
        values = request.tried(lambda x: as_columns(call(x), x.shape[0]), names, names is None)
        predictor = of_outputs(Output(call), request.scale_of(values, None), values)
    return replace(predictor, inputs=names, takes_arrays=names is None)


def with_ending(predictor: Predictor, ending: str | None, request: Request) -> Predictor:
    if ending is None and request.output == "logit" and predictor.predict is not None:
        # Under a raw or custom objective, what predict_proba gives is no probability.
        def raw(table: Table, call: Any = predictor.outputs["probability"].call) -> np.ndarray:
            scores = as_columns(call(table), table.shape[0])
            return scores[:, -1] if scores.shape[1] == 2 else scores

        return replace(predictor, outputs={"logit": Output(raw, None)}, predict=None)
    return linked(
        predictor,
        number=_NUMBER_LINKS.get(ending or ""),
        probability=SAME if ending in ("sigmoid", "softmax") else None,
        logit=SAME if ending else None,
    )


def as_categories(levels: Mapping[int, Sequence[Any]], refuses_unseen: bool) -> tuple[Step, ...]:
    """Gives these inputs the pandas categories of the training data, which no CSV file keeps."""
    known = {place: pd.Index(own) for place, own in levels.items()}

    def transform(table: Table) -> Table:
        if not isinstance(table, pd.DataFrame):
            return table
        table = table.copy(deep=False)
        for place, own in known.items():
            cells = table.iloc[:, place]
            codes = own.get_indexer(pd.Index(cells))
            if refuses_unseen and ((codes < 0) & cells.notna()).any():
                raise ValueError(f"{cells.name} holds a level that the model was not fitted on.")
            table[cells.name] = pd.Categorical.from_codes(codes, own)
        return table

    step = Step("its categories", transform, "copies", True, levels=levels, is_ours=True)
    return (step,) if levels else ()


def _codes(table: Table) -> Table:
    if not isinstance(table, pd.DataFrame):
        return table
    columns = (
        cells.cat.codes.where(cells.notna()) if cells.dtype == "category" else cells
        for _, cells in table.items()
    )
    return np.column_stack([cells.to_numpy(float, na_value=np.nan) for cells in columns])


def as_codes(coded: Sequence[int]) -> Step:
    """Categories become their codes. `coded` are all the inputs that the trees read as such."""
    levels: dict[int, Sequence[Any]] = dict.fromkeys(coded, ())
    return Step("its coding of categories", _codes, "copies", keeps_columns=True, levels=levels)


def among(codes: Sequence[int]) -> np.ndarray:
    return np.bincount(codes) > 0

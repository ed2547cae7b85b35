"""Take the models that the user gives as `retrained`, and check that each fits today's."""

from collections.abc import Hashable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from expect_recourse.io.spelling import plain
from expect_recourse.user.encoding.cells import level_array
from expect_recourse.user.models.lender import Lender
from expect_recourse.user.models.screening import screened
from expect_recourse.user.readers.predictor import UnusableModel
from expect_recourse.user.schema.columns import Category

Retrained = Iterable[Any] | Mapping[Hashable, Any] | None
"""Models, in a list or by name."""

MOST_REFITS = 500


def listed(retrained: Retrained) -> dict[Hashable, Any] | None:
    """By name or position."""
    if retrained is None:
        return None
    # Pipelines, forests and torch's Sequential can be iterated over, and are still one model.
    is_one = callable(retrained) or hasattr(retrained, "predict")
    if is_one or isinstance(retrained, str) or not isinstance(retrained, Iterable):
        raise TypeError("retrained must be a list of models, as in retrained=[last_years_model].")
    pairs: dict[Hashable, Any] = {}
    pairs.update(retrained.items() if isinstance(retrained, Mapping) else enumerate(retrained))
    if not 1 <= len(pairs) <= MOST_REFITS:
        raise ValueError(f"retrained must hold from 1 to {MOST_REFITS} models, not {len(pairs):,}.")
    return pairs


@contextmanager
def blaming(name: str) -> Iterator[None]:
    try:
        yield
    except (ValueError, TypeError) as error:
        raise UnusableModel(f"{name}: {error}") from error


def in_step(refit: Lender, today: Lender) -> Lender:
    """The refit with today's levels in today's order, so that a point means the same to both."""
    theirs, ours = (lender.predictor.classes for lender in (refit, today))
    if [*map(plain, theirs or ())] != [*map(plain, ours or ())]:
        raise ValueError(f"It has {_classes(theirs)}, and today's model has {_classes(ours)}.")
    columns = dict(refit.inputs.columns)
    for name, column in today.inputs.columns.items():
        if isinstance(column, Category) and column.actionable and column != columns[name]:
            own = columns[name]
            assert isinstance(own, Category)
            levels = tuple(own.vocabulary.get(level, level) for level in column.levels)
            columns[name] = replace(own, levels=levels, allowed=column.allowed, order=column.order)
            _check_levels(refit, own, [levels[place] for place in column.allowed])
    return replace(refit, inputs=replace(refit.inputs, columns=columns))


def _classes(classes: Iterable[Any] | None) -> str:
    return "no classes" if classes is None else f"the classes {list(classes)}"


def _check_levels(refit: Lender, column: Category, levels: list[Any]) -> None:
    cells = refit.inputs.typical().take(np.zeros(len(levels), int))
    cells = cells.with_columns({column.name: level_array(levels, column.dtype)})
    reasons = np.full(len(levels), "", object)
    screened(refit, cells, reasons)
    if fault := next(filter(None, reasons), None):
        raise ValueError(
            f"It cannot score a plan in which {fault}. Leave that level out of the rule."
        )


def check_scores(
    today: np.ndarray, refit: np.ndarray, reasons: np.ndarray, labels: pd.Index
) -> None:
    if len(rows := np.flatnonzero(np.isnan(refit) & ~np.isnan(today))):
        raise ValueError(
            f"It cannot score {len(rows):,} of the rows that today's model scores. In the one "
            f"labelled {labels[rows[:1]].tolist()[0]!r}, {reasons[rows[0]]}."
        )

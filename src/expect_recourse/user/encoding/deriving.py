"""Derived columns of people as they are."""

from collections.abc import Hashable

import numpy as np
import pandas as pd

from expect_recourse.io.spelling import Vocabulary
from expect_recourse.user.encoding.cells import Cells, locate, read_cells
from expect_recourse.user.schema.columns import amounts_of
from expect_recourse.user.schema.features import Features
from expect_recourse.user.schema.formulas import agree, as_values


def values_of(features: Features, cells: Cells) -> dict[Hashable, np.ndarray]:
    """What the formulas use, and what they derive from it. NaN stands for empty or coded."""
    sources = {n: amounts_of(features.columns[n], cells[n]) for n in features.formula_sources}
    known = features.formulas.completed(as_values(sources))
    return {name: np.broadcast_to(values.numpy(), len(cells)) for name, values in known.items()}


def with_derived_columns(table: pd.DataFrame, features: Features, what: str) -> pd.DataFrame:
    """The table, with any derived column that it lacks and the model may need."""
    own, present = features.for_people(table), Vocabulary(table.columns)
    lacking = [name for name in own.formulas.derived if present.position(name) < 0]
    table = table.copy()
    if lacking := [name for name in lacking if name in own.columns or features.stated]:
        cells, _ = read_cells(table, own.columns, locate(table, own.formula_sources, what))
        values = values_of(own, cells)
        for name in lacking:
            table[name] = np.where(np.isfinite(values[name]), values[name], np.nan)
    return table


def recomputed(features: Features, cells: Cells) -> tuple[Cells, np.ndarray]:
    """The cells with their derived columns right, and for each row what was wrong with them."""
    formulas, faults, arrays = features.formulas, np.full(len(cells), "", object), {}
    values = values_of(features, cells) if formulas.derived else {}
    for name in (name for name in formulas.derived if name in cells.arrays):
        given, computed = amounts_of(features.columns[name], cells[name]), values[name]
        is_right = agree(given, computed, formulas.decimals.get(name))
        is_stale = np.isfinite(computed) & ~np.isnan(given) & ~is_right
        for row in np.flatnonzero(is_stale):
            faults[row] = f"{name} is {given[row]:g}, but its formula gives {computed[row]:g}"
        if is_stale.any():
            arrays[name] = np.where(is_stale, computed, cells[name])
    return cells.with_columns(arrays), faults


def can_compute(
    features: Features, values: dict[Hashable, np.ndarray], names: frozenset[Hashable]
) -> np.ndarray:
    """Whether none of the cells that these names rest on is empty or coded."""
    rows = len(next(iter(values.values()), ()))
    gaps = (np.isnan(values[name]) for name in features.formulas.sources(names))
    return ~np.any([np.zeros(rows, bool), *gaps], axis=0)

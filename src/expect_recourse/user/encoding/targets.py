"""Write plans back into the applicants' own table."""

from typing import Any

import numpy as np
import pandas as pd

from expect_recourse.user.case import Case
from expect_recourse.user.encoding.cells import Array, array_of, level_array
from expect_recourse.user.encoding.encoder import fitted
from expect_recourse.user.planning import Outcome
from expect_recourse.user.schema.columns import Number


def target_table(case: Case, outcome: Outcome) -> pd.DataFrame:
    """The applicants, with each plan in place. A dtype widens only if a plan does not fit in it."""
    encoder, table, rows = case.encoder, case.table.copy(), np.flatnonzero(outcome.found)
    dtypes: dict[Any, Any] = dict(zip(table.columns, table.dtypes, strict=True))
    planned: dict[Any, Array] = dict(zip(encoder.names, outcome.numbers.T, strict=True))
    held = {c.name: column for c, column in zip(encoder.categories, outcome.held.T, strict=True)}
    for name, spelling in case.spellings.items():
        column, read = case.columns[name], case.people.cells[name]
        if isinstance(column, Number):
            values: Array = planned.get(name, read)
            if dtypes[spelling].kind not in "iufb" or (name in planned and (values != read).any()):
                table[spelling] = _with_numbers(table[spelling], read, values)
            continue
        given = array_of(table[spelling])
        # A plan is scored with the model's spelling of each level, so it is written with it too.
        values = np.asarray(read.take(rows), dtype=object)
        if name in held:
            levels = np.array([*column.levels, None], dtype=object)
            values = np.where(held[name][rows] < 0, values, levels[held[name][rows]])
        elif read is given:
            continue
        old = np.asarray(given.take(rows), dtype=object)
        known = ~(pd.isna(values) | pd.isna(old))
        changed = np.where(known, values, 0) != np.where(known, old, 0)
        changed |= pd.isna(values) & ~pd.isna(old)
        if changed.any():
            table[spelling] = _with_levels(table[spelling], rows[changed], values[changed])
    return table


def _with_numbers(given: pd.Series, read: np.ndarray, values: np.ndarray) -> Array:
    rows = np.flatnonzero((values != read) & np.isfinite(read))
    if given.dtype.kind not in "iuf":  # numbers among text: only what could not be read stays text
        whole = np.isfinite(values) & (np.nan_to_num(values, posinf=0, neginf=0) % 1 == 0)
        cells = np.where(np.isfinite(values), values.astype(object), given.to_numpy(object))
        cells[whole] = values[whole].astype(int)
        return pd.Series(cells, given.index, dtype=object).infer_objects()
    dtype: Any = getattr(given.dtype, "numpy_dtype", given.dtype)
    new = fitted(values[rows], dtype)
    if new.dtype != dtype:
        is_nullable = not isinstance(given.dtype, np.dtype)
        given = given.astype(pd.array(new).dtype if is_nullable else new.dtype)
    array = array_of(given).copy()
    array[rows] = new
    return array


def _with_levels(given: pd.Series, rows: np.ndarray, values: np.ndarray) -> pd.Series:
    cells = given.to_numpy(object, copy=True)
    cells[rows] = values
    array = level_array(cells, given.dtype)
    is_same_kind = array.dtype.kind == given.dtype.kind != "O"
    return pd.Series(array, given.index, dtype=given.dtype if is_same_kind else array.dtype)

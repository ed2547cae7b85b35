"""Write plans back into the applicants' own table."""

from collections.abc import Hashable
from decimal import Decimal
from typing import Any

import numpy as np
import pandas as pd

from expect_recourse.user.encoding.cells import Array, Cells, array_of, level_array
from expect_recourse.user.encoding.encoder import fitted
from expect_recourse.user.schema.columns import Column, Number


def target_table(
    table: pd.DataFrame,
    spellings: dict[Hashable, Hashable],
    columns: dict[Hashable, Column],
    read: Cells,
    planned: Cells,
    found: np.ndarray,
) -> pd.DataFrame:
    """The applicants, with each plan in place. A dtype widens only if a plan does not fit in it.

    `read` are their cells, and `planned` the same with the plans of the rows `found`.
    """
    table, is_from_a_file = table.copy(), table.attrs.get("as_typed")
    for name, spelling in spellings.items():
        given, values = table[spelling], planned[name]
        if isinstance(columns[name], Number):
            if given.dtype.kind not in "iufb" or values is not read[name]:
                table[spelling] = _with_numbers(given, read[name], values)
            continue
        if is_from_a_file and values.dtype.kind != "O":
            table[spelling] = values
            continue
        if values is read[name] and read[name] is array_of(given):
            continue
        # A plan is scored with the model's spelling of each level, so it is written with it too.
        new, old = (
            np.asarray(cells.take(found), dtype=object) for cells in (values, array_of(given))
        )
        known = ~(pd.isna(new) | pd.isna(old))
        changed = np.where(known, new, 0) != np.where(known, old, 0)
        changed |= pd.isna(new) & ~pd.isna(old)
        if changed.any():
            table[spelling] = _with_levels(given, found[changed], new[changed])
    return table


def _with_numbers(given: pd.Series, read: np.ndarray, values: np.ndarray) -> Array:
    rows = np.flatnonzero((values != read) & np.isfinite(values))
    if pd.api.types.infer_dtype(given) == "decimal":
        cells = given.to_numpy(object, copy=True)
        cells[rows] = [Decimal(str(value)) for value in values[rows].tolist()]
        return cells
    if given.dtype.kind not in "iuf":  # numbers among text: only what could not be read stays text
        whole = np.isfinite(values) & (np.nan_to_num(values, posinf=0, neginf=0) % 1 == 0)
        cells = np.where(np.isfinite(values), values.astype(object), given.to_numpy(object))
        cells[whole] = values[whole].astype(int)
        return pd.Series(cells, given.index, dtype=object).infer_objects()
    if not len(rows):
        return array_of(given)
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

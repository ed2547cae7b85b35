"""Take a table in whatever form a caller has it."""

from collections.abc import Hashable, Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd


def as_table(given: Any, what: str, names: Sequence[Hashable] | None = None) -> pd.DataFrame:
    """`names` are for the columns of an array, which are otherwise numbered."""
    try:
        table = _converted(given)
    except ValueError as error:
        raise ValueError(f"{what} are no table: {error}") from error
    if table is None:
        raise TypeError(
            f"{what} must be a pandas or polars DataFrame, an array, a dict of columns, or one "
            f"person as a dict or Series; not {type(given).__module__}.{type(given).__name__}."
        )
    if names is not None and isinstance(table.columns, pd.RangeIndex) and table is not given:
        if len(names) != table.shape[1]:
            raise ValueError(f"{what} have {table.shape[1]} columns, and need {list(names)}.")
        table.columns = pd.Index(names)
    if table.columns.has_duplicates:
        repeated = table.columns[table.columns.duplicated()][0]
        raise ValueError(f"{what}: two columns are named {repeated!r}.")
    return table


def is_keyed(given: Any) -> bool:
    """It is made of dicts, whose order is often an accident."""
    rows = given if isinstance(given, list | tuple) else [given]
    return any(isinstance(row, Mapping) for row in rows[:1])


def _converted(given: Any) -> pd.DataFrame | None:
    if isinstance(given, pd.DataFrame):
        return given
    if isinstance(given, pd.Series):
        return pd.DataFrame([given.to_dict()], index=[0 if given.name is None else given.name])
    if isinstance(given, Mapping):
        return pd.DataFrame(given if any(map(np.ndim, given.values())) else [given])
    if hasattr(given, "__arrow_c_stream__"):  # polars, pyarrow, DuckDB and others
        import pyarrow

        table: pd.DataFrame = pyarrow.table(given).to_pandas()
        return table
    if isinstance(given, list | tuple) and all(isinstance(row, Mapping) for row in given):
        return pd.DataFrame(list(given))
    if isinstance(given, np.ndarray) and given.dtype.names:
        return pd.DataFrame(given)
    if isinstance(given, list | tuple):
        return pd.DataFrame(given if np.ndim(given[0]) else [given])
    if hasattr(given, "__array__"):
        return pd.DataFrame(np.atleast_2d(np.asarray(given))).infer_objects()
    return None

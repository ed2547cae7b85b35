"""Find the table in a grid of cells: its header, and the rows that are not part of it."""

import warnings

import numpy as np
import pandas as pd

from expect_recourse.io.cell_types import Marks, read_numbers, to_numbers

ROWS_SAMPLED = 60

_TOTALS = ("total", "totals", "grand total")


def under_header(cells: pd.DataFrame) -> pd.DataFrame:
    """Name the columns by the header, and drop what is above it and what is empty."""
    is_filled = pd.DataFrame({label: _text(cells[label]) != "" for label in cells}, dtype=bool)
    if not (has_content := is_filled.any(axis=1)).all():
        cells, is_filled = cells[has_content], is_filled[has_content]
    if cells.empty:
        raise ValueError("The table is empty.")
    top = cells.head(ROWS_SAMPLED).apply(_text)
    filled = is_filled.head(ROWS_SAMPLED).sum(axis=1).to_numpy()
    # A title fills a cell or two. A header fills nearly all: an index column may have no name.
    start = int(np.argmax((filled > filled.max() / 2) & (filled >= min(2, filled.max()))))
    if start + 2 < len(top) and _starts_with_title(top.iloc[start : start + 3]):
        start += 1
    header, body, is_filled = top.iloc[start].tolist(), cells[start + 1 :], is_filled[start + 1 :]
    if len(body) > 1 and _ends_in_totals(body, is_filled):
        warnings.warn("The last row holds totals, and was left out.", stacklevel=2)
        body, is_filled = body[:-1], is_filled[:-1]
    columns = {}
    for position, name in enumerate(header):
        column, has = body.iloc[:, position], is_filled.iloc[:, position]
        if name in columns:
            raise ValueError(f"Two columns are named {name!r}. Is the header row there?")
        if not name and not any(header[position:]) and has.any():
            row = int(has.argmax())
            raise ValueError(
                f"Row {row + 1} has more cells than the header: {column.iloc[row]!r} has no "
                "column. Name its column, or put quotes around cells that hold the separator."
            )
        if name or has.any():
            column = column.where(column.ne("").fillna(False).astype(bool))
            columns[name or f"column {position + 1}"] = column.reset_index(drop=True)
    return pd.DataFrame(columns)


def _text(cells: pd.Series) -> pd.Series:
    return cells.astype("string").fillna("").str.strip()


def _starts_with_title(three: pd.DataFrame) -> bool:
    """A title of several cells: it is shorter than the next row, which has names above numbers."""
    title, names, values = (three.iloc[row] for row in range(3))
    if np.flatnonzero(title != "")[-1] >= np.flatnonzero(names != "")[-1]:
        return False
    in_names, in_values = (
        any(to_numbers(row, mark).notna().any() for mark in ".,") for row in (names, values)
    )
    return in_values and not in_names


def _ends_in_totals(body: pd.DataFrame, is_filled: pd.DataFrame) -> bool:
    """Someone may be called Total. A row of totals also holds a sum, or lacks what others have."""
    first = int(is_filled.iloc[-1].argmax())
    if str(body.iloc[-1, first]).strip().lower().rstrip(":") not in _TOTALS:
        return False
    if is_filled.iloc[-1].sum() == 1:
        return True
    sums, others = 0, 0
    for label in body.columns[is_filled.iloc[-1].to_numpy()].delete(0):
        readings = [read_numbers(body[label], Marks(mark)) for mark in ".,"]
        is_sum = any(np.isclose(np.nansum(x[:-1]), x[-1], 1e-3, 0) and x[-1] for x in readings)
        sums, others = sums + is_sum, others + (not is_sum)
    lacks = (is_filled[:-1].all() & ~is_filled.iloc[-1]).any()
    return bool(sums and (lacks or sums >= others))

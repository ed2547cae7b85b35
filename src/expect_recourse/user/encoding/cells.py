"""Rows of the user's table, with the reference data's names, spellings and types."""

from collections.abc import Hashable, Iterable, Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pandas as pd

from expect_recourse.io.cell_types import (
    MISSING_MARKS,
    Marks,
    is_missing,
    read_numbers,
    whole_if_all_are,
)
from expect_recourse.io.spelling import Vocabulary, plain
from expect_recourse.user.schema.columns import Category, Column, Number

Array = Any
"""A numpy array or a pandas extension array."""


@dataclass(frozen=True)
class Cells:
    """Columns of equal length. Bare arrays, since a DataFrame's overhead would dwarf one row."""

    arrays: dict[Hashable, Array]
    rows: np.ndarray
    """Whose each row is, as a position in the user's table."""

    def __len__(self) -> int:
        return len(self.rows)

    def __getitem__(self, name: Hashable) -> Array:
        return self.arrays[name]

    def take(self, rows: np.ndarray) -> Self:
        arrays = {name: array.take(rows) for name, array in self.arrays.items()}
        return type(self)(arrays, self.rows.take(rows))

    def with_columns(self, arrays: dict[Hashable, Array]) -> Self:
        return type(self)(self.arrays | arrays, self.rows)

    def numbers(self, names: Iterable[Hashable]) -> np.ndarray:
        """[n, columns], in float64."""
        columns = [self.arrays[name] for name in names]
        return np.array(columns, dtype=float).reshape(len(columns), len(self)).T


def as_frame(arrays: dict[Hashable, Array]) -> pd.DataFrame:
    # Given a bare array of objects, pandas would infer another dtype than the model was fitted on.
    columns = {
        name: pd.Series(array, dtype=object) if array.dtype == object else array
        for name, array in arrays.items()
    }
    return pd.DataFrame(columns)


def locate(table: pd.DataFrame, names: Iterable[Hashable], what: str) -> dict[Hashable, Hashable]:
    """The table's own spelling of each name."""
    present, wanted = Vocabulary(table.columns), list(names)
    spellings = {name: present.get(name) for name in wanted if present.position(name) >= 0}
    for name in wanted:
        if name not in spellings:
            spare = Vocabulary(set(table.columns) - set(spellings.values())).hint(name)
            hint = spare if spare.startswith("Did") else f"They have {list(table.columns)}."
            raise ValueError(f"{what} have no column {name!r}. {hint}")
    return spellings


def read_cells(
    table: pd.DataFrame, columns: dict[Hashable, Column], spellings: dict[Hashable, Hashable]
) -> tuple[Cells, np.ndarray]:
    """The table's cells, and for each row why it cannot be read ("" if it can)."""
    arrays, reasons = {}, np.full(len(table), "", object)
    for name, spelling in spellings.items():
        cells, column = table[spelling], columns[name]
        if isinstance(column, Number):
            arrays[name], unreadable = _read_numbers(cells, Marks.of(table))
            for row in np.flatnonzero(unreadable):
                reasons[row] = f"{spelling} is '{cells.iloc[row]}', which is not a plain number"
        else:
            arrays[name] = _read_levels(array_of(cells), column)
    return Cells(arrays, np.arange(len(table))), reasons


def array_of(cells: pd.Series) -> Array:
    return cells.to_numpy() if isinstance(cells.dtype, np.dtype) else cells.array


def _read_numbers(cells: pd.Series, marks: Marks) -> tuple[np.ndarray, np.ndarray]:
    if cells.dtype.kind in "iufb":
        as_given = isinstance(cells.dtype, np.dtype) and cells.dtype.kind != "b"
        numbers = cells.to_numpy() if as_given else cells.to_numpy(float, na_value=np.nan)
        return numbers, np.isinf(numbers)
    numbers = read_numbers(cells, marks)
    unreadable = ~np.isfinite(numbers)
    unreadable[unreadable] = ~is_missing(cells[unreadable]).to_numpy(bool)
    return whole_if_all_are(numbers), unreadable


def _read_levels(array: Array, category: Category) -> Array:
    codes, seen = pd.factorize(array)
    typed = seen.tolist()
    meant = [category.vocabulary.get(value, value) for value in typed]
    for position, value in enumerate(typed):
        if category.vocabulary.position(value) < 0 and plain(value) in MISSING_MARKS:
            meant[position] = np.nan
    if meant == typed and array.dtype == category.dtype:
        return array
    return level_array([*meant, np.nan] if (codes < 0).any() else meant, category.dtype).take(codes)


def level_array(values: Sequence[Any] | np.ndarray, dtype: Any) -> Array:
    """The values in this dtype, or in the nearest one that can hold them."""
    if isinstance(dtype, pd.StringDtype):
        return pd.array(np.array(values, dtype=object), dtype)
    objects = pd.Series(values, dtype=object)
    if isinstance(dtype, pd.CategoricalDtype):
        new = objects[objects.notna() & ~objects.isin(dtype.categories)].unique().tolist()
        wider = pd.CategoricalDtype([*dtype.categories, *new], dtype.ordered) if new else dtype
        return objects.astype(wider).array
    return array_of(objects if dtype == np.dtype(object) else objects.infer_objects())


def held_levels(cells: Cells, category: Category) -> np.ndarray:
    """Each row's position among the category's levels, or -1 for an empty or unseen one."""
    if category.dummies:
        flags = np.zeros((len(cells), len(category.dummies)))
        for level, member in enumerate(category.dummies):
            flags[:, level] = 0 if member is None else _flag(cells[member])
        if None in category.dummies:
            flags[:, category.dummies.index(None)] = 1 - flags.sum(1)
        is_one_level = np.isin(flags, (0, 1)).all(1) & (flags.sum(1) == 1)
        return np.where(is_one_level, flags.argmax(1), -1)
    codes, seen = pd.factorize(cells[category.name])
    return np.array([*map(category.vocabulary.position, seen.tolist()), -1])[codes]


def dummy_cells(cells: Cells, category: Category, held: np.ndarray) -> dict[Hashable, Array]:
    """The 0/1 columns of people who hold these levels. Those at none keep their cells."""
    arrays = {}
    for level, member in enumerate(category.dummies):
        if member is not None:
            arrays[member] = array = cells[member].copy()
            is_boolean = array.dtype.kind in "bO"
            array[held >= 0] = (held[held >= 0] == level).astype(bool if is_boolean else int)
    return arrays


def _flag(array: Array) -> np.ndarray:
    if array.dtype.kind == "O":
        array = pd.to_numeric(pd.Series(array, dtype=object), errors="coerce")
    return pd.Series(array).to_numpy(float, na_value=np.nan)

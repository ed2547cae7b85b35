"""Which of the user's columns a model takes, and tables of them."""

import re
from collections.abc import Callable, Hashable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import pandas as pd

from expect_recourse.io.spelling import Vocabulary, plain
from expect_recourse.io.tables import column_of
from expect_recourse.user.encoding.cells import Cells, as_frame, level_array, locate, read_cells
from expect_recourse.user.readers.predictor import Table, UnusableModel
from expect_recourse.user.readers.request import Names
from expect_recourse.user.schema.columns import Category, Column, Number
from expect_recourse.user.schema.describing import describe
from expect_recourse.user.schema.features import Features

UNORDERED = "has_no_order"
"""In the `attrs` of a table whose columns' order means nothing."""

_SPREAD_ROWS = 512
_FEW_ROWS = 16


@dataclass(frozen=True)
class Inputs:
    people: pd.DataFrame
    what: str
    """What to call the people in a message."""
    names: dict[Hashable, Hashable]
    """From the name that the model knows each input by, to the reference data's name."""
    columns: dict[Hashable, Column]
    """Those inputs, and whatever else can change."""
    as_array: bool
    dummies: frozenset[Hashable] = frozenset()
    is_labelled: bool = True
    """Each row of a table has the index label of the person whose it is."""

    @classmethod
    def of(
        cls, people: pd.DataFrame, what: str, features: Features, names: Names, as_array: bool
    ) -> Self:
        columns = dict(features.columns)
        if names is None and as_array and people.attrs.get(UNORDERED) and len(columns) > 1:
            raise UnusableModel(
                "The model takes its inputs by position, and a dict does not settle their order. "
                "Give reference data, or a DataFrame with the columns in the model's order."
            )
        if names is None:
            present = Vocabulary(people.columns)
            # A model that picks its columns by name can do without those that it does not use.
            names = [name for name in columns if as_array or present.position(name) >= 0]
        known = Vocabulary(columns)
        # LightGBM and ONNX put underscores into names.
        altered = {re.sub(r"\W", "_", str(name)): name for name in columns}
        altered |= {str(name).replace(" ", "_"): name for name in columns}
        inputs = {name: known.get(name, altered.get(str(name), name)) for name in names}
        unknown = [n for n in inputs.values() if n not in columns or _is_blank(columns[n])]
        for name, spelling in locate(people, unknown, what).items():
            columns[name] = replace(describe(column_of(people, spelling)), name=name)
        changeable = set(features.moving)
        if changeable.isdisjoint(inputs.values()):
            locate(people, changeable, what)
            raise ValueError(
                f"Nothing that may change is an input of the model, which uses {names}."
            )
        needed = changeable | {*inputs.values(), *features.formula_sources}
        for name in needed & features.doubts.keys():
            raise ValueError(f"The reference data: {features.doubts[name]}")
        columns = {name: column for name, column in columns.items() if name in needed}
        locate(people, columns, what)
        dummies = frozenset(
            n for group in features.groups if group.actionable for n in group.columns
        )
        return cls(people, what, inputs, columns, as_array, dummies)

    def known_to(self, levels: Mapping[Hashable, Sequence[Any]]) -> Self:
        """With the levels and spellings of the columns that the model reads as categories."""
        coded = {name: self._as_coded(self.columns[name], own) for name, own in levels.items()}
        return replace(self, columns=self.columns | coded)

    def _as_coded(self, column: Column, levels: Sequence[Any]) -> Column:
        """`levels` is empty if the model does not tell them."""
        if not isinstance(column, Number):
            return column.known_to(Vocabulary(levels)) if levels else column
        if column.actionable:
            raise ValueError(
                f"The model reads column {column.name!r} as a category, so a number between its "
                "values means nothing to it. Give the column's rule levels or an order."
            )
        # Codes that look like numbers are text to the model, and are matched as they were typed.
        as_text = Category(column.name, plain(column.typical), (), np.dtype(object))
        if any(isinstance(level, str) for level in levels):
            return as_text.known_to(Vocabulary(levels))
        is_typed = pd.api.types.infer_dtype(self.people[self.spellings[column.name]]) == "string"
        return as_text if is_typed and not levels else column

    @property
    def spellings(self) -> dict[Hashable, Hashable]:
        return locate(self.people, self.columns, self.what)

    def read(self, count: int | None = None) -> tuple[Cells, np.ndarray]:
        """The people's cells, and for each row why it cannot be read."""
        return read_cells(self.people.iloc[:count], self.columns, self.spellings)

    def table(self, cells: Cells) -> Table:
        frame = as_frame({theirs: cells[ours] for theirs, ours in self.names.items()})
        if self.as_array:
            return frame.to_numpy()
        if self.is_labelled and len(self.people):
            frame.index = self.people.index.take(cells.rows)
        return frame

    def examples(self) -> Iterator[Callable[[], Table]]:
        """See `Request.examples`. A model that looks people up gets the first one's label."""
        unlabelled = replace(self, is_labelled=False)
        yield lambda: unlabelled.table(self._spread())
        yield lambda: self.table(self._spread().take(np.arange(_FEW_ROWS)))
        yield lambda: self.table(self.typical())
        if len(self.people):
            yield lambda: self.table(self.read(_FEW_ROWS)[0])

    def typical(self) -> Cells:
        return self._spread().take(np.zeros(1, int))

    def _spread(self) -> Cells:
        """The typical row, then rows around it and at the ends of each column's range."""
        random, arrays, count = np.random.default_rng(0), {}, _SPREAD_ROWS - 1
        for name, column in sorted(self.columns.items(), key=lambda item: plain(item[0])):
            if isinstance(column, Category):
                levels = level_array([column.typical, *column.levels], column.dtype)
                arrays[name] = levels.take(np.r_[0, random.integers(len(levels), size=count)])
                continue
            usual = random.normal(column.typical, column.scale, count)
            ends = random.choice([column.lowest, column.typical, column.highest], count)
            values = np.r_[column.typical, np.where(np.arange(count) % 4, usual, ends)]
            values = values.clip(column.lowest, column.highest)
            is_whole = column.typical % 1 == 0 and column.step % 1 == 0 and column.step
            arrays[name] = values.round().astype(int) if is_whole else values
        return Cells(arrays, np.zeros(_SPREAD_ROWS, int))

    def every_value(self) -> Table:
        """See `Request.every_value`."""
        cells, reasons = self.read()
        cells, arrays = cells.take(np.flatnonzero(reasons == "")), {}
        for name, column in self.columns.items():
            values = [column.typical, *pd.unique(cells[name]).tolist()]
            if isinstance(column, Category):
                values += column.levels if column.actionable else ()
            values += (0, 1) if name in self.dummies else ()
            arrays[name] = level_array(values, getattr(column, "dtype", np.dtype(float)))
        rows = np.arange(max(map(len, arrays.values())))
        arrays = {name: array.take(rows % len(array)) for name, array in arrays.items()}
        return self.table(Cells(arrays, 0 * rows))


def made_up_people(features: Features) -> pd.DataFrame:
    """From all over the reference data's range."""
    derived = features.formulas.derived
    columns = {n: c for n, c in features.columns.items() if n not in derived and not _is_blank(c)}
    return as_frame(Inputs(pd.DataFrame(), "", {}, columns, False)._spread().arrays)


def _is_blank(column: Column) -> bool:
    return not column.actionable and bool(pd.isna(column.typical))

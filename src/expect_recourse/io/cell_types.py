"""From cells as they were typed to numbers and booleans, each column on its own evidence."""

from decimal import Decimal
from numbers import Real
from typing import NamedTuple

import numpy as np
import pandas as pd

MISSING_MARKS = frozenset({"", "na", "n/a", "#n/a", "nan", "null", "none", "?", "-"})

_SPACES = " \u00a0\u202f'\u2019"
# One cell that shows a decimal mark may be a slip, so it settles at most so many that do not.
_SETTLED_BY_ONE = 50
# Beside this few numbers, "none" is likelier a level than a gap.
_MOST_LEVELS = 12


class Marks(NamedTuple):
    """The decimal mark that the user stated, and the one that is usual for the file's kind."""

    stated: str | None = "."
    usual: str | None = None

    @classmethod
    def of(cls, table: pd.DataFrame) -> "Marks":
        return cls(*table.attrs.get("marks", ()))


def to_numbers(cells: pd.Series, decimal: str = ".") -> pd.Series:
    """Text as float64: NaN for any that is not a number written with this decimal mark."""
    text = cells.astype("string").str.strip().str.replace("\u2212", "-")
    group = f"[{',' if decimal == '.' else '.'}{_SPACES}]"
    whole = rf"(?:[0-9]+|[1-9][0-9]{{0,2}}(?:{group}[0-9]{{3}})+)"
    number = rf"[+-]?(?:{whole}(?:[{decimal}][0-9]*)?|[{decimal}][0-9]+)(?:[eE][+-]?[0-9]+)?"
    text = text.where(text.str.fullmatch(number).fillna(False))
    plain = text.str.replace(group, "", regex=True).str.replace(decimal, ".")
    return plain.astype("float64[pyarrow]").astype("float64")


def is_missing(cells: pd.Series) -> pd.Series:
    """Whether each cell is empty, or holds one of the usual marks for a missing number."""
    return cells.isna() | cells.astype("string").str.strip().str.lower().isin(MISSING_MARKS)


def stray_text(cells: pd.Series) -> tuple[pd.Series, pd.Series]:
    """The cells that read as numbers under either decimal mark, and the other filled ones."""
    is_number = to_numbers(cells).notna() | to_numbers(cells, ",").notna()
    return cells[is_number], cells[~is_number & ~is_missing(cells)]


def read_numbers(cells: pd.Series, marks: Marks) -> np.ndarray:
    """Float64, with NaN for what is no number. A cell that is a number already keeps its value."""
    if cells.dtype.kind in "iufb":
        return cells.to_numpy(float, na_value=np.nan)
    codes, distinct = pd.factorize(cells.astype(object))
    is_typed = np.array([isinstance(cell, Real | Decimal) for cell in distinct], bool)
    numbers = np.full(len(distinct) + 1, np.nan)
    numbers[:-1][is_typed] = distinct[is_typed].astype(float)
    numbers[:-1][~is_typed] = _from_text(pd.Series(distinct[~is_typed], name=cells.name), marks)
    return numbers[codes]


def whole_if_all_are(numbers: np.ndarray) -> np.ndarray:
    """As integers, if every one is a whole number that a float holds exactly."""
    is_whole = ((numbers == numbers.round()) & (np.abs(numbers) < 2**53)).all()
    return numbers.astype(np.int64) if is_whole else numbers


def _from_text(text: pd.Series, marks: Marks) -> np.ndarray:
    if marks.stated:
        return to_numbers(text, marks.stated).to_numpy()
    point, comma = (to_numbers(text, mark).to_numpy() for mark in ".,")
    is_ambiguous = np.abs(point - comma) > 0
    for_point, for_comma = (
        (np.isnan(b) & ~np.isnan(a)).sum() for a, b in ((point, comma), (comma, point))
    )
    mark = None
    if (
        not (for_point and for_comma)
        and (for_point + for_comma) * _SETTLED_BY_ONE >= is_ambiguous.sum()
    ):
        mark = "," if for_comma else "."
    elif not for_comma and not text[is_ambiguous].astype(str).str.contains(",").any():
        mark = marks.usual
    if mark is None and is_ambiguous.any():
        raise ValueError(
            f"In column {text.name!r}, {text[is_ambiguous].iloc[0]!r} may have a decimal mark or a "
            "thousands mark. Give the decimal mark: '.' or ','."
        )
    first, second = (comma, point) if mark == "," else (point, comma)
    return np.where(np.isnan(first), second, first)


def typed(cells: pd.Series, marks: Marks) -> pd.Series:
    """The column as numbers or booleans, if every cell allows it."""
    if cells.dtype.kind != "O" or isinstance(cells.dtype, pd.CategoricalDtype):
        return cells
    if pd.api.types.infer_dtype(cells) not in (
        "string",
        "empty",
        "decimal",
        "mixed",
        "mixed-integer",
    ):
        return cells.infer_objects()
    codes, distinct = pd.factorize(cells, use_na_sentinel=False)
    column = _typed(pd.Series(distinct, name=cells.name, dtype=object), marks)
    return column.take(codes).set_axis(cells.index)


def _typed(cells: pd.Series, marks: Marks) -> pd.Series:
    text = cells.astype("string").str.strip().fillna("")
    lower, present = text.str.lower(), ~is_missing(text)
    if lower.isin(["true", "false", ""]).all() and present.any():
        truths = (lower == "true").astype(bool)
        return truths if present.all() else truths.astype(object).where(present)
    # With no number beside it, or few, "none" or "NA" may be a level, which only a model can tell.
    has_levels = (text != "").any() and not present.any()
    has_levels |= (lower == "none").any() and present.sum() <= _MOST_LEVELS
    # Leading zeros and long runs of digits are codes, which a number would not keep.
    is_text = cells.map(lambda cell: isinstance(cell, str)).astype(bool)
    has_codes = text[is_text].str.fullmatch("0[0-9]+|[0-9]{16,}").any()
    if not (has_levels or has_codes or len(stray_text(cells)[1])):
        numbers = pd.Series(whole_if_all_are(read_numbers(cells, marks)), name=cells.name)
        if numbers[present].notna().all():
            return numbers
    return text.astype(str).where((text != "").to_numpy(bool))

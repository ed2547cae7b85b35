"""Write tables whole, with every digit, and so that a spreadsheet runs nothing in them."""

import datetime
import os
import shutil
from decimal import Decimal
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from expect_recourse.io.atomic import atomic_path

MOST_EXCEL_ROWS, MOST_EXCEL_COLUMNS, MOST_EXCEL_LETTERS = 1_048_575, 16_384, 32_767
RUNS_AS_A_FORMULA = "'*[=+\\-@\t\r]"
"""With the apostrophes that it may already have, so that adding one can be undone."""

_WRITABLE = (".csv", ".tsv", ".xlsx", ".parquet")
EXCEL_DIGITS, _EXCEL_FIRST_YEAR = 15, 1901
_RESULT_COLUMNS, _RESULT_BYTES_PER_ROW = 10, 300
_ROWS_AT_ONCE = 2**16


def check_writable(path: str | os.PathLike[str], table: pd.DataFrame, copies: int = 1) -> None:
    """Raise before long work what writing this table and its results would raise after it."""
    _check_format(path, table, len(table) * copies)
    size = int(table.memory_usage(index=False, deep=True).sum()) + _RESULT_BYTES_PER_ROW * len(
        table
    )
    check_room(path, size * copies)


def check_room(path: str | os.PathLike[str], size: int = 0) -> None:
    folder = next(parent for parent in Path(path).resolve().parents if parent.exists())
    if not folder.is_dir() or not os.access(folder, os.W_OK):
        raise ValueError(f"{path} cannot be written: {folder} is no folder that you may write to.")
    if (free := shutil.disk_usage(folder).free) < size:
        raise ValueError(f"{path} needs about {size:,} bytes, and its disk has {free:,} free.")


def _check_format(path: str | os.PathLike[str], table: pd.DataFrame, rows: int) -> None:
    suffix = Path(path).suffix.lower()
    if suffix not in _WRITABLE:
        raise ValueError(f"{path}: the name of a table must end in {', '.join(_WRITABLE)}.")
    if suffix != ".xlsx":
        return
    texts = (cells.astype("string") for _, cells in table.items() if cells.dtype.kind == "O")
    if (
        rows > MOST_EXCEL_ROWS
        or table.shape[1] + _RESULT_COLUMNS > MOST_EXCEL_COLUMNS
        or any((text.str.len() > MOST_EXCEL_LETTERS).any() for text in texts)
    ):
        raise ValueError(
            f"{path}: Excel holds {MOST_EXCEL_ROWS:,} rows, {MOST_EXCEL_COLUMNS:,} columns and "
            f"{MOST_EXCEL_LETTERS:,} letters in a cell. Write .csv or .parquet."
        )


def write_table(table: pd.DataFrame, path: str | os.PathLike[str], decimal: str = ".") -> None:
    """Without its index. A CSV file with decimal commas gets semicolons between its cells."""
    _check_format(path, table, len(table))
    suffix = Path(path).suffix.lower()
    with atomic_path(path) as scratch:
        if suffix == ".parquet":
            pd.DataFrame({name: _of_one_type(table[name]) for name in table}).to_parquet(
                scratch, index=False
            )
        elif suffix == ".xlsx":
            _write_workbook(table, scratch)
        else:
            _write_text(table, scratch, decimal)


def _write_text(table: pd.DataFrame, path: Path, decimal: str) -> None:
    separator = "\t" if path.suffix.lower() == ".tsv" else "," if decimal == "." else ";"
    header = _as_text(pd.Series(table.columns, dtype="string"), decimal).tolist()
    # With this line ending, a cell that holds either of its characters is quoted.
    options: dict[str, Any] = {"lineterminator": "\r\n", "decimal": decimal, "index": False}
    with path.open("w", encoding="utf-8", newline="") as stream:
        for start in range(0, max(1, len(table)), _ROWS_AT_ONCE):
            block = table.iloc[start : start + _ROWS_AT_ONCE]
            columns = enumerate(cells for _, cells in block.items())
            safe = pd.DataFrame({place: _as_text(cells, decimal) for place, cells in columns})
            safe.to_csv(stream, sep=separator, header=not start and header, **options)


def _of_one_type(cells: pd.Series) -> pd.Series:
    if cells.dtype != object or len(set(map(type, cells.dropna()))) < 2:
        return cells
    if pd.api.types.infer_dtype(cells) == "mixed-integer-float":
        return pd.Series(cells.to_numpy(float, na_value=np.nan), cells.index)
    return cells.astype("string")


def _as_text(cells: pd.Series, decimal: str) -> pd.Series:
    """An apostrophe before text that a spreadsheet would run. `read_table` takes it off again."""
    if cells.dtype.kind != "O":
        return cells
    text = cells.astype("string")
    if decimal != "." and cells.dtype == object:
        is_number = cells.map(lambda cell: isinstance(cell, float | Decimal)).astype(bool)
        text = text.mask(is_number, text.str.replace(".", decimal))
    is_plain = text.str.fullmatch(r"[+-][0-9.,]*[0-9]([eE][+-]?[0-9]+)?")
    return text.mask((text.str.match(RUNS_AS_A_FORMULA) & ~is_plain).fillna(False), "'" + text)


class _EveryDigit(float):
    """XlsxWriter formats a number to 16 digits, and some take 17."""

    def __format__(self, _: str) -> str:
        return repr(float(self)).upper()


def _write_workbook(table: pd.DataFrame, path: Path) -> None:
    import xlsxwriter

    with path.open("wb") as stream:
        book = xlsxwriter.Workbook(stream, {"in_memory": True})
        sheet, bold = book.add_worksheet(), book.add_format({"bold": True})
        day, moment = (book.add_format({"num_format": f"yyyy-mm-dd{t}"}) for t in ("", " hh:mm:ss"))
        sheet.freeze_panes(1, 0)
        for place, (name, cells) in enumerate(table.items()):
            sheet.write_string(0, place, str(name), bold)
            for row, cell in zip(
                np.flatnonzero(cells.notna()) + 1, cells.dropna().tolist(), strict=True
            ):
                if isinstance(cell, bool | np.bool_):
                    sheet.write_boolean(row, place, cell)
                elif _is_an_excel_number(cell):
                    sheet.write_number(row, place, _EveryDigit(cell))
                elif _is_an_excel_date(cell):
                    is_day = (
                        not isinstance(cell, datetime.datetime) or cell.time() == datetime.time()
                    )
                    sheet.write_datetime(row, place, cell, day if is_day else moment)
                else:
                    sheet.write_string(row, place, str(cell))
        try:
            book.close()
        except xlsxwriter.exceptions.FileCreateError as error:
            raise OSError(f"The workbook could not be written: {error}") from error


def _is_an_excel_number(cell: object) -> bool:
    if isinstance(cell, int | np.integer):
        return abs(int(cell)) < 10**EXCEL_DIGITS
    if isinstance(cell, Decimal):
        return cell.is_finite() and Decimal(repr(float(cell))) == cell
    return isinstance(cell, float | np.floating) and bool(np.isfinite(cell))


def _is_an_excel_date(cell: Any) -> bool:
    """Excel has no time zones, and no times finer than a millisecond."""
    if not isinstance(cell, datetime.date) or cell.year < _EXCEL_FIRST_YEAR:
        return False
    is_fine = getattr(cell, "microsecond", 0) % 1000 or getattr(cell, "nanosecond", 0)
    return not (getattr(cell, "tzinfo", None) or is_fine)

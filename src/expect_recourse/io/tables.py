"""Read tables as people save them. Both front ends read every file this way."""

import csv
import os
import zlib
from collections import Counter
from itertools import islice
from pathlib import Path
from zipfile import BadZipFile

import pandas as pd

from expect_recourse.io import sizes
from expect_recourse.io.cell_types import Marks, typed
from expect_recourse.io.header import ROWS_SAMPLED, under_header
from expect_recourse.io.writing import EXCEL_DIGITS, RUNS_AS_A_FORMULA

_WORKBOOKS = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")


def read_table(
    path: str | os.PathLike[str],
    *,
    decimal: str | None = None,
    encoding: str = "utf-8-sig",
    sheet: str | None = None,
    as_typed: bool = False,
) -> pd.DataFrame:
    """Read a CSV, Excel or Parquet file.

    The separator and the header row are found from the file, and each column's decimal mark from
    that column. Empty rows are dropped, and so is a last row of totals, with a warning. A column
    becomes numbers if every cell is a number or a mark for a missing one. What is ambiguous raises
    a ValueError that says why.

    With `as_typed`, every cell stays as it is. `advise` then reads the columns that it needs.
    """
    file = Path(path)
    try:
        if decimal not in (None, ".", ","):
            raise ValueError(f"The decimal mark must be '.' or ',', not {decimal!r}.")
        usual = None
        if is_parquet := file.suffix.lower() in (".parquet", ".pq"):
            table = _parquet(file, as_typed)
        elif file.suffix.lower() in _WORKBOOKS:
            table = under_header(_workbook_cells(file, sheet))
        else:
            separator, cells = _text_cells(file, encoding)
            table, usual = under_header(cells), "." if separator == "," else None
        sizes.check_shape(len(table), table.size)
        marks = Marks(decimal, usual)
        if not (as_typed or is_parquet):
            table = pd.DataFrame({name: typed(table[name], marks) for name in table})
        table.attrs = {"marks": list(marks), "as_typed": as_typed and not is_parquet}
        return table
    except UnicodeError:
        raise ValueError(
            f"{file} is not {encoding.removesuffix('-sig').upper()} text. Save it as 'CSV UTF-8', "
            "or give its encoding, such as cp1252 or utf-16."
        ) from None
    except (ValueError, LookupError, csv.Error) as error:
        raise ValueError(f"{file}: {str(error).strip()}") from error


def column_of(table: pd.DataFrame, name: object) -> pd.Series:
    """One column, as `read_table` would have given it without `as_typed`."""
    cells = table[name]
    return typed(cells, Marks.of(table)) if table.attrs.get("as_typed") else cells


def _parquet(file: Path, as_typed: bool) -> pd.DataFrame:
    import pyarrow.parquet

    sizes.check_parquet(file)
    # As floats, long whole numbers beside a gap would lose their last digits.
    table: pd.DataFrame = pyarrow.parquet.read_table(file).to_pandas(integer_object_nulls=as_typed)
    return table


def _text_cells(file: Path, encoding: str) -> tuple[str, pd.DataFrame]:
    with file.open(encoding=encoding, newline="") as stream:
        lines = list(islice((line for line in stream if line.strip()), ROWS_SAMPLED))
    if not lines:
        raise ValueError("The file is empty.")
    if any("\0" in line for line in lines):
        raise UnicodeError
    splits = {mark: list(csv.reader(lines, delimiter=mark)) for mark in "\t;|,"}

    def regularity(mark: str) -> tuple[int, int]:
        widths = Counter(len(row) for row in splits[mark] if len(row) > 1)
        width, count = max(widths.items(), key=lambda item: item[::-1], default=(1, 0))
        return count, width

    # Decimal commas split the rows as evenly as the separator does, but not the header.
    separator = max(splits, key=regularity)
    if 2 * regularity(separator)[0] < len(lines):
        separator = max(splits, key=lambda mark: sum(len(row) > 1 for row in splits[mark]))
    width = max(map(len, splits[separator]))
    sizes.check_text(file, width)
    widest = next(row for row in splits[separator] if len(row) == width)
    cells = pd.read_csv(
        file,
        sep=separator,
        names=range(width),
        dtype="string",
        na_filter=False,
        skipinitialspace=width > 1 and all(cell.startswith(" ") for cell in widest[1:]),
        encoding=encoding,
    )
    for label in cells:  # in place, since a copy of a large table would double the memory
        cells[label] = cells[label].str.replace(f"^'({RUNS_AS_A_FORMULA})", r"\1", regex=True)
    return separator, cells


def _workbook_cells(file: Path, sheet: str | None) -> pd.DataFrame:
    from python_calamine import CalamineError, SheetVisibleEnum

    try:
        sizes.check_workbook(file)
        with pd.ExcelFile(file, engine="calamine") as book:
            listed = book.book.sheets_metadata
            shown = [one.name for one in listed if one.visible == SheetVisibleEnum.Visible]
            sheets = {
                name: pd.read_excel(book, name, header=None, dtype=object, na_filter=False)
                for name in ([sheet] if sheet else book.sheet_names)
                if sheet or name in shown
            }
    except (CalamineError, BadZipFile, zlib.error) as error:
        raise ValueError(f"This is not a workbook that can be read ({error}).") from error
    # pandas makes an int of every whole number, which beyond Excel's digits would look like an ID.
    sheets = {name: cells.apply(_as_excel_has_them) for name, cells in sheets.items()}
    tables = {name: cells for name, cells in sheets.items() if min(cells.shape) > 1} or sheets
    if len(tables) > 1:
        raise ValueError(f"There are several sheets ({', '.join(map(str, tables))}); name one.")
    return next(iter(tables.values()), pd.DataFrame())


def _as_excel_has_them(cells: pd.Series) -> pd.Series:
    values = [float(x) if type(x) is int and abs(x) >= 10**EXCEL_DIGITS else x for x in cells]
    return pd.Series(values, cells.index, dtype=object)

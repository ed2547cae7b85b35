"""Read tables as people save them, and write tables that a spreadsheet opens safely."""

import csv
import os
from collections import Counter
from itertools import islice
from pathlib import Path

import numpy as np
import pandas as pd

from expect_recourse.io.atomic import atomic_path

MOST_EXCEL_ROWS = 1_048_575
MISSING_MARKS = frozenset({"", "na", "n/a", "#n/a", "nan", "null", "none", "?", "-"})

_WORKBOOKS = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")
_WRITABLE = (".csv", ".tsv", ".xlsx", ".parquet")
_TOTALS = ("total", "totals", "grand total")
_LINES_SAMPLED = 60
_SPACES = " \u00a0\u202f'\u2019"
_FORMULA_START = "[=+\\-@\t\r]"


def read_table(
    path: str | os.PathLike[str],
    *,
    decimal: str | None = None,
    encoding: str = "utf-8-sig",
    sheet: str | None = None,
) -> pd.DataFrame:
    """Read a CSV, Excel or Parquet file.

    The separator, the header row and the decimal mark are found from the file. Empty rows, a last
    row labelled "Total" and spaces around cells are dropped. A column becomes numbers if every cell
    is a number or a mark for a missing one. What is ambiguous raises a ValueError that says why.
    """
    file = Path(path)
    try:
        if decimal not in (None, ".", ","):
            raise ValueError(f"The decimal mark must be '.' or ',', not {decimal!r}.")
        if file.suffix.lower() in (".parquet", ".pq"):
            return pd.read_parquet(file)
        if file.suffix.lower() in _WORKBOOKS:
            return _typed(_under_header(_workbook_cells(file, sheet)), decimal, usual=".")
        separator, cells = _text_cells(file, encoding)
        return _typed(_under_header(cells), decimal, usual="." if separator == "," else None)
    except UnicodeError:
        raise ValueError(
            f"{file} is not {encoding.removesuffix('-sig').upper()} text. Save it as 'CSV UTF-8', "
            "or give its encoding, such as cp1252 or utf-16."
        ) from None
    except (ValueError, LookupError, csv.Error) as error:
        raise ValueError(f"{file}: {str(error).strip()}") from error


def to_numbers(cells: pd.Series, decimal: str = ".") -> pd.Series:
    """Cells as float64: NaN for any that is not a number written with this decimal mark."""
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


def _text_cells(file: Path, encoding: str) -> tuple[str, pd.DataFrame]:
    with file.open(encoding=encoding, newline="") as stream:
        lines = list(islice((line for line in stream if line.strip()), _LINES_SAMPLED))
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
    cells = pd.read_csv(
        file,
        sep=separator,
        names=range(max(map(len, splits[separator]))),
        dtype="string",
        na_filter=False,
        skipinitialspace=True,
        encoding=encoding,
    )
    return separator, cells


def _workbook_cells(file: Path, sheet: str | None) -> pd.DataFrame:
    from python_calamine import CalamineError

    try:
        with pd.ExcelFile(file, engine="calamine") as book:
            sheets = {
                name: pd.read_excel(book, name, header=None, dtype=object, na_filter=False)
                for name in ([sheet] if sheet else book.sheet_names)
            }
    except CalamineError as error:
        raise ValueError(f"This is not a workbook that can be read ({error}).") from error
    tables = {name: cells for name, cells in sheets.items() if min(cells.shape) > 1} or sheets
    if len(tables) > 1:
        raise ValueError(f"There are several sheets ({', '.join(map(str, tables))}); name one.")
    return next(iter(tables.values())).astype("string")


def _under_header(cells: pd.DataFrame) -> pd.DataFrame:
    """Name the columns by the header, and drop what is above it and what is empty."""
    for label in cells:  # in place, since a copy of a large table would double the memory
        cells[label] = cells[label].fillna("").str.strip()
    if not (has_content := (cells != "").any(axis=1)).all():
        cells = cells[has_content]
    if cells.empty:
        raise ValueError("The table is empty.")
    filled = (cells.head(_LINES_SAMPLED) != "").sum(axis=1).to_numpy()
    # A title fills a cell or two. A header fills nearly all: an index column may have no name.
    start = int(np.argmax((filled > filled.max() / 2) & (filled >= min(2, filled.max()))))
    if start + 2 < len(cells) and _starts_with_title(cells.iloc[start : start + 3]):
        start += 1
    header, body = _unescape(cells.iloc[start]).tolist(), cells.iloc[start + 1 :]
    if len(body) and next(filter(None, body.iloc[-1])).lower().rstrip(":") in _TOTALS:
        body = body.iloc[:-1]
    columns = {}
    for position, name in enumerate(header):
        column = body.iloc[:, position].reset_index(drop=True)
        if name in columns:
            raise ValueError(f"Two columns are named {name!r}. Is the header row there?")
        if not name and not any(header[position:]) and (column != "").any():
            row = int((column != "").argmax())
            raise ValueError(
                f"Row {row + 1} has more cells than the header: {column[row]!r} has no column. "
                "Name its column, or put quotes around cells that hold the separator."
            )
        if name or (column != "").any():
            columns[name or f"column {position + 1}"] = column
    return pd.DataFrame(columns)


def _starts_with_title(three: pd.DataFrame) -> bool:
    """A title of several cells: it is shorter than the next row, which has names above numbers."""
    title, names, values = (three.iloc[row] for row in range(3))
    if np.flatnonzero(title != "")[-1] >= np.flatnonzero(names != "")[-1]:
        return False
    in_names, in_values = (
        any(to_numbers(row, mark).notna().any() for mark in ".,") for row in (names, values)
    )
    return in_values and not in_names


def _typed(text: pd.DataFrame, decimal: str | None, usual: str | None) -> pd.DataFrame:
    """Turn columns of text into numbers or booleans where every cell allows it."""
    distinct = {name: text[name].factorize() for name in text}
    values = {name: pd.Series(found) for name, (_, found) in distinct.items()}
    readings = {
        name: {mark: to_numbers(cells, mark) for mark in decimal or ".,"}
        for name, cells in values.items()
    }
    shown = {
        mark
        for both in readings.values()
        for mark, numbers in both.items()
        if numbers.count() > max(len(numbers) / 2, min(other.count() for other in both.values()))
    }
    file_mark = decimal or (shown.pop() if len(shown) == 1 else None)
    columns = {}
    for name, cells in values.items():
        present = ~is_missing(cells)
        fits = {mark: got for mark, got in readings[name].items() if got[present].notna().all()}
        # With no number beside it, "none" or "NA" may be a level, which only the model can tell.
        only_marks = not present.any() and (cells != "").any()
        # Leading zeros and long runs of digits are codes, which a number would not keep.
        if only_marks or not fits or cells.str.fullmatch("0[0-9]+|[0-9]{16,}").any():
            column = _text_or_booleans(cells)
        else:
            column = _numbers(name, cells, fits, file_mark, usual)
        columns[name] = column.take(distinct[name][0]).reset_index(drop=True)
    table = pd.DataFrame(columns)
    table.attrs["decimal"] = file_mark or usual
    return table


def _numbers(
    name: object, cells: pd.Series, fits: dict[str, pd.Series], mark: str | None, usual: str | None
) -> pd.Series:
    numbers = next(iter(fits.values()))
    if len(fits) > 1 and not fits["."].equals(fits[","]):
        mark = mark or (None if cells.str.contains(",").any() else usual)
        if mark is None:
            example = cells[fits["."].notna() & (fits["."] != fits[","])].iloc[0]
            raise ValueError(
                f"In column {name!r}, {example!r} may have a decimal mark or a thousands mark. "
                "Give the decimal mark: '.' or ','."
            )
        numbers = fits[mark]
    is_whole = ((numbers % 1 == 0) & (numbers.abs() < 2**53)).all()
    return numbers.astype("int64") if is_whole else numbers


def _text_or_booleans(cells: pd.Series) -> pd.Series:
    lower = cells.str.lower()
    if lower.isin(["true", "false"]).all():
        return (lower == "true").astype(bool)
    if lower.isin(["true", "false", ""]).all():
        return (lower == "true").astype(object).where((cells != "").to_numpy(bool))
    return _unescape(cells).astype(str).where((cells != "").to_numpy(bool))


def _unescape(cells: pd.Series) -> pd.Series:
    return cells.astype("string").str.replace(f"^'({_FORMULA_START})", r"\1", regex=True)


def check_writable(path: str | os.PathLike[str], rows: int) -> None:
    """Raise the ValueError that `write_table` would, so that it can come before long work."""
    suffix = Path(path).suffix.lower()
    if suffix not in _WRITABLE:
        raise ValueError(f"{path}: the name of a table must end in {', '.join(_WRITABLE)}.")
    if suffix == ".xlsx" and rows > MOST_EXCEL_ROWS:
        raise ValueError(f"{path}: Excel holds {MOST_EXCEL_ROWS:,} rows. Write .csv or .parquet.")


def write_table(table: pd.DataFrame, path: str | os.PathLike[str]) -> None:
    """Write a table, without its index, whole or not at all. Text never becomes a formula."""
    check_writable(path, len(table))
    suffix = Path(path).suffix.lower()
    mixed = {name: "string" for name, dtype in table.dtypes.items() if dtype == np.dtype(object)}
    with atomic_path(path) as scratch:
        if suffix == ".parquet":
            table.astype(mixed).to_parquet(scratch, index=False)
        elif suffix == ".xlsx":
            with scratch.open("wb") as stream, pd.ExcelWriter(stream, "xlsxwriter") as writer:
                page = writer.book.add_worksheet("Sheet1")
                page.add_write_handler(str, lambda page, *cell: page.write_string(*cell))
                table.to_excel(writer, index=False, freeze_panes=(1, 0))
        else:
            safe = pd.DataFrame({i: _escape(table.iloc[:, i]) for i in range(table.shape[1])})
            header = _escape(pd.Series(table.columns, dtype="string")).tolist()
            separator = "\t" if suffix == ".tsv" else ","
            safe.to_csv(scratch, sep=separator, header=header, index=False, encoding="utf-8")


def _escape(cells: pd.Series) -> pd.Series:
    """An apostrophe before text that a spreadsheet would run. `read_table` takes it off again."""
    if cells.dtype.kind != "O":
        return cells
    text = cells.astype("string")
    runs = text.str.match(_FORMULA_START) & ~text.str.fullmatch(r"[+-][0-9]+\.?[0-9]*")
    return text.mask(runs.fillna(False), "'" + text)

"""Refuse a file that is small on disk and huge in memory, before it is unpacked."""

import re
import zipfile
from pathlib import Path
from typing import Any

MOST_ROWS = 5_000_000
MOST_CELLS = 2**27
MOST_BYTES = 2**30
# A workbook's cells become Python objects, at about 100 bytes each.
MOST_WORKBOOK_CELLS, MOST_WORKBOOK_BYTES = 2**24, 2**28

_CHUNK = 2**22
_FILLED_CELL = re.compile(rb'<(?:\w+:)?c [^>]*?\br="([A-Z]+)([0-9]+)"[^>]*(?<!/)>')


def check_shape(rows: int, cells: int, most_cells: int = MOST_CELLS) -> None:
    if rows > MOST_ROWS or cells > most_cells:
        raise ValueError(
            f"It has {rows:,} rows and {cells:,} cells, and the limits are {MOST_ROWS:,} and "
            f"{most_cells:,}. Split it into several files."
        )


def check_bytes(size: int, most: int = MOST_BYTES) -> None:
    if size > most:
        raise ValueError(
            f"Its content takes {size / 2**20:,.0f} MiB, and the limit is {most / 2**20:,.0f} MiB. "
            "Split it into several files."
        )


def check_text(file: Path, columns: int) -> None:
    check_bytes(file.stat().st_size)
    with file.open("rb") as stream:
        lines = sum(chunk.count(b"\n") for chunk in iter(lambda: stream.read(_CHUNK), b""))
    # A cell may hold line breaks, so the rows are counted after reading.
    check_shape(min(lines, MOST_ROWS), lines * columns)


def check_workbook(file: Path) -> None:
    if not zipfile.is_zipfile(file):  # the old .xls, which can hold no more than the limits
        return
    with zipfile.ZipFile(file) as book:
        check_bytes(sum(part.file_size for part in book.infolist()), MOST_WORKBOOK_BYTES)
        for name in filter(re.compile(r"xl/worksheets/[^/]+\.xml").fullmatch, book.namelist()):
            # A sheet is unpacked as the whole rectangle up to its furthest cell.
            rows = columns = 0
            with book.open(name) as sheet:
                while chunk := sheet.read(_CHUNK):
                    cells = _FILLED_CELL.findall(chunk)
                    rows = max([rows, *(int(row) for _, row in cells[-1:])])
                    columns = max(
                        [columns, *map(_column_number, {letters for letters, _ in cells})]
                    )
                    check_shape(rows, rows * columns, MOST_WORKBOOK_CELLS)


def _column_number(letters: bytes) -> int:
    return sum((letter - 64) * 26**place for place, letter in enumerate(letters[::-1]))


def check_parquet(file: Path) -> None:
    import pyarrow.compute
    import pyarrow.parquet

    about = pyarrow.parquet.read_metadata(file)
    groups = [about.row_group(number) for number in range(about.num_row_groups)]
    chunks: list[Any] = [group.column(j) for group in groups for j in range(group.num_columns)]
    check_shape(about.num_rows, sum(chunk.num_values for chunk in chunks))
    check_bytes(size := sum(chunk.total_uncompressed_size for chunk in chunks))
    # Text that repeats is stored once, and its full size shows only beside its codes.
    texts = sorted({c.path_in_schema for c in chunks if c.physical_type == "BYTE_ARRAY"})
    source = pyarrow.parquet.ParquetFile(file, read_dictionary=texts)
    for batch in source.iter_batches(columns=texts) if texts else ():
        for column in batch.columns:
            if pyarrow.types.is_dictionary(column.type):
                lengths = pyarrow.compute.binary_length(column.dictionary).take(column.indices)
                size += pyarrow.compute.sum(lengths).as_py() or 0
        check_bytes(size)

"""Score rows of which some may make the model fail, and say which cell is to blame."""

from collections.abc import Callable

import numpy as np
import pandas as pd

from expect_recourse.user.encoding.cells import Cells
from expect_recourse.user.models.lender import Lender
from expect_recourse.user.readers.predictor import UnusableModel
from expect_recourse.user.readers.request import fails_on_a_typical_row, summary
from expect_recourse.user.schema.columns import Category, Column

_ROWS_AT_ONCE = 2**13
_ROWS_REPEATED = 8
_FLOAT32_TOLERANCE = 1e-4

Answers = np.ndarray
"""[n, 2]: each row's score or NaN, and 1 if it is approved."""


def screened(lender: Lender, cells: Cells, reasons: np.ndarray) -> Answers:
    """A row that the model cannot score gets its entry in `reasons`."""
    answers = np.full((len(cells), 2), np.nan)
    for start in range(0, len(cells), _ROWS_AT_ONCE):
        rows = slice(start, start + _ROWS_AT_ONCE)
        some = Cells({name: array[rows] for name, array in cells.arrays.items()}, cells.rows[rows])
        answers[rows] = _screen(lender, some, reasons[rows])
    return answers


def for_repeated_rows(lender: Lender, cells: Cells, answers: Answers) -> Lender:
    """A search sends each person's label many times, which breaks code that joins on the index.

    Such code gets no labels, provided that it answers everyone as it did with them.
    """
    scored = np.flatnonzero(~np.isnan(answers[:, 0]))

    def repeats(lender: Lender, rows: np.ndarray) -> bool:
        blocks = np.array_split(rows[::-1], len(rows) // _ROWS_AT_ONCE + 1)
        tolerance = _FLOAT32_TOLERANCE * lender.approval.unit
        for block in blocks:
            try:
                again = lender.decide(cells.take(block)).score
            except Exception:  # the user's code may raise anything
                return False
            if not np.allclose(again, answers[block, 0], _FLOAT32_TOLERANCE, tolerance):
                return False
        return True

    twice = scored[:_ROWS_REPEATED].repeat(2)
    if repeats(lender, twice):
        return lender
    if repeats(lender.unlabelled, np.r_[scored, twice]):
        return lender.unlabelled
    raise UnusableModel(
        "The model answers differently when the same rows come again, in another order and with "
        "repeated index labels. A row's score must depend on that row and its label alone: not on "
        "chance, such as dropout, nor on the other rows."
    )


def _screen(lender: Lender, cells: Cells, reasons: np.ndarray) -> Answers:
    answers = np.full((len(cells), 2), np.nan)
    rows = np.flatnonzero(reasons == "")
    outcome = _attempt(lender, cells if len(rows) == len(cells) else cells.take(rows))
    if isinstance(outcome, np.ndarray):
        answers[rows] = outcome
    rows = rows[np.isnan(answers[rows, 0])]
    if not len(rows):
        return answers

    # Trying each distinct value in a typical row takes a few calls, however many rows hold it.
    typical = lender.inputs.typical()
    tester = lender.unlabelled  # a label that repeats could itself make the model fail
    if isinstance(outcome := _attempt(tester, typical), Exception):
        tester, outcome = lender, _attempt(lender, typical)
    if isinstance(outcome, Exception):
        raise fails_on_a_typical_row(outcome, _oddities(lender, typical)) from outcome
    for name in () if np.isnan(outcome[0, 0]) else lender.inputs.names.values():
        column, values = lender.inputs.columns[name], cells[name].take(rows)
        for positions, shown in _rejected_values(tester, typical, column, values):
            reasons[rows[positions]] = f"{name} is {shown}, which the model does not accept"
        rows = rows[reasons[rows] == ""]
    answers[rows], errors = _bisect(lambda some: _attempt(lender, cells.take(some)), rows)
    for row in rows[np.isnan(answers[rows, 0])]:
        reasons[row] = f"the model gives no score for this row ({errors.get(row, 'NaN')})"
    return answers


def _oddities(lender: Lender, typical: Cells) -> str:
    """Without reference data, the typical row is only as sound as the applicants."""
    cells = ((name, typical[name][0]) for name in lender.inputs.names.values())
    return "".join(
        f" In it, {name} is {'empty' if pd.isna(cell) else f'the text {cell!r}'}."
        for name, cell in cells
        if pd.isna(cell) or (isinstance(cell, str) and cell.strip()[-1:].isdigit())
    )


def _attempt(lender: Lender, cells: Cells) -> Answers | Exception:
    try:
        return np.column_stack(lender.decide(cells)[:2])
    except (UnusableModel, MemoryError):
        raise
    except Exception as error:  # the user's code may raise anything
        return error


def _rejected_values(
    lender: Lender, typical: Cells, column: Column, values: np.ndarray
) -> list[tuple[np.ndarray, str]]:
    """For each value that spoils the typical row, where it stands and how to name it."""
    where = np.flatnonzero(pd.isna(values) | isinstance(column, Category))
    codes, distinct = pd.factorize(values.take(where), use_na_sentinel=False)

    def attempt(some: np.ndarray) -> Answers | Exception:
        rows = typical.take(np.zeros_like(some))
        return _attempt(lender, rows.with_columns({column.name: distinct.take(some)}))

    answers, _ = _bisect(attempt, np.arange(len(distinct)))
    return [
        (where[codes == code], "empty" if pd.isna(distinct[code]) else f"'{distinct[code]}'")
        for code in np.flatnonzero(np.isnan(answers[:, 0]))
    ]


def _bisect(
    attempt: Callable[[np.ndarray], Answers | Exception], rows: np.ndarray
) -> tuple[Answers, dict[int, str]]:
    """With NaN and the error for each row that fails alone."""
    outcome = attempt(rows)
    if isinstance(outcome, np.ndarray):
        return outcome, {}
    if len(rows) == 1:
        return np.full((1, 2), np.nan), {rows[0]: summary(outcome)}
    (first, errors), (second, more) = (_bisect(attempt, half) for half in np.array_split(rows, 2))
    return np.concatenate([first, second]), errors | more

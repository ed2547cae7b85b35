"""Score rows of which some may make the model fail, and say which cell is to blame."""

from collections.abc import Callable, Hashable

import numpy as np
import pandas as pd

from expect_recourse.user.classifier import Classifier, UnusableModel
from expect_recourse.user.encoding.cells import Cells, level_array
from expect_recourse.user.schema.columns import Category, Column


def screened_scores(
    classifier: Classifier, columns: dict[Hashable, Column], cells: Cells, reasons: np.ndarray
) -> np.ndarray:
    """Each row's score, or NaN. A row that the model cannot score gets its entry in `reasons`."""
    scores = np.full(len(cells), np.nan)
    rows = np.flatnonzero(reasons == "")
    outcome = _attempt(classifier, cells if len(rows) == len(cells) else cells.take(rows))
    if isinstance(outcome, np.ndarray):
        scores[rows] = outcome
    rows = rows[np.isnan(scores[rows])]
    if not len(rows):
        return scores

    # Trying each distinct value in a typical row takes a few calls, however many rows hold it.
    typical = _typical_row(classifier, columns, cells)
    for name in classifier.inputs.values():
        values = cells[name].take(rows)
        for positions, shown in _rejected_values(classifier, typical, columns[name], values):
            reasons[rows[positions]] = f"{name} is {shown}, which the model does not accept"
        rows = rows[reasons[rows] == ""]
    scores[rows], errors = _bisect(lambda some: _attempt(classifier, cells.take(some)), rows)
    for row in rows[np.isnan(scores[rows])]:
        reasons[row] = f"the model gives no score for this row ({errors.get(row, 'NaN')})"
    return scores


def _attempt(classifier: Classifier, cells: Cells) -> np.ndarray | Exception:
    try:
        return classifier.scores(cells)
    except (UnusableModel, MemoryError):
        raise
    except Exception as error:  # the user's code may raise anything
        return error


def _typical_row(classifier: Classifier, columns: dict[Hashable, Column], cells: Cells) -> Cells:
    arrays = {}
    for name in cells.arrays:
        column = columns[name]
        dtype = column.dtype if isinstance(column, Category) else np.dtype(float)
        arrays[name] = level_array([column.typical], dtype)
    outcome = _attempt(classifier, Cells(arrays))
    if isinstance(outcome, Exception):
        raise UnusableModel(
            f"The model fails even on a typical row of the columns {list(classifier.inputs)}. "
            f"Are these the columns that it was fitted on? {_summary(outcome)}"
        ) from outcome
    return Cells(arrays)


def _rejected_values(
    classifier: Classifier, typical: Cells, column: Column, values: np.ndarray
) -> list[tuple[np.ndarray, str]]:
    """For each value that spoils the typical row, where it stands and how to name it."""
    suspects = pd.isna(values) | isinstance(column, Category)
    if not suspects.any() or np.isnan(classifier.scores(typical)[0]):
        return []
    where = np.flatnonzero(suspects)
    codes, distinct = pd.factorize(values.take(where), use_na_sentinel=False)

    def attempt(some: np.ndarray) -> np.ndarray | Exception:
        rows = typical.take(np.zeros_like(some))
        return _attempt(classifier, rows.with_columns({column.name: distinct.take(some)}))

    scores, _ = _bisect(attempt, np.arange(len(distinct)))
    return [
        (where[codes == code], "empty" if pd.isna(distinct[code]) else f"'{distinct[code]}'")
        for code in np.flatnonzero(np.isnan(scores))
    ]


def _bisect(
    attempt: Callable[[np.ndarray], np.ndarray | Exception], rows: np.ndarray
) -> tuple[np.ndarray, dict[int, str]]:
    """Scores, with NaN and the error for each row that fails alone."""
    outcome = attempt(rows)
    if isinstance(outcome, np.ndarray):
        return outcome, {}
    if len(rows) == 1:
        return np.array([np.nan]), {rows[0]: _summary(outcome)}
    (first, errors), (second, more) = (_bisect(attempt, half) for half in np.array_split(rows, 2))
    return np.concatenate([first, second]), errors | more


def _summary(error: Exception) -> str:
    return f"{type(error).__name__}: {str(error).strip().splitlines()[0] if str(error) else ''}"

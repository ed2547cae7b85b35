"""Compare a run's tables with the committed ones."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd


def differences(
    fresh_path: str | Path, reference_path: str | Path, absolute: float, relative: float, count: int
) -> Iterator[str]:
    """One line for each value that is further off than `absolute + relative * |reference|`.

    Counts have `count` in place of `absolute`, and text must be equal. Measured times are not
    compared, nor is a claim's `measured` sentence, whose numbers are in the other tables.
    """
    if not Path(reference_path).is_file():
        yield f"{fresh_path}: there is no {reference_path} to compare it with."
        return
    fresh, reference = pd.read_csv(fresh_path), pd.read_csv(reference_path)
    if list(fresh.columns) != list(reference.columns) or len(fresh) != len(reference):
        yield (
            f"{fresh_path}: {len(fresh)} rows of {list(fresh.columns)}, but the reference has "
            f"{len(reference)} rows of {list(reference.columns)}. Is the config the default one?"
        )
        return
    for name in filter(_is_compared, reference.columns):
        ours, theirs = fresh[name], reference[name]
        if pd.api.types.is_numeric_dtype(ours) and pd.api.types.is_numeric_dtype(theirs):
            # A share that is always 0 or 1 is read as whole numbers too.
            is_count = pd.api.types.is_integer_dtype(theirs) and theirs.max() > 1
            allowed = count if is_count else absolute
            same = np.isclose(ours, theirs, rtol=relative, atol=allowed, equal_nan=True)
        else:
            same = (ours.fillna("") == theirs.fillna("")).to_numpy()
        for row in np.flatnonzero(~same):
            yield f"{fresh_path}, line {row + 2}, {name}: {ours[row]}, reference {theirs[row]}."


def _is_compared(column: str) -> bool:
    timed = {"time", "seconds", "milliseconds", "microseconds", "ms", "speedup", "payoff"}
    return column != "measured" and timed.isdisjoint(column.split("_"))

"""The covariance of the noise, in any of the forms that a user may give it."""

from collections.abc import Hashable, Mapping
from typing import Any

import numpy as np
import pandas as pd

from expect_recourse.io.spelling import Vocabulary
from expect_recourse.user.schema.columns import Column, Number
from expect_recourse.user.schema.rules import Rule


def labelled(
    covariance: Any, columns: dict[Hashable, Column], rules: dict[Hashable, Rule]
) -> pd.DataFrame | None:
    """The covariance as a square table, labelled with the columns' own names."""
    if covariance is None:
        return None
    numbers = Vocabulary(name for name in rules if isinstance(columns.get(name), Number))
    if isinstance(covariance, pd.DataFrame | Mapping):
        if isinstance(covariance, Mapping) and not all(
            isinstance(row, Mapping) for row in covariance.values()
        ):
            raise ValueError("covariance: expected each column's covariances by name.")
        matrix = pd.DataFrame(covariance).rename(
            index=lambda name: numbers.require(name, "covariance: there is no actionable number"),
            columns=lambda name: numbers.require(name, "covariance: there is no actionable number"),
        )
        labels = list(dict.fromkeys([*matrix.columns, *matrix.index]))
        matrix = matrix.reindex(index=labels, columns=labels).astype(float)
        if isinstance(covariance, Mapping):  # a pair may be written once, or left out for zero
            matrix = matrix.fillna(matrix.T).fillna(0)
    elif np.shape(covariance) == (len(numbers.known),) * 2:
        matrix = pd.DataFrame(np.asarray(covariance, float), numbers.known, numbers.known)
    else:
        raise ValueError(
            f"The covariance has the shape {np.shape(covariance)}. It needs a row and a column "
            f"for each actionable number, in this order: {numbers.known}."
        )
    for name in matrix:
        if rules[name].noise is not None:
            raise ValueError(f"Column {name!r} has both a noise and a place in the covariance.")
    return matrix

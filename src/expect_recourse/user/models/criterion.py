"""What the user says of approval, checked but not yet held against the model."""

from collections.abc import Hashable
from dataclasses import dataclass, replace
from typing import Any, Self, get_args

import numpy as np
import pandas as pd

from expect_recourse.io.cell_types import Marks, read_numbers
from expect_recourse.io.spelling import Vocabulary
from expect_recourse.user.readers.predictor import Scale

PerPerson = Any
"""A number, one for each person as a Series or an array, or the name of a column that has them."""


@dataclass(frozen=True)
class Criterion:
    """What the user said of approval. The cut-offs are [1], or one for each person."""

    favourable: Hashable | None
    output: Scale | None
    threshold: np.ndarray | None
    approve: tuple[np.ndarray | None, np.ndarray | None] | None

    @classmethod
    def stated(
        cls, people: pd.DataFrame, threshold: PerPerson, favourable: Any, approve: Any, output: Any
    ) -> Self:
        if output is not None:
            output = Vocabulary(get_args(Scale)).require(output, "output cannot be")
        if approve is not None:
            if threshold is not None:
                raise ValueError("Give threshold or approve, not both.")
            if not isinstance(approve, tuple | list) or len(approve) != 2:
                raise ValueError(
                    f"approve is a pair (low, high), such as (None, 0.08), not {approve!r}."
                )
            low, high = (per_person(end, people, "approve") for end in approve)
            approve = tuple(None if e is None or np.isinf(e).all() else e for e in (low, high))
            if approve[0] is None and approve[1] is None:
                raise ValueError("approve needs at least one end, or everyone would be approved.")
            if low is not None and high is not None and (low > high).any():
                raise ValueError("approve is (low, high), and its low end is above its high end.")
        return cls(favourable, output, per_person(threshold, people, "threshold"), approve)

    @property
    def ends(self) -> np.ndarray | None:
        return np.concatenate([e for e in self.approve if e is not None]) if self.approve else None

    def take(self, rows: np.ndarray) -> Self:
        def some(cut_offs: np.ndarray | None) -> np.ndarray | None:
            return cut_offs if cut_offs is None or len(cut_offs) == 1 else cut_offs[rows]

        approve = self.approve and (some(self.approve[0]), some(self.approve[1]))
        return replace(self, threshold=some(self.threshold), approve=approve)


def per_person(given: PerPerson, people: pd.DataFrame, setting: str) -> np.ndarray | None:
    if given is None:
        return None
    if isinstance(given, str):
        name = Vocabulary(people.columns).require(given, f"{setting}: there is no column")
        given = read_numbers(people[name], Marks.of(people))
    if isinstance(given, pd.Series) and not given.index.equals(people.index):
        if not given.index.is_unique:
            raise ValueError(f"{setting}: the Series has two values for one label.")
        given = given.reindex(people.index)
    try:
        values = np.atleast_1d(np.asarray(given, float))
    except (TypeError, ValueError):
        raise ValueError(f"{setting} must be made of numbers.") from None
    if np.ndim(given) and values.shape != (len(people),):
        raise ValueError(f"{setting} has {len(values):,} values for {len(people):,} people.")
    if np.isnan(values).any():
        whose = (
            f" for the row labelled {people.index[np.isnan(values)].tolist()[0]!r}"
            if np.ndim(given)
            else ""
        )
        raise ValueError(f"{setting} has no number{whose}.")
    return values

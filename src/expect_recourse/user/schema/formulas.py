"""Derived columns and constraints across columns."""

from collections.abc import Hashable, Iterable, Mapping
from dataclasses import dataclass, field, replace
from graphlib import CycleError, TopologicalSorter
from typing import Any, Self

import numpy as np
import torch
from torch import Tensor

from expect_recourse.io.spelling import Vocabulary
from expect_recourse.user.schema.expressions import (
    Expression,
    Values,
    arithmetic,
    comparisons,
    rounded,
)

_MOST_DECIMALS = 6
_FLOAT32_TOLERANCE = 1e-5
_STRAY_ROWS = 0.01


@dataclass(frozen=True)
class Formulas:
    derived: dict[Hashable, Expression] = field(default_factory=dict)
    """Each comes after those that it uses."""
    constraints: tuple[Expression, ...] = ()
    decimals: dict[Hashable, int] = field(default_factory=dict)
    """For the derived columns that the reference data holds rounded."""

    @classmethod
    def parsed(
        cls, derived: Mapping[Any, Any], constraints: Iterable[Any], names: Vocabulary
    ) -> Self:
        formulas = {
            names.get(n): arithmetic(text, names, f"derived {n!r}") for n, text in derived.items()
        }
        order = in_order(
            {name: formula.names for name, formula in formulas.items()}, "derived columns"
        )
        checks = (
            check for text in constraints for check in comparisons(text, names, "constraints")
        )
        return cls({name: formulas[name] for name in order if name in formulas}, tuple(checks))

    def sources(self, used: Iterable[Hashable]) -> set[Hashable]:
        """The columns that these rest on, through derived ones too."""
        names = set(used)
        for name, formula in reversed(self.derived.items()):
            if name in names:
                names = (names - {name}) | formula.names
        return names

    def completed(self, values: Values) -> dict[Hashable, Tensor]:
        """The values, and every derived column's."""
        known = dict(values)
        for name, formula in self.derived.items():
            known[name] = formula(known)
            if name in self.decimals:
                known[name] = rounded(known[name], decimals=self.decimals[name])
        return known

    def fitted_to(
        self, values: Values, held: Mapping[Hashable, np.ndarray], strictly: bool
    ) -> Self:
        """With the rounding that the data's derived columns show. They must follow the formulas."""
        fitted = self
        for name in (name for name in self.derived if name in held):
            exact = np.broadcast_to(fitted.completed(values)[name].numpy(), held[name].shape)
            rows = np.flatnonzero(np.isfinite(exact) & np.isfinite(held[name]))
            exact, cells = exact[rows], held[name][rows]
            places = (
                d for d in range(_MOST_DECIMALS) if np.allclose(cells.round(d), cells, 2e-7, 0)
            )
            decimals = next(places, None)
            is_rounded = decimals is not None and (~agree(cells, exact)).sum() > _STRAY_ROWS * len(
                rows
            )
            if decimals is not None and is_rounded:
                fitted = replace(fitted, decimals=fitted.decimals | {name: decimals})
            wrong = ~agree(cells, exact, fitted.decimals.get(name))
            if strictly and wrong.sum() > _STRAY_ROWS * len(rows):
                raise ValueError(
                    f"derived {name!r}: in row {rows[wrong][0] + 1} the reference data has "
                    f"{cells[wrong][0]:g}, and {self.derived[name]} gives {exact[wrong][0]:g}. "
                    f"{wrong.mean():.0%} of the rows differ."
                )
        return fitted


def agree(cells: np.ndarray, computed: np.ndarray, decimals: int | None = None) -> np.ndarray:
    """Whether a table's cells are what a formula gives, however they were rounded."""
    half = 0 if decimals is None else 0.5 * 10.0**-decimals
    return np.isclose(cells, computed, _FLOAT32_TOLERANCE, half + 1e-12)


def in_order(graph: Mapping[Hashable, Iterable[Hashable]], what: str) -> list[Hashable]:
    try:
        return list(TopologicalSorter(graph).static_order())
    except CycleError as error:
        circle = " -> ".join(map(str, reversed(error.args[1])))
        raise ValueError(f"The {what} go round in a circle: {circle}.") from None


def as_values(columns: Mapping[Hashable, np.ndarray]) -> dict[Hashable, Tensor]:
    return {name: torch.tensor(values, dtype=torch.float64) for name, values in columns.items()}

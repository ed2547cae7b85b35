"""One column of the user's table: what the reference data shows of it, and its rule."""

import math
from collections.abc import Hashable, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
import pandas as pd

from expect_recourse.io.spelling import Vocabulary
from expect_recourse.user.schema.codes import looks_like_a_code
from expect_recourse.user.schema.expressions import Expression


@dataclass(frozen=True)
class Number:
    name: Any
    typical: float
    lowest: float
    highest: float
    """With `lowest`, the reference data's range."""
    min: float
    max: float
    scale: float
    step: float
    """1 for whole numbers. Without a step (0), plans keep to `tidy_step`."""
    actionable: bool = False
    direction: str | None = None
    noise: float = 0.0
    cost: float = 1.0
    links: dict[Hashable, float] = field(default_factory=dict)
    is_whole: bool = False
    """Its attempts are whole numbers."""
    anchor: float | None = 0.0
    """A plan ends a whole number of steps from here or, if None, from the person's own value."""
    relative_noise: float = 0.0
    own_bounds: tuple[Expression | None, Expression | None] = (None, None)
    """They take the place of `min` and `max`."""
    has_stated_range: bool = False
    """Then no bound reaches past `lowest` or `highest`."""
    must_end_within: bool = False
    must_end_on_grid: bool = False
    special: tuple[float, ...] = ()
    has_stated_codes: bool = False
    """If not, and no amount is negative, an applicant's -9 is a code though the data had none."""
    label: str | None = None
    unit: str | None = None

    def amounts(self, cells: np.ndarray) -> np.ndarray:
        """The cells as floats, with NaN for a code."""
        values = np.array(cells, float)
        codes = list(self.special)
        if not self.has_stated_codes and min(self.lowest, self.min if self.actionable else 0) >= 0:
            codes += filter(looks_like_a_code, np.unique(values[values < 0]).tolist())
        values[np.isin(values, codes)] = np.nan
        return values

    @property
    def tidy_step(self) -> float:
        """The step of a plan, so that what is certified is a number that can be written down."""
        return self.step or 10.0 ** math.floor(math.log10(self.scale) - 2.5)


@dataclass(frozen=True)
class Category:
    name: Any
    typical: Any
    levels: tuple[Any, ...]
    dtype: Any
    actionable: bool = False
    direction: str | None = None
    allowed: tuple[int, ...] = ()
    """The positions in `levels` that a plan may move to."""
    order: tuple[int, ...] = ()
    """Positions in `levels`, from low to high. -1 keeps the place of one that the model lacks."""
    cost: float = 1.0
    label: str | None = None
    labels: Mapping[Any, str] = field(default_factory=dict)
    dummies: tuple[Hashable | None, ...] = ()
    """If the table holds it as 0/1 columns: each level's own, or None for the one that has none."""
    kept: tuple[int, ...] = ()
    """The positions of the levels that nobody may leave."""

    @cached_property
    def vocabulary(self) -> Vocabulary:
        return Vocabulary(self.levels)

    def known_to(self, encoder: Vocabulary) -> Self:
        """With the encoder's levels and spellings; it would take any other for unseen."""
        levels = [level for level in encoder.known if not pd.isna(level)]
        typical = encoder.get(self.typical, next(iter(levels), self.typical))
        theirs = Vocabulary(sorted(dict.fromkeys(levels), key=str))
        moved = [theirs.position(level) for level in self.levels] if self.actionable else []
        allowed = tuple(dict.fromkeys(moved[p] for p in self.allowed if moved[p] >= 0))
        order = tuple(moved[p] if p >= 0 else p for p in self.order)
        if self.actionable and (not allowed or (order and max(order) < 0)):
            raise ValueError(
                f"The model knows none of the levels that column {self.name!r} may take. "
                f"{theirs.hint(self.levels[self.allowed[0]])}"
            )
        levels = theirs.known
        known = replace(self, typical=typical, levels=tuple(levels), allowed=allowed, order=order)
        # As text, the model's code 3 would be an unseen level.
        is_text = isinstance(self.dtype, pd.StringDtype)
        if is_text and not all(isinstance(level, str) for level in levels):
            return replace(known, dtype=np.dtype(object))
        return known

    @property
    def columns(self) -> list[Hashable]:
        """The table's own columns that hold it."""
        return [name for name in self.dummies or (self.name,) if name is not None]

    @cached_property
    def ranks(self) -> np.ndarray:
        """Each level's place in the order, or NaN."""
        ranks = np.full(len(self.levels) + 1, np.nan)
        ranks[list(self.order)] = np.arange(len(self.order))
        return ranks[:-1]

    def words_for(self, position: int) -> str:
        level, labelled = self.levels[position], Vocabulary(self.labels)
        return self.labels[labelled.get(level)] if labelled.position(level) >= 0 else str(level)

    def reachable(self, held: np.ndarray) -> np.ndarray:
        """[n, levels]: where each person may move from the level they hold (-1 if unknown)."""
        allowed = np.zeros(len(self.levels), bool)
        allowed[list(self.allowed)] = True
        reachable = allowed & (held >= 0)[:, None]
        reachable &= ~np.isin(held, self.kept)[:, None]
        if self.order:
            climb = self.ranks - self.ranks[held, None]
            reachable &= climb < 0 if self.direction == "down" else climb > 0
        return reachable


Column = Number | Category


def amounts_of(column: Column, cells: Any) -> np.ndarray:
    """What a formula sees of a column: floats, with NaN for an empty cell or a code."""
    try:
        if isinstance(column, Category):
            np.array(column.levels, float)
    except (TypeError, ValueError):
        raise ValueError(f"A formula cannot use {column.name!r}, which is not a number.") from None
    values = pd.to_numeric(
        pd.Series(cells, dtype=None if isinstance(column, Number) else object), errors="coerce"
    ).to_numpy(float, na_value=np.nan)
    return column.amounts(values) if isinstance(column, Number) else values

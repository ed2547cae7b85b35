"""One column of the user's table: what the reference data shows of it, and its rule."""

import math
from collections.abc import Hashable
from dataclasses import dataclass, field, replace
from functools import cached_property
from statistics import NormalDist
from typing import Any, Self

import numpy as np
import pandas as pd
from pandas.api.types import infer_dtype

from expect_recourse.io.spelling import Vocabulary
from expect_recourse.io.tables import stray_text
from expect_recourse.user.schema.rules import Rule

_NUMBER_SETTINGS = ("min", "max", "step", "noise", "scale", "links")
_MOST_NUMBERS_AS_LEVELS = 20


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
    """Positions in `levels`, from low to high."""
    cost: float = 1.0

    @cached_property
    def vocabulary(self) -> Vocabulary:
        return Vocabulary(self.levels)

    def known_to(self, encoder: Vocabulary) -> Self:
        """With the encoder's levels and spellings; it would take any other for unseen."""
        levels = [level for level in encoder.known if not pd.isna(level)]
        typical = encoder.get(self.typical, next(iter(levels), self.typical))
        theirs = Vocabulary(sorted(dict.fromkeys(levels), key=str))
        moved = [theirs.position(level) for level in self.levels] if self.actionable else []
        allowed, order = (
            tuple(dict.fromkeys(moved[p] for p in positions if moved[p] >= 0))
            for positions in (self.allowed, self.order)
        )
        if self.actionable and (not allowed or (self.order and not order)):
            raise ValueError(
                f"The model knows none of the levels that column {self.name!r} may take. "
                f"{theirs.hint(self.levels[self.allowed[0]])}"
            )
        levels = theirs.known
        return replace(self, typical=typical, levels=tuple(levels), allowed=allowed, order=order)

    def reachable(self, held: np.ndarray) -> np.ndarray:
        """[n, levels]: where each person may move from the level they hold (-1 if unknown)."""
        allowed = np.zeros(len(self.levels), bool)
        allowed[list(self.allowed)] = True
        reachable = allowed & (held >= 0)[:, None]
        if self.order:
            rank = np.full(len(self.levels), np.nan)
            rank[list(self.order)] = np.arange(len(self.order))
            climb = rank - rank[held, None]
            reachable &= climb < 0 if self.direction == "down" else climb > 0
        return reachable


Column = Number | Category


def describe(cells: pd.Series, rule: Rule | None = None) -> Column:
    """A column from its reference cells. Without a rule it is frozen."""
    has_levels = rule is not None and (rule.levels is not None or rule.order is not None)
    if cells.dtype == object and infer_dtype(cells) in (
        "integer",
        "floating",
        "mixed-integer-float",
    ):
        cells = pd.to_numeric(cells)
    if rule is not None and cells.isna().all():
        raise ValueError(f"The column {cells.name!r} is empty in the reference data.")
    if cells.dtype.kind in "iuf" and not has_levels:
        number = _number(cells)
        return number if rule is None else _ruled_number(number, rule)
    if cells.dtype.kind in "mM" and rule is not None and not has_levels:
        raise ValueError(
            f"Column {cells.name!r} holds times. To be actionable it must be a number."
        )
    category = _category(cells)
    return category if rule is None else _ruled_category(category, rule, has_levels)


def _number(cells: pd.Series) -> Number:
    values = cells.to_numpy(float, na_value=np.nan)
    values = np.sort(values[np.isfinite(values)])
    if not len(values):
        return Number(cells.name, np.nan, np.inf, -np.inf, -np.inf, np.inf, 1.0, 0.0)
    lowest, highest = float(values[0]), float(values[-1])
    typical, step = float(values[len(values) // 2]), float((values % 1 == 0).all())
    return Number(cells.name, typical, lowest, highest, lowest, highest, _spread(values), step)


def _spread(ordered: np.ndarray) -> float:
    """The standard deviation of a Gaussian that has the same quartiles as the sorted values.

    Where most values are equal, as with counts of rare events, wider quantiles take their place.
    The extremes are never among them, so one outlier has no say.
    """
    for tail in (0.25, 0.1, 0.05, 0.01, 0.001):
        skipped = math.ceil(tail * (len(ordered) - 1))
        if (width := ordered[-1 - skipped] - ordered[skipped]) > 0:
            return float(width / (-2 * NormalDist().inv_cdf(tail)))
    return float(abs(ordered[len(ordered) // 2])) or 1.0


def _ruled_number(number: Number, rule: Rule) -> Number:
    scale = rule.scale or number.scale
    ruled = replace(
        number,
        actionable=True,
        direction=rule.direction,
        min=number.min if rule.min is None else rule.min,
        max=number.max if rule.max is None else rule.max,
        scale=scale,
        step=number.step if rule.step is None else rule.step,
        noise=scale / 10 if rule.noise is None else rule.noise,
        cost=rule.cost,
        links=rule.links or {},
    )
    if ruled.min > ruled.max:
        raise ValueError(
            f"Column {number.name!r}: min ({ruled.min:g}) is above max ({ruled.max:g}). A bound "
            "that the rule leaves out is the end of the reference data's range."
        )
    return ruled


def _category(cells: pd.Series) -> Category:
    codes, seen = cells.factorize()
    levels = seen.tolist()
    typical = levels[np.bincount(codes[codes >= 0]).argmax()] if levels else np.nan
    return Category(cells.name, typical, tuple(levels), cells.dtype)


def _ruled_category(category: Category, rule: Rule, has_levels: bool) -> Category:
    # Sorted, so that plans do not depend on the order of the reference's rows.
    category = replace(category, levels=tuple(sorted(category.levels, key=str)))
    name, levels = category.name, category.vocabulary
    for_numbers = [setting for setting in _NUMBER_SETTINGS if getattr(rule, setting) is not None]
    if not has_levels:
        _refuse_spoilt_numbers(category, meant=bool(for_numbers or rule.direction))
    if for_numbers:
        raise ValueError(
            f"Column {name!r} is a category, and {for_numbers[0]} is for numbers. "
            "A category takes levels, order, direction and cost."
        )

    def positions(named: list[Any]) -> tuple[int, ...]:
        complaint = f"Column {name!r}: the reference data has no level"
        found = tuple(levels.position(levels.require(level, complaint)) for level in named)
        if not found or len(set(found)) < len(found):
            raise ValueError(f"Column {name!r}: list each level once, and at least one: {named}.")
        return found

    order = () if rule.order is None else positions(rule.order)
    if rule.direction and not order:
        if getattr(category.dtype, "ordered", False):
            ranked = category.dtype.categories
        elif infer_dtype(category.levels) == "boolean":
            ranked = [False, True]
        else:
            raise ValueError(f"Column {name!r}: a direction needs order: [lowest, ..., highest].")
        order = tuple(p for p in map(levels.position, ranked) if p >= 0)
    allowed = tuple(range(len(category.levels))) if rule.levels is None else positions(rule.levels)
    direction = rule.direction or ("up" if order else None)
    return replace(
        category, actionable=True, direction=direction, allowed=allowed, order=order, cost=rule.cost
    )


def _refuse_spoilt_numbers(category: Category, meant: bool) -> None:
    """One stray word turns a column of numbers into text, which must not pass for a category."""
    if isinstance(category.dtype, pd.CategoricalDtype):
        return
    levels = pd.Series(category.levels, dtype=object)
    numbers, words = stray_text(levels)
    if 2 * len(numbers) > len(levels) and (meant or len(numbers) > _MOST_NUMBERS_AS_LEVELS):
        stray = [*words, *levels][0]
        raise ValueError(
            f"Column {category.name!r} of the reference data looks like numbers, but holds the "
            f"text {stray!r}. Correct that, or give the column levels if it is a category."
        )

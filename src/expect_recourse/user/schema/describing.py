"""A column's description, from the reference data's cells and its rule."""

import math
from dataclasses import replace
from statistics import NormalDist
from typing import Any

import numpy as np
import pandas as pd
from pandas.api.types import infer_dtype

from expect_recourse.io.cell_types import stray_text
from expect_recourse.user.schema.codes import codes_among
from expect_recourse.user.schema.columns import Category, Column, Number
from expect_recourse.user.schema.rules import Rule, Wording

_CATEGORY_SETTINGS = {"direction", "cost", "levels", "order", "label", "labels"}
_NUMERIC = ("integer", "floating", "mixed-integer-float", "decimal")
_MOST_NUMBERS_AS_LEVELS = 20
_SCALES_PER_NOISE = 10


def describe(cells: pd.Series, said: Wording | None = None) -> Column:
    """Without a `Rule` it is frozen."""
    rule = said if isinstance(said, Rule) else None
    has_levels = rule is not None and (rule.levels is not None or rule.order is not None)
    if cells.dtype == object and infer_dtype(cells) in _NUMERIC:
        cells = pd.to_numeric(cells)
    if rule is not None and cells.isna().all():
        raise ValueError(f"The column {cells.name!r} is empty in the reference data.")
    if cells.dtype.kind in "iuf" and not has_levels:
        number = _number(cells, said or Wording())
        return number if rule is None else ruled_number(number, rule)
    if cells.dtype.kind in "mM" and rule is not None and not has_levels:
        raise ValueError(
            f"Column {cells.name!r} holds times. To be actionable it must be a number."
        )
    category = _category(cells)
    return category if rule is None else ruled_category(category, rule, has_levels)


def _number(cells: pd.Series, said: Wording) -> Number:
    if said.labels:
        raise ValueError(
            f"Column {cells.name!r}: labels are for levels. Give it levels or an order."
        )
    values = cells.to_numpy(float, na_value=np.nan)
    values = np.sort(values[np.isfinite(values)])
    codes = codes_among(values) if said.special is None else tuple(said.special)
    values = values[~np.isin(values, codes)]
    number = Number(cells.name, np.nan, np.inf, -np.inf, -np.inf, np.inf, 1.0, 0.0)
    if len(values):
        ends, whole = (float(values[0]), float(values[-1])), bool((values % 1 == 0).all())
        typical = float(values[len(values) // 2])
        number = Number(
            cells.name, typical, *ends, *ends, _spread(values), float(whole), is_whole=whole
        )
    is_stated = said.special is not None
    return replace(
        number, special=codes, has_stated_codes=is_stated, label=said.label, unit=said.unit
    )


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


def ruled_number(number: Number, rule: Rule) -> Number:
    """Bounds that are expressions are left to the caller, who knows the other columns."""
    for one, other in (("within", "min"), ("within", "max"), ("grid", "step")):
        if getattr(rule, one) is not None and getattr(rule, other) is not None:
            raise ValueError(f"Column {number.name!r} has both {one} and {other}. Give one.")
    if rule.range is not None:
        number = replace(number, lowest=rule.range[0], highest=rule.range[1], has_stated_range=True)
    low, high = rule.within or (rule.min, rule.max)
    low = low if isinstance(low, float) else number.lowest
    high = high if isinstance(high, float) else number.highest
    step, anchor = (
        (number.step, 0.0) if rule.step is None else (rule.step, None if rule.step else 0.0)
    )
    if isinstance(rule.grid, list):
        values = np.unique(rule.grid)
        if len(values) < 2 or not np.allclose(np.diff(values), values[1] - values[0]):
            raise ValueError(
                f"Column {number.name!r}: a grid has two or more values, evenly spaced. For any "
                f"others, give them as levels or as an order, not {rule.grid}."
            )
        step, anchor = float(f"{values[1] - values[0]:.12g}"), float(values[0])
        stated = rule.within or (rule.min, rule.max)
        low = max(low, anchor) if isinstance(stated[0], float) else anchor
        high = min(high, values[-1]) if isinstance(stated[1], float) else float(values[-1])
    elif rule.grid is not None:
        step = rule.grid
    if number.has_stated_range:
        low, high = max(low, number.lowest), min(high, number.highest)
    scale = rule.scale or number.scale
    usual_noise = 0.0 if rule.relative_noise is not None else scale / _SCALES_PER_NOISE
    ruled = replace(
        number,
        actionable=True,
        direction=rule.direction,
        min=low,
        max=high,
        scale=scale,
        step=step,
        anchor=anchor,
        is_whole=number.is_whole and step > 0 and step % 1 == 0 and (anchor or 0) % 1 == 0,
        noise=usual_noise if rule.noise is None else rule.noise,
        relative_noise=rule.relative_noise or 0.0,
        must_end_within=rule.within is not None or isinstance(rule.grid, list),
        must_end_on_grid=rule.grid is not None,
        cost=rule.cost,
        links=rule.links or {},
    )
    if ruled.min > ruled.max or ruled.lowest > ruled.highest:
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


def ruled_category(category: Category, rule: Rule, has_levels: bool) -> Category:
    # Sorted, so that plans do not depend on the order of the reference's rows.
    category = replace(category, levels=tuple(sorted(category.levels, key=str)))
    name, levels = category.name, category.vocabulary
    for_numbers = [
        key for key, value in rule if value is not None and key not in _CATEGORY_SETTINGS
    ]
    if not has_levels:
        _refuse_spoilt_numbers(category, meant=bool(for_numbers or rule.direction))
    if for_numbers:
        raise ValueError(
            f"Column {name!r} is a category, and {for_numbers[0]} is for numbers. "
            "A category takes levels, order, direction, cost, label and labels."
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
        order = tuple(map(levels.position, ranked))
    allowed = tuple(range(len(category.levels))) if rule.levels is None else positions(rule.levels)
    direction = rule.direction or ("up" if order else None)
    for level in rule.labels or ():
        positions([level])
    return replace(
        category,
        actionable=True,
        direction=direction,
        allowed=allowed,
        order=order,
        cost=rule.cost,
        label=rule.label,
        labels=rule.labels or {},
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

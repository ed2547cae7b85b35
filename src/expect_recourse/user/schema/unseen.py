"""Columns from their rules alone, where there is no reference data."""

from dataclasses import replace

import numpy as np
import pandas as pd

from expect_recourse.io.cell_types import Marks, typed
from expect_recourse.io.spelling import Vocabulary
from expect_recourse.user.schema.columns import Category, Column, Number
from expect_recourse.user.schema.describing import describe, ruled_category, ruled_number
from expect_recourse.user.schema.rules import Rule, Wording

_SCALES_PER_RANGE = 4
# In a longer range, it hardly matters whether a number may have a fraction.
_SHORT_RANGE = 200


def stated_range(name: object, rule: Rule) -> tuple[float, float] | None:
    """None for a category."""
    if rule.levels is not None or rule.order is not None:
        return None
    low, high = rule.range or rule.within or (rule.min, rule.max)
    if isinstance(rule.grid, list) and rule.grid and low is None and high is None:
        low, high = min(rule.grid), max(rule.grid)
    if not (isinstance(low, float) and isinstance(high, float) and np.isfinite([low, high]).all()):
        raise ValueError(
            f"Column {name!r}: with no reference data, a number needs min and max, or "
            "range: [lowest, highest], and a category needs levels or an order."
        )
    return low, high


def from_its_rule(cells: pd.Series, rule: Rule) -> Column:
    """The applicants' cells tell only how the column is written."""
    if (ends := stated_range(cells.name, rule)) is None:
        return _category(cells, rule)
    low, high = ends
    is_whole = _is_whole(cells, rule, high - low)
    middle = float(np.floor((low + high) / 2)) if is_whole else (low + high) / 2
    number = describe(pd.Series([low, middle, high], name=cells.name), _wording(rule))
    assert isinstance(number, Number)
    scale = (high - low) / _SCALES_PER_RANGE or 1.0
    return ruled_number(replace(number, scale=scale, step=float(is_whole), is_whole=is_whole), rule)


def _wording(rule: Rule) -> Wording:
    return Wording(**{name: getattr(rule, name) for name in Wording.model_fields})


def _is_whole(cells: pd.Series, rule: Rule, width: float) -> bool:
    if (step := rule.step if rule.grid is None else rule.grid) is not None:
        return bool(np.any(step) and (np.asarray(step) % 1 == 0).all())
    if (pd.to_numeric(cells, errors="coerce") % 1 > 0).any():
        return False
    if width > _SHORT_RANGE:
        return True
    raise ValueError(
        f"Column {cells.name!r}: with no reference data, nothing says whether it can have "
        "fractions. Give it step: 1 if it is a whole number, and step: 0 if not."
    )


def _category(cells: pd.Series, rule: Rule) -> Category:
    """A person may leave a level that the rule does not list, so the applicants' own count too."""
    stated = pd.Series([*(rule.order or ()), *(rule.levels or ())], dtype=object)
    seen = Vocabulary(cells.dropna().unique().tolist())
    if cells.dtype.kind in "iufb":
        stated = typed(stated.astype(str), Marks())
    levels = dict.fromkeys([*seen.known, *(seen.get(level, level) for level in stated.tolist())])
    dtype = (
        cells.dtype
        if isinstance(cells.dtype, pd.CategoricalDtype)
        else pd.Series(list(levels)).dtype
    )
    return ruled_category(
        Category(cells.name, next(iter(levels), None), tuple(levels), dtype), rule, True
    )

"""The rules in force, as a table."""

from collections.abc import Iterable
from typing import Any

import pandas as pd

from expect_recourse.user.schema.columns import Category, Column, Number

_SETTINGS = (
    *("direction", "min", "max", "step", "noise", "relative_noise", "scale", "cost", "levels"),
    *("whole", "must end", "special", "links", "label", "unit"),
)


def rules_in_force(columns: Iterable[Column], covariance: pd.DataFrame | None) -> pd.DataFrame:
    """A row for each actionable column. The less common settings appear only if one has them."""
    rows = {}
    for column in columns:
        if column.actionable:
            rows[column.name] = (
                _of_a_number(column) if isinstance(column, Number) else _of_a_category(column)
            )
            if covariance is not None and column.name in covariance:
                rows[column.name]["noise"] = covariance[column.name][column.name] ** 0.5
    table = pd.DataFrame.from_dict(rows, orient="index").loc[list(rows)]
    return table[[name for name in _SETTINGS if name in table]]


def _of_a_number(number: Number) -> dict[str, Any]:
    low, high = number.own_bounds
    row = {
        "direction": number.direction,
        "min": low.text if low else number.min,
        "max": high.text if high else number.max,
        "step": number.tidy_step,
        **{name: getattr(number, name) for name in ("noise", "scale", "cost")},
        "whole": number.is_whole,
    }
    demands = (("within", number.must_end_within), ("on grid", number.must_end_on_grid))
    rare = {name: getattr(number, name) for name in ("relative_noise", "links", "label", "unit")}
    rare |= {"special": list(number.special), "must end": ", ".join(w for w, on in demands if on)}
    return row | {name: value for name, value in rare.items() if value}


def _of_a_category(category: Category) -> dict[str, Any]:
    ranked = [p for p in category.order or category.allowed if p in category.allowed]
    row = {"direction": category.direction, "cost": category.cost}
    return (
        row
        | {"levels": [category.levels[p] for p in ranked]}
        | ({"label": category.label} if category.label else {})
    )

"""Plans in plain words."""

import math
import unicodedata
from collections.abc import Hashable
from dataclasses import replace
from decimal import Decimal
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from expect_recourse.core.problem import Status
from expect_recourse.user.encoding.encoder import Encoder, People
from expect_recourse.user.schema.columns import Category, Column

_MOST_DECIMALS, _SUREST_PROMISE = 16, 99.9

REASONS = {
    Status.FOUND: "",
    Status.ALREADY_APPROVED: "the model approves this person as they are",
    Status.INFEASIBLE: "it is proved that no change within the rules will do",
    Status.NOT_FOUND: "the search found no change within the rules that is approved often enough",
}
BUDGET_REASONS = {
    Status.INFEASIBLE: "it is proved that no change within the rules and the budget will do",
    Status.NOT_FOUND: "the search found no approved change within the rules and the budget",
}
NO_FURTHER_PLAN = "the search found no further plan"


class Change(NamedTuple):
    row: int
    column: Hashable
    before: Any
    after: Any
    words: str


def changes(encoder: Encoder, before: People, after: People, efforts: np.ndarray) -> list[Change]:
    """Every changed cell, row by row. What a person does comes before what follows from it."""
    own, following = [], []
    olds, news = (
        encoder.as_meant(replace(before, numbers=some.numbers)) for some in (before, after)
    )
    for j, column in enumerate(encoder.numbers):
        name, label = column.name, column.label or column.name
        decimals = max(0, -math.floor(math.log10(min(column.tidy_step, column.scale / 100))))
        for row in np.flatnonzero(np.abs(news[:, j] - olds[:, j]) > 0).tolist():
            old, new = float(olds[row, j]), float(news[row, j])
            # What is asked keeps every digit: a rounded plan is not the one that was checked.
            end = new if efforts[row, j] else _short(new, old, decimals)
            was, now = (amount(value, column.unit) for value in (_short(old, end, decimals), end))
            span = f"from {was} to {now}"
            if efforts[row, j]:
                verb = "raise" if new > old else "lower"
                own.append(Change(row, name, old, new, f"{verb} {label} {span}"))
            else:
                following.append(Change(row, name, old, new, f"{label} then goes {span}"))
    for j, category in enumerate(encoder.categories):
        for row in np.flatnonzero(after.held[:, j] != before.held[:, j]).tolist():
            first, second = (int(people.held[row, j]) for people in (before, after))
            span = f"from {category.words_for(first)} to {category.words_for(second)}"
            words = f"change {category.label or category.name} {span}"
            own.append(
                Change(row, category.name, category.levels[first], category.levels[second], words)
            )
    return sorted(own + following, key=lambda change: change.row)


def _short(value: float, other: float, decimals: int) -> float:
    """Without the digits that say nothing, but still unlike the `other` number."""
    options = (round(value, places) for places in range(decimals, _MOST_DECIMALS))
    return next((short for short in options if abs(short - value) < abs(short - other) / 2), value)


def amount(value: float, unit: str | None) -> str:
    digits = f"{Decimal(repr(abs(value))):,f}".removesuffix(".0")
    if unit and unicodedata.category(unit[-1]) == "Sc":  # a currency's sign
        return f"{'-' * (value < 0)}{unit}{digits}"
    return f"{'-' * (value < 0)}{digits}{'' if unit in (None, '%') else ' '}{unit or ''}"


def promise(bound: float, refits: int = 0) -> str:
    """Rounded down, so that it claims no more than the certificate."""
    if math.isnan(bound):
        return "how often this works has not been certified"
    if bound == 0:
        return f"is approved{' by every retrained model' * bool(refits)} if it is followed exactly"
    digits = 1 if bound < 0.05 else 0
    percent = math.floor(round((1 - bound) * 10 ** (2 + digits), 9)) / 10**digits
    words = f"works at least {min(percent, _SUREST_PROMISE):g}% of the time"
    return words + " after retraining" * bool(refits)


def reason(column: Column, value: Any, other: Any, is_actionable: bool) -> str:
    """As in "debt is 0.9, against a typical 0.3 (can be changed)"."""
    own, theirs = (_cell(column, cell) for cell in (value, other))
    typical = "a typical" if other == column.typical else "a more favourable"
    can = (
        "can be changed" if is_actionable else "cannot be changed" + " that way" * column.actionable
    )
    return f"{column.label or column.name} is {own}, against {typical} {theirs} ({can})"


def _cell(column: Column, value: Any) -> str:
    if pd.isna(value):
        return "empty"
    if isinstance(column, Category):
        place = column.vocabulary.position(value)
        return column.words_for(place) if place >= 0 else str(value)
    return amount(float(f"{value:.6g}") if value % 1 else float(value), column.unit)


def obstacle(found: Any, column: Column | None) -> str:
    """`found` is a row of `obstacles`, and `column` the one that it names."""
    decimals = 3 if abs(found.best_score) < 10 else 1
    reach = "at any cost" if found.rule == "budget" else "within reach"
    parts = [f"the best score {reach} is {found.best_score:,.{decimals}f}"]
    if not math.isnan(found.lowest_rate) and found.rule != "budget":
        parts.append(f"the safest approved plan fails {found.lowest_rate:.1%} of the time")
    if found.rule is None:
        return "; ".join([*parts, "no single looser limit was found to give a plan"])
    if column is None:
        change = {
            "max_changes": f"{found.needed} columns may change",
            "max_invalidation": f"{found.needed:.0%} of attempts may fail",
            "budget": f"the budget is {found.needed:g}",
        }[found.rule]
    elif isinstance(column, Category):
        change = f"{column.label or column.name} may become {_cell(column, found.needed)}"
    else:
        way = "rise" if found.needed > found.now else "fall"
        change = f"{column.label or column.name} may {way} to {amount(found.needed, column.unit)}"
    return "; ".join([*parts, f"there is a plan if {change}"])

"""What people can change, by how much, at what cost and how precisely."""

import os
from collections.abc import Hashable, Iterable, Mapping
from dataclasses import dataclass, replace
from graphlib import CycleError, TopologicalSorter
from typing import Any, Self

import numpy as np
import pandas as pd

from expect_recourse.io.spelling import Vocabulary, plain
from expect_recourse.user.schema.columns import Category, Column, Number, describe
from expect_recourse.user.schema.rules import Rule, check, read_rules

MOST_CHANGEABLE_VALUES = 2_000

Actionable = Mapping[Any, Any] | Iterable[Hashable] | str | os.PathLike[str]


@dataclass(frozen=True, eq=False)
class Features:
    """The columns of a table and their rules. Build it with `from_data`."""

    columns: dict[Hashable, Column]
    covariance: pd.DataFrame | None = None

    @classmethod
    def from_data(
        cls,
        data: pd.DataFrame,
        actionable: Actionable,
        *,
        covariance: Any = None,
        ignore: Iterable[Hashable] = (),
    ) -> Self:
        """Rules for the columns of `data`, which supplies ranges, scales and levels.

        `actionable` maps columns to their rules, or lists columns, or is the path of a rules file.
        A column that it does not name is frozen and has no noise. `covariance` is that of the
        noise: a DataFrame labelled by columns, or an array over all the actionable numbers.
        `ignore` names columns that are no input of the model, such as an ID or the label.
        """
        check_table(data, "The reference data")
        if data.empty:
            raise ValueError("The reference data has no rows.")
        names = Vocabulary(data.columns)
        if isinstance(actionable, str) and actionable in data.columns:
            actionable = [actionable]
        if isinstance(actionable, str | os.PathLike):
            file = read_rules(actionable)
            actionable, ignore = file.actionable or {}, [*ignore, *(file.ignore or [])]
            covariance = file.covariance if covariance is None else covariance
        rules = _rules_by_column(actionable, names)
        ignored = {names.require(name, "ignore: the data has no column") for name in ignore}
        if both := ignored & rules.keys():
            raise ValueError(f"Column {both.pop()!r} is both actionable and ignored.")
        columns = {
            name: describe(data[name], rules.get(name)) for name in data if name not in ignored
        }
        features = cls(_with_checked_links(columns), _labelled(covariance, columns, rules))
        size = sum(len(c.levels) if isinstance(c, Category) else 1 for c in features.changeable)
        if size > MOST_CHANGEABLE_VALUES:
            raise ValueError(
                f"The actionable numbers and levels come to {size:,}, and the limit is "
                f"{MOST_CHANGEABLE_VALUES:,}. Is an ID or a free-text column among them?"
            )
        return features

    @property
    def changeable(self) -> list[Column]:
        """The actionable columns, and those that move along with them."""
        numbers = (column for column in self.columns.values() if isinstance(column, Number))
        linked = {name for number in numbers for name in number.links}
        chosen = (c for c in self.columns.values() if c.actionable or c.name in linked)
        # Sorted, so that plans do not depend on the order of a file's columns.
        return sorted(chosen, key=lambda column: plain(column.name))

    def to_frame(self) -> pd.DataFrame:
        """The rules in force, with every default filled in."""
        rows = {}
        for column in self.columns.values():
            if isinstance(column, Number) and column.actionable:
                shown = ("direction", "min", "max", "step", "noise", "scale", "cost")
                rows[column.name] = {name: getattr(column, name) for name in shown}
                rows[column.name]["step"] = column.tidy_step
                if self.covariance is not None and column.name in self.covariance:
                    rows[column.name]["noise"] = self.covariance[column.name][column.name] ** 0.5
            elif isinstance(column, Category) and column.actionable:
                ranked = [p for p in column.order or column.allowed if p in column.allowed]
                levels = [column.levels[position] for position in ranked]
                rows[column.name] = {"direction": column.direction, "cost": column.cost}
                rows[column.name]["levels"] = levels
        return pd.DataFrame.from_dict(rows, orient="index")

    def __repr__(self) -> str:
        frozen = sum(not column.actionable for column in self.columns.values())
        return f"Features with {frozen} frozen columns, and these rules:\n{self.to_frame()}"


def check_table(table: object, what: str) -> None:
    if not isinstance(table, pd.DataFrame):
        raise TypeError(
            f"{what} must be a pandas DataFrame, not {type(table).__name__}. "
            "For one person, use table.loc[[label]]."
        )
    if table.columns.has_duplicates:
        repeated = table.columns[table.columns.duplicated()][0]
        raise ValueError(f"{what}: two columns are named {repeated!r}.")


def _rules_by_column(actionable: Any, names: Vocabulary) -> dict[Hashable, Rule]:
    given = actionable if isinstance(actionable, Mapping) else dict.fromkeys(actionable)
    if not given:
        raise ValueError("Nothing may change: name at least one column as actionable.")
    rules = {}
    for spelling, rule in given.items():
        name = names.require(spelling, "The data has no column")
        if name in rules:
            raise ValueError(f"Column {name!r} has two rules.")
        rules[name] = check(Rule, {} if rule is None else rule, f"Column {name!r}")
    return rules


def _with_checked_links(columns: dict[Hashable, Column]) -> dict[Hashable, Column]:
    numbers = {name: column for name, column in columns.items() if isinstance(column, Number)}
    names = Vocabulary(numbers)
    for name, number in numbers.items():
        complaint = f"Column {name!r}: a link must lead to a column of numbers, and there is no"
        links = {names.require(to, complaint): amount for to, amount in number.links.items()}
        numbers[name] = replace(number, links=links)
    try:
        TopologicalSorter({name: number.links for name, number in numbers.items()}).prepare()
    except CycleError as error:
        circle = " -> ".join(map(str, reversed(error.args[1])))
        raise ValueError(f"The links go round in a circle: {circle}.") from None
    return columns | numbers


def _labelled(
    covariance: Any, columns: dict[Hashable, Column], rules: dict[Hashable, Rule]
) -> pd.DataFrame | None:
    """The covariance as a square table, labelled with the columns' own names."""
    if covariance is None:
        return None
    numbers = Vocabulary(name for name in rules if isinstance(columns[name], Number))
    if isinstance(covariance, pd.DataFrame | Mapping):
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

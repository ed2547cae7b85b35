"""What people can change, by how much, at what cost and how precisely."""

import os
from collections.abc import Hashable, Iterable, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
import pandas as pd

from expect_recourse.io.frames import as_table
from expect_recourse.io.spelling import Vocabulary, brief, plain
from expect_recourse.io.tables import column_of
from expect_recourse.user.schema import dummies
from expect_recourse.user.schema.columns import Category, Column, Number, amounts_of
from expect_recourse.user.schema.covariance import labelled
from expect_recourse.user.schema.describing import describe
from expect_recourse.user.schema.expressions import Expression, arithmetic
from expect_recourse.user.schema.formulas import Formulas, as_values, in_order
from expect_recourse.user.schema.rules import Rule, RulesFile, Wording, check, read_rules
from expect_recourse.user.schema.showing import rules_in_force
from expect_recourse.user.schema.unseen import from_its_rule, stated_range

MOST_CHANGEABLE_VALUES = 2_000

Actionable = Mapping[Any, Any] | Iterable[Hashable] | str | os.PathLike[str]


@dataclass(frozen=True, eq=False)
class Features:
    """The columns of a table and their rules. Build it with `from_data`."""

    columns: dict[Hashable, Column]
    covariance: pd.DataFrame | None = None
    groups: tuple[Category, ...] = ()
    """The categories that the table holds as 0/1 columns."""
    formulas: Formulas = field(default_factory=Formulas)
    doubts: dict[Hashable, str] = field(default_factory=dict)
    """Why a column of the reference data could not be read. It matters only if it is needed."""
    stated: RulesFile | None = None
    """With no reference data: the rules, which `for_people` makes columns of."""

    @classmethod
    def from_data(
        cls,
        data: Any,
        actionable: Actionable,
        *,
        covariance: Any = None,
        ignore: Iterable[Hashable] = (),
        one_hot: Mapping[Any, Iterable[Hashable]] | None = None,
        derived: Mapping[Any, str] | None = None,
        constraints: Iterable[str] = (),
        describe: Mapping[Any, Mapping[str, Any]] | None = None,
    ) -> Self:
        """Rules for the columns of `data`, which supplies ranges, scales and levels. If it is None,
        the rules must state them.

        `actionable` maps columns to their rules, or lists columns, or is the path of a rules file.
        A column that it does not name is frozen and has no noise. docs/rules.md has the rest.
        """
        table = None if data is None else as_table(data, "The reference data")
        if isinstance(actionable, str) and table is not None and actionable in table.columns:
            actionable = [actionable]
        is_path = isinstance(actionable, str | os.PathLike)
        file = read_rules(actionable) if is_path else RulesFile(actionable=actionable)  # type: ignore[arg-type]
        stated = RulesFile(
            actionable=_rules(file.actionable),
            covariance=file.covariance if covariance is None else covariance,
            ignore=[*_listed(ignore), *(file.ignore or ())],
            one_hot=(file.one_hot or {}) | {k: _listed(v) for k, v in (one_hot or {}).items()},
            derived={**(file.derived or {}), **(derived or {})},
            constraints=[*(file.constraints or ()), *_listed(constraints)],
            describe={**(file.describe or {}), **(describe or {})},
        )
        if table is None:
            for name, rule in stated.actionable.items():
                if name not in (stated.one_hot or ()):
                    stated_range(name, rule)
            return cls({}, stated=stated)
        if table.empty:
            raise ValueError("The reference data has no rows.")
        return cls._built(table, stated, is_reference=True)

    @classmethod
    def of_table(cls, table: pd.DataFrame) -> Self:
        """What a table shows, with every column frozen."""
        return cls._built(table, RulesFile(actionable={}), is_reference=True)

    def for_people(self, people: pd.DataFrame) -> Self:
        return self if self.stated is None else self._built(people, self.stated, is_reference=False)

    @classmethod
    def _built(cls, table: pd.DataFrame, stated: RulesFile, is_reference: bool) -> Self:
        names = Vocabulary(table.columns)
        ignored = {
            names.require(name, "ignore: the data has no column")
            if is_reference
            else names.get(name)
            for name in stated.ignore or ()
        }
        cells, doubts = _readable(table, ignored)
        flags = dummies.flags_of(cells)
        members = _members(stated, flags, names, is_reference)
        known = Vocabulary([*table.columns, *members])
        rules = _by_column(stated.actionable, known)
        if both := ignored & rules.keys():
            raise ValueError(f"Column {both.pop()!r} is both actionable and ignored.")
        for name in rules.keys() & doubts.keys():
            raise ValueError(doubts[name])
        groups = tuple(
            dummies.as_category(name, own, flags, rules) for name, own in members.items()
        )
        grouped = {member for own in members.values() for member in own}
        said = {
            names.require(name, "describe: the data has no column"): check(
                Wording, words, f"describe {name!r}"
            )
            for name, words in (stated.describe or {}).items()
        } | {name: rule for name, rule in rules.items() if name not in grouped}
        columns = {}
        for name, own in cells.items():
            if not is_reference and isinstance(rule := said.get(name), Rule):
                columns[name] = from_its_rule(own, rule)
            else:
                is_blank = not is_reference and own.dtype == object and own.isna().all()
                columns[name] = describe(own.astype(float) if is_blank else own, said.get(name))
                if not is_reference and isinstance(column := columns[name], Number):
                    columns[name] = replace(column, min=-np.inf, max=np.inf)
        features = cls(
            _with_links(columns, grouped),
            labelled(stated.covariance, columns, rules),
            groups,
            doubts=doubts,
        )
        features = features._with_formulas(stated, rules, cells, is_reference)
        size = sum(len(c.levels) if isinstance(c, Category) else 1 for c in features.changeable)
        if size > MOST_CHANGEABLE_VALUES:
            raise ValueError(
                f"The actionable numbers and levels come to {size:,}, and the limit is "
                f"{MOST_CHANGEABLE_VALUES:,}. Is an ID or a free-text column among them?"
            )
        return features

    def _with_formulas(
        self,
        stated: RulesFile,
        rules: dict[Hashable, Rule],
        cells: dict[Hashable, pd.Series],
        is_reference: bool,
    ) -> Self:
        columns, own = dict(self.columns), Vocabulary(self.columns)
        names = Vocabulary([*columns, *(n for n in stated.derived or () if own.position(n) < 0)])
        formulas = Formulas.parsed(stated.derived or {}, stated.constraints or (), names)
        for name, rule in rules.items():
            if isinstance(column := columns.get(name), Number) and column.actionable:
                low, high = (
                    arithmetic(end, names, f"Column {name!r}") if isinstance(end, str) else None
                    for end in rule.within or (rule.min, rule.max)
                )
                columns[name] = replace(column, own_bounds=(low, high))
        features = replace(self, columns=columns, formulas=formulas)
        linked = {name for c in columns.values() if isinstance(c, Number) for name in c.links}
        for name in formulas.derived.keys() & columns.keys():
            if name in rules or name in linked or not isinstance(columns[name], Number):
                raise ValueError(
                    f"derived {name!r} must be a column of numbers with no rule and no link to it."
                )
        moving = {member for group in self.groups if group.actionable for member in group.dummies}
        for name in features.formula_sources:
            if name in self.doubts or name in moving:
                raise ValueError(
                    self.doubts.get(name)
                    or f"A formula cannot use {name!r}, which is one level of a category."
                )
        values = as_values({n: amounts_of(columns[n], cells[n]) for n in features.formula_sources})
        held = {
            name: amounts_of(columns[name], cells[name])
            for name in formulas.derived
            if name in cells
        }
        return replace(features, formulas=formulas.fitted_to(values, held, is_reference))

    @cached_property
    def formula_sources(self) -> list[Hashable]:
        """The columns that derived ones, constraints and bounds are computed from."""
        bounds: list[Expression] = [
            end
            for c in self.columns.values()
            if isinstance(c, Number)
            for end in c.own_bounds
            if end
        ]
        formulas = self.formulas
        everything = (*formulas.derived.values(), *formulas.constraints, *bounds)
        return sorted(formulas.sources(name for one in everything for name in one.names), key=plain)

    @property
    def changeable(self) -> list[Column]:
        """The actionable columns, and those that move along with them."""
        numbers = (column for column in self.columns.values() if isinstance(column, Number))
        following = {
            name for number in numbers for name in number.links
        } | self.formulas.derived.keys()
        everything = (*self.columns.values(), *self.groups)
        chosen = (c for c in everything if c.actionable or c.name in following)
        # Sorted, so that plans do not depend on the order of a file's columns.
        return sorted(chosen, key=lambda column: plain(column.name))

    @property
    def moving(self) -> list[Hashable]:
        """The table's columns that a plan can change."""
        each = (c.columns if isinstance(c, Category) else [c.name] for c in self.changeable)
        return [name for names in each for name in names]

    def to_frame(self) -> pd.DataFrame:
        """The rules in force, with every default filled in."""
        if self.stated is not None:
            rules = self.stated.actionable.items()
            return pd.DataFrame.from_dict(
                {n: r.model_dump(exclude_none=True) for n, r in rules}, "index"
            )
        return rules_in_force([*self.columns.values(), *self.groups], self.covariance)

    def notes(self) -> list[str]:
        """What holds beside each column's own rule, in words."""
        formulas, notes = self.formulas, []
        for group in self.groups:
            members = ", ".join(map(str, group.columns))
            notes.append(f"one category, {group.name}: {members}")
        for name, formula in formulas.derived.items():
            rounding = (
                f", to {formulas.decimals[name]} decimals" if name in formulas.decimals else ""
            )
            notes.append(f"derived: {name} = {formula}{rounding}")
        notes += dict.fromkeys(f"constraint: {check}" for check in formulas.constraints)
        for column in self.columns.values():
            if isinstance(column, Number) and column.special and not column.actionable:
                notes.append(
                    f"special codes of {column.name}: {', '.join(f'{c:g}' for c in column.special)}"
                )
        return notes

    def __repr__(self) -> str:
        frozen = f"{len(self.columns.keys() - set(self.moving))} frozen columns"
        about = "no reference data" if self.stated else frozen
        rules = self.to_frame().to_string(na_rep="")
        return "\n".join([f"Features with {about}, and these rules:", rules, *self.notes()])


def _listed(given: Any) -> list[Any]:
    return [given] if isinstance(given, str) else list(given)


def _rules(actionable: Any) -> dict[Hashable, Rule]:
    try:
        given = (
            actionable
            if isinstance(actionable, Mapping)
            else dict.fromkeys(_listed(actionable if actionable is not None else ()))
        )
    except TypeError:
        raise ValueError(
            f"actionable must name columns, and cannot be {brief(actionable)}."
        ) from None
    if not given:
        raise ValueError("Nothing may change: name at least one column as actionable.")
    return {
        n: check(Rule, {} if rule is None else rule, f"Column {n!r}") for n, rule in given.items()
    }


def _by_column(stated: dict[Hashable, Rule], names: Vocabulary) -> dict[Hashable, Rule]:
    rules = {}
    for spelling, rule in stated.items():
        name = names.require(spelling, "The data has no column")
        if name in rules:
            raise ValueError(f"Column {name!r} has two rules.")
        rules[name] = rule
    return rules


def _readable(
    table: pd.DataFrame, ignored: set[Hashable]
) -> tuple[dict[Hashable, pd.Series], dict[Hashable, str]]:
    cells, doubts = {}, {}
    for name in (name for name in table if name not in ignored):
        try:
            cells[name] = column_of(table, name)
        except ValueError as error:
            cells[name], doubts[name] = table[name], str(error)
    return cells, doubts


def _members(
    stated: RulesFile, flags: pd.DataFrame, names: Vocabulary, is_reference: bool
) -> dict[Hashable, list[Hashable]]:
    """The groups of dummies: those that are stated, and those that the reference data shows."""
    members = {}
    for name, own in (stated.one_hot or {}).items():
        members[name] = [names.require(m, f"one_hot {name!r}: the data has no column") for m in own]
        if names.position(name) >= 0 and len(own) > 1:
            raise ValueError(f"one_hot {name!r}: a column has that name already. Choose another.")
    taken = [member for own in members.values() for member in own]
    if len(set(taken)) < len(taken):
        raise ValueError("one_hot names a column twice.")
    if is_reference:
        members |= dummies.found_groups(
            flags.drop(columns=taken, errors="ignore"), [*names.known, *members]
        )
    return {name: own for name, own in members.items() if len(own) > 1}


def _with_links(columns: dict[Hashable, Column], grouped: set[Hashable]) -> dict[Hashable, Column]:
    numbers = {n: c for n, c in columns.items() if isinstance(c, Number) and n not in grouped}
    names = Vocabulary(numbers)
    for name, number in numbers.items():
        complaint = f"Column {name!r}: a link must lead to a column of numbers, and there is no"
        links = {names.require(to, complaint): amount for to, amount in number.links.items()}
        numbers[name] = replace(number, links=links)
    in_order({name: number.links for name, number in numbers.items()}, "links")
    return columns | numbers

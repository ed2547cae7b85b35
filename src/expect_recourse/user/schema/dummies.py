"""Ready-made 0/1 columns that are one category."""

import re
from collections.abc import Hashable, Mapping, Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from expect_recourse.io.spelling import Vocabulary, plain
from expect_recourse.user.schema.columns import Category
from expect_recourse.user.schema.describing import ruled_category
from expect_recourse.user.schema.rules import Rule

NO_LEVEL = "none of these"

_MOST_FLAGS = 2_000
# Flags are never set together by chance if, being independent, they would have been this often.
_EXPECTED_OVERLAP = 4
_SEPARATORS = "_=:. "
_ONES = (plain(1), plain(True))


def flags_of(columns: Mapping[Hashable, pd.Series]) -> pd.DataFrame:
    """The columns that hold only 0 and 1, as floats. An empty cell is 0."""
    flags = {}
    for name, cells in columns.items():
        if cells.dtype.kind in "iufb" or pd.api.types.infer_dtype(cells) == "boolean":
            values = cells.to_numpy(np.float32, na_value=0)
            if ((values == 0) | (values == 1)).all():
                flags[name] = values
    return pd.DataFrame(flags)


def found_groups(flags: pd.DataFrame, taken: Sequence[Hashable]) -> dict[Hashable, list[Hashable]]:
    """Flags of which every row has exactly one or, if their names start alike, at most one.

    `taken` are the names that a group cannot have.
    """
    flags = flags.iloc[:, :_MOST_FLAGS]
    names, values = list(flags), flags.to_numpy(np.float32)
    overlaps, counts, rows = values.T @ values, values.sum(0, dtype=float), len(values)
    free = list(range(len(names)))
    groups: dict[Hashable, list[Hashable]] = {}

    def keep(members: list[int], name: str) -> None:
        while Vocabulary([*taken, *groups]).position(name) >= 0:
            name += " group"
        groups[name] = [names[j] for j in members]
        free[:] = [j for j in free if j not in members]

    def are_one(members: list[int], may_lack_a_level: bool) -> bool:
        total, exclusive = (
            counts[members].sum(),
            not np.triu(overlaps[np.ix_(members, members)], 1).any(),
        )
        by_chance = (total**2 - (counts[members] ** 2).sum()) / 2 / max(1, rows)
        is_sure = total == rows or (may_lack_a_level and by_chance >= _EXPECTED_OVERLAP)
        return len(members) > 1 and exclusive and bool(is_sure)

    stems: dict[str, list[int]] = {}
    for j, name in enumerate(map(str, names)):
        for found in re.finditer(f"(?<=.)[{_SEPARATORS}]", name):
            stems.setdefault(name[: found.end()], []).append(j)
    for stem in sorted(stems, key=len):
        if are_one(members := [j for j in stems[stem] if j in free], True):
            keep(members, _stem([names[j] for j in members]).rstrip(_SEPARATORS))
    for first in list(free):
        members = [first] if first in free and counts[first] else []
        for j in (j for j in free if members and j > first and counts[j]):
            members += [] if overlaps[j, members].any() or counts[members].sum() == rows else [j]
        if are_one(members, False):
            keep(members, "/".join(str(names[j]) for j in members[:3]))
    return groups


def _stem(members: Sequence[Hashable]) -> str:
    """What the names share, up to a separator."""
    first, names = str(members[0]), [str(name) for name in members]
    stems = (first[: place + 1] for place, letter in enumerate(first) if letter in _SEPARATORS)
    return max(["", *(stem for stem in stems if all(n.startswith(stem) for n in names))], key=len)


def as_category(
    name: Hashable, members: Sequence[Hashable], flags: pd.DataFrame, rules: dict[Hashable, Rule]
) -> Category:
    """The group's own rule is that of a category. Or `rules` name its members one by one."""
    complaint = f"one_hot {name!r}: "
    if stray := [member for member in members if member not in flags]:
        raise ValueError(f"{complaint}column {stray[0]!r} holds values other than 0 and 1.")
    ones = flags[list(members)].sum(axis=1)
    if (ones > 1).any():
        raise ValueError(
            f"{complaint}row {int((ones > 1).argmax()) + 1} of the data has several ones."
        )
    dummies = [*members, *[None] * bool((ones == 0).any())]
    by_level = {
        NO_LEVEL if m is None else str(m).removeprefix(_stem(members)) or str(m): m for m in dummies
    }
    levels = sorted(by_level)
    group = Category(
        name, levels[0], tuple(levels), np.dtype(object), dummies=tuple(map(by_level.get, levels))
    )
    named = {member: rules[member] for member in members if member in rules}
    if name in rules and named:
        raise ValueError(f"{complaint}it has a rule, and so has its column {next(iter(named))!r}.")
    if name in rules:
        level_of = {member: level for level, member in by_level.items() if member is not None}
        spelled = Vocabulary(level_of)
        lists = {key: getattr(rules[name], key) for key in ("levels", "order")}
        lists = {k: v and [level_of.get(spelled.get(x), x) for x in v] for k, v in lists.items()}
        return ruled_category(group, rules[name].model_copy(update=lists), True)
    return _ruled_by_member(group, named) if named else group


def _may_become(value: bool, rule: Rule) -> bool:
    """Whether the rule of a 0/1 column lets it take this value, from the other."""
    levels, order = (
        None if listed is None else [plain(level) in _ONES for level in listed]
        for listed in (rule.levels, rule.order)
    )
    if order is not None and len(set(order)) < 2:
        return False
    way = "up" if value == (order or [True])[-1] else "down"
    low, high = rule.min, rule.max
    return (
        (rule.direction or ("up" if order else way)) == way
        and (levels is None or value in levels)
        and not (isinstance(low, float) and value < low)
        and not (isinstance(high, float) and value > high)
    )


def _ruled_by_member(group: Category, named: dict[Hashable, Rule]) -> Category:
    """A move sets one column and clears another, so both must be free to go that way."""
    for member, rule in named.items():
        unfit = [key for key in ("within", "grid", "links", "labels") if getattr(rule, key)]
        unfit += [key for key in ("min", "max") if isinstance(getattr(rule, key), str)]
        if unfit:
            raise ValueError(
                f"Column {member!r} is one level of the category {group.name!r}, and cannot have "
                f"this {unfit[0]}. If it is a column of its own, make it a one_hot group of one."
            )

    def may(member: Hashable | None, value: bool) -> bool:
        return member is None or (member in named and _may_become(value, named[member]))

    allowed = tuple(j for j, member in enumerate(group.dummies) if may(member, True))
    kept = tuple(j for j, member in enumerate(group.dummies) if not may(member, False))
    if not any(j != k for j in allowed for k in range(len(group.levels)) if k not in kept):
        raise ValueError(
            f"The columns {group.columns} are one category, so "
            f"{next(iter(named))!r} cannot change alone. Give {group.name!r} a rule with the "
            f"levels that people may move to, from {list(group.levels)}."
        )
    cost = max(rule.cost for rule in named.values())
    labels = {
        level: words
        for level, member in zip(group.levels, group.dummies, strict=True)
        if member in named and (words := named[member].label)
    }
    return replace(group, actionable=True, allowed=allowed, kept=kept, cost=cost, labels=labels)

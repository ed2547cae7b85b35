"""Draft a rules file from a table."""

import math
from collections.abc import Iterable
from typing import Any

import pandas as pd
import yaml

from expect_recourse.io.spelling import Vocabulary
from expect_recourse.user.schema.columns import Column, Number
from expect_recourse.user.schema.features import Features
from expect_recourse.user.schema.rules import FORMAT_VERSION

_MOST_LEVELS_SHOWN = 30
_HEADER = f"""\
# What people can change. A column stays frozen until you take the # off its line.
# The values are the defaults, from the table. Change them, and add any of these:
#
# direction       up or down, for a change that goes one way only
# min, max        where a plan may end: a number, or a formula such as 1.2 * income
# step            a change is a whole number of these; without it, a plan ends on a round value
# noise           how far people miss a plan's value, as a standard deviation
# relative_noise  the same as a share of the change asked, so that an untouched column has none
# scale           the size of a change that costs 1
# cost            multiplies that cost; for a category, the cost of a change
# special         codes that are no amounts; a plan moves neither to nor from one
# links           what moves along, as in  links: {{age: 1}}  for a year of age with each unit
# levels          the levels that a plan may move to
# order           the levels from low to high; a plan then only moves up, and pays for each step
# label, unit     how a plan words the column

version: {FORMAT_VERSION}

# Columns that are no input of the model, such as an ID or the outcome.
ignore: []

# Columns that are computed from others, as in  burden: loan / months / income
derived: {{}}

# What every plan must keep to, as in  [payments <= 0.4 * income]
constraints: []
"""


def draft_rules(table: pd.DataFrame, actionable: Iterable[str] = ()) -> str:
    """Every column with its defaults, as a comment unless it is `actionable`."""
    if table.empty:
        raise ValueError("The table has no rows to draft rules from.")
    features = Features.of_table(table)
    grouped = {member: group.name for group in features.groups for member in group.columns}
    names = Vocabulary([*table.columns, *(group.name for group in features.groups)])
    chosen = {names.require(name, "The table has no column") for name in actionable}
    chosen |= {grouped[name] for name in chosen & grouped.keys()}
    for name in chosen & features.doubts.keys():
        raise ValueError(features.doubts[name])
    lines = ["# 0/1 columns that the table shows to be one category.", "one_hot:"] * bool(grouped)
    lines += [f"  {_inline(g.name)}: {_inline([*map(str, g.columns)])}" for g in features.groups]
    lines += [""] * bool(grouped) + ["actionable:"]
    # One line each: a setting on a line of its own could end up under the wrong column.
    for column in (*features.columns.values(), *features.groups):
        if column.name not in grouped:
            mark = "" if column.name in chosen else "# "
            is_unclear = column.name in features.doubts
            defaults = "{}  # its decimal mark is unclear" if is_unclear else _defaults(column)
            lines.append(f"  {mark}{_inline(str(column.name))}: {defaults}")
    return "\n".join([_HEADER, *lines, ""])


def _defaults(column: Column) -> str:
    if not isinstance(column, Number):
        if len(column.levels) > _MOST_LEVELS_SHOWN:
            return f"{{cost: 1}}  # {len(column.levels):,} levels"
        return f"{{levels: {_inline(sorted(map(str, column.levels)))}, cost: 1}}"
    if math.isnan(column.typical):
        return "{}  # empty in the table"
    scale = float(f"{column.scale:.3g}")
    settings = {
        "min": column.min,
        "max": column.max,
        "noise": scale / 10,
        "scale": scale,
        "cost": 1,
    }
    parts = [f"{name}: {value:.15g}" for name, value in settings.items()]
    parts += [f"special: [{', '.join(f'{code:g}' for code in column.special)}]"] * bool(
        column.special
    )
    return "{" + ", ".join(parts) + "}" + " # whole numbers" * column.is_whole


def _inline(value: Any) -> str:
    """YAML on one line, so that a name with a line break cannot escape from its comment."""
    style = None if str(value).isprintable() and "\\" not in repr(value) else '"'
    text = yaml.safe_dump(
        [value], default_flow_style=True, default_style=style, allow_unicode=True, width=2**30
    )
    return text.strip()[1:-1]

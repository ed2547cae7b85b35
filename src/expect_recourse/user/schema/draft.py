"""Draft a rules file from a table."""

import math
from collections.abc import Iterable
from typing import Any

import pandas as pd
import yaml

from expect_recourse.io.spelling import Vocabulary
from expect_recourse.user.schema.columns import Column, Number, describe
from expect_recourse.user.schema.rules import FORMAT_VERSION

_MOST_LEVELS_SHOWN = 30
_HEADER = f"""\
# What people can change. A column stays frozen until you take the # off its line.
# The values are the defaults, from the table. Change them, and add any of these:
#
# direction  up or down, for a change that goes one way only
# min, max   where a plan may end
# step       a change is a whole number of these
# noise      how far people miss a plan's value, as a standard deviation
# scale      the size of a change that costs 1
# cost       multiplies that cost; for a category, the cost of any change
# links      what moves along, as in  links: {{age: 1}}  for a year of age with each unit
# levels     the levels that a plan may move to
# order      the levels from low to high; a plan then only moves up

version: {FORMAT_VERSION}

# Columns that are no input of the model, such as an ID or the outcome.
ignore: []

actionable:
"""


def draft_rules(table: pd.DataFrame, actionable: Iterable[str] = ()) -> str:
    """Every column with its defaults, as a comment unless it is `actionable`."""
    if table.empty:
        raise ValueError("The table has no rows to draft rules from.")
    names = Vocabulary(table.columns)
    chosen = {names.require(name, "The table has no column") for name in actionable}
    # One line each: a setting on a line of its own could end up under the wrong column.
    lines = []
    for name in table:
        mark = "" if name in chosen else "# "
        lines.append(f"  {mark}{_inline(str(name))}: {_defaults(describe(table[name]))}")
    return _HEADER + "\n".join(lines) + "\n"


def _defaults(column: Column) -> str:
    if not isinstance(column, Number):
        if len(column.levels) > _MOST_LEVELS_SHOWN:
            return f"{{cost: 1}}  # {len(column.levels):,} levels"
        return f"{{levels: {_inline(sorted(map(str, column.levels)))}, cost: 1}}"
    if math.isnan(column.typical):
        return "{}  # empty in the table"
    scale = float(f"{column.scale:.3g}")
    settings = {"min": column.min, "max": column.max, "step": column.tidy_step}
    settings |= {"noise": scale / 10, "scale": scale, "cost": 1}
    return "{" + ", ".join(f"{name}: {value:.15g}" for name, value in settings.items()) + "}"


def _inline(value: Any) -> str:
    """YAML on one line, so that a name with a line break cannot escape from its comment."""
    style = None if str(value).isprintable() and "\\" not in repr(value) else '"'
    text = yaml.safe_dump(
        [value], default_flow_style=True, default_style=style, allow_unicode=True, width=2**30
    )
    return text.strip()[1:-1]

"""Notice a level in another letter case than the model's, where the model does not tell its own.

Such a model takes the level for one that it has never seen, without a word. It gives that away by
scoring the level as it does a made-up one, and another spelling of it differently.
"""

import re
from collections.abc import Hashable, Iterator
from itertools import combinations_with_replacement, islice, product

import numpy as np
import pandas as pd

from expect_recourse.user.encoding.cells import Cells, level_array
from expect_recourse.user.models.lender import Lender
from expect_recourse.user.readers.predictor import UnusableModel
from expect_recourse.user.schema.columns import Category

_PEOPLE, _MOST_LEVELS, _MOST_SPELLINGS = 8, 200, 27
# Up to so many letters, spellings such as iOS and McDonald are tried too.
_SHORT = 10
_MADE_UP = "no such level"

Level = tuple[Hashable, str]
"""A column, and one of its values."""


def check_spellings(lender: Lender, cells: Cells) -> None:
    """`cells` are of people whom the model scores."""
    own = list(_untold_levels(lender, cells))
    if not own or not len(cells):
        return
    people = cells.take(np.linspace(0, len(cells) - 1, min(_PEOPLE, len(cells))).astype(int))
    unseen = [(name, _MADE_UP) for name in dict.fromkeys(name for name, _ in own)]
    scores = _scores(lender, people, own + unseen)
    suspects = [level for level in own if scores[level] == scores[level[0], _MADE_UP]]
    others = {(name, x): text for name, text in suspects for x in _spellings(text)}
    for (name, other), theirs in _scores(lender, people, list(others)).items():
        if theirs != scores[name, _MADE_UP]:
            raise UnusableModel(
                f"In column {name!r} the model knows {other!r}, and would take "
                f"{others[name, other]!r} for a level that it has never seen. Spell the levels as "
                "it was fitted on them, or give its training rows as reference data."
            )


def _untold_levels(lender: Lender, cells: Cells) -> Iterator[Level]:
    for name in lender.trace.coded:
        column = lender.inputs.columns[name]
        if isinstance(column, Category) and not lender.trace.levels.get(name):
            given = [*pd.unique(cells[name]), *(column.levels if column.actionable else ())]
            texts = dict.fromkeys(level for level in given if isinstance(level, str))
            yield from ((name, text) for text in islice(texts, _MOST_LEVELS))


def _spellings(text: str) -> set[str]:
    """Without stray spaces: each word in lower, title or upper case, or any two capitals."""
    words = re.split(r"(?<=[\W_])(?=[^\W_])", tidy := " ".join(text.split()))
    cases = (dict.fromkeys([word.lower(), word.capitalize(), word.upper()]) for word in words)
    mixed = map("".join, islice(product(*cases), _MOST_SPELLINGS))
    pairs = combinations_with_replacement(range(len(tidy) * (len(tidy) <= _SHORT)), 2)
    odd = (
        "".join(c.upper() if k in pair else c.lower() for k, c in enumerate(tidy)) for pair in pairs
    )
    return {*mixed, *odd, tidy, tidy.capitalize(), tidy.title(), tidy.upper()} - {text}


def _scores(lender: Lender, people: Cells, levels: list[Level]) -> dict[Level, bytes]:
    """Of all the people at each level. If the model refuses an unseen level, all are alike."""
    many = people.take(np.tile(np.arange(len(people)), len(levels)))
    arrays = {name: np.asarray(many[name], object).copy() for name in dict(levels)}
    for place, (name, text) in enumerate(levels):
        arrays[name][place * len(people) : (place + 1) * len(people)] = text
    typed = {name: level_array(array, many[name].dtype) for name, array in arrays.items()}
    try:
        scores = lender.decide(many.with_columns(typed)).score
    except Exception:  # the user's code may raise anything
        scores = np.zeros(len(many))
    return dict(zip(levels, map(bytes, scores.reshape(-1, len(people)).copy()), strict=True))

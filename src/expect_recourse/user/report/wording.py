"""Plans in plain words."""

import math
from collections.abc import Hashable
from typing import Any, NamedTuple

import numpy as np

from expect_recourse.core.problem import Status
from expect_recourse.user.encoding.encoder import Encoder, People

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


class Change(NamedTuple):
    row: int
    column: Hashable
    before: Any
    after: Any
    words: str


def changes(encoder: Encoder, before: People, after: People, efforts: np.ndarray) -> list[Change]:
    """Every changed cell, row by row. What a person does comes before what follows from it."""
    own, following = [], []
    for j, name in enumerate(encoder.names):
        rows = np.flatnonzero(np.abs(after.numbers[:, j] - before.numbers[:, j]) > 0)
        ends = np.array([before.numbers[rows, j], after.numbers[rows, j]])
        if before.cells[name].dtype == np.float32:
            ends = ends.astype(np.float32).astype(str).astype(float)
        for row, old, new in zip(rows.tolist(), *ends.tolist(), strict=True):
            span = f"from {number(old)} to {number(new)}"
            if efforts[row, j]:
                verb = "raise" if new > old else "lower"
                own.append(Change(row, name, old, new, f"{verb} {name} {span}"))
            else:
                following.append(Change(row, name, old, new, f"{name} then goes {span}"))
    for j, category in enumerate(encoder.categories):
        for row in np.flatnonzero(after.held[:, j] != before.held[:, j]).tolist():
            old, new = (category.levels[people.held[row, j]] for people in (before, after))
            words = f"change {category.name} from {old} to {new}"
            own.append(Change(row, category.name, old, new, words))
    return sorted(own + following, key=lambda change: change.row)


def number(value: float) -> str:
    """Every digit, since a rounded plan would be another plan than the one that was checked."""
    return f"{value:,}".removesuffix(".0")


def promise(bound: float) -> str:
    """Rounded down, so that it claims no more than the certificate."""
    if math.isnan(bound):
        return "how often this works has not been certified"
    digits = 1 if 0 < bound < 0.05 else 0
    percent = math.floor((1 - bound) * 10 ** (2 + digits)) / 10**digits
    return f"works at least {percent:g}% of the time"

"""Judge finished plans in the user's own units: what they cost and which rules they break."""

from collections.abc import Hashable
from dataclasses import dataclass

import numpy as np
import pandas as pd

from expect_recourse.user.encoding.encoder import Encoder, People
from expect_recourse.user.schema.columns import Column, Number


@dataclass(frozen=True)
class Verdict:
    efforts: np.ndarray
    """[n, features]: `cost * |change| / scale` of own changes, in the encoder's order."""
    broken: np.ndarray
    """[n]: the broken rules in words, or ""."""

    def cost(self, norm: int) -> np.ndarray:
        return np.linalg.norm(self.efforts, ord=norm, axis=1)


def judge(
    encoder: Encoder,
    before: People,
    after: People,
    max_changes: int | None,
    frozen: dict[Hashable, Column] | None = None,
) -> Verdict:
    """`frozen` are further columns that the plans may have touched."""
    broken = np.full(len(before), "", object)

    def note(rows: np.ndarray, rule: str) -> None:
        if rows.any():
            broken[rows] = np.where(broken[rows] == "", rule, broken[rows] + "; " + rule)

    moved = np.nan_to_num(after.numbers - before.numbers)
    tolerance = np.array([_tolerance(before, after, name) for name in encoder.names]).T
    tolerance = tolerance.reshape(moved.shape)
    own = moved - moved @ encoder.direct_links
    own_tolerance = tolerance + tolerance @ np.abs(encoder.direct_links)
    own[np.abs(own) <= own_tolerance] = 0
    lower, upper = encoder.bounds(before)
    efforts = []
    for j, number in enumerate(encoder.numbers):
        name, value, change = number.name, after.numbers[:, j], own[:, j]
        efforts.append(number.cost * np.abs(change) / number.scale)
        note(np.isnan(value) != np.isnan(before.numbers[:, j]), f"{name} is filled in or emptied")
        note(value < lower[:, j] - tolerance[:, j], f"{name} is lower than allowed")
        note(value > upper[:, j] + tolerance[:, j], f"{name} is higher than allowed")
        if not number.actionable:
            note(change != 0, f"{name} does not follow its link")
        elif number.step:
            off_step = np.abs(change - np.round(change / number.step) * number.step)
            note(off_step > own_tolerance[:, j], f"{name} is not in steps of {number.step:g}")
    for j, category in enumerate(encoder.categories):
        level, changed = after.held[:, j], after.held[:, j] != before.held[:, j]
        if (level < 0).any():
            changed |= _differs(before, after, category.name)
        efforts.append(category.cost * changed)
        reachable = category.reachable(before.held[:, j])[np.arange(len(level)), level]
        note(changed & ~(reachable & (level >= 0)), f"{category.name} moves to a barred level")
    for name, column in (frozen or {}).items():
        if isinstance(column, Number):
            old, new = (people.cells.numbers([name])[:, 0] for people in (before, after))
            changed = np.abs(new - old) > _tolerance(before, after, name)
            efforts.append(np.where(changed, np.abs(new - old) / column.scale, 0))
            changed |= np.isnan(old) != np.isnan(new)
        else:
            changed = _differs(before, after, name)
            efforts.append(changed.astype(float))
        note(changed, f"{name} is frozen")
    table = np.array(efforts, dtype=float).T
    if max_changes is not None:
        note(np.count_nonzero(table, axis=1) > max_changes, f"more than {max_changes} changed")
    return Verdict(table, broken)


def _tolerance(before: People, after: People, name: Hashable) -> np.ndarray:
    """[n]: a difference that the column's floating-point type cannot be blamed for."""
    old, new = before.cells[name], after.cells[name]
    precision = 2e-7 if np.float32 in (old.dtype, new.dtype) else 1e-12
    return precision * np.nan_to_num(np.abs(old, dtype=float) + np.abs(new, dtype=float))


def _differs(before: People, after: People, name: Hashable) -> np.ndarray:
    old, new = (pd.Series(p.cells[name], dtype=object).fillna("") for p in (before, after))
    return (old != new).to_numpy(copy=True)

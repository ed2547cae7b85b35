"""Judge finished plans in the user's own units: what they cost and which rules they break."""

from collections.abc import Hashable
from dataclasses import dataclass

import numpy as np
import pandas as pd

from expect_recourse.user.encoding.actions import bounds, stated_bounds
from expect_recourse.user.encoding.deriving import can_compute, values_of
from expect_recourse.user.encoding.encoder import Encoder, People
from expect_recourse.user.encoding.formulas import blind_features
from expect_recourse.user.schema.columns import Column, Number
from expect_recourse.user.schema.formulas import as_values

_IS_BLIND = "must stay, since a formula that it is in has no value"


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
    (lower, upper), (lowest, highest) = bounds(encoder, before), stated_bounds(encoder, before)
    features, efforts, blind = encoder.features, [], blind_features(encoder, before)
    old, new = (values_of(features, some.cells) for some in (before, after))
    for j, number in enumerate(encoder.numbers):
        name, value, change, slack = number.name, after.numbers[:, j], own[:, j], tolerance[:, j]
        is_empty, was_empty = (np.isnan(some.cells[name]) for some in (after, before))
        note(is_empty != was_empty, f"{name} is filled in or emptied")
        if name in features.formulas.derived:
            efforts.append(np.zeros(len(before)))
            note(np.isfinite(old[name]) & ~np.isfinite(new[name]), f"{name} cannot be computed")
            continue
        efforts.append(number.cost * np.abs(change) / number.scale)
        note(blind[:, j] & (np.abs(moved[:, j]) > slack), f"{name} {_IS_BLIND}")
        is_coded = np.isnan(value + before.numbers[:, j]) & ~is_empty & ~was_empty
        note(
            is_coded & (after.cells[name] != before.cells[name]), f"{name} moves to or from a code"
        )
        low, high = lower[:, j], upper[:, j]
        if number.must_end_within:
            low, high = np.maximum(low, lowest[:, j]), np.minimum(high, highest[:, j])
        note(value < low - slack, f"{name} is lower than allowed")
        note(value > high + slack, f"{name} is higher than allowed")
        if not number.actionable:
            note(change != 0, f"{name} does not follow its link")
        elif number.step:
            is_off = _off_step(change, number.step) > own_tolerance[:, j]
            if number.anchor is not None:
                start = before.numbers[:, j] - number.anchor
                lands_off = _off_step(start + change, number.step) > own_tolerance[:, j]
                is_off = lands_off & (is_off | number.must_end_on_grid)
            note(is_off, f"{name} is not in steps of {number.step:g}")
    for j, category in enumerate(encoder.categories):
        level, changed = after.held[:, j], after.held[:, j] != before.held[:, j]
        for name in category.columns if (level < 0).any() else ():
            changed |= _differs(before, after, name)
        steps = np.abs(category.ranks[level] - category.ranks[before.held[:, j]])
        is_ranked = (steps > 0) & (level >= 0) & (before.held[:, j] >= 0)
        efforts.append(category.cost * changed * np.where(is_ranked, steps, 1))
        note(blind[:, encoder.k + j] & changed, f"{category.name} {_IS_BLIND}")
        reachable = category.reachable(before.held[:, j])[np.arange(len(level)), level]
        note(changed & ~(reachable & (level >= 0)), f"{category.name} moves to a barred level")
    for check in features.formulas.constraints:
        fails = np.broadcast_to(~(check(as_values(new)) >= 0).numpy(), len(before))
        note(fails & can_compute(features, old, check.names), f"breaks {check}")
    for name, column in (frozen or {}).items():
        if isinstance(column, Number):
            was, now = (people.cells.numbers([name])[:, 0] for people in (before, after))
            changed = np.abs(now - was) > _tolerance(before, after, name)
            efforts.append(np.where(changed, np.abs(now - was) / column.scale, 0))
            changed |= np.isnan(was) != np.isnan(now)
        else:
            changed = _differs(before, after, name)
            efforts.append(changed.astype(float))
        note(changed, f"{name} is frozen")
    table = np.array(efforts, dtype=float).T
    if max_changes is not None:
        note(np.count_nonzero(table, axis=1) > max_changes, f"more than {max_changes} changed")
    return Verdict(table, broken)


def _off_step(amount: np.ndarray, step: float) -> np.ndarray:
    return np.abs(amount - np.round(amount / step) * step)


def _tolerance(before: People, after: People, name: Hashable) -> np.ndarray:
    """[n]: a difference that the column's floating-point type cannot be blamed for."""
    old, new = before.cells[name], after.cells[name]
    precision = 2e-7 if np.float32 in (old.dtype, new.dtype) else 1e-12
    return precision * np.nan_to_num(np.abs(old, dtype=float) + np.abs(new, dtype=float))


def _differs(before: People, after: People, name: Hashable) -> np.ndarray:
    old, new = (pd.Series(p.cells[name], dtype=object).fillna("") for p in (before, after))
    return (old != new).to_numpy(copy=True)

"""Derived columns and constraints, as functions of the core's points."""

from collections.abc import Callable, Hashable

import numpy as np
import torch
from torch import Tensor

from expect_recourse.core.model import RowFunction
from expect_recourse.user.encoding.deriving import can_compute, values_of
from expect_recourse.user.encoding.encoder import Encoder, People
from expect_recourse.user.schema.expressions import rounded

_TIDY_DECIMALS = 9
_ROUNDING = 1e-9

_Values = dict[Hashable, Tensor]


def _of_values(
    encoder: Encoder,
    own: dict[Hashable, np.ndarray],
    further: list[Hashable],
    extras: np.ndarray,
    compute: Callable[[_Values, Tensor], Tensor],
    tidily: bool = False,
) -> RowFunction:
    """`compute` gets every value that the formulas have, with those of the `further` numbers too,
    and each row's `extras` [n, m]. `tidily`, a plan's numbers are exactly those that it will show.
    """
    features = encoder.features
    names = [*dict.fromkeys([*features.formula_sources, *further])]
    numbers = {name: encoder.names.index(name) for name in names if name in encoder.names}
    runs = {c.name: (c, run) for c, run in zip(encoder.categories, encoder.runs, strict=True)}
    runs = {name: runs[name] for name in names if name in runs}
    frozen = [name for name in names if name not in numbers and name not in runs]
    columns = [
        *numbers.values(),
        *(j for _, run in runs.values() for j in range(run.start, run.stop)),
    ]
    # Rows with an empty cell get results that `compute` must not use, but no NaN in a gradient.
    constants = np.column_stack([*(np.nan_to_num(own[name], nan=1) for name in frozen), extras])

    def function(points: Tensor, constants: Tensor) -> Tensor:
        values = {name: constants[..., place] for place, name in enumerate(frozen)}
        for place, (name, j) in enumerate(numbers.items()):
            values[name] = points[..., place] * encoder.unit[j]
            if tidily:
                decimals = _TIDY_DECIMALS - int(np.log10(encoder.unit[j]))
                values[name] = rounded(values[name], decimals=decimals)
        for name, (category, run) in runs.items():
            levels = points.new_tensor(np.array(category.levels, float))
            values[name] = points.narrow(-1, columns.index(run.start), len(levels)) @ levels
        results = compute(features.formulas.completed(values), constants[..., len(frozen) :])
        return results.expand(*points.shape[:-1], -1)

    return RowFunction(function, torch.tensor(columns, dtype=torch.long), torch.tensor(constants))


def _follows_its_formula(people: People, computed: np.ndarray, place: int) -> np.ndarray:
    """Not if the cell is empty or coded, or if the formula has no value, as at an income of 0."""
    return np.isfinite(computed) & ~np.isnan(people.numbers[:, place])


def derivation_of(encoder: Encoder, people: People) -> tuple[list[int], RowFunction] | None:
    """The derived numbers' columns, and their formula. One that does not follow it stays."""
    features = encoder.features
    names = [name for name in encoder.names if name in features.formulas.derived]
    if not names:
        return None
    places, own = [encoder.names.index(name) for name in names], values_of(features, people.cells)
    known = np.column_stack(
        [_follows_its_formula(people, own[encoder.names[j]], j) for j in places]
    )
    extras = np.c_[known, encoder.points(people)[:, places]]

    def compute(values: _Values, extras: Tensor) -> Tensor:
        each = (
            torch.where(
                extras[..., m] > 0, values[name] / encoder.unit[j], extras[..., len(names) + m]
            )
            for m, (name, j) in enumerate(zip(names, places, strict=True))
        )
        return torch.stack(torch.broadcast_tensors(*each)).movedim(0, -1)

    return places, _of_values(encoder, own, [], extras, compute)


def constraints_of(
    encoder: Encoder, people: People, ends: np.ndarray, phase: np.ndarray
) -> RowFunction | None:
    """The stated constraints, and the rules that a range for each change cannot express."""
    features = encoder.features
    own = values_of(features, people.cells)
    slacks: list[Callable[[_Values, Tensor], Tensor]] = []
    constants, further = [], []

    def add(
        slack: Callable[[_Values, Tensor], Tensor], constant: np.ndarray, applies: np.ndarray
    ) -> None:
        if applies.any():
            slacks.append(slack)
            constants.append(np.where(applies, constant, np.nan))

    for check in features.formulas.constraints:
        applies = can_compute(features, own, check.names) & np.ones(len(people), bool)
        add(lambda values, _, check=check: check(values), np.zeros(len(people)), applies)  # type: ignore[misc]
    for j, number in enumerate(encoder.numbers):
        before, name, values = len(slacks), number.name, people.numbers[:, j]
        low, high = ends[:, :, j]
        if number.must_end_within:
            add(_beyond(name, 1), low - _ROUNDING * np.abs(low), values < low)
            add(_beyond(name, -1), high + _ROUNDING * np.abs(high), values > high)
        gap = _ROUNDING * number.tidy_step * 1e3
        if number.must_end_on_grid:
            add(_away_from(name, gap), values, phase[:, j] > 0)
        for code in number.special:
            is_near = (np.minimum(low, values) <= code) & (code <= np.maximum(high, values))
            add(_away_from(name, gap), np.full(len(people), code), is_near)
        further += [name] * (len(slacks) > before)
    if not slacks:
        return None

    def compute(values: _Values, extras: Tensor) -> Tensor:
        each = (
            torch.where(extras[..., m].isnan(), 1, slack(values, extras[..., m].nan_to_num()))
            for m, slack in enumerate(slacks)
        )
        return torch.stack(torch.broadcast_tensors(*each), -1)

    return _of_values(encoder, own, further, np.column_stack(constants), compute, tidily=True)


def _beyond(name: Hashable, side: int) -> Callable[[_Values, Tensor], Tensor]:
    return lambda values, end: side * (values[name] - end)


def _away_from(name: Hashable, gap: float) -> Callable[[_Values, Tensor], Tensor]:
    return lambda values, barred: ((values[name] - barred).abs() - gap).nan_to_num(1)


def blind_features(encoder: Encoder, people: People) -> np.ndarray:
    """[n, features]: those that must stay, since nobody can say what a formula would make of them.

    An empty derived cell that rests on an empty cell is no such reason: both stay empty.
    """
    features, names = encoder.features, [*encoder.names, *(c.name for c in encoder.categories)]
    formulas, blind = features.formulas, np.zeros((len(people), len(names)), bool)
    if formulas.derived or formulas.constraints:
        own = values_of(features, people.cells)
        unclear = [(c.names, ~can_compute(features, own, c.names)) for c in formulas.constraints]
        for j, name in enumerate(encoder.names):
            if name in formulas.derived:
                used = frozenset([name])
                stays_empty = np.isnan(people.numbers[:, j]) & ~can_compute(features, own, used)
                unclear.append((used, ~stays_empty & ~_follows_its_formula(people, own[name], j)))
        for used, rows in unclear:
            blind |= rows[:, None] & np.array([name in formulas.sources(used) for name in names])
    return blind

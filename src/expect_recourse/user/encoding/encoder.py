"""Between the user's cells and the core's tensors.

The core sees only the columns that can change: first the k numbers, then each category as a run of
0/1 columns. A number is measured in the power of two nearest its scale. That gives every method
columns of a similar size, and unlike any other unit it changes no digit on the way there or back.
"""

from dataclasses import dataclass
from typing import Literal, Self

import numpy as np
import pandas as pd
import torch
from torch import Tensor

from expect_recourse.core.actions import ActionSet
from expect_recourse.core.cost import Cost
from expect_recourse.core.noise import Noise
from expect_recourse.user.encoding.cells import Array, Cells, held_levels, level_array
from expect_recourse.user.schema.columns import Category, Number
from expect_recourse.user.schema.features import Features

_DIGITS = 14


@dataclass(frozen=True)
class People:
    """Rows, with their changeable cells read out."""

    cells: Cells
    numbers: np.ndarray
    """[n, k] in the columns' own units, with NaN for an empty cell."""
    held: np.ndarray
    """[n, categories]: positions among the levels, with -1 for an empty or unseen one."""

    def __len__(self) -> int:
        return len(self.numbers)

    def take(self, rows: np.ndarray) -> Self:
        return type(self)(self.cells.take(rows), self.numbers[rows], self.held[rows])


class Encoder:
    def __init__(self, features: Features) -> None:
        self.numbers = [c for c in features.changeable if isinstance(c, Number)]
        self.categories = [c for c in features.changeable if isinstance(c, Category)]
        ends = np.cumsum([len(self.numbers), *(len(c.levels) for c in self.categories)]).tolist()
        self.runs = tuple(map(slice, ends[:-1], ends[1:]))
        self.k, self.d = len(self.numbers), ends[-1]
        self.names = [number.name for number in self.numbers]
        self.unit = 2.0 ** np.round(np.log2(self.each("scale")))
        direct = [[number.links.get(name, 0.0) for name in self.names] for number in self.numbers]
        self.direct_links = np.reshape(direct, (self.k, self.k))
        self.links = np.zeros((self.k, self.k))
        """What a unit of change in one number adds to each other, along chains of links too."""
        for _ in range(self.k if self.direct_links.any() else 0):
            self.links = self.direct_links + self.direct_links @ self.links
        self._level_arrays = [level_array(c.levels, c.dtype) for c in self.categories]
        self._noise_factor = self._factor(features.covariance)

    def each(self, setting: str) -> np.ndarray:
        """[k]: one setting of every number."""
        return np.array([getattr(number, setting) for number in self.numbers], dtype=float)

    def read(self, cells: Cells) -> People:
        held = np.array([held_levels(cells, category) for category in self.categories], dtype=int)
        held = held.reshape(len(self.categories), len(cells)).T
        return People(cells, cells.numbers(self.names), held)

    def points(self, people: People) -> Tensor:
        """[n, d]. A cell that is empty or unseen stands at zero, or at the first level."""
        points = self._widen(np.nan_to_num(people.numbers))
        for run, held in zip(self.runs, people.held.T, strict=True):
            points[np.arange(len(points)), run.start + held.clip(0)] = 1
        return torch.from_numpy(points)

    def _widen(self, numbers: np.ndarray, rest: float = 0.0) -> np.ndarray:
        """[..., k] in the user's units -> [..., d] in the core's."""
        wide = np.full((*numbers.shape[:-1], self.d), rest)
        wide[..., : self.k] = numbers / self.unit
        return wide

    def write(self, people: People, points: Tensor) -> People:
        """The people moved to these points [n, d]. Empty and unseen cells stay as they are."""
        values = points.detach().cpu().numpy()
        numbers = np.where(np.isnan(people.numbers), np.nan, values[:, : self.k] * self.unit)
        held = people.held.copy()
        for j, run in enumerate(self.runs):
            held[:, j] = np.where(held[:, j] < 0, -1, values[:, run].argmax(1))
        return self._with(people, numbers, held)

    def settle(self, people: People, targets: Tensor) -> People:
        """`write`, for plans: numbers as a person would write them, in the columns' own dtypes."""
        moved = self.write(people, targets)
        numbers, arrays = moved.numbers, {}
        for j, name in enumerate(self.names):
            before, dtype = people.numbers[:, j], people.cells[name].dtype
            size = np.fmax(np.fmax(np.abs(before), np.abs(numbers[:, j])), self.unit[j])
            # The shortest decimal form of a float32 is the number that was meant.
            meant = people.cells[name].astype(str).astype(float) if dtype == np.float32 else before
            power = 10.0 ** (_DIGITS - np.ceil(np.log10(size)))
            tidy = np.round((meant + (numbers[:, j] - before)) * power) / power + 0.0
            arrays[name] = fitted(np.where(numbers[:, j] == before, before, tidy), dtype)
            numbers[:, j] = arrays[name]
        return People(moved.cells.with_columns(arrays), numbers, moved.held)

    def _with(self, people: People, numbers: np.ndarray, held: np.ndarray) -> People:
        arrays: dict = dict(zip(self.names, numbers.T, strict=True))
        for category, levels, column in zip(
            self.categories, self._level_arrays, held.T, strict=True
        ):
            arrays[category.name] = levels.take(column)
            if (column < 0).any():
                kept = np.asarray(people.cells[category.name], dtype=object)
                mixed = np.where(column < 0, kept, np.asarray(arrays[category.name], dtype=object))
                arrays[category.name] = level_array(mixed, category.dtype)
        return People(people.cells.with_columns(arrays), numbers, held)

    def bounds(self, people: People) -> tuple[np.ndarray, np.ndarray]:
        """[n, k] each: where a number may end up. Staying put is always allowed."""
        lower = np.minimum(self.each("min"), people.numbers)
        upper = np.maximum(self.each("max"), people.numbers)
        up, down = ([n.direction == way for n in self.numbers] for way in ("up", "down"))
        return np.where(up, people.numbers, lower), np.where(down, people.numbers, upper)

    @property
    def bounds_are_shared(self) -> bool:
        """Whether several changes can move one number, which no range for each can express."""
        return bool((self._movers() > 1).any())

    def _movers(self) -> np.ndarray:
        own = self.each("actionable")
        return own + own @ (self.links != 0)

    def actions(
        self, people: People, max_changes: int | None, barred: np.ndarray, cautious: bool
    ) -> ActionSet:
        """`barred` [n, k + categories] freezes features. With `cautious`, the changes that move one
        number get equal parts of its room, so that together they cannot take it out of bounds."""
        below, above = (np.nan_to_num(bound - people.numbers) for bound in self.bounds(people))
        if cautious:
            below, above = (room / self._movers().clip(1) for room in (below, above))
        least, most = below.copy(), above.copy()
        for source, linked in zip(*self.links.nonzero(), strict=True):
            ends = np.array([below[:, linked], above[:, linked]]) / self.links[source, linked]
            least[:, source] = np.maximum(least[:, source], ends.min(0))
            most[:, source] = np.minimum(most[:, source], ends.max(0))
        free = (self.each("actionable") > 0) & ~barred[:, : self.k]
        origin, steps = self.points(people), self.each("tidy_step")
        # An exact number of steps must not fall just short through the subtraction above.
        slack = np.minimum(1e-15 * np.abs(np.nan_to_num(people.numbers)), 1e-3 * steps)
        least, most = self._widen((least - slack) * free), self._widen((most + slack) * free)
        for j, (category, run) in enumerate(zip(self.categories, self.runs, strict=True)):
            most[:, run] = category.reachable(people.held[:, j]) & ~barred[:, [self.k + j]]
        links = torch.zeros(self.d, self.d, dtype=torch.float64) if self.links.any() else None
        if links is not None:
            links[: self.k, : self.k] = torch.tensor(self.links * self.unit[:, None] / self.unit)
        return ActionSet.create(
            origin,
            lower=origin + torch.from_numpy(least),
            upper=origin + torch.from_numpy(most),
            step=torch.from_numpy(self._widen(steps)),
            categories=self.runs,
            max_changes=max_changes,
            links=links,
        )

    @property
    def span(self) -> tuple[np.ndarray, np.ndarray]:
        """[k] each: the ends of the reference range, widened to the bounds."""
        lowest = np.minimum(self.each("lowest"), self.each("min"))
        return lowest, np.maximum(self.each("highest"), self.each("max"))

    def noise(self, people: People, *others: People) -> Noise:
        """Attempts are clipped to the `span`, widened to these people."""
        lowest, highest = self.span
        for group in (*others, people):
            lowest, highest = np.fmin(lowest, group.numbers), np.fmax(highest, group.numbers)
        present = ~np.isnan(people.numbers)
        lower, upper = (
            torch.from_numpy(self._widen(np.where(present, limit, 0), rest))
            for limit, rest in ((lowest, 0.0), (highest, 1.0))
        )
        return Noise(self._noise_factor, (lower, upper))

    def _factor(self, given: pd.DataFrame | None) -> Tensor:
        if given is None:
            return Noise.independent(torch.from_numpy(self._widen(self.each("noise")))).factor
        covariance = np.diag(self.each("noise") ** 2)
        among = [self.names.index(name) for name in given.columns]
        covariance[np.ix_(among, among)] = given.to_numpy()
        factor = Noise.from_covariance(torch.from_numpy(covariance)).factor
        return torch.from_numpy(self._widen(factor.numpy()))

    def cost(self, norm: Literal[1, 2]) -> Cost:
        weights = np.ones(self.d)
        weights[: self.k] = self.each("cost") * self.unit / self.each("scale")
        for category, run in zip(self.categories, self.runs, strict=True):
            weights[run] = category.cost / 2 ** (1 / norm)
        return Cost(torch.from_numpy(weights), norm)


def fitted(numbers: np.ndarray, dtype: np.dtype) -> Array:
    """The numbers in this dtype or, if it is an integer type that cannot hold them, a wider one."""
    for candidate in (dtype, np.dtype(np.int64)):
        with np.errstate(invalid="ignore"):
            cast = numbers.astype(candidate)
        if candidate.kind == "f" or np.array_equal(cast, numbers):
            return cast
    return numbers

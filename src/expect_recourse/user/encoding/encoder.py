"""Between the user's cells and the core's tensors.

The core sees only the columns that can change: first the k numbers, then each category as a run of
0/1 columns. A number is measured in the power of two nearest its scale. That gives every method
columns of a similar size, and unlike any other unit it changes no digit on the way there or back.
"""

from collections.abc import Hashable
from dataclasses import dataclass
from typing import Self

import numpy as np
import torch
from torch import Tensor

from expect_recourse.user.encoding.cells import Array, Cells, dummy_cells, held_levels, level_array
from expect_recourse.user.encoding.deriving import values_of
from expect_recourse.user.schema.columns import Category, Number
from expect_recourse.user.schema.features import Features

DIGITS = 14


@dataclass(frozen=True)
class People:
    """Rows, with their changeable cells read out."""

    cells: Cells
    numbers: np.ndarray
    """[n, k] in the columns' own units, with NaN for an empty cell or a special code."""
    held: np.ndarray
    """[n, categories]: positions among the levels, with -1 for an empty or unseen one."""

    def __len__(self) -> int:
        return len(self.numbers)

    def take(self, rows: np.ndarray) -> Self:
        return type(self)(self.cells.take(rows), self.numbers[rows], self.held[rows])


class Encoder:
    def __init__(self, features: Features) -> None:
        self.features = features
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

    def each(self, setting: str) -> np.ndarray:
        """[k]: one setting of every number."""
        return np.array([getattr(number, setting) for number in self.numbers], dtype=float)

    def read(self, cells: Cells) -> People:
        held = np.array([held_levels(cells, category) for category in self.categories], dtype=int)
        held = held.reshape(len(self.categories), len(cells)).T
        numbers = np.array([number.amounts(cells[number.name]) for number in self.numbers])
        return People(cells, numbers.reshape(self.k, len(cells)).T, held)

    def points(self, people: People) -> Tensor:
        """[n, d]. A cell that is empty or unseen stands at zero, or at the first level."""
        points = self.widen(np.nan_to_num(people.numbers))
        for run, held in zip(self.runs, people.held.T, strict=True):
            points[np.arange(len(points)), run.start + held.clip(0)] = 1
        return torch.from_numpy(points)

    def widen(self, numbers: np.ndarray, rest: float = 0.0) -> np.ndarray:
        """[..., k] in the user's units -> [..., d] in the core's."""
        wide = np.full((*numbers.shape[:-1], self.d), rest)
        wide[..., : self.k] = numbers / self.unit
        return wide

    def write(self, people: People, points: Tensor) -> People:
        """The people moved to these points [n, d]. Empty, coded and unseen cells stay."""
        values = points.detach().cpu().numpy()
        numbers = np.where(np.isnan(people.numbers), np.nan, values[:, : self.k] * self.unit)
        held = people.held.copy()
        for j, run in enumerate(self.runs):
            held[:, j] = np.where(held[:, j] < 0, -1, values[:, run].argmax(1))
        return self.moved(people, numbers, held)

    def settle(self, people: People, targets: Tensor) -> People:
        """`write`, for plans: numbers as a person would write them, in the columns' own dtypes."""
        moved = self.write(people, targets)
        numbers, before, meant = moved.numbers, people.numbers, self.as_meant(people)
        size = np.fmax(np.fmax(np.abs(before), np.abs(numbers)), self.unit)
        power = 10.0 ** (DIGITS - np.ceil(np.log10(size)))
        tidy = np.round((meant + (numbers - before)) * power) / power + 0.0
        moved = self._in_own_dtypes(people, np.where(numbers == before, before, tidy), moved.held)
        if not self.features.formulas.derived:
            return moved
        # A derived cell that only differs by rounding stays, unless what it rests on has moved.
        old, new = (values_of(self.features, some.cells) for some in (people, moved))
        for j, name in enumerate(self.names):
            if name in self.features.formulas.derived:
                follows = np.isfinite(new[name]) & (new[name] != old[name])
                moved.numbers[:, j] = np.where(follows, new[name], before[:, j])
        return self._in_own_dtypes(people, moved.numbers, moved.held)

    def as_meant(self, people: People) -> np.ndarray:
        """[n, k]. The shortest decimal form of a float32 is the number that was meant."""
        meant = people.numbers.copy()
        for j, name in enumerate(self.names):
            if people.cells[name].dtype == np.float32:
                meant[:, j] = meant[:, j].astype(np.float32).astype(str).astype(float)
        return meant

    def _in_own_dtypes(self, people: People, numbers: np.ndarray, held: np.ndarray) -> People:
        cells, arrays = self.moved(people, numbers, held).cells, {}
        for j, name in enumerate(self.names):
            arrays[name] = fitted(cells[name], people.cells[name].dtype)
            numbers[:, j] = np.where(np.isnan(numbers[:, j]), np.nan, arrays[name])
        return People(cells.with_columns(arrays), numbers, held)

    def moved(self, people: People, numbers: np.ndarray, held: np.ndarray) -> People:
        """The people with these numbers and levels, and cells to match."""
        arrays: dict[Hashable, Array] = {}
        for name, values in zip(self.names, numbers.T, strict=True):
            stays = np.isnan(values)
            arrays[name] = np.where(stays, people.cells[name], values) if stays.any() else values
        for category, levels, column in zip(
            self.categories, self._level_arrays, held.T, strict=True
        ):
            if category.dummies:
                arrays |= dummy_cells(people.cells, category, column)
                continue
            arrays[category.name] = levels.take(column)
            if (column < 0).any():
                kept = np.asarray(people.cells[category.name], dtype=object)
                mixed = np.where(column < 0, kept, np.asarray(arrays[category.name], dtype=object))
                arrays[category.name] = level_array(mixed, category.dtype)
        return People(people.cells.with_columns(arrays), numbers, held)


def fitted(numbers: np.ndarray, dtype: np.dtype) -> Array:
    """The numbers in this dtype or, if it is an integer type that cannot hold them, a wider one."""
    for candidate in (dtype, np.dtype(np.int64)):
        with np.errstate(invalid="ignore"):
            cast = numbers.astype(candidate)
        if candidate.kind == "f" or np.array_equal(cast, numbers):
            return cast
    return numbers

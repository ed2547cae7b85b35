"""AR's integer programme, on either of two grids."""

from dataclasses import replace
from typing import NamedTuple, Protocol, Self

import numpy as np
import torch
from torch import Tensor

from expect_recourse.core.arrays import as_array
from expect_recourse.core.grid import Grid
from expect_recourse.core.problem import Problem
from expect_recourse.solvers.linear.cheapest import Effort, cheapest_change
from expect_recourse.solvers.menus import Menu, Menus

# Later candidates are solved as closely as integer solvers do by default.
_CANDIDATE = Effort(gap=1e-4, nodes=200)
# Keeps a percentile off 0 and 1, where its logarithm has no value.
_BUFFER = 1e-6


class Programme(Protocol):
    """Minimise a cost subject to slope . change >= need."""

    def optimum(self) -> Tensor:
        """[n, d], and no change where there is no solution."""

    def helpful(self, rows: Tensor) -> Tensor:
        """[m, features]: 1 for a feature that can raise the score, and otherwise 0."""

    def cheapest(self, rows: Tensor, rules: Tensor) -> tuple[Tensor, Tensor]:
        """The optimum [m, d] under the flipset's rules, and its cost, infinite without one."""


class UniformGrid:
    """Equal steps from where the person is, at the problem's own cost."""

    def __init__(self, problem: Problem, slope: Tensor, need: Tensor, grid_step: float) -> None:
        actions, self.cost, self.slope, self.need = problem.actions, problem.cost, slope, need
        step = torch.where(actions.step > 0, actions.step, grid_step / problem.cost.weights)
        grid = Grid(step, actions.phase)
        least, most = grid.ceil(actions.least), grid.floor(actions.most)
        self.actions = replace(actions, least=least, most=most, step=step)

    def optimum(self) -> Tensor:
        change, reached = cheapest_change(self.actions, self.cost, self.slope, self.need)
        return change * reached[:, None]

    def helpful(self, rows: Tensor) -> Tensor:
        unlimited = replace(self.actions.take(rows), max_changes=None)
        endless = self.need[rows] + torch.inf
        everything, _ = cheapest_change(unlimited, self.cost, self.slope[rows], endless)
        return (everything.abs() @ unlimited.layout.membership).sign()

    def cheapest(self, rows: Tensor, rules: Tensor) -> tuple[Tensor, Tensor]:
        actions, slope = self.actions.take(rows), self.slope[rows]
        by_column = rules @ actions.layout.membership.T
        allowed, forced = (by_column + 1).clamp(max=1), by_column.clamp(min=0)
        first_step = forced * slope.sign() * actions.step
        least = torch.where(first_step > 0, first_step, actions.least).masked_fill(allowed == 0, 0)
        most = torch.where(first_step < 0, first_step, actions.most).masked_fill(allowed == 0, 0)
        for columns in actions.categories:
            left = forced[:, columns] * actions.origin[:, columns]
            most[:, columns] = actions.most[:, columns] * allowed[:, columns] - left
        actions = replace(actions, least=least, most=most)
        change, reached = cheapest_change(actions, self.cost, slope, self.need[rows], _CANDIDATE)
        if actions.max_changes is not None:
            reached &= rules.clamp(min=0).sum(1) <= actions.max_changes
        return change, self.cost(change).masked_fill(~reached, torch.inf)


class Percentiles(NamedTuple):
    """A column's grid, and the share of a Gaussian kernel density on it up to each point."""

    points: np.ndarray
    shares: np.ndarray

    @classmethod
    def of(cls, values: np.ndarray, grid_step: float) -> Self:
        """The grid runs from the 1st percentile to the 99th; that of a 0/1 column is 0 and 1."""
        distinct, counts = np.unique(values, return_counts=True)
        low, high = np.percentile(values, [1, 99])
        if np.array_equal(distinct, [0, 1]):
            points = distinct
        elif low < high:
            step = grid_step * (high - low)
            points = np.arange(low, high + step, step)
        else:
            return cls(np.array([low]), np.array([1 - _BUFFER]))
        bandwidth = values.std(ddof=1) * len(values) ** -0.2  # Scott's rule
        kernels = np.exp(-(((points[:, None] - distinct) / bandwidth) ** 2) / 2)
        below = np.cumsum(kernels @ counts) / (len(values) * bandwidth * np.sqrt(2 * np.pi))
        return cls(points, (below + _BUFFER) / (below[-1] + 2 * _BUFFER))

    def price(self, origin: Tensor, moves: Tensor) -> Tensor:
        """The log of the ratio between the shares above a move's two ends: [n, 1], [n, K]."""
        ends = torch.cat([origin, origin + moves], 1).cpu().numpy()
        ends = np.where(np.isclose(ends, self.points[0]), self.points[0], ends)
        ends = np.where(np.isclose(ends, self.points[-1]), self.points[-1], ends)
        shares = np.interp(ends, self.points, self.shares, _BUFFER, 1 - _BUFFER)
        above = torch.from_numpy(np.log1p(-shares)).to(moves)
        return (above[:, :1] - above[:, 1:]) * moves.sign()


class PercentileGrid:
    """The library's defaults: one grid for everyone, and its "local" cost in log percentiles."""

    def __init__(self, problem: Problem, slope: Tensor, need: Tensor, grid_step: float) -> None:
        if problem.reference is None:
            raise ValueError("AR's grid of percentiles needs typical rows in `Problem.reference`.")
        self.actions, self.need = problem.actions, need
        reference = problem.reference.cpu().double().numpy()
        self.scales = [Percentiles.of(values, grid_step) for values in reference.T]
        starts = self.actions.layout.first.tolist()
        runs = map(slice, starts, [*starts[1:], len(self.scales)])
        self.menus = Menus.of([self._menu(columns, slope.double()) for columns in runs])

    def _menu(self, columns: slice, slope: Tensor) -> Menu:
        actions = self.actions
        origin, least, most = (
            part[:, None, columns].double()
            for part in (actions.origin, actions.least, actions.most)
        )
        if columns in actions.categories:
            moves = torch.eye(origin.shape[2]).to(origin) - origin
        else:
            moves = origin.new_tensor(self.scales[columns.start].points)[:, None] - origin
            phase = None if actions.phase is None else actions.phase[:, columns].double()
            moves = Grid(actions.step[columns].double(), phase).nearest(moves)
        prices = [
            scale.price(origin[..., j], moves[..., j])
            for j, scale in enumerate(self.scales[columns])
        ]
        price = torch.stack(prices).sum(0)
        is_open = ((least <= moves) & (moves <= most)).all(2) & (moves.abs().sum(2) > _BUFFER)
        gain = (moves * slope[:, None, columns]).sum(2)
        price = price.masked_fill(~is_open | (price <= 0), torch.inf)
        return Menu(moves.to(actions.origin), price, gain)

    def optimum(self) -> Tensor:
        return self.cheapest(torch.arange(len(self.need)), None)[0]

    def helpful(self, rows: Tensor) -> Tensor:
        return torch.from_numpy(self.menus.counts[as_array(rows)] > 1).to(self.actions.origin)

    def cheapest(self, rows: Tensor, rules: Tensor | None) -> tuple[Tensor, Tensor]:
        needs, own = as_array(self.need[rows]), None if rules is None else as_array(rules)
        found = self.menus.cheapest(as_array(rows), needs, self.actions.max_changes, own)
        change, price = (torch.from_numpy(part).to(self.actions.origin) for part in found[:2])
        return change, price

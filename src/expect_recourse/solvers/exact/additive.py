"""The cheapest change that an additive model approves: a multiple-choice knapsack.

A number's options are some of its allowed changes, and the stretches between them. A stretch is
offered at its nearest price and its highest gain, so the optimum is a bound. Where the gain is
flat, as on a scorecard, it is a plan too. Otherwise the chosen stretches are divided, until it is.
"""

from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from expect_recourse.core.actions import moved
from expect_recourse.core.additive import Additive, Curve
from expect_recourse.core.grid import Grid
from expect_recourse.core.problem import Problem
from expect_recourse.solvers.exact.room import Optimum, Room
from expect_recourse.solvers.menus import Menu, Menus
from expect_recourse.solvers.probes import HORIZON

_DIVISIONS, _MOST_KNOTS = 24, 256
# Dividing stops at this relative gap. A round counts as this much effort.
_GAP, _ROUND, _MOST_ROUNDS = 1e-7, 100_000, 16
_ROUNDING = 1e-12


def cheapest_for_additive(
    problem: Problem,
    model: Additive,
    above: Tensor | None,
    budget: Tensor,
    effort: int,
    for_a_bound: bool,
) -> Optimum:
    room, model = Room.of(problem, for_a_bound), model.to("cpu")
    logits = model.logit(problem.origin.cpu()).double()
    need = None if above is None else above.cpu() - logits + _ROUNDING * (1 + logits.abs())
    weight = model.linear.weights[0][:, 0].double()
    lines = {
        f: _Line(room, f, weight, {curve.column: curve for curve in model.curves})
        for f, count in enumerate(room.level_count)
        if not count
    }
    points = {f: line.first_points(budget.cpu()) for f, line in lines.items()}
    rows, change = torch.arange(len(problem)), torch.zeros(problem.origin.shape).double()
    price, bound = torch.full_like(logits, torch.inf), torch.zeros_like(logits)
    for _ in range(1 + min(effort // _ROUND, _MOST_ROUNDS)):
        stretches = {f: line.stretches(rows, points[f]) for f, line in lines.items()}
        real, hoped = (
            Menus.of(
                [
                    stretches[f].menu(hopeful) if f in lines else _levels(room, f, rows, weight)
                    for f in range(len(room.first))
                ],
                must_move=_must_move(room)[rows],
            )
            for hopeful in (False, True)
        )
        everyone = np.arange(len(rows))
        if need is None:
            wanted = [menus.greatest_gain(room.limit) - _ROUNDING for menus in (hoped, real)]
        else:
            wanted = 2 * [need[rows].numpy()]
        hope, _, least = map(torch.from_numpy, hoped.cheapest(everyone, wanted[0], room.limit))
        plan, paid, _ = map(torch.from_numpy, real.cheapest(everyone, wanted[1], room.limit))
        change[rows], price[rows], bound[rows] = plan, paid, least
        added = {f: stretches[f].divided(hope[:, room.first[f]]) for f in lines}
        is_open = (least < paid * (1 - _GAP)) | (need is None)
        is_open &= least < budget.cpu()[rows] ** room.norm
        is_open &= torch.stack([rows < 0, *(new.any(1) for new in added.values())]).any(0)
        if not is_open.any():
            break
        rows = rows[is_open]
        for f, new in added.items():
            points[f] = (torch.cat([points[f], new], 1) if new.any() else points[f])[is_open]
    cost, bound = ((part ** (1 / room.norm)).to(budget) for part in (price, bound))
    return Optimum(change.to(problem.origin), cost, bound)


def _must_move(room: Room) -> Tensor:
    """[n, F]"""
    staying = torch.from_numpy(room.level_price == 0).double().cumsum(1)
    staying = torch.nn.functional.pad(staying, (1, 0))
    by_level = staying[:, room.first + room.level_count] == staying[:, room.first]
    by_range = torch.from_numpy((room.low > 0) | (room.high < 0))
    return torch.where(torch.from_numpy(room.level_count > 0), by_level, by_range)


def _levels(room: Room, f: int, rows: Tensor, weight: Tensor) -> Menu:
    run = slice(room.first[f], room.first[f] + room.level_count[f])
    origin, price = (torch.from_numpy(part)[rows, run] for part in (room.origin, room.level_price))
    moves = torch.eye(origin.shape[1]) - origin[:, None]
    return Menu(moves, price.masked_fill(price == 0, torch.inf), moves @ weight[run])


@dataclass(frozen=True)
class _Stretches:
    """Ranges of one number's changes, each [m, K]. Some hold a single change, or none."""

    near: Tensor
    far: Tensor
    price: Tensor
    gain: Tensor
    """At the near end."""
    top: Tensor
    horizon: float

    def menu(self, hopeful: bool) -> Menu:
        return Menu(self.near[..., None], self.price, self.top if hopeful else self.gain)

    def divided(self, chosen: Tensor) -> Tensor:
        """New points in the stretches that start at `chosen` [m], or zeros where none is needed."""
        is_unsure = (self.top > self.gain + _ROUNDING) & (self.near != self.far)
        is_chosen = (self.near == chosen[:, None]) & self.price.isfinite() & is_unsure
        far = self.far.gather(1, is_chosen.byte().argmax(1, keepdim=True))
        reach = chosen.abs()[:, None] * _DIVISIONS + self.horizon
        new = chosen[:, None].lerp(far.clamp(-reach, reach), _shares())
        return new * is_chosen.any(1, keepdim=True)


def _shares() -> Tensor:
    return torch.linspace(0, 1, _DIVISIONS + 1, dtype=torch.float64)


@dataclass(frozen=True)
class _Line:
    """One number, with the columns that it moves."""

    room: Room
    f: int
    weight: Tensor
    curves: dict[int, Curve]

    @property
    def _columns(self) -> list[int]:
        return [int(j) for j in (self.room.mover == self.f).nonzero()[0]]

    @property
    def _horizon(self) -> float:
        return float(HORIZON / self.room.weight[self.f])

    def first_points(self, budget: Tensor) -> Tensor:
        room, curves = self.room, [self.curves[j] for j in self._columns if j in self.curves]
        low, high = (torch.from_numpy(end[:, [self.f]]) for end in (room.low, room.high))
        points = [low, high, 0 * low]
        if self.weight[self._columns].any() or any(c.coefficients[:, 1:].any() for c in curves):
            reach = (budget[:, None] / room.weight[self.f]).clamp(max=self._horizon)
            points.append(low.clamp(min=-reach).lerp(high.clamp(max=reach), _shares()))
        for curve in (curve for curve in curves if len(curve.knots) <= _MOST_KNOTS):
            knots = (curve.knots[1:-1] - room.origin[:, [curve.column]]) / room.factor[curve.column]
            points.append(torch.from_numpy(knots))
        return torch.cat(points, 1)

    def stretches(self, rows: Tensor, points: Tensor) -> _Stretches:
        room, f = self.room, self.f
        low, high, phase = (
            torch.from_numpy(part[:, [f]])[rows] for part in (room.low, room.high, room.phase)
        )
        grid = Grid(torch.tensor([room.step[f]]), phase)
        points = grid.nearest(points.clamp(low, high)[..., None])[..., 0].sort().values
        size = points.abs() + abs(torch.from_numpy(room.origin[:, [room.first[f]]])[rows]) + 1e-12
        nudge = 1e-4 * room.step[f] or _ROUNDING * size
        after = grid.ceil((points + nudge)[:, :-1, None])[..., 0]
        before = grid.floor((points - nudge)[:, 1:, None])[..., 0]
        starts, stops = torch.cat([points, after], 1), torch.cat([points, before], 1)
        near, far = torch.where(starts > 0, starts, stops), torch.where(starts > 0, stops, starts)
        price = (near.abs() * room.weight[f]) ** room.norm
        price.masked_fill_((starts > stops) | (near == 0), torch.inf)
        gain, top = torch.zeros_like(near), torch.zeros_like(near)
        for j in self._columns:
            origin, gap = (torch.from_numpy(part[:, [j]])[rows] for part in (room.origin, room.gap))
            power = torch.tensor([room.power[j]]) if room.power[j] else None
            shifts = (end[..., None] * room.factor[j] for end in (near, far))
            here, there = (moved(origin, shift, power)[..., 0] for shift in shifts)
            leeway = -gap.clamp(max=0) * (1 + origin.abs() + here.abs())
            lower, upper = here.minimum(there) - leeway, here.maximum(there) + leeway
            slope, curve = float(self.weight[j]), self.curves.get(j)
            start = slope * origin + (curve(origin) if curve else 0)
            gain += slope * here + (curve(here) if curve else 0) - start
            straight = (slope * lower).maximum(slope * upper)
            top += (curve.highest(lower, upper, slope) if curve else straight) - start
        return _Stretches(near, far, price, gain, top.maximum(gain), self._horizon)

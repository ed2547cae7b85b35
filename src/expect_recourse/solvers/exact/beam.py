"""The plans that a search under noise has measured, and how it gets further ones from them."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from expect_recourse.core.arrays import as_array
from expect_recourse.core.problem import Problem
from expect_recourse.solvers.best import Best
from expect_recourse.solvers.exact.surrogate import surrogate
from expect_recourse.solvers.margin import SampledMargin

# As multiples of the best cost: a plan is no leader beyond the first, and is not measured beyond
# the second. A near miss is worth a risk under the third.
_BEHIND, _TOO_DEAR, _WORTH_A_RISK = 1.4, 1.1, 0.97
_RISKS, _MOST_TO_SPARE = 3, 0.1
# In deviations of the logit: how a proposal's gain is varied, and cut in case the model is kinder.
_BISECTIONS, _CUSHION, _STRIDE, _CUTS = 3, 0.03, 0.05, (0.2, 0.4, 0.9)
_MOST_NODES = 100


class Entries(NamedTuple):
    """Some plans [m]. The bookkeeping is in numpy, whose calls cost a fifth of torch's."""

    rows: np.ndarray
    change: np.ndarray
    margin: np.ndarray
    cost: np.ndarray

    def take(self, index: np.ndarray) -> "Entries":
        return Entries(*(part[index] for part in self))


class Beam:
    """For a problem on the CPU."""

    def __init__(self, problem: Problem, margin: SampledMargin) -> None:
        self.problem, self.margin, self.best = problem, margin, Best.nothing(problem)
        self._places: dict[bytes, int] = {}
        nothing = as_array(problem.origin)[:0]
        self._seen = Entries(np.zeros(0, int), nothing, nothing[:, 0], nothing[:, 0])
        self._expanded = np.zeros(0, int)

    def measure(self, rows: np.ndarray, change: np.ndarray) -> Entries:
        """No plan is measured twice."""
        order = rows.argsort(stable=True)  # trees are quicker with each row's plans side by side
        rows, change = rows[order], change[order]
        keys = np.column_stack([rows, change + 0.0])
        places, known = self._places, len(self._places)
        texts = keys.view(f"V{keys.shape[1] * keys.itemsize}").ravel().tolist()
        index = np.array([places.setdefault(text, len(places)) for text in texts], int)
        if len(places) > known:
            distinct, first = np.unique(index, return_index=True)
            new = first[distinct >= known]
            own, changes = torch.from_numpy(rows[new]), torch.from_numpy(change[new])
            value = self.margin.take(own).value(self.problem.take(own), changes)
            parts = own, changes, value, self.problem.cost(changes)
            self.best.offer(*parts)
            pairs = zip(self._seen, parts, strict=True)
            self._seen = Entries(*(np.concatenate([old, part.numpy()]) for old, part in pairs))
        return self._seen.take(index[order.argsort()])

    def add(self, *changes: Tensor) -> Entries:
        """Each is one change for every row."""
        rows = np.tile(np.arange(len(self.problem)), len(changes))
        return self.measure(rows, torch.cat(changes).numpy())

    def leaders(self, count: int, alike: float, fresh: bool = False) -> Entries:
        """Each row's plans that would cost least if scaled to a margin of zero.

        Of two whose difference costs less than the share `alike`, only one is taken. Those that
        an earlier call for `fresh` ones gave are left out of such a call.
        """
        start = self.add(0 * self.problem.origin).margin.clip(max=-1e-9)
        seen = self._seen
        scale = -start[seen.rows] / (seen.margin - start[seen.rows]).clip(1e-12)
        merit = seen.cost * scale.clip(1 - _MOST_TO_SPARE)
        left = np.lexsort((merit, seen.rows))
        left = left[((seen.cost > 0) & (merit <= _BEHIND * self._best_costs[seen.rows]))[left]]
        picks = []
        for _ in range(count):
            _, first, row = np.unique(seen.rows[left], return_index=True, return_inverse=True)
            picks.append(left[first])
            apart = self._costs(seen.change[left] - seen.change[picks[-1][row]])
            left = left[apart > alike * seen.cost[picks[-1][row]]]
        chosen = np.concatenate(picks)
        if fresh:
            chosen = chosen[~np.isin(chosen, self._expanded)]
            self._expanded = np.concatenate([self._expanded, chosen])
        return seen.take(chosen)

    @property
    def _best_costs(self) -> np.ndarray:
        return self.best.cost.numpy()

    def _costs(self, change: np.ndarray) -> np.ndarray:
        return self.problem.cost(torch.from_numpy(change)).numpy()

    def take_risks(self, rates: Tensor) -> None:
        """Let a clearly cheaper near miss be the best, if it has a margin at these higher rates."""
        seen = self._seen
        is_cheap = (seen.cost > 0) & (seen.cost < _WORTH_A_RISK * self._best_costs[seen.rows])
        near = seen.take(np.flatnonzero(is_cheap & (seen.margin <= 0)))
        near = near.take(np.lexsort((-near.margin, near.rows)))
        rank = np.arange(len(near.rows)) - np.searchsorted(near.rows, near.rows)
        rows, change, _, cost = map(torch.from_numpy, near.take(np.flatnonzero(rank < _RISKS)))
        if len(rows):
            lenient = replace(self.margin, rates=rates[rows])
            self.best.offer(rows, change, lenient.value(self.problem.take(rows), change), cost)

    def expand(self, entries: Entries, seed: int, widely: bool) -> None:
        """Solve each entry's surrogate for just enough gain and, `widely`, in other features."""
        rows, change, value, cost = entries
        if not len(rows):
            return
        problem = self.problem.take(torch.from_numpy(rows))
        reach = np.minimum(2 * cost + 2, np.maximum(self._best_costs[rows], cost)).clip(0.1)
        menus, *parts = surrogate(problem, torch.from_numpy(change), torch.from_numpy(reach), seed)
        gain, spread = (part.numpy() for part in parts)
        features = problem.actions.layout.membership.numpy()
        limit, free = problem.actions.max_changes or features.shape[1], 0 * (change @ features)

        def tried(*asked: tuple[np.ndarray, int, np.ndarray]) -> tuple[np.ndarray, np.ndarray]:
            """For each gain, limit on changes and rules: the cheapest changes, and their margins
            where those were worth measuring."""
            needs, limits, rules = zip(*asked, strict=True)
            which = np.tile(np.arange(len(rows)), len(asked))
            most = np.repeat(limits, len(rows)).clip(max=limit)
            found, price, _ = menus.cheapest(
                which, np.concatenate(needs), most, np.concatenate(rules), _MOST_NODES
            )
            is_cheap = self._costs(found) < _TOO_DEAR * self._best_costs[rows[which]]
            some, margins = np.flatnonzero(is_cheap & (price < np.inf)), np.full_like(price, np.nan)
            margins[some] = self.measure(rows[which[some]], found[some]).margin
            return found.reshape(len(asked), *change.shape), margins[: len(rows)]

        def without_dearest(found: np.ndarray) -> np.ndarray:
            sizes = problem.cost.weighted(torch.from_numpy(found)).abs().numpy() @ features
            return -np.eye(sizes.shape[1])[sizes.argmax(1)]

        unit, greatest = np.maximum(spread, np.abs(value) / 4), menus.greatest_gain(limit)
        need = gain - value + _CUSHION * unit
        less, *least = (need - cut * unit for cut in _CUTS)
        others = [(less, 1, free), (less, 2, free), *((own, limit, free) for own in least)]
        others = others if widely else []
        low, high = np.full_like(need, -np.inf), np.where(value > 0, gain, np.inf)
        for turn in range(_BISECTIONS):
            need = np.minimum(need, greatest - 1e-12)
            found, margin = tried((need, limit, free), *others)
            others = []
            if widely and not turn:  # the first two of those again, without their dearest feature
                others.append((less, limit, without_dearest(found[0])))
                others.append((less, 1, without_dearest(found[1])))
            is_enough = (margin > 0) | (self._costs(found[0]) >= self._best_costs[rows])
            low = np.where(is_enough, low, need)
            high = np.where(is_enough, need.clip(max=high), high)
            jump = np.abs(np.nan_to_num(margin)) + _STRIDE * unit * 2**turn
            need = np.where(is_enough, need - jump, need + jump)
            is_bracketed = np.isfinite(low) & np.isfinite(high)
            need[is_bracketed] = (low[is_bracketed] + high[is_bracketed]) / 2

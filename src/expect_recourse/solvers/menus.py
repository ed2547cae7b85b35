"""The cheapest choice of one option for each feature that adds up to a needed gain."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np
from torch import Tensor

from expect_recourse.core.arrays import as_array

_MOST_NODES = 200_000


class Menu(NamedTuple):
    """The moves open to one feature. An infinite price bars a move."""

    moves: Tensor
    """[n, K, columns]"""
    price: Tensor
    """[n, K], zero or more."""
    gain: Tensor
    """[n, K]"""


class Choice(NamedTuple):
    change: np.ndarray
    """[m, d]"""
    price: np.ndarray
    """[m]; infinite if no choice was found that meets the need."""
    bound: np.ndarray
    """[m]: no choice is cheaper. It is the price unless the search ran out of nodes."""


@dataclass(frozen=True)
class Menus:
    """A multiple-choice knapsack for each row. Option 0 stays; later ones cost and gain more."""

    moves: Sequence[np.ndarray]
    """Each feature's, in the order of the columns."""
    price: np.ndarray
    """[n, F, K], as are `gain` and `source`."""
    gain: np.ndarray
    source: np.ndarray
    """Which of the feature's moves an option is, or -1."""
    counts: np.ndarray
    """[n, F]"""

    @classmethod
    def of(cls, menus: Sequence[Menu], must_move: Tensor | None = None) -> Self:
        """`must_move` [n, F] marks the features that may not stay."""
        from expect_recourse.core.kernels.choices import keep_worthwhile

        shape = len(menus[0].price), len(menus), 1 + max(menu.price.shape[1] for menu in menus)
        price, gain = np.full(shape, np.inf), np.zeros(shape)
        price[..., 0] = 0
        for f, menu in enumerate(menus):
            options = slice(1, 1 + menu.price.shape[1])
            price[:, f, options], gain[:, f, options] = as_array(menu.price), as_array(menu.gain)
        if must_move is not None:
            gain[as_array(must_move), 0] = -np.inf
        moves = [menu.moves.numpy(force=True) for menu in menus]
        source, counts = keep_worthwhile(price, gain, price.argsort(stable=True))
        return cls(moves, price, gain, source, counts)

    def greatest_gain(self, limit: int) -> np.ndarray:
        """[n], by changing at most so many features."""
        most = np.take_along_axis(self.gain, self.counts[..., None] - 1, 2)[..., 0]
        ranks = np.where(self.gain[..., 0] < 0, -np.inf, -most).argsort(1)[:, :limit]
        return np.asarray(np.take_along_axis(most, ranks, 1).sum(1))

    def cheapest(
        self,
        rows: np.ndarray,
        need: np.ndarray,
        limit: np.ndarray | int | None = None,
        rules: np.ndarray | None = None,
        most_nodes: int = _MOST_NODES,
    ) -> Choice:
        """For row numbers and needs [m], changing at most `limit` features.

        `rules` [m, F] are 1 where a feature must change, -1 where it must not, and otherwise 0.
        """
        from expect_recourse.core.kernels.choices import choose_all

        features, stop = len(self.moves), self.counts[rows]
        rules = 0 * stop if rules is None else rules
        first = ((rules > 0) | (self.gain[rows, :, 0] < 0)).astype(int)
        limits = np.full(len(rows), features if limit is None else limit).clip(max=features)
        problems = rows.copy(), need.astype(float), first, np.where(rules < 0, 1, stop), limits
        choices, price, bound = choose_all(self.price, self.gain, *problems, most_nodes)
        choices[price == np.inf] = 0
        sources = self.source[rows[:, None], np.arange(features), choices].T
        moves = [
            np.where(source[:, None] < 0, 0, own[rows, source])
            for own, source in zip(self.moves, sources, strict=True)
        ]
        return Choice(np.concatenate(moves, 1), price, bound)

"""The cheapest change that a tree ensemble approves. The search is in `kernels.leaf_search`."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from expect_recourse.core.problem import Problem
from expect_recourse.core.trees import Trees
from expect_recourse.solvers.exact.room import Optimum, Room, moves_by

# A set of levels is held as the bits of a float.
_MOST_LEVELS = 53


class Splits(NamedTuple):
    """The ensemble's splits in terms of the features."""

    owner: np.ndarray
    """[inputs]: the feature that moves an input, or -1."""
    column: np.ndarray
    """[inputs]: the column that it is made from."""
    seen: np.ndarray
    """[n, inputs]: as the library sees them before any change."""
    pieces: np.ndarray
    """[nodes]: a number's line has two at a split, or four if a value on it counts as missing."""
    cuts: np.ndarray
    """[nodes, 3]: the last value of each piece."""
    sides: np.ndarray
    """[nodes, 4]: which way each piece goes."""
    left_levels: np.ndarray
    """[nodes]: a category's levels that go left, as bits."""
    scale: float
    depth: int


def can_search(problem: Problem, model: Trees) -> bool:
    """Each input follows one feature, and in the same way for everyone who can move it."""
    actions = problem.actions.to("cpu")
    layout, can_move = actions.layout, _can_move(problem, model)
    uses = ((model.slopes != 0) & can_move.any(0)).to(layout.membership)
    nodes, offsets = model.ensemble.nodes, _common_offsets(problem, model)
    is_number = (uses * (1 - layout.in_category[:, None])).any(0).numpy()
    return bool(
        ((layout.membership.T @ uses).count_nonzero(0) <= 1).all()
        and (model.offsets == offsets)[can_move].all()
        and not is_number[nodes.feature[np.isnan(nodes.threshold) & (nodes.feature >= 0)]].any()
        and all(run.stop - run.start <= _MOST_LEVELS for run in actions.categories)
    )


def cheapest_for_trees(
    problem: Problem,
    model: Trees,
    above: Tensor | None,
    budget: Tensor,
    effort: int,
    for_a_bound: bool,
) -> Optimum:
    from expect_recourse.core.kernels.leaf_search import search_rows

    room, rows = Room.of(problem, for_a_bound), np.arange(len(problem))
    need = -torch.inf - model.bias if above is None else above.cpu() - model.bias
    points, price, bound = search_rows(
        *(model.ensemble.nodes, _splits(problem, model, room), room, rows, need.numpy()),
        *((budget.cpu() ** room.norm).numpy(), effort, above is None),
    )
    cost, bound = (torch.from_numpy(part) ** (1 / room.norm) for part in (price, bound))
    change = room.changes(points, rows).masked_fill_(cost.isinf()[:, None], 0)
    return Optimum(change.to(problem.origin), cost.to(budget), bound.to(budget))


def _can_move(problem: Problem, model: Trees) -> Tensor:
    """[n, inputs]"""
    actions = problem.actions.to("cpu")
    layout = actions.layout
    # A category can move if another level is open, and then it leaves its own as well.
    is_free = (actions.least < actions.most) & ((actions.most > 0) | (layout.in_category == 0))
    is_free = layout.highest(is_free.double())
    return (is_free @ moves_by(actions).double().abs() @ model.slopes.abs()) > 0


def _common_offsets(problem: Problem, model: Trees) -> Tensor:
    """[inputs]: those of a row that can move the input. One with an empty cell has its own."""
    return model.offsets.gather(0, _can_move(problem, model).byte().argmax(0, keepdim=True))[0]


def _splits(problem: Problem, model: Trees, room: Room) -> Splits:
    from expect_recourse.core.kernels.leaf_boxes import deepest, last_values_below

    ensemble, nodes, actions = model.ensemble, model.ensemble.nodes, problem.actions.to("cpu")
    slopes, offsets = model.slopes.numpy(), _common_offsets(problem, model)
    column = np.abs(slopes).argmax(0)
    owner = np.where(_can_move(problem, model).any(0).numpy(), room.mover[column], -1)
    start = actions.target(actions.snap(torch.zeros_like(actions.origin))).double()
    seen = model.as_seen((start @ model.slopes)[:, None])[:, 0]
    pieces, left_levels = np.full(len(nodes.feature), 2), np.zeros(len(nodes.feature), int)
    cuts, sides = np.zeros((len(pieces), 3)), np.zeros((len(pieces), 4), np.int8)

    is_moved = (nodes.feature >= 0) & (np.r_[owner, -1][nodes.feature] >= 0)
    levels = np.r_[room.level_count[owner], 0][nodes.feature]
    places = np.flatnonzero(is_moved & (levels == 0))
    inputs, threshold = nodes.feature[places], nodes.threshold[places]
    slope, mark = slopes[column[inputs], inputs], ensemble.missing[inputs]
    # In the library's own values: the split, and just under and at the mark for a missing value.
    ends = np.sort([threshold, np.nextafter(mark, -np.inf), mark], 0)[
        : 1 if np.isnan(mark).all() else 3
    ]
    ends = np.nan_to_num(ends, nan=np.inf, posinf=np.inf, neginf=-np.inf)
    tops = np.r_[ends, np.full_like(ends[:1], np.inf)]
    goes_right = np.where(tops == mark, ~nodes.missing_left[places], tops > threshold)
    parts = slope, offsets.numpy()[inputs], model.ties.numpy()[inputs], ensemble.is_float32
    found = np.array([last_values_below(end, *parts) for end in ends])
    pieces[places] = len(tops)
    cuts[places, : len(ends)] = np.where(slope > 0, found, found[::-1]).T
    sides[places, : len(tops)] = np.where(slope > 0, goes_right, goes_right[::-1]).T

    places = np.flatnonzero(is_moved & (levels > 0))
    if len(places):
        left_levels[places] = _left_levels(model, room, offsets, owner, places)
    depth = deepest(nodes.children, nodes.feature, nodes.roots)
    return Splits(owner, column, seen.copy(), pieces, cuts, sides, left_levels, model.scale, depth)


def _left_levels(
    model: Trees, room: Room, offsets: Tensor, owner: np.ndarray, places: np.ndarray
) -> np.ndarray:
    from expect_recourse.core.kernels.leaf_boxes import levels_going_left

    typical = replace(model, offsets=offsets[None])
    seen = typical.as_seen(model.slopes[None])[0]
    features = owner[model.ensemble.nodes.feature[places]]
    first, count = room.first[features], room.level_count[features]
    found: np.ndarray = levels_going_left(model.ensemble.nodes, places, seen, first, count)
    return found

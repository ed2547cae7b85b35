"""What the rules let each person change, and at what cost, in the core's terms."""

from typing import Literal

import numpy as np
import torch

from expect_recourse.core.actions import ActionSet
from expect_recourse.core.cost import Cost, Order
from expect_recourse.user.encoding.deriving import values_of
from expect_recourse.user.encoding.encoder import Encoder, People
from expect_recourse.user.encoding.formulas import blind_features, constraints_of
from expect_recourse.user.schema.formulas import as_values

# In steps: a value this near the grid is on it.
ON_THE_GRID = 1e-6


def stated_bounds(encoder: Encoder, people: People) -> np.ndarray:
    """[2, n, k]: each person's `min` and `max`. One that rests on an empty cell allows no move."""
    ends = np.array([encoder.each("min"), encoder.each("max")])[:, None].repeat(len(people), 1)
    if any(any(number.own_bounds) for number in encoder.numbers):
        values = as_values(values_of(encoder.features, people.cells))
        for j, number in enumerate(encoder.numbers):
            for side, bound in enumerate(number.own_bounds):
                if bound is not None:
                    own = bound(values).numpy()
                    if number.has_stated_range:
                        own = own.clip(number.lowest, number.highest)
                    ends[side, :, j] = np.where(np.isfinite(own), own, people.numbers[:, j])
    return ends


def bounds(encoder: Encoder, people: People) -> tuple[np.ndarray, np.ndarray]:
    """[n, k] each: where a number may move, from where it is."""
    lowest, highest = stated_bounds(encoder, people)
    lower, upper = np.minimum(lowest, people.numbers), np.maximum(highest, people.numbers)
    up, down = ([n.direction == way for n in encoder.numbers] for way in ("up", "down"))
    return np.where(up, people.numbers, lower), np.where(down, people.numbers, upper)


def bounds_are_shared(encoder: Encoder) -> bool:
    """Whether several changes can move one number, which no range for each can express."""
    return bool((_movers(encoder) > 1).any())


def _movers(encoder: Encoder) -> np.ndarray:
    own = encoder.each("actionable")
    return own + own @ (encoder.links != 0)


def phases(encoder: Encoder, people: People) -> np.ndarray:
    """[n, k]: how far up the next value on each number's grid lies; 0 for one that is on it."""
    steps = encoder.each("tidy_step")
    share = np.nan_to_num((encoder.each("anchor") - encoder.as_meant(people)) / steps % 1)
    is_off = (np.abs(share - 0.5) < 0.5 - ON_THE_GRID) & (encoder.each("actionable") > 0)
    return np.where(is_off, np.mod(encoder.each("anchor") - encoder.as_meant(people), steps), 0)


def actions_of(
    encoder: Encoder, people: People, max_changes: int | None, barred: np.ndarray, cautious: bool
) -> ActionSet:
    """`barred` [n, k + categories] freezes features. With `cautious`, the changes that move one
    number get equal parts of its room, so that together they cannot take it out of bounds."""
    k, barred = encoder.k, barred | blind_features(encoder, people)
    below, above = (
        np.nan_to_num(end - people.numbers, posinf=np.inf, neginf=-np.inf)
        for end in bounds(encoder, people)
    )
    if cautious:
        below, above = (room / _movers(encoder).clip(1) for room in (below, above))
    least, most = below.copy(), above.copy()
    for source, linked in zip(*encoder.links.nonzero(), strict=True):
        ends = np.array([below[:, linked], above[:, linked]]) / encoder.links[source, linked]
        least[:, source] = np.maximum(least[:, source], ends.min(0))
        most[:, source] = np.minimum(most[:, source], ends.max(0))
    free = (encoder.each("actionable") > 0) & ~barred[:, :k]
    origin, steps, phase = (
        encoder.points(people),
        encoder.each("tidy_step"),
        phases(encoder, people),
    )
    # An exact number of steps must not fall just short through the subtraction above.
    slack = np.minimum(1e-15 * np.abs(np.nan_to_num(people.numbers)), 1e-3 * steps)
    least, most = (encoder.widen(np.where(free, end, 0)) for end in (least - slack, most + slack))
    for j, (category, run) in enumerate(zip(encoder.categories, encoder.runs, strict=True)):
        most[:, run] = category.reachable(people.held[:, j]) & ~barred[:, [k + j]]
    links = None
    if encoder.links.any():
        links = torch.zeros(encoder.d, encoder.d, dtype=torch.float64)
        links[:k, :k] = torch.tensor(encoder.links * encoder.unit[:, None] / encoder.unit)
    return ActionSet.create(
        origin,
        lower=origin + torch.from_numpy(least),
        upper=origin + torch.from_numpy(most),
        step=torch.from_numpy(encoder.widen(steps)),
        categories=encoder.runs,
        max_changes=max_changes,
        links=links,
        phase=torch.from_numpy(encoder.widen(phase)) if phase.any() else None,
        constraints=constraints_of(encoder, people, stated_bounds(encoder, people), phase),
    )


def cost_of(encoder: Encoder, norm: Literal[1, 2]) -> Cost:
    weights, orders = np.ones(encoder.d), []
    weights[: encoder.k] = encoder.each("cost") * encoder.unit / encoder.each("scale")
    for category, run in zip(encoder.categories, encoder.runs, strict=True):
        weights[run] = category.cost / 2 ** (1 / norm)
        if len(category.order) > 2:
            orders.append(Order(run, tuple(np.nan_to_num(category.ranks).tolist())))
    return Cost(torch.from_numpy(weights), norm, tuple(orders))

"""Branch and bound over the boxes of `leaf_boxes`, for the cheapest approved change.

A node is a box of changes, with the leaves that it can reach for less than the best price so far.
It is dropped if each tree's best such leaf adds up to a refusal, and solved if its cheapest point
is approved. Otherwise each tree votes, with what it could still gain, for the features that keep
that point out of its best leaf, and the box is split in the winner.
"""

from typing import Any

import numpy as np

from expect_recourse.core.kernels.compiling import compiled, lean
from expect_recourse.core.kernels.leaf_boxes import list_leaves, nearest, space_to_walk

_MOST_DEPTH, _LISTS_KEPT = 1000, 48
# A node counts as so many leaves, beside those that it looks at.
_NODE = 64
# A plain search gets this share of the effort. The rest goes up a ladder of budgets, and a rung
# that takes the second share is large enough to tell what the whole proof would take.
_PLAIN, _TELLING = 0.03, 0.01
_LEAST_PLAIN, _FIRST_RUNG, _RUNG, _FAR = 500_000, 0.4, 1.15, 3.0
# The search gives up if so many more rungs would take this many times the effort that is left.
_RUNGS_AHEAD, _HOPE = 4, 3.0
_ROUNDING = 1e-12


@compiled()
def search_rows(
    nodes: Any,
    splits: Any,
    room: Any,
    rows: np.ndarray,
    need: np.ndarray,
    budget: np.ndarray,
    effort: int,
    maximise: bool,
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """For each row, the point [F] whose leaves add up to more than `need`, its price, and a bound.

    Without one that is cheaper than the budget, the price is infinite. To `maximise`, the point is
    the one with the highest sum instead.
    """
    features = room.low.shape[1]
    points = np.zeros((len(rows), features))
    prices, bounds = np.full(len(rows), np.inf), np.zeros(len(rows))
    leaves, lists = _space(features, np.int64(1024))
    walk, dive = space_to_walk(features, splits.depth), _space_to_dive(features, len(nodes.roots))
    for m in range(len(rows)):
        count = list_leaves(nodes, splits, room, rows[m], budget[m], leaves, walk)
        while count < 0:
            leaves, lists = _space(features, 4 * len(leaves[0]))
            count = list_leaves(nodes, splits, room, rows[m], budget[m], leaves, walk)
        best, left, rung = budget[m], effort, budget[m]
        allowance, last = min(effort, max(int(_PLAIN * effort), _LEAST_PLAIN)), 1
        while left > 0:
            found, spent = _search(
                room,
                rows[m],
                leaves,
                lists,
                dive,
                count,
                need[m],
                rung,
                allowance,
                maximise,
                points[m],
            )
            if found < rung:
                prices[m] = best = found
            is_done, left = spent <= allowance, left - spent
            bounds[m] = found if is_done else bounds[m]
            if maximise or bounds[m] >= best:
                break
            # A low budget prunes hard, so it proves a bound, or finds the plan that a dive missed.
            rise, start = _RUNG**room.norm, _FIRST_RUNG**room.norm * min(best, _FAR)
            rung = min(best, max(start, bounds[m] * rise))
            if is_done and spent > _TELLING * effort and last > 1:
                rungs = np.log(best / bounds[m]) / np.log(rise)
                if spent * (spent / last) ** min(rungs, _RUNGS_AHEAD) > _HOPE * left:
                    break
                rung = best if rungs <= _RUNGS_AHEAD else rung
            allowance, last = left, spent if is_done else 1
    return points, prices, bounds


@compiled()
def _space(features: int, size: int) -> tuple[Any, Any]:
    leaves = (
        *(np.empty(size, np.int32), np.empty(size), np.empty(size), np.empty(size, np.int16)),
        *(np.empty((features, size)), np.empty((features, size))),
    )
    kept = _LISTS_KEPT * size
    return leaves, (np.empty(kept, np.int32), np.empty(kept), np.empty((kept, 2), np.int16))


@compiled()
def _space_to_dive(features: int, trees: int) -> Any:
    return (
        np.empty((_MOST_DEPTH, 4, features)),  # low, high, the cheapest point, and its prices
        np.zeros(
            (_MOST_DEPTH, 3), np.int64
        ),  # each depth's list of leaves, and its number of trees
        np.zeros(_MOST_DEPTH),  # the sum of the trees that are settled there
        np.empty((_MOST_DEPTH + 1, 4)),  # what waits: the parent's depth, a feature, its new range
        *(np.empty(trees, np.int64), np.empty(trees), np.empty((2, 2 * features))),
    )


@lean()
def _search(
    room: Any,
    row: int,
    leaves: Any,
    lists: Any,
    dive: Any,
    count: int,
    need: float,
    best: float,
    allowance: int,
    maximise: bool,
    best_point: np.ndarray,
) -> tuple[float, int]:
    """The best price, and the effort spent. That is above the allowance if it did not finish."""
    tree_of, values, first_prices, first_changes, lows, highs = leaves
    # For each leaf of a node: the price of the box's cheapest point in it, how many features that
    # changes, and in how many it differs from the box's own cheapest point.
    ids, prices, tallies = lists
    features = room.low.shape[1]
    boxes, spans, settled, waiting, tops, gains, votes = dive
    for f in range(features):
        low, high = room.low[row, f], room.high[row, f]
        boxes[0, 0, f], boxes[0, 1, f] = low, high
        boxes[0, 2, f], boxes[0, 3, f] = nearest(room, row, f, low, high)
    for leaf in range(count):
        ids[leaf], prices[leaf] = leaf, first_prices[leaf]
        tallies[leaf, 0], tallies[leaf, 1] = first_changes[leaf], 0
    for f in range(features):
        for leaf in range(count):
            tallies[leaf, 1] += not _holds(room, f, lows[f, leaf], highs[f, leaf], boxes[0, 2, f])
    spans[0, 1], spans[0, 2], size, spent = count, len(tops), 1, 0
    waiting[0, 0], waiting[0, 1] = 0, 0
    waiting[0, 2], waiting[0, 3] = boxes[0, 0, 0], boxes[0, 1, 0]
    while size:
        size -= 1
        parent, f, low, high = (
            int(waiting[size, 0]),
            int(waiting[size, 1]),
            waiting[size, 2],
            waiting[size, 3],
        )
        depth, (start, stop, expected) = parent + 1, spans[parent]
        spent += stop - start + _NODE
        if spent > allowance or depth + 1 >= _MOST_DEPTH or 2 * stop - start > len(ids):
            return best, max(spent, allowance + 1)
        box, old, price, changed = boxes[depth], boxes[parent], 0.0, 0
        for part in range(4):
            for g in range(features):
                box[part, g] = old[part, g]
        box[0, f], box[1, f] = low, high
        box[2, f], box[3, f] = nearest(room, row, f, low, high)
        for g in range(features):
            price, changed = price + box[3, g], changed + (box[3, g] > 0)
        ceiling = np.inf if maximise else best * (1 - _ROUNDING)
        if price >= ceiling or changed > room.limit:
            continue

        end, highest, here, open_trees, seen = stop, settled[parent], settled[parent], 0, 0
        settled[depth], place = settled[parent], start
        while place < stop:
            tree, first, top, own, lowest = tree_of[ids[place]], end, -np.inf, -np.inf, np.inf
            while place < stop and tree_of[ids[place]] == tree:
                leaf, cost, changes, away = (
                    ids[place],
                    prices[place],
                    tallies[place, 0],
                    tallies[place, 1],
                )
                a, b, place = lows[f, leaf], highs[f, leaf], place + 1
                if room.level_count[f]:
                    now, was = float(int(a) & int(low)), float(int(a) & int(old[0, f]))
                    if now == 0:
                        continue
                    holds, held = _holds(room, f, a, b, box[2, f]), _holds(room, f, a, b, old[2, f])
                    after = box[3, f] if holds else nearest(room, row, f, now, b)[1]
                    before = old[3, f] if held else nearest(room, row, f, was, b)[1]
                else:
                    if a > high or b < low:
                        continue
                    holds, held = a <= box[2, f] <= b, a <= old[2, f] <= b
                    after = abs(min(max(box[2, f], a), b)) * room.weight[f]
                    before = abs(min(max(old[2, f], a), b)) * room.weight[f]
                    if room.norm == 2:
                        after, before = after * after, before * before
                cost, changes = cost + (after - before), changes + (after > 0) - (before > 0)
                if cost >= ceiling or changes > room.limit:
                    continue
                away += int(held) - int(holds)
                ids[end], prices[end], tallies[end, 0], tallies[end, 1] = leaf, cost, changes, away
                end, lowest = end + 1, min(lowest, values[leaf])
                if values[leaf] > top:
                    top, tops[open_trees] = values[leaf], leaf
                if away == 0:
                    own = max(own, values[leaf])
            seen, highest, here = seen + (end > first), highest + top, here + own
            if own == top == lowest:
                end, settled[depth] = first, settled[depth] + top
            elif end > first:
                gains[open_trees], open_trees = min(top - own, top - lowest + 1), open_trees + 1
        if seen < expected or highest <= need:
            continue
        if here > need:
            best, need = price, here + _ROUNDING if maximise else need
            for g in range(features):
                best_point[g] = box[2, g]
            if not maximise:
                continue
        spans[depth, 0], spans[depth, 1], spans[depth, 2] = stop, end, open_trees
        size = _branch(
            room, box, lows, highs, tops[:open_trees], gains, votes, waiting, size, depth
        )
    return best, spent


@compiled(inline="always")
def _holds(room: Any, f: int, low: float, high: float, point: float) -> bool:
    return int(low) >> int(point) & 1 == 1 if room.level_count[f] else low <= point <= high


@lean()
def _branch(
    room: Any,
    box: np.ndarray,
    lows: np.ndarray,
    highs: np.ndarray,
    tops: np.ndarray,
    gains: np.ndarray,
    votes: np.ndarray,
    waiting: np.ndarray,
    size: int,
    depth: int,
) -> int:
    """Split at the voting leaves' edge that is nearest their mean, and put the far side on top.

    A vote for a longer move counts for more, since that leaves less to spend beyond the split.
    """
    for way in range(votes.shape[1]):
        votes[0, way] = votes[1, way] = 0
    for t in range(len(tops)):
        for f in range(box.shape[1] * (gains[t] > 0)):
            low, high = lows[f, tops[t]], highs[f, tops[t]]
            if not _holds(room, f, low, high, box[2, f]):
                is_below = room.level_count[f] == 0 and high < box[2, f]
                edge = high if is_below else low
                far = 1.0 if room.level_count[f] else abs(edge - box[2, f]) * room.weight[f]
                vote = gains[t] * np.sqrt(far + _ROUNDING)
                votes[0, 2 * f + is_below] += vote
                votes[1, 2 * f + is_below] += vote * edge
    way = int(np.argmax(votes[0]))
    if votes[0, way] == 0:
        return size
    f, is_below, mean, edge, merit = way // 2, way % 2, votes[1, way] / votes[0, way], 0.0, -np.inf
    for t in range(len(tops)):
        low, high = lows[f, tops[t]], highs[f, tops[t]]
        if gains[t] > 0 and not _holds(room, f, low, high, box[2, f]):
            if room.level_count[f]:
                if gains[t] > merit:
                    edge, merit = low, gains[t]
            elif (high < box[2, f]) == is_below and -abs(
                (high if is_below else low) - mean
            ) > merit:
                edge = high if is_below else low
                merit = -abs(edge - mean)
    near, beyond = waiting[size], waiting[size + 1]
    near[0], near[1], near[2], near[3] = depth, f, box[0, f], box[1, f]
    beyond[0], beyond[1], beyond[2], beyond[3] = depth, f, box[0, f], box[1, f]
    if room.level_count[f]:
        near[2], beyond[2] = int(box[0, f]) & ~int(edge), int(box[0, f]) & int(edge)
    elif is_below:
        near[2], beyond[3] = np.nextafter(edge, np.inf), edge
    else:
        near[3], beyond[2] = np.nextafter(edge, -np.inf), edge
    return size + 2

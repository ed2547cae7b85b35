"""Branch and bound for the multiple-choice knapsack. See `solvers.menus`."""

import numpy as np

from expect_recourse.core.kernels.compiling import compiled

_ROUNDING = 1e-12


@compiled()
def keep_worthwhile(
    price: np.ndarray, gain: np.ndarray, order: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Move to the front the options that gain more than every cheaper one, in `order` of price.

    Returns where each came from, less one, and their number.
    """
    counts = np.ones(price.shape[:2], np.int64)
    for row, f in np.ndindex(counts.shape):
        prices, gains, count = price[row, f].copy(), gain[row, f].copy(), 1
        for k in order[row, f, 1:]:
            if prices[k] < np.inf and gains[k] > gain[row, f, count - 1]:
                price[row, f, count], gain[row, f, count] = prices[k], gains[k]
                order[row, f, count], count = k, count + 1
        counts[row, f] = count
    return order - 1, counts


@compiled()
def choose_all(
    price: np.ndarray,
    gain: np.ndarray,
    rows: np.ndarray,
    need: np.ndarray,
    first: np.ndarray,
    stop: np.ndarray,
    limits: np.ndarray,
    most_nodes: int,
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """For each of m problems on the menus of `rows`: the choices [m, F], their price, and a bound.

    Feature f takes one of the options `first[f]` up to `stop[f]`, and at most `limits[m]` features
    take another than option 0.
    """
    choices, prices, bounds = first.copy(), np.full(len(rows), np.inf), np.full(len(rows), np.inf)
    for m in range(len(rows)):
        ours, theirs = price[rows[m]], gain[rows[m]]
        spent, missing, left, is_possible = 0.0, need[m], limits[m], True
        for f in range(first.shape[1]):
            is_possible &= first[m, f] < stop[m, f]
            if is_possible:
                spent, missing = spent + ours[f, first[m, f]], missing - theirs[f, first[m, f]]
                left -= first[m, f] > 0
        if is_possible and left >= 0 and missing <= 0:
            prices[m] = bounds[m] = spent
        elif is_possible and left >= 0:
            prices[m], bounds[m] = _choose(
                ours, theirs, need[m], first[m], stop[m], limits[m], most_nodes, choices[m]
            )
    return choices, prices, bounds


@compiled()
def _choose(
    price: np.ndarray,
    gain: np.ndarray,
    need: float,
    first: np.ndarray,
    stop: np.ndarray,
    limit: int,
    most_nodes: int,
    best_choices: np.ndarray,
) -> tuple[float, float]:
    """Depth first, one feature to a level, and at each level the option with the lowest bound."""
    count = len(first)
    # Coarse features go first: the bound is then nearly exact for the fine ones that are left.
    widest = np.zeros(count)
    for f in range(count):
        for k in range(first[f] + 1, stop[f]):
            widest[f] = max(widest[f], gain[f, k] - gain[f, k - 1])
    order = np.argsort(-widest)
    gains, prices, corners = _relaxations(price, gain, first, stop, order)
    reach = _reach(gain, first, stop, order, limit)
    waiting, taken = np.empty((count, price.shape[1])), np.zeros(count, np.int64)
    spent, missing, left = np.zeros(count), np.full(count, need), np.full(count, limit)
    best, depth, is_new, nodes = np.inf, 0, True, 0
    while depth >= 0 and (nodes < most_nodes or is_new):
        f = order[depth]
        if is_new:
            nodes, below, corner = nodes + 1, depth + 1, corners[depth + 1] - 1
            for k in range(first[f], stop[f]):
                rest, room = missing[depth] - gain[f, k], left[depth] - (k > 0)
                while corner > 0 and gains[below, corner] >= rest:
                    corner -= 1
                bound = prices[below, corner]
                if corner + 1 < corners[below] and rest > gains[below, corner]:
                    width = gains[below, corner + 1] - gains[below, corner]
                    share = (rest - gains[below, corner]) / width
                    bound += share * (prices[below, corner + 1] - bound)
                is_open = room >= 0 and reach[below, room] >= rest - _ROUNDING
                waiting[depth, k] = spent[depth] + price[f, k] + bound if is_open else np.inf
        k = first[f]
        for other in range(first[f] + 1, stop[f]):
            k = other if waiting[depth, other] < waiting[depth, k] else k
        bound, waiting[depth, k], taken[f], is_new = waiting[depth, k], np.inf, k, False
        if bound >= best * (1 - _ROUNDING):
            depth -= 1
        elif depth == count - 1:
            best = bound
            for f in range(count):
                best_choices[f] = taken[f]
        else:
            spent[depth + 1] = spent[depth] + price[f, k]
            missing[depth + 1], left[depth + 1] = missing[depth] - gain[f, k], left[depth] - (k > 0)
            depth, is_new = depth + 1, True
    bound = best
    for level in range(depth + 1):
        for k in range(first[order[level]], stop[order[level]]):
            bound = min(bound, waiting[level, k])
    return best, bound


@compiled()
def _relaxations(
    price: np.ndarray, gain: np.ndarray, first: np.ndarray, stop: np.ndarray, order: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """For the features from each depth on, the least price of a gain if options could be mixed.

    That is a convex curve: the gains and prices of its corners, and how many it has.
    """
    count, hull = len(order), np.empty(price.shape[1], np.int64)
    shape = count + 1, (stop - first).sum() + 1
    gains, prices, corners = np.empty(shape), np.empty(shape), np.ones(count + 1, np.int64)
    gains[count, 0] = prices[count, 0] = 0
    for depth in range(count - 1, -1, -1):
        f, size = order[depth], 0
        x, y = gain[f], price[f]
        for k in range(first[f], stop[f]):
            while size > 1:
                a, b = hull[size - 2], hull[size - 1]
                if (y[b] - y[a]) * (x[k] - x[b]) < (y[k] - y[b]) * (x[b] - x[a]):
                    break
                size -= 1
            hull[size], size = k, size + 1
        # Merge this feature's edges with those of the features below, the flattest first.
        u, v, own, other = gains[depth + 1], prices[depth + 1], 0, 0
        corners[depth] = size + corners[depth + 1] - 1
        for corner in range(corners[depth]):
            a = hull[own]
            gains[depth, corner], prices[depth, corner] = x[a] + u[other], y[a] + v[other]
            is_own = own + 1 < size
            if is_own and other + 1 < corners[depth + 1]:
                b, width = hull[own + 1], u[other + 1] - u[other]
                is_own = (y[b] - y[a]) * width <= (v[other + 1] - v[other]) * (x[b] - x[a])
            own, other = own + is_own, other + (not is_own)
    return gains, prices, corners


@compiled()
def _reach(
    gain: np.ndarray, first: np.ndarray, stop: np.ndarray, order: np.ndarray, limit: int
) -> np.ndarray:
    """[depth, changes]: the greatest gain of the features from a depth on."""
    reach = np.zeros((len(order) + 1, limit + 1))
    for depth in range(len(order) - 1, -1, -1):
        f = order[depth]
        for changes in range(limit + 1):
            most = reach[depth + 1, changes] if first[f] == 0 else -np.inf
            if changes > 0:
                most = max(most, gain[f, stop[f] - 1] + reach[depth + 1, changes - 1])
            reach[depth, changes] = most
    return reach

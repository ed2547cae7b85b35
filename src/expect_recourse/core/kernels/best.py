"""The inner loop of `solvers.best`."""

import numpy as np

from expect_recourse.core.kernels.compiling import lean


@lean()
def keep_best(
    changes: np.ndarray,
    margins: np.ndarray,
    costs: np.ndarray,
    rows: np.ndarray,
    change: np.ndarray,
    margin: np.ndarray,
    cost: np.ndarray,
) -> None:
    for m, row in enumerate(rows):
        price = np.inf if margin[m] <= 0 else cost[m]
        if price < costs[row] or (costs[row] == np.inf and margin[m] > margins[row]):
            margins[row], costs[row] = margin[m], price
            for j in range(change.shape[1]):
                changes[row, j] = change[m, j]

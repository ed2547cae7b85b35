"""Settle the side of each split that lies exactly on a round number, behind a scaler.

Trees often split at a midpoint such as 5,525. Once scaled, that number lands a last digit to either
side of the split, and only the user's own preprocessing can tell which.
"""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from expect_recourse.core.trees import Ensemble, Trees
from expect_recourse.user.encoding.encoder import People
from expect_recourse.user.models.affine import Prober, dense
from expect_recourse.user.readers.predictor import Step

# A round number has at most so many more decimals than its column's step.
_DECIMALS = 2
# In multiples of `Trees.ties`: how near it is to its split, and how far the split is then moved.
_NEAR, _CLEAR = 4, 8


def offsets_of_numbers(trees: Trees, people: People) -> np.ndarray:
    """[inputs]: of those that a number moves. Someone with an empty cell has their own."""
    slopes = np.abs(trees.slopes[: people.numbers.shape[1]].numpy())
    if not len(slopes):
        return np.zeros(slopes.shape[1])
    rows = np.isnan(people.numbers).argmin(0)[slopes.argmax(0)]
    return np.where(slopes.any(0), trees.offsets.numpy()[rows, np.arange(len(rows))], 0)


def with_ties_settled(
    trees: Trees, offsets: np.ndarray, prober: Prober, steps: Sequence[Step], people: People
) -> Ensemble:
    encoder, nodes = prober.encoder, trees.ensemble.nodes
    slopes, ties = trees.slopes[: encoder.k].numpy(), trees.ties.numpy()
    is_alone = (trees.slopes.count_nonzero(0).numpy() == 1) & slopes.any(0) & (ties > 0)
    places = np.flatnonzero((nodes.feature >= 0) & np.r_[is_alone, False][nodes.feature])
    if not len(places):
        return trees.ensemble
    inputs, cuts = nodes.feature[places], nodes.threshold[places]
    column = np.abs(slopes).argmax(0)[inputs]
    offsets = offsets[inputs]
    power = 10 ** (_DECIMALS - np.floor(np.log10(encoder.each("tidy_step")))).clip(0) * encoder.unit
    with np.errstate(all="ignore"):  # a split may lie at infinity
        values = np.rint((cuts - offsets) / slopes[column, inputs] * power[column]) / power[column]
        products = values * slopes[column, inputs]
        doubt = ties[inputs] * (np.abs(products) + np.abs(offsets))
        tied = np.flatnonzero((np.abs(products + offsets - cuts) <= _NEAR * doubt) & (doubt < 1))
    if not len(tied):
        return trees.ensemble
    probes, probe = np.unique(np.c_[column, values][tied], axis=0, return_inverse=True)
    seen = dense(prober.at(people, probes[:, 0].astype(int), probes[:, 1], steps))
    goes_right = seen[probe.ravel(), trees.ensemble.asked[inputs[tied]]] > cuts[tied]
    threshold = nodes.threshold.copy()
    threshold[places[tied]] += _CLEAR * doubt[tied] * np.where(goes_right, -1, 1)
    return replace(trees.ensemble, nodes=nodes._replace(threshold=threshold))

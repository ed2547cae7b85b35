"""InterpretML's explainable boosting machines."""

from dataclasses import replace
from functools import partial, reduce
from typing import Any

import numpy as np
import pandas as pd

from expect_recourse.core.trees import Ensemble, Split, Tree
from expect_recourse.io.spelling import Vocabulary
from expect_recourse.user.readers.base import Reader, class_name
from expect_recourse.user.readers.estimators import interface, linked
from expect_recourse.user.readers.layers import Layers
from expect_recourse.user.readers.predictor import Link, Part, Predictor, Step, Table, Unreadable
from expect_recourse.user.readers.request import Request


class InterpretReader(Reader):
    def read(self, model: Any, request: Request) -> Predictor | None:
        if not class_name(model, "interpret").startswith("ExplainableBoosting"):
            return None
        predictor = interface(model)
        if model.feature_names_in_[0] == "feature_0000":  # made up for an array
            predictor = replace(predictor, inputs=None, takes_arrays=True)
        predictor = predictor.with_parts(partial(_parts, model))

        def total(scores: Any) -> Any:
            summed = scores.sum(-1, keepdim=True)
            return summed.exp() if model.link_ == "log" else summed

        link = Link(total)
        return linked(predictor, probability=link, logit=link, number=link)


def _parts(model: Any) -> list[Part]:
    """The terms in one column as curves, and those in several as a tree each."""
    if model.link_ not in ("logit", "identity", "log"):
        raise Unreadable(f"its link is {model.link_}")
    terms, bins = model.term_features_, [levels[0] for levels in model.bins_]
    levels = {j: [*map(_as_fitted, own)] for j, own in enumerate(bins) if isinstance(own, dict)}
    breaks = {j: own for j, own in enumerate(bins) if j not in levels}
    single = [number for number, term in enumerate(terms) if len(term) == 1]

    def effects(table: Table) -> np.ndarray:
        return np.asarray(model.eval_terms(table))[:, single]

    total = Layers()
    total.affine(np.ones((len(single), 1)), model.intercept_)
    step = Step("its binning", effects, "bends", breaks=breaks, levels=levels)
    parts = [Part((step,), total.part().scores)]
    if len(single) < len(terms):
        pairs = zip(terms, model.term_scores_, strict=True)
        trees = [_table_as_tree(model, term, scores) for term, scores in pairs if len(term) > 1]
        coding = Step("its binning", partial(_codes, bins), "scales", True, levels=levels)
        parts.append(Part((coding,), (Ensemble.of(trees),)))
    return parts


def _as_fitted(level: str) -> Any:
    """An EBM keeps a level that was a number as that number's text."""
    for kind in (int, float):
        try:
            if str(kind(level)) == level:
                return kind(level)
        except ValueError:
            continue
    return level


def _codes(bins: list[Any], table: Table) -> np.ndarray:
    """Numbers as they are, and each level as its bin. The last bin is for unseen ones."""
    columns = []
    for own, (_, cells) in zip(bins, pd.DataFrame(table).items(), strict=True):
        if isinstance(own, dict):
            known, places = Vocabulary(map(_as_fitted, own)), [*own.values(), max(own.values()) + 1]
            codes, seen = pd.factorize(cells)
            cells = pd.Series([*(places[known.position(v)] for v in seen), np.nan]).take(codes)
        columns.append(cells.to_numpy(float, na_value=np.nan))
    return np.column_stack(columns)


def _table_as_tree(model: Any, term: tuple[int, ...], scores: np.ndarray) -> Tree:
    searches = []
    for place, size in zip(term, scores.shape, strict=True):
        own = model.bins_[place][min(len(term), len(model.bins_[place])) - 1]
        cuts = np.arange(2, size) - 0.5 if isinstance(own, dict) else own
        searches.append((_search_for_bin(place, cuts), size))
    tree, _ = reduce(_grafted, searches)
    return tree._replace(value=scores.ravel()[np.asarray(tree.value, int)])


def _search_for_bin(place: int, cuts: np.ndarray) -> Tree:
    """A tree whose value is the bin: 0 for a missing input, and from 1 between the cuts."""

    def expand(span: tuple[int, int] | None) -> Split | float:
        if span is None:
            return Split(place, np.inf, False, (1, len(cuts) + 1), (0, 0))
        first, last = span
        if first == last:
            return first
        middle = (first + last) // 2
        below = np.nextafter(float(cuts[middle - 1]), -np.inf)
        return Split(place, below, False, (first, middle), (middle + 1, last))

    return Tree.grown(None, expand)


def _grafted(first: tuple[Tree, int], second: tuple[Tree, int]) -> tuple[Tree, int]:
    """A copy of the second tree at each leaf of the first. Values become positions in a table."""
    (top, rows), (bottom, columns) = first, second
    upper, lower = (np.array(tree[:6], float) for tree in (top, bottom))
    leaves = np.flatnonzero(upper[0] < 0)
    starts = upper.shape[1] + lower.shape[1] * np.arange(len(leaves))
    copies = np.repeat(lower[:, None], len(leaves), 1)
    copies[:2] += starts[:, None] * (lower[0] >= 0)
    copies[5] += upper[5, leaves, None] * columns
    upper[:, leaves] = copies[:, :, 0]
    return Tree(*np.concatenate([upper, copies.reshape(6, -1)], 1)), rows * columns

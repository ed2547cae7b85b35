"""Sums of decision trees, with splits on numbers and on categories."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple, Self

import numpy as np
import torch
from scipy import sparse
from torch import Tensor

from expect_recourse.core.arrays import as_array, by_rows, take_rows
from expect_recourse.core.blocks import row_blocks
from expect_recourse.core.model import Rows, Structure
from expect_recourse.core.workers import map_blocks, worker_count

# In float64 a value can sit exactly on a threshold, and must not cross it by a rounding error.
_TIE = 1e-14
# In points times trees. Walking a tree at all costs as much as so many points do.
_WORTH_A_THREAD, _POINTS_PER_WALK = 2**23, 32


class Tree(NamedTuple):
    """One entry for each node, the root first. A point goes left if `input <= threshold`."""

    left: Any
    """-1 at a leaf."""
    right: Any
    feature: Any
    threshold: Any
    missing_left: Any
    value: Any
    levels: dict[int, np.ndarray] | None = None
    """For the nodes that split on a category instead: whether each code, from 0, goes left.
    Other codes go right."""

    @classmethod
    def grown(cls, root: Any, expand: "Callable[[Any], Split | float]") -> Self:
        """From any nested form. `expand` tells a node's split, or its value if it is a leaf."""
        queue, rows, levels = [root], [], {}
        for number, node in enumerate(queue):
            split = expand(node)
            if not isinstance(split, Split):
                rows.append((-1, -1, 0, 0.0, False, split))
                continue
            threshold = split.test
            if isinstance(threshold, np.ndarray):
                levels[number], threshold = threshold, 0.0
            children = len(queue), len(queue) + 1
            rows.append((*children, split.feature, threshold, split.missing_left, 0.0))
            queue += [split.left, split.right]
        return cls._make([*zip(*rows, strict=True), levels])


class Split(NamedTuple):
    feature: int
    test: Any
    """A threshold, or whether each code goes left."""
    missing_left: bool
    left: Any
    right: Any


class Nodes(NamedTuple):
    """All the trees in flat arrays, for the kernels."""

    roots: np.ndarray
    children: np.ndarray
    feature: np.ndarray
    """-1 at a leaf."""
    threshold: np.ndarray
    """NaN at a split on a category."""
    missing_left: np.ndarray
    value: np.ndarray
    levels: np.ndarray
    """[nodes, 2]: the start and length of such a split's run in `goes_left`."""
    goes_left: np.ndarray
    test: np.ndarray
    """Numbers the splits. Those that ask the very same share a number."""
    tests: int


class View(NamedTuple):
    """How points become the inputs that the splits see, for the kernels. See `Trees`."""

    slopes: np.ndarray
    offsets: np.ndarray
    ties: np.ndarray
    missing: np.ndarray
    is_float32: bool


@dataclass(frozen=True)
class Ensemble:
    """`bias` plus one leaf of each tree, as a function of the library's own inputs."""

    nodes: Nodes
    asked: np.ndarray
    """The inputs that some split asks about. `nodes` number them among these."""
    bias: float
    is_float32: bool
    """The library rounds inputs to float32 before it compares them."""
    missing: np.ndarray
    """For each asked input, a value that counts as missing beside NaN."""
    absent_is_missing: bool
    """So does a zero in a sparse matrix."""

    @classmethod
    def of(
        cls,
        trees: Iterable[Tree],
        bias: float = 0.0,
        *,
        is_float32: bool = False,
        missing: float | Sequence[float] = np.nan,
        absent_is_missing: bool = False,
    ) -> Self:
        nodes = _joined([*trees] or [Tree([-1], [-1], [0], [0.0], [False], [0.0])])
        splits = nodes.feature >= 0
        asked, nodes.feature[splits] = np.unique(nodes.feature[splits], return_inverse=True)
        marks = np.asarray(missing, np.float32 if is_float32 else float).astype(float)
        marks = marks[asked] if marks.ndim else marks.repeat(len(asked))
        return cls(nodes, asked, float(bias), is_float32, marks, absent_is_missing)

    def behind(self, slopes: Tensor, offsets: Any) -> "Trees":
        """The model of `points @ slopes + offsets`, for a dense or sparse array [n, inputs]."""
        ensemble, offsets = self, offsets[:, self.asked]
        if sparse.issparse(offsets):
            offsets = offsets.toarray()
            if self.absent_is_missing:
                ensemble = replace(self, missing=np.zeros_like(self.missing))
        bias = torch.full((len(offsets),), self.bias, dtype=torch.float64)
        slopes, nodes = slopes[:, self.asked], self.nodes
        ties = torch.full_like(slopes[0], 0.0 if self.is_float32 else _TIE)
        ties[nodes.feature[np.isnan(nodes.threshold) & (nodes.feature >= 0)]] = 0
        offsets = torch.tensor(offsets, dtype=torch.float64)
        # A number that reaches the trees as it is has no rounding error.
        ties[(slopes.frexp().mantissa % 0.5 == 0).all(0) & ~offsets.nan_to_num().any(0)] = 0
        return Trees(ensemble, slopes, offsets, ties * slopes.any(0), bias)


@dataclass(frozen=True)
class Trees(Structure):
    """`scale * ensemble(points @ slopes + offsets) + bias`. It computes on the CPU."""

    ensemble: Ensemble
    slopes: Tensor
    """[d, inputs]"""
    offsets: Tensor
    """[n, inputs]"""
    ties: Tensor
    """[inputs]: the relative rounding error to allow for."""
    bias: Tensor
    """[n]"""
    scale: float = 1.0
    kind = "trees"

    @property
    def width(self) -> int:  # type: ignore[override]
        return max(16, *self.slopes.shape)

    @property
    def shifted_width(self) -> int:
        return 16

    def logit(self, points: Tensor) -> Tensor:
        values = by_rows(points, len(points), self.slopes).swapaxes(1, 2).copy()
        sums = self._sums(np.zeros(values.shape[:2]), np.arange(values.shape[1]), values)
        return torch.from_numpy(sums.reshape(points.shape[:-1])).to(points)

    def logits_with(self, points: Tensor, columns: Tensor, values: Tensor) -> Tensor:
        rest, varied = (as_array(part, self.slopes) for part in (points, values))
        return torch.from_numpy(self._sums(rest, as_array(columns), varied)).to(points)

    def _sums(self, rest: np.ndarray, places: np.ndarray, varied: np.ndarray) -> np.ndarray:
        from expect_recourse.core.kernels.leaf_sums import add_leaves

        nodes, view, sums = self.ensemble.nodes, self.view, np.zeros(varied.shape[::2])

        def add(rows: slice) -> None:
            own = view._replace(offsets=view.offsets[rows])
            add_leaves(nodes, own, rest[rows], places, varied[rows], sums[rows])

        if len(nodes.roots) * (sums.size + _POINTS_PER_WALK * len(sums)) > _WORTH_A_THREAD:
            workers = worker_count([self], self.bias.device)
            list(map_blocks(add, [*row_blocks(len(sums), 1, self.bias.device, workers)], workers))
        else:
            add(slice(None))
        sums *= self.scale
        sums += as_array(self.bias)[:, None]
        return sums

    @property
    def view(self) -> View:
        parts = (as_array(part) for part in (self.slopes, self.offsets, self.ties))
        return View._make([*parts, self.ensemble.missing, self.ensemble.is_float32])

    def profiles(self, points: Tensor, columns: Tensor, values: Tensor) -> Tensor:
        from expect_recourse.core.kernels.profiles import summed_profiles

        slopes, lines = self.slopes.numpy()[as_array(columns)], as_array(values, self.slopes)
        owner, inputs = slopes.nonzero()
        seen = self.as_seen(points.cpu().double() @ self.slopes).swapaxes(1, 2).copy()
        own = lines.take(owner, 1) * slopes[owner, inputs, None]
        own += self.offsets.numpy()[:, inputs, None]
        effects = torch.from_numpy(summed_profiles(self.ensemble.nodes, inputs.copy(), seen, own))
        total = effects.new_zeros(values.shape).index_add_(1, torch.from_numpy(owner), effects)
        return total.mul_(self.scale / points.shape[1]).to(values)

    def as_seen(self, products: Tensor) -> np.ndarray:
        """Add the offsets to products [n, S, inputs], as the library would see the sum."""
        from expect_recourse.core.kernels.trees import all_seen

        seen: np.ndarray = all_seen(self.view, as_array(products))
        return seen

    def highest_logit(self, lower: Tensor, upper: Tensor) -> Tensor:
        """Each tree's best leaf within reach, though no one point need reach them all."""
        from expect_recourse.core.kernels.trees import highest_sums

        corners = torch.stack([lower, upper], 2).cpu().double()
        up, down = self.slopes.T.clamp(min=0), self.slopes.T.clamp(max=0)
        products = up @ corners + down @ corners.flip(2)
        low, high = self.as_seen(products.mT).swapaxes(0, 1).copy()
        # A range that takes in the mark for a missing value may go anywhere.
        marks = self.ensemble.missing
        unsure = (np.isnan(low) != np.isnan(high)) | ((low < marks) & (marks < high))
        low[unsure], high[unsure] = -np.inf, np.inf
        sums = highest_sums(self.ensemble.nodes, self.scale, low, high)
        return (torch.from_numpy(sums) + self.bias).to(lower)

    def rescaled(self, scale: float, shift: Tensor) -> Self:
        return replace(self, scale=scale * self.scale, bias=scale * self.bias + shift)

    def take(self, rows: Rows) -> Self:
        rows = rows if isinstance(rows, slice) else rows.cpu()
        return replace(self, offsets=take_rows(self.offsets, rows), bias=take_rows(self.bias, rows))


def _joined(trees: list[Tree]) -> Nodes:
    sizes = [len(tree.left) for tree in trees]
    roots = np.cumsum([0, *sizes[:-1]])
    fields: list[np.ndarray] = [
        np.concatenate([tree[field] for tree in trees]).astype(dtype)
        for field, dtype in enumerate((int, int, int, float, bool, float))
    ]
    left, right, feature, threshold, missing_left, value = fields
    levels, runs, length = np.zeros((len(left), 2), int), [np.zeros(0, bool)], 0
    starts: dict[int, int] = {}  # many nodes may share one array
    for root, tree in zip(roots.tolist(), trees, strict=True):
        for node, goes_left in (tree.levels or {}).items():
            if id(goes_left) not in starts:
                starts[id(goes_left)], length = length, length + len(goes_left)
                runs.append(goes_left)
            levels[root + node] = starts[id(goes_left)], len(goes_left)
            threshold[root + node] = np.nan
    children = np.stack([left, right], 1) + roots.repeat(sizes)[:, None]
    feature[left < 0] = -1
    goes_left = np.concatenate(runs).astype(bool)
    threshold[left < 0] = 0
    # On this grid, sums of leaves are exact. So they do not depend on which points go together.
    largest = np.maximum.reduceat(np.abs(value) * (left < 0), roots).sum()
    value = np.rint(value / np.spacing(8 * largest)) * np.spacing(8 * largest) if largest else value
    asked = np.stack(
        [*levels.T, missing_left, np.where(np.isnan(threshold), 0, threshold), feature]
    )
    order = np.lexsort(asked)
    is_new = np.r_[True, (asked[:, order[1:]] != asked[:, order[:-1]]).any(0)]
    test = np.empty_like(order)
    test[order] = is_new.cumsum() - 1
    # Narrow numbers keep more of the nodes in the processor's cache.
    walk = roots, children.astype(np.int32), feature.astype(np.int32), threshold, missing_left
    return Nodes(*walk, value, levels, goes_left, test.astype(np.int32), int(is_new.sum()))

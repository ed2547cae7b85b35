"""The user's model as one of the core's: an exact translation if there is one, or the model itself.

A translation is `final(offset + points @ slopes)`. Each row has an offset of its own, which is what
the user's preprocessing makes of the row at the baseline, and so carries its frozen cells.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import pandas as pd
import torch
from scipy import sparse
from torch import Tensor, nn

from expect_recourse.core.model import Model, Rows, autograd
from expect_recourse.core.network import Network
from expect_recourse.user.classifier import Classifier
from expect_recourse.user.encoding.encoder import Encoder, People
from expect_recourse.user.preprocessing import Preprocessing

_MOST_DENSE_INPUTS = 4_096
_FEW = 64
# Far from zero, so that a slope loses no digits to the offset, and a power of two, like a unit.
_PROBE_LENGTH = 2.0**20
_LINEAR = ("sklearn.linear_model.", "sklearn.svm._classes.LinearSVC", "sklearn.discriminant")

Head = Callable[[Tensor, Tensor], Tensor]
"""The n * S logits of points [n, S, d], given the offsets [n, m]."""


@dataclass(frozen=True)
class BlackBox(Model):
    """Builds a table of the points and calls the user's model on it."""

    classifier: Classifier
    encoder: Encoder
    people: People
    rows: Tensor
    width = 16

    def logit(self, points: Tensor) -> Tensor:
        flat = points.reshape(-1, points.shape[-1])
        rows = self.rows.numpy().repeat(points.shape[1:-1].numel())
        moved = self.encoder.write(self.people.take(rows), flat)
        scores = torch.tensor(self.classifier.scores(moved.cells))
        return self.classifier.logits(scores).view(points.shape[:-1]).to(points)

    def take(self, rows: Rows) -> Self:
        return replace(self, rows=self.rows[rows if isinstance(rows, slice) else rows.cpu()])


@dataclass(frozen=True)
class Translated(Model):
    """A final estimator that is no `Network`, behind the affine map."""

    head: Head
    offsets: Tensor
    differentiable: bool
    width: int

    def logit(self, points: Tensor) -> Tensor:
        if not points.numel():
            return points.sum(-1)
        logits = self.head(points.reshape(len(points), -1, points.shape[-1]), self.offsets)
        return logits.reshape(points.shape[:-1]).to(points)

    def logit_and_gradient(self, points: Tensor) -> tuple[Tensor, Tensor]:
        if not self.differentiable:
            return super().logit_and_gradient(points)
        return autograd(self.logit, points)

    def take(self, rows: Rows) -> Self:
        return replace(self, offsets=self.offsets[rows if isinstance(rows, slice) else rows.cpu()])


class Translator:
    def __init__(self, classifier: Classifier, encoder: Encoder, steps: Preprocessing) -> None:
        self.classifier, self.encoder, self.steps = classifier, encoder, steps
        numbers = set(encoder.names)
        changeable = numbers | {category.name for category in encoder.categories}
        is_function = callable(steps.final) and not classifier.is_module
        self.is_possible = not (is_function or steps.curved & changeable or steps.encoded & numbers)
        self._network = _as_network(classifier, steps.final) if self.is_possible else None
        self._slopes: Tensor | None = None
        self._head: Head | None = None
        self._names: pd.Index | None = None

    @property
    def is_network(self) -> bool:
        return self.is_possible and self._network is not None

    def black_box(self, people: People) -> Model:
        return BlackBox(self.classifier, self.encoder, people, torch.arange(len(people)))

    def model(self, people: People) -> Model:
        """A translation where that is possible. The caller checks it against the original."""
        offsets = None
        if self.is_possible:
            offsets = (
                self._preprocess(people, False)[0] if people.offsets is None else people.offsets
            )
        if offsets is None or self._slopes is None:
            self.is_possible = False
            return self.black_box(people)
        if (network := self._network) is not None:
            first = network.weights[0]
            bias = torch.tensor(offsets @ first.numpy()) + network.biases[0]
            weights = (self._slopes @ first, *network.weights[1:])
            return replace(network, weights=weights, biases=(bias, *network.biases[1:]))
        is_sparse = sparse.issparse(offsets)
        dense = torch.tensor(offsets.toarray() if is_sparse else offsets)
        self._head = self._head or self._make_head(self._slopes, is_sparse)
        if self._head is None:
            self.is_possible = False
            return self.black_box(people)
        is_module = self.classifier.is_module
        width = max(dense.shape[1], 64 if is_module else 16)
        return Translated(self._head, dense, is_module, width)

    def score_a_few(self, people: People) -> tuple[People, np.ndarray] | None:
        """The people with their offsets, and the Pipeline's scores for them, or None.

        Preprocessing takes milliseconds however few the rows, so one call of it serves for both.
        """
        dtypes = {people.cells[name].dtype for name in self.encoder.names}
        keeps_its_digits = all(dtype.kind != "f" or dtype.itemsize == 8 for dtype in dtypes)
        if not (self.is_network and self.steps.steps and keeps_its_digits and len(people) <= _FEW):
            return None
        try:
            offsets, inputs = self._preprocess(people, True)
            scores = self.classifier.estimator_scores(self.steps.final, inputs)
        except Exception:  # scoring them the usual way finds the cause
            return None
        return (replace(people, offsets=offsets), scores) if np.isfinite(scores).all() else None

    def _preprocess(self, people: People, as_they_are: bool) -> tuple[Any, Any]:
        """The offsets [n, m] and, on request, the final estimator's inputs for the people as they
        are. On its first use, the same call also finds the slopes, from one probe for each column.
        """
        encoder, n = self.encoder, len(people)
        probes = encoder.d + 1 if self._slopes is None else 0
        extra = n * as_they_are
        people = people.take(np.r_[np.arange(extra), np.arange(n), np.zeros(probes, int)])
        points, lengths = encoder.baseline(len(people)), torch.ones(encoder.d, dtype=torch.float64)
        if extra:
            points[:extra] = encoder.points(people)[:extra]
        if probes:
            people.numbers[-probes:], people.held[-probes:] = 0, 0
            lengths[: encoder.k] = _PROBE_LENGTH
            points[1 - probes :] = torch.diag(lengths)  # an empty run stands for the first level
        cells = encoder.write(people, points).cells
        inputs: Any
        if self.classifier.is_module:
            inputs = cells.numbers(self.classifier.inputs.values())
        else:
            inputs = self.steps.transform(self.classifier.table(cells))
        matrix = self._as_matrix(inputs)
        if matrix is None:
            return None, None
        if probes:
            seen = matrix[-probes:].toarray() if sparse.issparse(matrix) else matrix[-probes:]
            self._slopes = torch.tensor(np.nan_to_num(seen[1:] - seen[0])) / lengths[:, None]
        return matrix[extra : extra + n], inputs[:extra] if extra else None

    def _as_matrix(self, inputs: Any) -> Any:
        """None if the preprocessing gives no matrix of numbers that is worth translating."""
        if isinstance(inputs, pd.DataFrame):
            self._names = inputs.columns
            if any(dtype.kind not in "iufb" for dtype in inputs.dtypes):
                return None
        if inputs.shape[1] > _MOST_DENSE_INPUTS and self._network is None:
            return None
        try:
            return (
                sparse.csr_array(inputs) if sparse.issparse(inputs) else np.asarray(inputs, float)
            )
        except (TypeError, ValueError):
            return None

    def _make_head(self, slopes: Tensor, is_sparse: bool) -> Head | None:
        classifier, final = self.classifier, self.steps.final

        def through_module(points: Tensor, offsets: Tensor) -> Tensor:
            inputs = points @ slopes.to(points) + offsets.to(points)[:, None]
            return classifier.module_log_odds(inputs.flatten(0, 1)) - classifier.cut

        def through_estimator(points: Tensor, offsets: Tensor) -> Tensor:
            inputs: Any = (points.cpu() @ slopes + offsets[:, None]).flatten(0, 1).numpy()
            if is_sparse:
                inputs = sparse.csr_matrix(inputs)
            elif self._names is not None:
                inputs = pd.DataFrame(inputs, columns=self._names, copy=False)
            return classifier.logits(torch.tensor(classifier.estimator_scores(final, inputs)))

        if classifier.is_module:
            return through_module
        from expect_recourse.user.trees import tree_head  # numba loads slowly

        # With no preprocessing to skip, nothing is gained over calling the model as it is.
        otherwise = through_estimator if self.steps.steps else None
        return tree_head(classifier, final, slopes, is_sparse) or otherwise


def _as_network(classifier: Classifier, final: Any) -> Network | None:
    """The final estimator, with the favourable class and the threshold folded into its logit."""
    path = f"{type(final).__module__}.{type(final).__name__}"
    if classifier.is_module:
        try:
            network = Network.from_module(_essential_layers(final), torch.float64).to("cpu")
        except ValueError:
            return None
    elif len(getattr(final, "classes_", ())) != 2:
        return None
    elif path.startswith("sklearn.neural_network."):
        weights, biases = (tuple(map(_tensor, part)) for part in (final.coefs_, final.intercepts_))
        network = Network(weights, biases, final.activation)
    elif path.startswith(_LINEAR) and isinstance(getattr(final, "coef_", None), np.ndarray):
        network = Network.linear(_tensor(final.coef_).ravel(), _tensor(final.intercept_).sum())
    else:
        return None
    sign = 1 if classifier.favourable_position(2) else -1
    return replace(
        network,
        weights=(*network.weights[:-1], sign * network.weights[-1]),
        biases=(*network.biases[:-1], sign * network.biases[-1] - classifier.cut),
    )


def _tensor(values: Any) -> Tensor:
    return torch.tensor(np.ascontiguousarray(values), dtype=torch.float64)


def _essential_layers(module: nn.Module) -> nn.Module:
    """Without the layers that do nothing at prediction, or only turn logits into probabilities."""
    if type(module) is not nn.Sequential:
        return module
    layers = [layer for layer in module if type(layer) not in (nn.Dropout, nn.Identity, nn.Flatten)]
    squashes = layers and type(layers[-1]) in (nn.Sigmoid, nn.Softmax, nn.LogSoftmax)
    return nn.Sequential(*layers[: -1 if squashes else None])

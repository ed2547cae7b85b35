"""The user's model as one of the core's."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Hashable
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import pandas as pd
import torch
from scipy import sparse
from torch import Tensor

from expect_recourse.core.model import Model, Rows, autograd
from expect_recourse.user.encoding.encoder import Encoder, People
from expect_recourse.user.models.affine import Prober, dense
from expect_recourse.user.models.lender import Lender
from expect_recourse.user.models.tracing import Trace, trace
from expect_recourse.user.readers.predictor import Unreadable

_MOST_DENSE_INPUTS = 4_096
_LEAST_WIDTH, _MODULE_WIDTH = 16, 64


class Translation(ABC):
    """Building one raises `Unreadable` if the model has no form of that sort."""

    kind = "called"

    def __init__(self, lender: Lender, encoder: Encoder) -> None:
        self.lender, self.encoder, self.approval = lender, encoder, lender.approval

    @abstractmethod
    def forms(self, people: People) -> tuple[Model, Model | None]:
        """The model for these people, and one whose logit is the score that it takes them to have.

        The caller checks both against the user's own. Only that one itself needs no second.
        """

    def in_log_odds(self, people: People) -> Model:
        """The model again, with a logit that is in log-odds even if that hides its structure."""
        return self.forms(people)[0]


@dataclass(frozen=True)
class _Calling(Model):
    function: Callable[[Tensor, Tensor], Tensor]
    """From points [m, d] and whose they are [m], to logits [m]."""
    rows: Tensor
    width: int = _LEAST_WIDTH
    differentiable: bool = False

    def logit(self, points: Tensor) -> Tensor:
        if not points.numel():
            return points.sum(-1)
        rows = self.rows.repeat_interleave(points.shape[1:-1].numel())
        logits = self.function(points.reshape(-1, points.shape[-1]), rows)
        return logits.reshape(points.shape[:-1]).to(points)

    def logit_and_gradient(self, points: Tensor) -> tuple[Tensor, Tensor]:
        if not self.differentiable:
            return super().logit_and_gradient(points)
        return autograd(self.logit, points)

    def take(self, rows: Rows) -> Self:
        return replace(self, rows=self.rows[rows if isinstance(rows, slice) else rows.cpu()])


class OnTables(Translation):
    """Builds a table of the points, and calls the user's model on it."""

    def forms(self, people: People) -> tuple[Model, None]:
        def logits(points: Tensor, rows: Tensor) -> Tensor:
            cells = self.encoder.write(people.take(rows.numpy()), points).cells
            prepared = self.lender.prepared(self.lender.inputs.table(cells))
            return self.lender.margins(prepared, cells.rows)

        return _Calling(logits, torch.arange(len(people))), None


class _PastThePreprocessing(Translation):
    """Calls only the last step of the model, on what the preprocessing would make of the points."""

    def __init__(self, lender: Lender, encoder: Encoder) -> None:
        super().__init__(lender, encoder)
        traced = trace(list(lender.inputs.names.values()), lender.predictor.steps)
        check_separable(traced, encoder)
        if bent := [name for name in encoder.names if name in traced.bent]:
            raise bent_too_early(bent[0])

    def _inputs(self, people: People) -> tuple[Callable[[Tensor, Tensor], Tensor], int, bool]:
        """The map from points and rows to inputs, their number, and whether they were sparse."""
        ((slopes, matrix),) = Prober(self.lender, self.encoder).maps(people, [()])
        if matrix.shape[1] > _MOST_DENSE_INPUTS:
            raise Unreadable("its preprocessing makes too many columns")
        offsets = torch.tensor(dense(matrix))

        def inputs(points: Tensor, rows: Tensor) -> Tensor:
            return torch.addmm(offsets[rows].to(points), points, slopes.to(points))

        return inputs, matrix.shape[1], sparse.issparse(matrix)


class OnArrays(_PastThePreprocessing):
    def __init__(self, lender: Lender, encoder: Encoder, person: People) -> None:
        super().__init__(lender, encoder)
        prepared = lender.prepared(lender.inputs.table(person.cells))
        if isinstance(prepared, pd.DataFrame) or prepared.dtype.kind != "f":
            raise Unreadable("its last step takes no plain matrix")

    def forms(self, people: People) -> tuple[Model, Model]:
        inputs, width, is_sparse = self._inputs(people)

        def calling(call: Callable[..., Tensor]) -> Model:
            def logits(points: Tensor, rows: Tensor) -> Tensor:
                matrix = inputs(points.detach().cpu(), rows).numpy()
                prepared = sparse.csr_matrix(matrix) if is_sparse else matrix
                return call(prepared, people.cells.rows[rows.numpy()])

            return _Calling(logits, torch.arange(len(people)), max(width, _LEAST_WIDTH))

        def scores(prepared: np.ndarray, rows: np.ndarray) -> Tensor:
            return torch.tensor(self.lender.decide_prepared(prepared, rows).deciding)

        return calling(self.lender.margins), calling(scores)


class ThroughModule(_PastThePreprocessing):
    kind = "module"

    def __init__(self, lender: Lender, encoder: Encoder) -> None:
        if (in_torch := lender.predictor.in_torch) is None:
            raise Unreadable("it is no torch module")
        super().__init__(lender, encoder)
        self.in_torch = in_torch

    def forms(self, people: People) -> tuple[Model, Model]:
        (inputs, width, _), approval = self._inputs(people), self.approval
        cuts = approval.cuts(people.cells.rows)

        def logits(points: Tensor, rows: Tensor) -> Tensor:
            return approval.logits(self.in_torch(inputs(points, rows)))

        model = _Calling(
            lambda points, rows: approval.margin(logits(points, rows), cuts[rows].to(points)),
            torch.arange(len(people)),
            max(width, _MODULE_WIDTH),
            differentiable=True,
        )
        return model, replace(model, function=lambda *at: approval.score_of_logits(logits(*at)))


def bent_too_early(name: Hashable) -> Unreadable:
    return Unreadable(f"{name!r} passes through a curve before a model that is not linear")


def check_separable(traced: Trace, encoder: Encoder) -> None:
    """Each changeable column must have an effect on the steps' output that is its own alone."""
    for name in encoder.features.moving:
        if name in traced.tangled:
            raise Unreadable(f"{name!r} passes through {traced.tangled[name]} with other columns")
    for name in encoder.names:
        if name in traced.coded:
            raise Unreadable(f"the number {name!r} may reach {traced.coded[name]} as a category")

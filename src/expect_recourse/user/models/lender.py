"""The user's own model, called as it is. It has the last word on every person and plan."""

from dataclasses import dataclass, replace
from typing import Any, NamedTuple, Self

import numpy as np
import pandas as pd
import torch
from torch import Tensor

from expect_recourse.io.spelling import plain
from expect_recourse.user.encoding.cells import Cells
from expect_recourse.user.models.agreement import approval_for
from expect_recourse.user.models.approval import TIE, Approval
from expect_recourse.user.models.criterion import Criterion
from expect_recourse.user.models.inputs import Inputs
from expect_recourse.user.models.tracing import Trace, trace
from expect_recourse.user.readers.base import read
from expect_recourse.user.readers.predictor import (
    Lock,
    Predictor,
    Scale,
    Table,
    UnusableModel,
    through,
)
from expect_recourse.user.readers.request import Names, Request, as_columns
from expect_recourse.user.schema.features import Features

_ROUNDING = 1e-6
_FAR_LOGIT = 1e3


class Decisions(NamedTuple):
    """Each is [n]."""

    score: np.ndarray
    """As the user is shown it. NaN where the model gives none."""
    approved: np.ndarray
    deciding: np.ndarray
    """The score by the output that decides. An SVC's probability, for one, does not."""


@dataclass(frozen=True)
class Lender:
    predictor: Predictor
    approval: Approval
    inputs: Inputs
    trace: Trace
    """Of all the preprocessing that there is."""

    @classmethod
    def of(
        cls,
        model: Any,
        people: pd.DataFrame,
        what: str,
        features: Features,
        criterion: Criterion,
        lock: Lock,
        known: Self | None = None,
    ) -> Self:
        """`known` is the same model with other people, and saves reading it again."""

        def inputs_for(names: Names, as_array: bool) -> Inputs:
            return Inputs.of(people, what, features, names, as_array)

        request = Request(
            examples=lambda *form: inputs_for(*form).examples(),
            every_value=lambda *form: inputs_for(*form).every_value(),
            output=criterion.output,
            ends=criterion.ends,
        )
        if known:
            predictor = known.predictor
        else:
            with lock:
                predictor = read(model, request).behind(lock)
        inputs = inputs_for(predictor.inputs, predictor.takes_arrays)
        routes = [(*predictor.steps, *part.steps) for part in predictor.parts] or [predictor.steps]
        traced = trace(list(inputs.names.values()), *routes)
        lender = cls(
            predictor, approval_for(predictor, criterion), inputs.known_to(traced.levels), traced
        )
        if known:
            return replace(lender, approval=replace(lender.approval, unit=known.approval.unit))
        return lender._with_unit(request) if lender.approval.scale == "number" else lender

    def _with_unit(self, request: Request) -> Self:
        """The searches expect a logit's size, and a number may be in points or in dollars."""
        request = replace(request, examples=lambda *_: self.inputs.examples())
        values = request.tried(lambda x: self._outputs("number", self.prepared(x)), None, False)
        seen = values[np.isfinite(values)]
        spreads = (np.ptp(np.quantile(seen, [tail, 1 - tail])) for tail in (0.25, 0) if len(seen))
        unit = next((spread / 2 for spread in spreads if spread > 0), 1.0)
        return replace(self, approval=replace(self.approval, unit=float(unit)))

    @property
    def unlabelled(self) -> Self:
        return replace(self, inputs=replace(self.inputs, is_labelled=False))

    def prepared(self, table: Table) -> Table:
        return through(self.predictor.steps, table)

    def decide(self, cells: Cells) -> Decisions:
        if not len(cells):
            return Decisions(np.zeros(0), np.zeros(0, bool), np.zeros(0))
        return self.decide_prepared(self.prepared(self.inputs.table(cells)), cells.rows)

    def decide_prepared(self, prepared: Table, rows: np.ndarray) -> Decisions:
        approval = self.approval
        outputs = self._outputs(approval.scale, prepared)
        score = deciding = approval.score(outputs)
        if approval.scale == "logit" and "probability" in self.predictor.outputs:
            shown = replace(approval, scale="probability")
            score = shown.score(self._outputs("probability", prepared))
        approved = self._predicted(prepared)
        if approved is None:
            approved = approval.holds(outputs, rows)
        return Decisions(score, approved & ~np.isnan(score), deciding)

    def margins(self, prepared: Table, rows: np.ndarray) -> Tensor:
        """The core's logit. Its sign is `predict`'s, where that may have a mind of its own."""
        approval = self.approval
        outputs = self._outputs(approval.scale, prepared)
        margins = approval.margin(approval.logits(torch.tensor(outputs)), approval.cuts(rows))
        approved = None if self.predictor.predict_is_known else self._predicted(prepared)
        if approved is None:
            approved = approval.holds(outputs, rows)
        least = torch.where(torch.from_numpy(approved), TIE, -_FAR_LOGIT)
        most = torch.where(torch.from_numpy(approved), _FAR_LOGIT, -TIE)
        return margins.clamp(least.to(margins), most.to(margins))

    def _predicted(self, prepared: Table) -> np.ndarray | None:
        if self.approval.wanted is None or self.predictor.predict is None:
            return None
        labels = np.ravel(self.predictor.predict(prepared))
        codes, seen = pd.factorize(labels)
        # CatBoost, for one, may give its classes back as text.
        return np.array([*(plain(v) == plain(self.approval.wanted) for v in seen), False])[codes]

    def _outputs(self, scale: Scale, prepared: Table) -> np.ndarray:
        outputs = as_columns(self.predictor.outputs[scale].call(prepared), prepared.shape[0])
        expected = len(self.predictor.classes or ())
        if outputs.shape[1] not in ((1, 2) if expected == 2 else (max(1, expected),)):
            raise UnusableModel(
                f"The model returned {outputs.shape[1]} columns, and should return "
                f"{max(1, expected)} for each row."
            )
        if scale == "probability" and ((outputs < 0) | (outputs > 1 + _ROUNDING)).any():
            raise UnusableModel(
                f"The model returned values from {np.nanmin(outputs):g} to {np.nanmax(outputs):g}. "
                "It must return probabilities, from 0 to 1. For a score in points, say which are "
                "approved, as in approve=(620, None). For log-odds, set output to 'logit'."
            )
        return outputs

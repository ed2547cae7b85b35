"""One model of the user's, read against a table: its scores, and its best form in the core."""

from collections.abc import Callable
from copy import copy
from dataclasses import replace
from typing import Any, Self

import numpy as np
import pandas as pd
import torch
from torch import Tensor

from expect_recourse.core.derived import Derived
from expect_recourse.core.model import Model
from expect_recourse.core.problem import Problem
from expect_recourse.core.seeds import stream
from expect_recourse.user.encoding.attempts import span
from expect_recourse.user.encoding.cells import Cells, locate, read_cells
from expect_recourse.user.encoding.deriving import recomputed, with_derived_columns
from expect_recourse.user.encoding.encoder import Encoder, People
from expect_recourse.user.encoding.formulas import derivation_of
from expect_recourse.user.models.approval import TIE
from expect_recourse.user.models.criterion import Criterion
from expect_recourse.user.models.exact import ExactTranslation
from expect_recourse.user.models.lender import Decisions, Lender
from expect_recourse.user.models.misspelling import check_spellings
from expect_recourse.user.models.retrained import in_step
from expect_recourse.user.models.screening import for_repeated_rows, screened
from expect_recourse.user.models.translation import OnArrays, OnTables, ThroughModule, Translation
from expect_recourse.user.readers.predictor import Lock, Unreadable
from expect_recourse.user.schema.features import Features

_LEAST_ATTEMPTS_CHECKED = 64
# What float32 arithmetic in the user's model can account for.
_ROUNDING, _RELATIVE_ROUNDING, _EDGE = 1e-6, 2e-4, 1e-2
_NEAR_A_TIE = 30 * TIE


class ReadModel:
    lender: Lender
    people: People
    as_given: Cells
    stale: np.ndarray
    reasons: np.ndarray
    """For each row, why it cannot be scored."""

    def __init__(
        self,
        model: Any,
        table: pd.DataFrame,
        features: Features,
        criterion: Criterion,
        what: str,
        origins: pd.DataFrame | None,
        lock: Lock,
        known: "ReadModel | None",
        refit_of: "ReadModel | None" = None,
    ) -> None:
        """`origins` are where the people of `table` came from, if they have moved already.

        `known` is the same model, read against another table. What still holds of it is kept.
        """
        self.table, self.model_name = with_derived_columns(table, features, what), _name_of(model)
        features = features.for_people(self.table)
        lender = Lender.of(
            model, self.table, what, features, criterion, lock, known.lender if known else None
        )
        lender = lender if refit_of is None else in_step(lender, refit_of.lender)
        self.columns, self.spellings = lender.inputs.columns, lender.inputs.spellings
        self.features, needed = features, replace(features, columns=self.columns)
        self.encoder = Encoder(needed)
        if refit_of is not None and refit_of.columns == self.columns:
            self.as_given, self.stale = refit_of.as_given, refit_of.stale
            self.people, self.reasons = refit_of.people, refit_of.reasons.copy()
        else:
            self.as_given, self.reasons = lender.inputs.read()
            cells, self.stale = recomputed(needed, self.as_given)
            if origins is None:
                self.reasons = np.where(self.reasons == "", self.stale, self.reasons)
            self.people = self.encoder.read(cells)
        self.origins, cells = self.people, self.people.cells
        answers = screened(lender, cells, self.reasons)
        self.scores, self.approved = answers[:, 0], answers[:, 1] == 1
        is_checked = known and known.lender.inputs.is_labelled
        if (lender.trace.has_unknown_steps or not lender.predictor.is_exact) and not is_checked:
            lender = for_repeated_rows(lender, cells, answers)
        self.lender = lender
        if refit_of is None and not all(map(lender.trace.levels.get, lender.trace.coded)):
            check_spellings(lender, cells.take(np.flatnonzero(~np.isnan(self.scores))))
        if origins is not None:
            self.origins, self.origin_reasons = self.people_in(origins, "The applicants")
        self._translate(0, "", known.translation if known else None)

    def people_in(self, table: pd.DataFrame, what: str) -> tuple[People, np.ndarray]:
        """Another table's people, and for each why they cannot be read."""
        table = with_derived_columns(table, self.features, what)
        cells, reasons = read_cells(table, self.columns, locate(table, self.columns, what))
        return self.encoder.read(cells), reasons

    def _translate(self, rung: int, why: str, known: Translation | None = None) -> None:
        """Take the best translation that there is, from this rung of the ladder down."""
        lender, encoder = self.lender, self.encoder
        scored = np.flatnonzero(~np.isnan(self.scores))
        person = (
            self.people.take(scored[:1]) if len(scored) else encoder.read(lender.inputs.typical())
        )

        def reach() -> tuple[np.ndarray, np.ndarray]:
            return span(encoder, self.people.take(scored), self.origins.take(scored))

        ladder: list[Callable[[], Translation]] = [
            lambda: ExactTranslation(lender, encoder, person, reach, known),
            lambda: ThroughModule(lender, encoder),
            lambda: OnArrays(lender, encoder, person),
            lambda: OnTables(lender, encoder),
        ]
        for self._rung in range(rung, len(ladder)):
            try:
                self.translation = ladder[self._rung]()
            except Unreadable as error:
                why = why or str(error)
            else:
                self.why = why
                return

    def doubted(self, error: Unreadable) -> Self:
        """With the next best translation."""
        other = copy(self)
        other.lender = replace(
            self.lender, predictor=replace(self.lender.predictor, predict_is_known=False)
        )
        other._translate(self._rung + 1, self.why or str(error))
        return other

    def forms(self, people: People, translate: bool, device: str) -> tuple[Model, Model | None]:
        translation = self.translation if translate else OnTables(self.lender, self.encoder)
        model, scorer = translation.forms(people)
        return self.deriving(model, people), scorer and self.deriving(scorer, people).to(device)

    def same_people(self, people: People) -> People:
        """Of a refit: those people, in the columns and spellings that it takes."""
        return self.people.take(people.cells.rows)

    def deriving(self, model: Model, people: People) -> Model:
        """The model, with the derived columns recomputed for whatever point it is given."""
        if (derivation := derivation_of(self.encoder, people)) is None:
            return model
        return Derived(model, torch.tensor(derivation[0]), derivation[1])

    @torch.no_grad()
    def opinion(
        self, problem: Problem, scorer: Model | None, people: People, targets: Tensor
    ) -> tuple[People, Decisions, np.ndarray]:
        """The people at their targets, what the user's own model says of them, and for which rows
        the translation gives the same score.

        Noisy attempts at the targets go into the same call. If the two models differ on any, the
        translation is not exact, and this raises `Unreadable` for `Case.checked` to catch.
        """
        encoder, n = self.encoder, len(people)
        if scorer is None:
            after = encoder.settle(people, targets)
            return after, self.lender.decide(after.cells), np.ones(n, bool)
        each = max(1, _LEAST_ATTEMPTS_CHECKED // n)
        draws = problem.noise.draw(n * each, stream(problem.seed, "translation")).view(n, each, -1)
        points = torch.cat([targets[:, None], problem.noise.attempts(targets, draws)], 1)
        tried = encoder.settle(people.take(np.arange(n).repeat(1 + each)), points.flatten(0, 1))
        theirs = Decisions(*(part.reshape(n, -1) for part in self.lender.decide(tried.cells)))
        points = encoder.points(tried).to(points).view(points.shape)
        ours, logits = (model.logit(points).cpu().numpy() for model in (scorer, problem.model))
        agrees = np.isclose(ours, theirs.deciding, 0, self._tolerance(theirs.deciding), True)
        # Only at the very edge may the decisions differ, and never on an exact tie.
        is_edge = (np.abs(logits) < _EDGE) & (np.abs(logits) > _NEAR_A_TIE)
        holds = (agrees & (is_edge | ((logits > 0) == theirs.approved))) | np.isnan(logits)
        if not holds[:, 1:].all():
            raise Unreadable("a copy of it gave other answers than it does")
        planned = Decisions(*(part[:, 0] for part in theirs))
        return tried.take(np.arange(n) * (1 + each)), planned, agrees[:, 0]

    def _tolerance(self, scores: np.ndarray) -> np.ndarray:
        approval, scores = self.lender.approval, np.nan_to_num(scores)
        if approval.scale == "number":
            return _ROUNDING * np.abs(scores) + _RELATIVE_ROUNDING * approval.unit
        return _ROUNDING + _RELATIVE_ROUNDING * scores * (1 - scores)


def _name_of(model: Any) -> str:
    if steps := getattr(model, "steps", None):
        return ", then ".join(_name_of(step) for _, step in steps)
    if (inner := getattr(model, "model", None)) is not None and hasattr(model, "classes"):
        return _name_of(inner)
    return str(getattr(model, "__qualname__", type(model).__name__))

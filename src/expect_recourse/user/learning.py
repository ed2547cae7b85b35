"""Fit a method to a user's model and data."""

from collections.abc import Hashable
from dataclasses import replace
from typing import Any, Literal

import numpy as np
import torch

from expect_recourse.methods import method_class
from expect_recourse.methods.base import Method
from expect_recourse.user.case import Case, table_for
from expect_recourse.user.encoding.context import context_of
from expect_recourse.user.models.criterion import Criterion, PerPerson
from expect_recourse.user.planning import UnfitMethod
from expect_recourse.user.readers.predictor import Scale
from expect_recourse.user.schema.features import Features
from expect_recourse.user.schema.rules import check
from expect_recourse.user.terms import Terms

_MOST_TRAINING_ROWS = 20_000


@torch.inference_mode(False)
def learn(
    model: Any,
    data: Any,
    features: Features,
    max_invalidation: float = 0.1,
    *,
    threshold: PerPerson = None,
    favourable: Hashable | None = None,
    approve: tuple[PerPerson, PerPerson] | None = None,
    output: Scale | None = None,
    seed: int = 0,
    norm: Literal[1, 2] = 1,
    method: str | Method = "learned",
    device: str = "cpu",
) -> Any:
    """Fit a method to `data`, for `advise(method=...)`. `learned` trains on the refused rows.

    The result belongs to this model and these rules. Keep a `learned` with its `save` and `load`.
    """
    chosen = method_class(method)() if isinstance(method, str) else method
    settings = {"max_invalidation": max_invalidation, "seed": seed, "norm": norm, "device": device}
    terms = check(Terms, settings, "learn")
    data = table_for(features, data, "The training rows")
    criterion = Criterion.stated(data, threshold, favourable, approve, output)
    case = Case(model, data, features, criterion, "The training rows")
    if not len(case.refused):
        raise ValueError("The model refuses none of the training rows; there is nothing to learn.")
    rows = case.refused if chosen.learns_from_refusals else np.flatnonzero(~np.isnan(case.scores))
    rows = np.random.default_rng(abs(seed)).permutation(rows)[:_MOST_TRAINING_ROWS]

    def fitted(case: Case) -> Method:
        people = case.people.take(rows)
        posed = case.pose(people, terms)
        if chosen.learns_from_refusals and not posed.problem.model.layer_weights:
            why = "needs one linear model or plain neural network, with one cut-off"
            raise UnfitMethod(chosen, f"{why} and no derived column", case)
        if not chosen.needs_refits and (fault := chosen.unfit_for(posed.problem)):
            raise UnfitMethod(chosen, fault, case)
        case.second_opinion(posed, people, posed.problem.origin)
        context = context_of(case.encoder, people).to(posed.problem.origin)
        return chosen.fitted(replace(posed.problem, context=context))

    return case.checked(fitted)

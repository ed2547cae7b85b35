"""Advice for the people whom a model refuses."""

from collections.abc import Hashable, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any, Literal

import numpy as np
import pandas as pd

from expect_recourse.methods import method_class
from expect_recourse.methods.base import Method
from expect_recourse.methods.certified import Certified
from expect_recourse.user.case import Case, Terms
from expect_recourse.user.planning import Planner
from expect_recourse.user.progress import Progress, tracking
from expect_recourse.user.results import Advice, advice_of
from expect_recourse.user.schema.features import Features
from expect_recourse.user.schema.rules import check

if TYPE_CHECKING:
    from expect_recourse.methods.learned import Learned

_MOST_TRAINING_ROWS = 20_000


def advise(
    model: Any,
    applicants: pd.DataFrame,
    features: Features,
    max_invalidation: float = 0.1,
    *,
    threshold: float | None = None,
    favourable: Hashable = 1,
    max_changes: int | None = None,
    seed: int = 0,
    confidence: float | None = None,
    norm: Literal[1, 2] = 1,
    budget: float | Sequence[float] | pd.Series | None = None,
    alternatives: int = 0,
    method: str | Method = "certified",
    device: str = "cpu",
    progress: Progress = None,
) -> Advice:
    """For each refused applicant, the cheapest change that is approved, obeys the rules, and fails
    at most `max_invalidation` of the time when it is followed imprecisely.

    `model` approves when its probability of the class `favourable` is above `threshold` (0.5). The
    bound on each plan's rate holds with probability `confidence` (0.99). With a `budget`, for all
    or for each, the plan is instead the safest that costs no more, and `max_invalidation` is not
    used. docs/reference.md has the rest.
    """
    chosen = method_class(method)() if isinstance(method, str) else method
    settings = {
        "max_invalidation": max_invalidation,
        "max_changes": max_changes,
        "norm": norm,
        "confidence": getattr(chosen, "confidence", 0.99) if confidence is None else confidence,
        "seed": seed,
        "device": device,
    }
    terms = check(Terms, settings, "advise")
    if "confidence" in type(chosen).model_fields:
        chosen = chosen.model_copy(update={"confidence": terms.confidence})
    if budget is not None and not isinstance(chosen, Certified):
        raise ValueError("A budget needs the method 'certified'.")
    if alternatives < 0:
        raise ValueError(f"alternatives must be zero or more, not {alternatives}.")

    case = Case(model, applicants, features, threshold, favourable)
    planner = Planner(case, terms, chosen, None if budget is None else _budgets(budget, applicants))
    rounds, rows = [], case.refused
    with tracking(progress, len(applicants) * (1 + alternatives), "Advising") as done:
        for number in range(1 + alternatives):
            done(len(applicants) - len(rows))
            outcome = planner.plan(rows, done)
            rounds.append(advice_of(planner, outcome))
            if number < alternatives:
                planner, rows = planner.without_dearest(outcome), np.flatnonzero(outcome.found)
    return replace(rounds[0], alternatives=tuple(rounds[1:]))


def learn(
    model: Any,
    data: pd.DataFrame,
    features: Features,
    max_invalidation: float = 0.1,
    *,
    threshold: float | None = None,
    favourable: Hashable = 1,
    seed: int = 0,
    device: str = "cpu",
) -> "Learned":
    """Train the method `learned` on the refused rows of `data`, for `advise(method=...)`.

    The result belongs to this model and these rules. Keep it with `save` and `Learned.load`.
    """
    from expect_recourse.methods.learned import Learned

    settings = {"max_invalidation": max_invalidation, "seed": seed, "device": device}
    terms = check(Terms, settings, "learn")
    case = Case(model, data, features, threshold, favourable, "The training rows")
    if not len(case.refused):
        raise ValueError("The model refuses none of the training rows; there is nothing to learn.")
    rows = np.random.default_rng(abs(seed)).permutation(case.refused)[:_MOST_TRAINING_ROWS]
    people = case.people.take(rows)
    problem = case.problem(people, terms)
    case.second_opinion(problem, people, problem.origin)
    if not case.translator.is_network:
        raise ValueError(
            "The method 'learned' needs a linear model or a plain neural network, with only "
            "scalers, imputers and encoders before it. Use 'certified', which takes any model."
        )
    return Learned.fit(problem)


def _budgets(budget: Any, applicants: pd.DataFrame) -> np.ndarray:
    if isinstance(budget, pd.Series) and not budget.index.equals(applicants.index):
        budget = budget.reindex(applicants.index)
    budgets = np.asarray(budget, dtype=float)
    if budgets.shape not in ((), (len(applicants),)) or not (budgets >= 0).all():
        raise ValueError("budget must be a number, zero or more, or one for each applicant.")
    return np.broadcast_to(budgets, len(applicants))

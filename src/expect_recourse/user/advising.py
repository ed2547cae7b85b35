"""Advice for the people whom a model refuses."""

from collections.abc import Hashable
from contextlib import suppress
from dataclasses import KW_ONLY, dataclass, replace
from itertools import islice
from threading import RLock
from typing import Any, Literal

import numpy as np
import pandas as pd
import torch

from expect_recourse.methods import method_class
from expect_recourse.methods.base import Method
from expect_recourse.methods.certified import Certified
from expect_recourse.user.alternatives import alternatives_to
from expect_recourse.user.case import Case, table_for
from expect_recourse.user.encoding.encoder import People
from expect_recourse.user.models.criterion import Criterion, PerPerson, per_person
from expect_recourse.user.models.inputs import made_up_people
from expect_recourse.user.models.retrained import Retrained, listed
from expect_recourse.user.planning import MOST_REFERENCE_ROWS, Planner
from expect_recourse.user.progress import Progress, Tally, tracking
from expect_recourse.user.readers.predictor import Scale, Unreadable, UnusableModel
from expect_recourse.user.results import Advice, advice_of
from expect_recourse.user.schema.features import Features
from expect_recourse.user.schema.rules import check
from expect_recourse.user.terms import Terms

_WARM_UP_ROWS = 2


@dataclass(eq=False, repr=False)
class _Job:
    """A model and the settings of `advise`."""

    model: Any
    features: Features
    max_invalidation: float = 0.1
    _: KW_ONLY
    threshold: PerPerson = None
    favourable: Hashable | None = None
    approve: tuple[PerPerson, PerPerson] | None = None
    output: Scale | None = None
    retrained: Retrained = None
    max_changes: int | None = None
    seed: int = 0
    confidence: float | None = None
    norm: Literal[1, 2] = 1
    budget: PerPerson = None
    alternatives: int = 0
    method: str | Method = "certified"
    reference: Any = None
    device: str = "cpu"

    def __post_init__(self) -> None:
        chosen = method_class(self.method)() if isinstance(self.method, str) else self.method
        settings = {name: getattr(self, name) for name in Terms.model_fields}
        if self.confidence is None:
            settings["confidence"] = getattr(chosen, "confidence", 0.99)
        self._terms = check(Terms, settings, "advise")
        if "confidence" in type(chosen).model_fields:
            chosen = chosen.model_copy(update={"confidence": self._terms.confidence})
        unsaid = type(chosen).model_fields.keys() - chosen.model_fields_set
        chosen = chosen.model_copy(update=dict.fromkeys(unsaid & {"prune", "bound_costs"}, True))
        if self.budget is not None and not isinstance(chosen, Certified):
            raise ValueError("A budget needs the method 'certified'.")
        if self.retrained is not None and not (
            isinstance(chosen, Certified) or chosen.needs_refits
        ):
            raise ValueError(
                f"{type(chosen).__name__} takes no retrained models, as 'certified' does. "
                "Use audit to see how other plans survive."
            )
        if self.alternatives < 0:
            raise ValueError(f"alternatives must be zero or more, not {self.alternatives}.")
        self._method, self._refits, self._lock = chosen, listed(self.retrained), RLock()

    def _case(self, table: pd.DataFrame, known: Case | None = None) -> Case:
        said = self.threshold, self.favourable, self.approve, self.output
        given = self.model, table, self.features, Criterion.stated(table, *said)
        return Case(*given, retrained=self._refits, lock=self._lock, known=known)

    def _advice(self, case: Case, budgets: np.ndarray | None, tally: Tally) -> Advice:
        typical = None if self.reference is None else _typical_people(case, self.reference)
        planner = Planner(case, self._terms, self._method, budgets, reference=typical)
        tally.restart()
        tally(len(case.table) - len(case.refused))
        first, others = planner.plan(case.refused, tally), []
        for further in islice(alternatives_to(planner, first), self.alternatives):
            others.append(advice_of(*further))
            tally(len(case.table))
        return replace(advice_of(planner, first), alternatives=tuple(others))

    @torch.inference_mode(False)
    def _run(self, applicants: Any, progress: Progress, known: Case | None = None) -> Advice:
        table = table_for(self.features, applicants, "The applicants")
        budgets = None if self.budget is None else _budgets(self.budget, table)
        with tracking(progress, len(table) * (1 + self.alternatives), "Advising") as tally:
            if known:
                with suppress(Unreadable):  # what was known does not hold for these people
                    return self._advice(self._case(table, known), budgets, tally)
            return self._case(table).checked(lambda case: self._advice(case, budgets, tally))


class Advisor(_Job):
    """`advise`, with the model read once. It takes the same settings, and gives the same plans.

    Call it with a table, or with one applicant as a dict or Series. Threads may share it: the model
    itself gets one call at a time. After the model has changed, make a new one.
    """

    @torch.inference_mode(False)
    def __post_init__(self) -> None:
        super().__post_init__()
        ends = self.approve if isinstance(self.approve, tuple | list) else ()
        if any(map(np.ndim, (self.threshold, self.budget, *ends))):
            raise ValueError(
                "An Advisor cannot tell whose these values are. For threshold, budget and the ends "
                "of approve, give one number or the name of a column of the applicants."
            )
        self._known: Case | None = None
        table_for(self.features, pd.DataFrame(), "The applicants")
        if self.features.columns:
            self._prepare()

    def _prepare(self) -> None:
        """On made-up people. If the model or a setting needs real ones, the first call does it."""
        try:
            self._known = case = self._case(made_up_people(self.features))
            self._run(case.table.iloc[case.refused[:_WARM_UP_ROWS]], False, case)
        except UnusableModel as error:
            if error.__cause__ is None:
                raise
        except ValueError:
            return

    def __call__(self, applicants: Any, *, progress: Progress = None) -> Advice:
        advice = self._run(applicants, progress, self._known)
        if self._known is None and len(advice._planner.case.refused):
            self._known = advice._planner.case.take(np.arange(0))
        return advice


def advise(
    model: Any,
    applicants: Any,
    features: Features,
    max_invalidation: float = 0.1,
    *,
    threshold: PerPerson = None,
    favourable: Hashable | None = None,
    approve: tuple[PerPerson, PerPerson] | None = None,
    output: Scale | None = None,
    retrained: Retrained = None,
    max_changes: int | None = None,
    seed: int = 0,
    confidence: float | None = None,
    norm: Literal[1, 2] = 1,
    budget: PerPerson = None,
    alternatives: int = 0,
    method: str | Method = "certified",
    reference: Any = None,
    device: str = "cpu",
    progress: Progress = None,
) -> Advice:
    """For each refused applicant, the cheapest change that is approved, obeys the rules, and fails
    at most `max_invalidation` of the time when it is followed imprecisely.

    Approved is what the model's own `predict` says, of the class `favourable`. A `threshold` on
    that class's probability replaces it, and so does a range `approve=(low, high)` for the model's
    output. The bound on each plan's rate holds with probability `confidence` (0.99). With a
    `budget`, for all or for each, the plan is instead the safest that costs no more, and
    `max_invalidation` is not used. With `retrained` models, an attempt is judged by one of them,
    drawn at random. docs/reference.md has the rest.
    """
    job = _Job(
        *(model, features, max_invalidation),
        threshold=threshold,
        favourable=favourable,
        approve=approve,
        output=output,
        retrained=retrained,
        max_changes=max_changes,
        seed=seed,
        confidence=confidence,
        norm=norm,
        budget=budget,
        alternatives=alternatives,
        method=method,
        reference=reference,
        device=device,
    )
    return job._run(applicants, progress)


def _typical_people(case: Case, reference: Any) -> People:
    what = "The reference rows"
    table = table_for(case.features, reference, what).head(MOST_REFERENCE_ROWS)
    return case.people_in(table, what)[0]


def _budgets(budget: PerPerson, applicants: pd.DataFrame) -> np.ndarray:
    budgets = np.asarray(per_person(budget, applicants, "budget"))
    if (budgets < 0).any():
        raise ValueError("budget must be a number, zero or more, or one for each applicant.")
    return np.broadcast_to(budgets, len(applicants))

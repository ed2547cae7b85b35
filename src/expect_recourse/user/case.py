"""A model, its rules and a table of people, made ready for the core."""

from collections.abc import Callable, Iterator
from contextlib import nullcontext
from copy import copy
from dataclasses import dataclass, replace
from typing import Any, NamedTuple, Self, TypeVar

import numpy as np
import pandas as pd
from torch import Tensor

from expect_recourse.core.model import Model
from expect_recourse.core.problem import Problem
from expect_recourse.core.refits import Refits
from expect_recourse.io.frames import as_table, is_keyed
from expect_recourse.io.sizes import MOST_ROWS
from expect_recourse.user.encoding.actions import Leeway, actions_of, cost_of, doubt_of
from expect_recourse.user.encoding.attempts import noise_of
from expect_recourse.user.encoding.encoder import People
from expect_recourse.user.models.criterion import Criterion
from expect_recourse.user.models.inputs import UNORDERED
from expect_recourse.user.models.lender import Decisions
from expect_recourse.user.models.retrained import Retrained, blaming, check_scores, listed
from expect_recourse.user.read_model import ReadModel
from expect_recourse.user.readers.predictor import Lock, Unreadable
from expect_recourse.user.schema.features import Features
from expect_recourse.user.terms import Terms

Result = TypeVar("Result")

# Rows that take about a second, so that progress shows and memory stays flat.
_BLOCKS = {"linear": 2**12, "network": 2**12, "additive": 2**11, "trees": 2**10, "module": 2**8}
_CALLED_BLOCK, _GPU_BLOCK = 2**6, 2**17


@dataclass(frozen=True)
class Reading:
    """How a model was read."""

    kind: str
    """linear, additive, trees, network, module or called."""
    why: str
    """For `module` and `called`, the reason why there is no exact form."""
    approval: str
    """What counted as approved, in words."""
    solver: str | None = None
    """The one that `certified` ran, if any did."""

    def __str__(self) -> str:
        how = f"{self.kind}, since {self.why}" if self.why else self.kind
        return f"Approved means that {self.approval}. The model was read as: {how}."


def table_for(features: Features, given: Any, what: str) -> pd.DataFrame:
    """People as a DataFrame. An array's columns are the reference data's."""
    if not isinstance(features, Features):
        raise TypeError("features must be a Features; make one with Features.from_data.")
    table = as_table(given, what, list(features.columns) or None)
    if not features.columns and is_keyed(given):
        table.attrs[UNORDERED] = True
    return table


class Posed(NamedTuple):
    problem: Problem
    scorer: Model | None
    """See `Translation.forms`."""
    refit_scorers: tuple[Model | None, ...] = ()


class _UnreadableRefit(Unreadable):
    def __init__(self, name: str, why: str) -> None:
        super().__init__(why)
        self.name = name


class Case(ReadModel):
    def __init__(
        self,
        model: Any,
        table: pd.DataFrame,
        features: Features,
        criterion: Criterion,
        what: str = "The applicants",
        origins: pd.DataFrame | None = None,
        retrained: Retrained = None,
        lock: Lock = nullcontext(),  # noqa: B008
        known: Self | None = None,
    ) -> None:
        if len(table) > MOST_ROWS:
            raise ValueError(
                f"{what} are {len(table):,} rows, and the limit is {MOST_ROWS:,}. Split the table: "
                "a person's plan does not depend on the other rows."
            )
        super().__init__(model, table, features, criterion, what, origins, lock, known)
        self.refits: dict[str, ReadModel] = {}
        """By name. Each keeps all of the table's rows, whatever is taken from this case."""
        for key, other in (listed(retrained) or {}).items():
            name = f"retrained[{key!r}]"
            with blaming(name):
                own = known and known.refits[name]
                refit = ReadModel(other, table, features, criterion, what, origins, lock, own, self)
                check_scores(self.scores, refit.scores, refit.reasons, table.index)
            self.refits[name] = refit

    @property
    def reading(self) -> Reading:
        """With refits, that of the slowest to search."""
        cases: dict[str, ReadModel] = {"": self}
        cases |= {f"for {name}, ": refit for name, refit in self.refits.items()}
        whose = min(cases, key=lambda key: _BLOCKS.get(cases[key].translation.kind, 0))
        why = cases[whose].why
        return Reading(
            cases[whose].translation.kind, why and whose + why, self.lender.approval.words
        )

    def checked(self, work: Callable[[Self], Result]) -> Result:
        """Do the work. If the translation proves wrong on the way, all of it is done again on the
        next best, so that no result rests on it and `reading` holds for every row."""
        case = self
        while True:
            try:
                return work(case)
            except Unreadable as error:
                case = case.doubted(error)

    def doubted(self, error: Unreadable) -> Self:
        if not isinstance(error, _UnreadableRefit):
            return super().doubted(error)
        case = copy(self)
        case.refits = self.refits | {error.name: self.refits[error.name].doubted(error)}
        return case

    @property
    def refused(self) -> np.ndarray:
        """Row numbers."""
        return np.flatnonzero(~self.approved & ~np.isnan(self.scores))

    def take(self, rows: np.ndarray) -> Self:
        part = copy(self)
        part.table, part.people = self.table.iloc[rows], self.people.take(rows)
        part.scores, part.approved = self.scores[rows], self.approved[rows]
        part.reasons, part.origins = self.reasons[rows], self.origins.take(rows)
        return part

    def blocks(self, rows: np.ndarray, terms: Terms) -> Iterator[np.ndarray]:
        size = _BLOCKS.get(self.reading.kind, _CALLED_BLOCK)
        if terms.device != "cpu" and self.reading.kind in ("linear", "network"):
            size = _GPU_BLOCK
        return (rows[start : start + size] for start in range(0, len(rows), size))

    def pose(
        self,
        people: People,
        terms: Terms,
        *,
        origins: People | None = None,
        translate: bool = True,
        leeway: Leeway = Leeway(),  # noqa: B008
    ) -> Posed:
        encoder, refits = self.encoder, []
        model, scorer = self.forms(people, translate, terms.device)
        for refit in self.refits.values():
            refits.append(refit.forms(refit.same_people(people), translate, terms.device))
        models = tuple(model for model, _ in refits)
        has_jumps = not all(model.differentiable for model in (model, *models))
        actions, rules = actions_of(encoder, people, terms.max_changes, leeway, has_jumps)
        has_steps = any(fit.lender.predictor.steps for fit in (self, *self.refits.values()))
        noise = noise_of(encoder, people, people if origins is None else origins)
        problem = Problem(
            model,
            actions,
            replace(noise, refits=Refits.of(models, len(people))),
            cost_of(encoder, terms.norm),
            terms.max_invalidation,
            terms.seed,
            rules=replace(rules, doubt=doubt_of(encoder, people, has_steps)),
        )
        return Posed(problem.to(terms.device), scorer, tuple(scorer for _, scorer in refits))

    def second_opinion(
        self, posed: Posed, people: People, targets: Tensor
    ) -> tuple[People, Decisions, np.ndarray]:
        """Today's `opinion`, with every refit's translation checked too."""
        problem, refusals = posed.problem, np.zeros(len(people))
        after, decisions, agreed = self.opinion(problem, posed.scorer, people, targets)
        forms = zip(self.refits.items(), problem.noise.refits, posed.refit_scorers, strict=True)
        for (name, refit), model, scorer in forms:
            own = replace(problem, model=model), scorer, refit.same_people(people)
            try:
                _, theirs, agrees = refit.opinion(*own, targets)
            except Unreadable as error:
                raise _UnreadableRefit(name, str(error)) from error
            refusals, agreed = refusals + ~theirs.approved, agreed & agrees
        if self.refits and problem.noise.is_precise:  # the rate is then a count, and must be exact
            ours = (1 - problem.noise.refits.survival(targets)) * len(self.refits)
            agreed &= refusals == ours.round().cpu().numpy()
        return after, decisions, agreed

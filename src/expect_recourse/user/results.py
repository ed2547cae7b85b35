"""What `advise` returns."""

import os
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import torch

from expect_recourse.core.problem import Status
from expect_recourse.user.case import Reading
from expect_recourse.user.encoding.targets import target_table
from expect_recourse.user.obstacles import obstacles
from expect_recourse.user.planning import Outcome, Planner
from expect_recourse.user.reasons import columns_of, reasons
from expect_recourse.user.report import wording
from expect_recourse.user.report.groups import by_group
from expect_recourse.user.report.record import record_of
from expect_recourse.user.schema.rules import check
from expect_recourse.user.terms import Terms

FRONTIER_RATES = (0.02, 0.05, 0.1, 0.2, 0.3, 0.5)
MAIN_REASONS = 4
_TEXTS_AT_ONCE = 2**14

_STATUS_NAMES = np.array([status.name.lower() for status in Status], dtype=object)
_REASONS = np.array([wording.REASONS.get(status, "") for status in Status], dtype=object)
_BUDGET_REASONS = np.array(
    [(wording.REASONS | wording.BUDGET_REASONS).get(status, "") for status in Status], dtype=object
)


class PlanParts(NamedTuple):
    """Each has the applicants' index, and NaN where there is no plan."""

    costs: pd.DataFrame
    """`boundary_cost` reaches approval and `safety_cost` keeps it under noise. With retrained
    models, `retraining_cost` keeps it under those too."""
    cost_shares: pd.DataFrame
    """Each feature's part of the cost."""
    logit_gains: pd.DataFrame
    """Each feature's part of the rise in the log-odds of approval, or in a model's own number."""


@dataclass(frozen=True, eq=False)
class Advice:
    """What `advise` returns. Every table has the applicants' index."""

    targets: pd.DataFrame
    summary: pd.DataFrame
    alternatives: tuple["Advice", ...]
    """Further plans. Each is the cheapest that does not use all the columns of an earlier one."""
    _planner: Planner = field(repr=False)
    _outcome: Outcome = field(repr=False)

    @property
    def terms(self) -> Terms:
        return self._planner.terms

    @property
    def reading(self) -> Reading:
        """How the model was read, and what counted as approved."""
        solver = next(filter(None, self._outcome.solver), None)
        return replace(self._planner.case.reading, solver=solver)

    @cached_property
    def words(self) -> pd.Series:
        """Each plan as a sentence. Without one: why, the obstacle, and the main reasons."""
        return self._texts(self._words).rename("advice")

    def _texts(self, of: Callable[[np.ndarray], np.ndarray]) -> pd.Series:
        """One for each row, block by block: until they are packed, texts take twice the memory."""
        rows = np.arange(len(self.summary))
        blocks = np.array_split(rows, len(rows) // _TEXTS_AT_ONCE + 1)
        return pd.concat(pd.Series(of(some), dtype=str) for some in blocks).set_axis(
            self.summary.index
        )

    def _words(self, rows: np.ndarray) -> np.ndarray:
        words, outcome = (
            self.summary["reason"].iloc[rows].to_numpy(object, copy=True),
            self._outcome,
        )
        found = rows[outcome.found[rows]]
        steps: list[list[str]] = [[] for _ in found]
        for change in self._changes(found):
            steps[change.row].append(change.words)
        pairs = zip(steps, map(self._promise, outcome.bound[found].tolist()), strict=True)
        words[outcome.found[rows]] = [f"{', '.join(own)}; {promise}" for own, promise in pairs]
        stuck = np.flatnonzero(np.isin(rows, self._stuck))
        pieces = stuck, self._obstacle_words(rows[stuck]), self._reason_words(rows[stuck])
        for place, obstacle, cause in zip(*pieces, strict=True):
            words[place] += f"; {obstacle}" + f". Main reasons: {cause}" * bool(cause)
        return words

    def _promise(self, bound: float) -> str:
        return wording.promise(bound, len(self._planner.case.refits))

    def reasons(self, count: int = MAIN_REASONS) -> pd.DataFrame:
        """The main reasons for each refusal, the weightiest first and one to a row: column, value,
        compared_with, loss, actionable, words.

        The loss is the log-odds, or the model's own units, that the value costs beside the other.
        """
        if count < 1:
            raise ValueError(f"count must be 1 or more, not {count}.")
        table = self._reasons(self._planner.case.refused, count)
        return table.set_axis(self.summary.index[table.pop("row").to_numpy(int)])

    def _reasons(self, rows: np.ndarray, count: int = MAIN_REASONS) -> pd.DataFrame:
        case = self._planner.case
        table, columns = reasons(case, rows, count), {c.name: c for c in columns_of(case)}
        cells = table[["column", "value", "compared_with", "actionable"]].to_numpy()
        return table.assign(words=[wording.reason(columns[name], *rest) for name, *rest in cells])

    def _reason_words(self, rows: np.ndarray) -> np.ndarray:
        """Empty for those who are not refused, and beside a further plan."""
        is_due = np.isin(rows, self._planner.case.refused) & (self._planner.barred is None)
        table, words = self._reasons(rows[is_due]), defaultdict(list)
        for row, reason in zip(table["row"].tolist(), table["words"].tolist(), strict=True):
            words[row].append(reason)
        return np.array(["; ".join(words[row]) for row in rows.tolist()], object)

    def _obstacle_words(self, rows: np.ndarray) -> np.ndarray:
        words = self._obstacles["words"].set_axis(self._stuck)
        return words.reindex(rows, fill_value="").to_numpy(object)

    def obstacles(self) -> pd.DataFrame:
        """One row for each refused person who has no plan.

        `best_score` and `lowest_rate` are the best within reach. Of the single looser rules that
        give a plan, the smallest takes the `rule` on a `column` from `now` to `needed`, and that
        plan has the `cost`. `words` says it all.
        """
        return self._obstacles.set_axis(self.summary.index[self._stuck])

    @property
    def _stuck(self) -> np.ndarray:
        """The refused rows without a plan. The lack of a further plan needs no explaining."""
        rows = self._planner.case.refused
        return rows[~self._outcome.found[rows] & (self._planner.barred is None)]

    @cached_property
    @torch.inference_mode(False)
    def _obstacles(self) -> pd.DataFrame:
        table = obstacles(self._planner, self._stuck)
        columns = {c.name: c for c in self._planner.case.encoder.features.changeable}
        words = [wording.obstacle(row, columns.get(row.column)) for row in table.itertuples()]
        return table.assign(words=pd.Series(words, table.index, str))

    def to_frame(self) -> pd.DataFrame:
        """The summary, the words, and for every refusal its reasons and any obstacle in words."""
        causes, stuck = self._texts(self._reason_words), self._texts(self._obstacle_words)
        return self.summary.assign(
            advice=self.words.array, main_reasons=causes.array, obstacle=stuck.array
        )

    @cached_property
    def changes(self) -> pd.DataFrame:
        """One row for each changed cell: column, before, after, words."""
        rows = np.flatnonzero(self._outcome.found)
        changes = pd.DataFrame(self._changes(rows), columns=wording.Change._fields)
        return changes.set_axis(self.summary.index[rows[changes.pop("row").to_numpy(int)]])

    def _changes(self, rows: np.ndarray) -> list[wording.Change]:
        case, outcome = self._planner.case, self._outcome
        before, after = case.people.take(rows), outcome.people(case, rows)
        return wording.changes(case.encoder, before, after, outcome.efforts[rows])

    def take(self, positions: Sequence[int] | np.ndarray) -> "Advice":
        """The advice for some of the applicants, by position. Use it before a slow `frontier`."""
        rows = np.arange(len(self.summary))[np.asarray(positions, dtype=int)]
        return Advice(
            self.targets.iloc[rows],
            self.summary.iloc[rows],
            tuple(other.take(rows) for other in self.alternatives),
            self._planner.take(rows),
            self._outcome.take(rows),
        )

    def frontier(self, rates: Iterable[float] = FRONTIER_RATES) -> pd.DataFrame:
        """The cost of each person's certified plan at each rate (the columns); NaN without one."""
        base = replace(self._planner, method=self._planner.certified, budgets=None)

        def costs_at(rate: float) -> np.ndarray:
            terms = check(Terms, self.terms.model_dump() | {"max_invalidation": rate}, "frontier")
            outcome = base.case.checked(
                lambda case: replace(base, case=case, terms=terms).plan(case.refused)
            )
            return outcome.cost(terms.norm)

        costs = {rate: costs_at(rate) for rate in sorted(rates)}
        table = pd.DataFrame(costs, self.summary.index).rename_axis(columns="max_invalidation")
        # A plan that is safe enough for one rate is safe enough for every higher one.
        return table.cummin(axis=1).ffill(axis=1)

    def explain(self) -> PlanParts:
        """What each plan's cost buys, and what each feature contributes."""
        from expect_recourse.evaluation.attribution import explain

        case, encoder = self._planner.case, self._planner.case.encoder
        names = [*encoder.names, *(category.name for category in encoder.categories)]
        kinds = ["boundary_cost", "safety_cost", "retraining_cost"][: 2 + bool(case.refits)]
        costs = np.full((len(case.people), len(kinds)), np.nan)
        shares, gains = np.full((2, len(case.people), len(names)), np.nan)
        for rows in case.blocks(np.flatnonzero(self._outcome.found), self.terms):
            people = case.people.take(rows)
            model = case.deriving(case.translation.in_log_odds(people), people).to(
                self.terms.device
            )
            problem = replace(case.pose(people, self.terms).problem, model=model)
            targets = encoder.points(self._outcome.people(case, rows)).to(problem.origin)
            parts, features = explain(problem, targets), problem.actions.layout.membership
            costs[rows] = torch.stack([getattr(parts, kind) for kind in kinds], 1).cpu()
            shares[rows] = (parts.cost_shares @ features).cpu()
            gains[rows] = (parts.logit_gains @ features).cpu() * case.lender.approval.unit
        index = self.summary.index
        return PlanParts(
            pd.DataFrame(costs, index, kinds),
            pd.DataFrame(shares, index, names),
            pd.DataFrame(gains, index, names),
        )

    def to_html(self, path: str | os.PathLike[str], *, group: Hashable | None = None) -> None:
        """Write a self-contained page. `group` is a column of the applicants to compare by."""
        from expect_recourse.user.report.page import write_advice_page

        planner, terms = self._planner, self.terms
        aim = f"the cheapest plan that fails at most {100 * terms.max_invalidation:g}% of the time"
        if planner.budgets is not None:
            aim = "the safest plan within a budget"
        method = ", solver ".join(
            filter(None, [type(planner.method).__name__, self.reading.solver])
        )
        record = record_of(planner.case, self.reading, terms, {"Aim": aim, "Method": method})
        groups = None if group is None else self.by_group(group)
        write_advice_page(self.summary, self._cards, record, groups, path)

    def by_group(self, column: Hashable) -> pd.DataFrame:
        """Among those who are not approved, by a column of the applicants: how many there are, the
        share who have a plan, and its mean cost and rate. `_low` and `_high` end 95% intervals.
        """
        status = self.summary["status"]
        outcomes = self.summary[["cost", "invalidation"]].assign(found=status == "found")
        is_refused = ~status.isin(["already_approved", "invalid_input"]).to_numpy()
        return by_group(outcomes, "found", is_refused, self._planner.case.table, column)

    def _cards(self, positions: np.ndarray) -> list[dict[str, Any]]:
        advice = self.take(positions)
        frontier, explanation = advice.frontier(), advice.explain()
        people, causes = [], advice._reasons(advice._planner.case.refused)
        stuck = dict(zip(advice._stuck.tolist(), advice._obstacles["words"], strict=True))
        for row in range(len(positions)):
            plan, own = advice.summary.iloc[row], advice.take([row])
            shares, gains = explanation.cost_shares.iloc[row], explanation.logit_gains.iloc[row]
            steps = [
                {"words": words, "cost": shares[column], "gain": gains[column]}
                for column, words in zip(own.changes["column"], own.changes["words"], strict=True)
            ]
            others = [
                other for other in own.alternatives if other.summary["status"].iloc[0] == "found"
            ]
            people.append(
                {
                    "plan": plan,
                    "steps": steps,
                    "promise": self._promise(plan["invalidation_bound"]),
                    "split": explanation.costs.iloc[row],
                    "curve": list(frontier.iloc[row].dropna().items()),
                    "reasons": causes.loc[causes["row"] == row, "words"].tolist(),
                    "obstacle": stuck.get(row),
                    "others": [(o.words.iloc[0], o.summary["cost"].iloc[0]) for o in others],
                }
            )
        return people

    def __repr__(self) -> str:
        counts = self.summary["status"].value_counts()
        tally = ", ".join(f"{count:,} {status}" for status, count in counts.items())
        return (
            f"Advice for {len(self.summary):,} applicants: {tally}\n{self.reading}\n{self.summary}"
        )


def advice_of(planner: Planner, outcome: Outcome) -> Advice:
    case = planner.case
    usual = _REASONS if planner.budgets is None else _BUDGET_REASONS
    why = np.where(case.reasons == "", usual[outcome.status], case.reasons)
    if planner.barred is not None:
        why[outcome.status == Status.NOT_FOUND] = wording.NO_FURTHER_PLAN
    reached = np.nan_to_num(outcome.cost(planner.terms.norm), nan=np.inf)
    summary = {
        "status": _STATUS_NAMES[outcome.status],
        "reason": why,
        "cost": outcome.cost(planner.terms.norm),
        "score_before": case.scores,
        "score_after": outcome.score,
        "invalidation": outcome.invalidation,
        "invalidation_bound": outcome.bound,
        "cost_bound": np.where(
            outcome.status == Status.ALREADY_APPROVED, 0, np.minimum(outcome.cost_bound, reached)
        ),
    }
    planned = case.encoder.moved(case.people, outcome.numbers, outcome.held).cells
    found = np.flatnonzero(outcome.found)
    table = target_table(case.table, case.spellings, case.columns, case.as_given, planned, found)
    results = pd.DataFrame(summary, case.table.index)
    if case.refits:
        results["survival"] = outcome.survival
    results.attrs["approval"] = case.reading.approval
    return Advice(table, results, (), planner, outcome)

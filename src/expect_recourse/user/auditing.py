"""How often advice from any source fails."""

from collections.abc import Hashable
from dataclasses import replace
from typing import Any, Literal

import numpy as np
import pandas as pd

from expect_recourse.evaluation import evaluate
from expect_recourse.user.case import Case, Terms
from expect_recourse.user.encoding.cells import Cells, locate, read_cells
from expect_recourse.user.encoding.compliance import judge
from expect_recourse.user.progress import Progress, tracking
from expect_recourse.user.results import Advice
from expect_recourse.user.schema.features import Features, check_table
from expect_recourse.user.schema.rules import check

MOST_DRAWS = 1_000_000


def audit(
    model: Any,
    applicants: pd.DataFrame,
    targets: pd.DataFrame | Advice,
    features: Features,
    *,
    threshold: float | None = None,
    favourable: Hashable = 1,
    max_changes: int | None = None,
    seed: int = 0,
    confidence: float = 0.99,
    norm: Literal[1, 2] = 1,
    draws: int = 10_000,
    device: str = "cpu",
    progress: Progress = None,
) -> pd.DataFrame:
    """Judge each row of `targets` as advice to the applicant with the same index label.

    The result has the targets' index and the columns `valid` (the model approves the target),
    `violations` (it breaks a rule), `cost`, `invalidation` (the share of noisy attempts that are
    refused), `invalidation_bound`, `score` and `reason` (the broken rules, in words).
    """
    settings = {"max_changes": max_changes, "norm": norm, "confidence": confidence, "seed": seed}
    terms = check(Terms, {**settings, "device": device}, "audit")
    if not 1 <= draws <= MOST_DRAWS:
        raise ValueError(f"draws must be from 1 to {MOST_DRAWS:,}, not {draws}.")
    targets = targets.targets if isinstance(targets, Advice) else targets
    owners = applicants_of(targets, applicants)
    # The model is built around the targets, since they may differ in frozen columns too.
    case = Case(model, targets, features, threshold, favourable, "The targets")
    encoder, spellings = case.encoder, locate(applicants, case.columns, "The applicants")
    cells, unreadable = read_cells(owners, case.columns, spellings)
    before = encoder.read(cells)
    changeable = {*encoder.names, *(category.name for category in encoder.categories)}
    frozen = {name: column for name, column in case.columns.items() if name not in changeable}
    after = encoder.read(_unrounded(case.people.cells, cells))
    verdict = judge(encoder, before, after, max_changes, frozen)

    rates = np.full((2, len(targets)), np.nan)
    scored = np.flatnonzero(~np.isnan(case.scores))
    with tracking(progress, len(targets), "Auditing") as done:
        done(len(targets) - len(scored))
        for rows in case.blocks(scored, terms):
            people = case.people.take(rows)
            noise = encoder.noise(people, before.take(rows)).to(terms.device)
            problem = replace(case.problem(people, terms), noise=noise, seed=seed + int(rows[0]))
            if not case.second_opinion(problem, people, problem.origin)[2].all():
                problem = replace(problem, model=case.translator.black_box(people))
            scores = evaluate(problem, problem.origin, draws, confidence)
            rates[0, rows], rates[1, rows] = (
                scores.invalidation.cpu(),
                scores.invalidation_bound.cpu(),
            )
            done(len(rows))

    faults = np.where(unreadable == "", case.reasons, "for the applicant, " + unreadable)
    result = {
        "valid": case.scores > case.classifier.threshold,
        "violations": verdict.broken != "",
        "cost": np.where(faults == "", verdict.cost(norm), np.nan),
        "invalidation": rates[0],
        "invalidation_bound": rates[1],
        "score": case.scores,
        "reason": np.where(faults == "", verdict.broken, faults),
    }
    return pd.DataFrame(result, targets.index)


def _unrounded(targets: Cells, applicants: Cells) -> Cells:
    """Many tools hand every number back through float32, which is no change that they advise."""
    restored = {}
    for name, new in targets.arrays.items():
        old = applicants[name]
        if new.dtype == old.dtype == np.float64:
            with np.errstate(over="ignore"):
                restored[name] = np.where(np.float32(new) == np.float32(old), old, new)
    return targets.with_columns(restored)


def applicants_of(targets: pd.DataFrame, applicants: pd.DataFrame) -> pd.DataFrame:
    """The applicant for each target. A person may have several targets, or none."""
    check_table(applicants, "The applicants")
    check_table(targets, "The targets")
    if targets.index.equals(applicants.index):
        return applicants
    if not applicants.index.is_unique:
        repeated = applicants.index[applicants.index.duplicated()][0]
        raise ValueError(f"Two applicants have the label {repeated!r}, so a target fits both.")
    positions = applicants.index.get_indexer(targets.index)
    if (positions < 0).any():
        raise ValueError(
            f"A target has the label {targets.index[positions < 0].tolist()[0]!r}, and no "
            "applicant has. Give each target the label of the applicant that it is for."
        )
    return applicants.iloc[positions]

"""Score stored plans. Whatever protocol made them, violations are of the actionable set."""

from collections.abc import Sequence
from typing import Any

import pandas as pd
import torch
from torch import Tensor

from expect_recourse.core.invalidation import closed_form_invalidation
from expect_recourse.evaluation import evaluate
from expect_recourse.paper.experiments.problems import Cell

_TARGETS = r"^target\."


def rows_and_targets(plans: pd.DataFrame) -> tuple[Tensor, Tensor]:
    targets = torch.tensor(plans.filter(regex=_TARGETS).to_numpy()).contiguous()
    return torch.tensor(plans["row"].to_numpy()), targets


def score_plans(
    cell: Cell, plans: pd.DataFrame, variances: Sequence[float], draws: int, **setting: Any
) -> pd.DataFrame:
    """One row for each plan and `tested_variance`: the one it was made for, and `variances`.

    The plans share a seed. Rows without a plan are kept, as not valid and with no cost or rate.
    """
    scored = []
    for _, trial in plans.groupby(["max_invalidation", "variance"]):
        first, found = trial.iloc[0], trial[trial["status"] == "found"]
        rows, targets = rows_and_targets(found)
        for variance in sorted({first["variance"], *variances}):
            problem = cell.problem(
                rows,
                max_invalidation=float(first["max_invalidation"]),
                variance=float(variance),
                seed=int(first["seed"]),
                **setting,
            )
            targets = targets.to(problem.origin)
            scores = vars(evaluate(problem, targets, draws)) | {
                "closed_form": closed_form_invalidation(problem.model, problem.noise, targets)
            }
            measured = pd.DataFrame({name: part.cpu().numpy() for name, part in scores.items()})
            measured = measured.set_index(found.index)
            flags = measured.select_dtypes(bool).reindex(trial.index, fill_value=False)
            about = trial.drop(columns=trial.filter(regex=_TARGETS).columns)
            numbers = measured.drop(columns=flags.columns).astype(float)
            scored.append(about.assign(tested_variance=variance).join(flags).join(numbers))
    return pd.concat(scored, ignore_index=True)

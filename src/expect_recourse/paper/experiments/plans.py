"""Run a method on a cell, and keep one row for each plan."""

from collections.abc import Mapping
from typing import Any

import pandas as pd

from expect_recourse.core.problem import Status
from expect_recourse.methods.base import Method
from expect_recourse.paper.experiments.problems import Cell, Split


def find_plans(
    method: Method,
    cell: Cell,
    trial: Mapping[str, Any],
    split: Split = "test",
    first: int | None = None,
    **setting: Any,
) -> pd.DataFrame:
    """A plan for each rejected row of the split. A trial is a seed, max_invalidation and variance.

    Targets are in the columns `target.NAME`, scaled as in the prepared table.
    """
    rows = cell.rejected(split, first)
    reference: Split = "table" if split == "table" else "train"
    if method.needs_fitting and not method.learns_from_refusals:  # that has a rule of its own
        method = method.fitted(cell.problem(cell.trained.train_rows, **trial, **setting))
    plans = method(cell.problem(rows, reference=reference, **trial, **setting))
    names = [status.name.lower() for status in Status]
    about = {
        "row": rows.numpy(),
        "status": pd.Categorical.from_codes(plans.status.cpu().numpy(), pd.Index(names)),
        "certified_bound": plans.invalidation_bound.cpu().numpy(),
    }
    targets = pd.DataFrame(plans.targets.cpu().numpy(), columns=cell.table.values.columns)
    return pd.DataFrame({**trial, **about}).join(targets.add_prefix("target."))

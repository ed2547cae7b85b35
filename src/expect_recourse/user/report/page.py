"""Self-contained HTML pages: no script, no outside file, and every user's text escaped."""

import os
from collections.abc import Callable, Hashable
from typing import Any

import jinja2
import numpy as np
import pandas as pd

from expect_recourse.io.atomic import atomic_path
from expect_recourse.io.spelling import Vocabulary

MOST_PEOPLE = 100

_MOST_GROUPS = 20
_BANDS = 5

Path = str | os.PathLike[str]


def write_advice_page(
    summary: pd.DataFrame,
    cards: Callable[[np.ndarray], list[dict[str, Any]]],
    confidence: float,
    reading: object,
    applicants: pd.DataFrame,
    path: Path,
    group: Hashable | None,
) -> None:
    """`cards` says what to show of the people at some positions."""
    waiting = (summary["status"] != "already_approved").to_numpy()
    shown = np.flatnonzero(waiting)[:MOST_PEOPLE]
    found = (summary["status"] == "found").to_numpy()
    outcomes = summary[["cost", "invalidation"]].assign(counted=waiting, success=found)
    outcomes.loc[~found, "cost"] = np.nan
    _write(
        "advice.html",
        path,
        confidence=confidence,
        reading=reading,
        counts=summary["status"].value_counts().to_dict(),
        overall=outcomes[["cost", "invalidation"]].mean(),
        groups=_groups(outcomes, applicants, group),
        people=list(zip(_labels(summary.index[shown]), cards(shown), strict=True)),
        waiting=waiting.sum(),
        score_form=",.1f" if summary["score_before"].abs().max() > 10 else ".3f",
    )


def write_audit_page(
    results: pd.DataFrame, applicants: pd.DataFrame, path: Path, group: Hashable | None = None
) -> None:
    """`applicants` has one row for each row of the results."""
    advised, reading = (results["cost"] != 0).to_numpy(), results.attrs["reading"]
    results, applicants = results[advised], applicants[advised]
    outcomes = results[["cost", "invalidation"]].assign(counted=True, success=results["valid"])
    worst = results.sort_values("invalidation", ascending=False, kind="stable").head(MOST_PEOPLE)
    _write(
        "audit.html",
        path,
        reading=reading,
        total=len(results),
        unchanged=(~advised).sum(),
        overall=results[["valid", "violations", "cost", "invalidation"]].mean(),
        groups=_groups(outcomes, applicants, group),
        worst=list(zip(_labels(worst.index), worst.itertuples(), strict=True)),
    )


def _labels(index: pd.Index) -> list[str]:
    return [f"{index.name} {label}" if index.name else str(label) for label in index]


def _groups(
    outcomes: pd.DataFrame, applicants: pd.DataFrame, group: Hashable | None
) -> dict[str, Any] | None:
    if group is None:
        return None
    name = Vocabulary(applicants.columns).require(group, "group: the applicants have no column")
    counted = outcomes["counted"].to_numpy()
    table = (
        outcomes[counted]
        .reset_index(drop=True)
        .groupby(_bands(applicants[name][counted]), observed=True)
        .agg(
            people=("counted", "size"),
            success=("success", "mean"),
            cost=("cost", "mean"),
            invalidation=("invalidation", "mean"),
        )
    )
    return {"name": name, "rows": list(table.itertuples()), "dearest": table["cost"].max()}


def _bands(values: pd.Series) -> pd.Series:
    """Few enough groups to read: fifths of a number, or the commonest levels."""
    values = values.reset_index(drop=True)
    if values.dtype.kind in "iuf" and values.nunique() > _MOST_GROUPS:
        values = values.where(np.isfinite(values))
        ends = values.groupby(pd.qcut(values, _BANDS, labels=False, duplicates="drop"))
        low, high = (ends.transform(end).map("{:,.6g}".format) for end in ("min", "max"))
        labels = (low + " to " + high).where(values.notna())
    else:
        common = values.isin(values.value_counts().index[:_MOST_GROUPS]) | values.isna()
        labels = values.astype("string").where(common, "all others")
    order = values.sort_values().index if values.dtype.kind in "iuf" else labels.sort_values().index
    labels = labels.fillna("empty")
    return labels.astype(pd.CategoricalDtype(labels[order].unique().tolist()))


def _write(template: str, path: Path, **content: Any) -> None:
    pages = jinja2.Environment(
        loader=jinja2.PackageLoader("expect_recourse.user.report"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    pages.filters["shown"] = lambda value, form=".2f": "-" if pd.isna(value) else f"{value:{form}}"
    page = pages.get_template(template).render(**content)
    with atomic_path(path) as scratch:
        scratch.write_text(page, encoding="utf-8")

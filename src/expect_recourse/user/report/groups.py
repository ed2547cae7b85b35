"""Compare groups of people, with intervals."""

from collections.abc import Hashable

import numpy as np
import pandas as pd
from scipy.special import ndtri, stdtrit

from expect_recourse.io.spelling import Vocabulary
from expect_recourse.io.tables import column_of

_MOST_GROUPS, _BANDS = 20, 5
_UPPER_TAIL = 0.975


def by_group(
    outcomes: pd.DataFrame,
    success: str,
    counted: np.ndarray,
    people: pd.DataFrame,
    column: Hashable,
) -> pd.DataFrame:
    """Wilson's interval for the share with the `success`, and Student's for the mean cost."""
    name = Vocabulary(people.columns).require(column, "group: the applicants have no column")
    bands = _bands(column_of(people, name)[counted]).rename(name)
    groups = outcomes[counted].reset_index(drop=True).groupby(bands, observed=True)
    size, share, costs, z = (
        groups.size(),
        groups[success].mean(),
        groups["cost"],
        ndtri(_UPPER_TAIL),
    )
    centre = (size * share + z**2 / 2) / (size + z**2)
    width = z * np.sqrt(size * share * (1 - share) + z**2 / 4) / (size + z**2)
    error = costs.sem() * stdtrit(costs.count() - 1, _UPPER_TAIL)
    return pd.DataFrame(
        {
            "people": size,
            success: share,
            f"{success}_low": (centre - width).clip(lower=0),
            f"{success}_high": (centre + width).clip(upper=1),
            "cost": costs.mean(),
            "cost_low": (costs.mean() - error).clip(lower=0),
            "cost_high": costs.mean() + error,
            "invalidation": groups["invalidation"].mean(),
        }
    )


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

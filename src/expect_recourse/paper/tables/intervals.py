"""Means over seeds, with confidence intervals."""

import pandas as pd
from scipy.special import stdtrit

from expect_recourse.paper.tables.summary import RUN, summarise

OVER_SEEDS = ["ra", "air", "ac", "violations", "meets_target"]


def over_seeds(scores: pd.DataFrame) -> pd.DataFrame:
    """Each measure's mean, and in `*_ci` half the width of Student's 95% interval for it."""
    runs = summarise(scores, [*RUN, "seed"]).groupby(RUN, sort=False)
    measures = runs[OVER_SEEDS]
    half_widths = measures.sem() * stdtrit(measures.count() - 1, 0.975)
    table = measures.mean().join(half_widths.add_suffix("_ci")).assign(seeds=runs.size())
    columns = [f"{name}{suffix}" for name in OVER_SEEDS for suffix in ("", "_ci")]
    return table[["seeds", *columns]].reset_index()

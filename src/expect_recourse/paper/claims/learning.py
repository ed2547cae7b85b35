"""What the post on learning to optimize says, and what `learned` makes of it."""

from collections.abc import Iterator

import pandas as pd

from expect_recourse.paper.claims.claim import Claim, Section, cells_where, span
from expect_recourse.paper.tables.pages import number
from expect_recourse.paper.tables.summary import CELL

_PUBLISHED_SPEEDUP = 20


def learning(
    recovery: pd.DataFrame,
    labels: pd.DataFrame,
    speedup: pd.DataFrame,
    learned: pd.DataFrame | None,
) -> Section:
    errors = recovery.pivot_table("nmse_db", "noise", "method", sort=False)
    gains = errors["lasso"] - errors["implicit"]
    failing = labels.pivot_table("fail", "noise", "inputs")
    deepest = speedup.iloc[-1]
    ratio = deepest["iteration_ratio"]
    claims = [
        Claim(
            "A learned correction improves on the tuned model (equation 4)",
            "no figure given",
            ", ".join(f"{gain:.2f} dB with {noise} noise" for noise, gain in gains.items()),
            bool((gains > 0).all()),
            "a lower held-out error than LASSO at its best lambda, under each noise",
        ),
        Claim(
            "An unrolled network is about 20 times faster than classic optimisation",
            f"{_PUBLISHED_SPEEDUP} times",
            f"{number(ratio, 0)} times fewer iterations, at {deepest['nmse_db']:.0f} dB",
            bool(ratio >= _PUBLISHED_SPEEDUP),
            "FISTA at its best lambda, at the last layer's error, without noise",
        ),
        Claim(
            "The labels tell corrupted inputs from clean ones",
            "",
            f"fail: {span(failing['corrupted'], '.0%')} of corrupted, "
            f"{span(failing['clean'], '.1%')} of clean",
            bool((failing["corrupted"] > 10 * failing["clean"]).all()),
            "corrupted inputs fail more than ten times as often",
        ),
        *(() if learned is None else _about_learned(learned)),
    ]
    introduction = (
        "The first two are from Heaton's post, and the rest are this project's. Measured times "
        "are in l2o/speedup.csv and l2o/learned.md."
    )
    return Section("Learning to optimize", introduction, claims)


def _about_learned(table: pd.DataFrame) -> Iterator[Claim]:
    learned, uncorrected = (
        table[table["search"] == search].set_index(CELL) for search in ("learned", "uncorrected")
    )
    yield Claim(
        "learned costs about what certified does",
        "",
        f"{span(learned['cost_ratio'], '.3f')} times",
        bool((learned["cost_ratio"] <= 1.03).all()),
        "at most 3% more on every network",
    )
    within = learned["within_target"] >= 0.95
    yield Claim(
        "learned meets the target without sampling",
        "",
        f"{cells_where(within)}: {span(learned['within_target'], '.1%')} of plans, and "
        f"{span(uncorrected['within_target'], '.1%')} without the correction",
        bool(within.all()),
        "95% of plans within r + 0.01 before repair, on every network",
    )

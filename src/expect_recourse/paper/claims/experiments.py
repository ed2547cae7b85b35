"""What the EXPECT paper says of its experiments."""

from collections.abc import Iterator, Mapping

import pandas as pd

from expect_recourse.paper.claims.claim import Claim, Section, cells_where, span
from expect_recourse.paper.tables.labels import label
from expect_recourse.paper.tables.pages import number
from expect_recourse.paper.tables.summary import CELL

_BASELINES = ["ar", "wachter", "gs"]
_HIGH_RATE = 0.6


def findings(
    table1: pd.DataFrame, boxes: pd.DataFrame, rate: float, tolerances: Mapping[str, float]
) -> Section:
    whiskers = boxes.groupby("dataset", sort=False)["upper_whisker"].max()
    claims = [
        Claim(
            "The baselines' rates are as high as 60% on every data set",
            f"{_HIGH_RATE:.2f}",
            ", ".join(f"{label(name)} {value:.2f}" for name, value in whiskers.items()),
            bool((whiskers >= _HIGH_RATE - tolerances["air"]).all()),
            f"an upper whisker in Figure 3 reaches {_HIGH_RATE - tolerances['air']:.2f}",
            "A plan on a flat boundary fails half the time. It fails more only where the boundary "
            "bends around it, and how much it bends depends on the trained network.",
        )
    ]
    if "expect" in set(table1["method"]):
        claims += _about_expect(table1, rate, tolerances)
    return Section("The paper's findings", "From Table 1 and Figure 3.", claims)


def _about_expect(
    table1: pd.DataFrame, rate: float, tolerances: Mapping[str, float]
) -> Iterator[Claim]:
    runs = table1[table1["method"].isin([*_BASELINES, "expect"])].set_index(CELL)
    by_cell, is_expect = runs.groupby(CELL, sort=False), (runs["method"] == "expect").to_numpy()
    expect = runs[is_expect]
    lowest = by_cell["air"].rank()[is_expect] == 1
    yield Claim(
        "EXPECT has the lowest invalidation rate",
        "6 of 6 cells",
        cells_where(lowest),
        bool(lowest.all()),
        "below AR, Wachter and GS in every cell",
        "EXPECT stops as soon as it meets r. A baseline that overshoots the boundary, as GS does "
        "when it flips a 0/1 feature and AR does when LIME misplaces the boundary, can end lower.",
    )
    highest = rate + tolerances["target"]
    yield Claim(
        "EXPECT's average rate is at most its target",
        "0.08 to 0.28",
        f"{span(expect['air'])}; within the target in {cells_where(expect['air'] <= highest)}",
        bool((expect["air"] <= highest).all()),
        f"AIR at most {highest:g} in every cell",
        "Algorithm 1 stops when Theorem 1 says r, and on a network Theorem 1 can be lower than "
        "the true rate (see theorem1.md). EXPECT-MC samples the rate instead.",
    )
    yield Claim(
        "EXPECT finds a plan for everyone",
        "RA 1.0",
        f"RA {span(expect['ra'], '.3f')}",
        bool((expect["ra"] >= 0.995).all()),
        "RA rounds to 1.00 in every cell",
    )
    dear = by_cell["ac"].rank(ascending=False)[is_expect] <= 2
    yield Claim(
        "EXPECT usually has the highest or second highest cost",
        "5 of 6 cells",
        cells_where(dear),
        bool(dear.mean() > 0.5),
        "in more than half of the cells",
    )
    wachter = runs.loc[runs["method"] == "wachter", "ac"]
    if len(wachter):
        yield Claim(
            "Robustness has a cost: EXPECT is dearer than Wachter",
            "1.8 to 4.8 times",
            f"{span(expect['ac'] / wachter, '.1f')} times",
            bool((expect["ac"] > wachter).all()),
            "in every cell",
            "The two take steps of different sizes, so their paths to the boundary differ, and "
            "Wachter's last step overshoots it.",
        )
    yield Claim(
        "EXPECT's plans are actionable",
        "equation (4) keeps to the set A",
        f"{span(expect['violations'], '.0%')} of plans leave it",
        bool((expect["violations"] == 0).all()),
        "no plan leaves the set",
        "The authors' code, which Table 1 follows, runs EXPECT with no constraints: its plans "
        "change age and sex and leave [0, 1]. table_actionable.md runs it inside the set.",
    )


def table_cells(comparison: pd.DataFrame, tolerances: Mapping[str, float]) -> Section:
    """`comparison` has each measure of Table 1 beside its `*_published` value."""
    claims = []
    for run in comparison.to_dict("records"):
        name = f"Table 1: {label(run['dataset'], run['model'], run['method'])}"
        allowed = {**tolerances, "ac": tolerances["ac_share"] * run["ac_published"]}
        for measure in ("ra", "air", "ac"):
            published, ours = run[f"{measure}_published"], run[measure]
            close = abs(ours - published) <= allowed[measure]
            claims.append(
                Claim(f"{name} {measure.upper()}", number(published), number(ours), close)
            )
    introduction = (
        f"A cell holds if RA is within {tolerances['ra']:g} of the published value, AIR within "
        f"{tolerances['air']:g} and AC within {tolerances['ac_share']:.0%}. EXPECT's published "
        "rates lie well below r, and ours at about r: the authors' code tests for r only every 200 "
        "steps, and ours at every step. The paper's split and models were not seeded, and its "
        "baselines are other implementations. docs/differences.md says what is known of each gap."
    )
    return Section("The cells of Table 1", introduction, claims)

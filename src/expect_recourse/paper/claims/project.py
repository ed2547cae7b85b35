"""What this project says of its own methods. Times are left out, since no run repeats them."""

from collections.abc import Iterator

import pandas as pd

from expect_recourse.paper.claims.claim import Claim, Section, cells_where, span
from expect_recourse.paper.tables.summary import CELL, RUN

_NEARLY_ALL = 0.99


def project(actionable: pd.DataFrame, tradeoff: pd.DataFrame, ratios: pd.DataFrame) -> Section:
    claims = [
        Claim(
            "No plan in the actionable table breaks a constraint",
            "",
            f"{actionable['violations'].max():.1%} at most",
            bool(actionable["violations"].max() == 0),
            "no plan of any method",
        ),
        *_about_certified(actionable, tradeoff, ratios),
    ]
    return Section("This project's claims", "These are not the papers' claims.", claims)


def _about_certified(
    actionable: pd.DataFrame, tradeoff: pd.DataFrame, ratios: pd.DataFrame
) -> Iterator[Claim]:
    certified = actionable[actionable["method"] == "certified"].set_index(CELL)
    if len(certified):
        yield Claim(
            "certified finds a plan for nearly everyone",
            "",
            f"RA {span(certified['ra'], '.3f')}",
            bool((certified["ra"] >= _NEARLY_ALL).all()),
            f"RA at least {_NEARLY_ALL} in every cell",
        )
    runs = pd.concat([actionable, tradeoff])
    meets = runs.loc[runs["method"] == "certified", "meets_target"].dropna()
    if len(meets):
        yield Claim(
            "certified plans meet their target, at every r and noise tried",
            "",
            f"{span(meets, '.1%')} of plans",
            bool((meets >= _NEARLY_ALL).all()),
            f"at least {_NEARLY_ALL:.0%} in every cell, by the independent evaluation",
        )
    others = ratios[(ratios["protocol"] == "actionable") & (ratios["method"] != "learned")]
    rivals = others[others["meets_target"] >= _NEARLY_ALL].set_index(RUN)
    if len(rivals):
        cheapest = (rivals["ratio"] <= 1).groupby(CELL, sort=False).all()
        yield Claim(
            "certified costs no more than any baseline that meets the target",
            "",
            f"{cells_where(cheapest)}; {span(rivals['ratio'])} of their cost",
            bool(cheapest.all()),
            f"on the same rows, beside each baseline with {_NEARLY_ALL:.0%} of plans on target",
        )

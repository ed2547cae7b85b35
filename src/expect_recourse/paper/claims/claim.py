"""A claim with its verdict, and the files that list them."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import pandas as pd

from expect_recourse.paper.tables.labels import label
from expect_recourse.paper.tables.pages import write_csv, write_page


@dataclass(frozen=True)
class Claim:
    claim: str
    published: str
    measured: str
    holds: bool
    test: str = ""
    """What had to be true."""
    why: str = ""
    """Shown when the claim does not hold."""

    @property
    def verdict(self) -> str:
        return "holds" if self.holds else "does not hold"


@dataclass(frozen=True)
class Section:
    title: str
    introduction: str
    claims: Sequence[Claim]


def span(values: Iterable[float], form: str = ".2f") -> str:
    """The lowest and the highest value."""
    series = pd.Series(list(values), dtype=float)
    return " to ".join(dict.fromkeys(format(end, form) for end in (series.min(), series.max())))


def cells_where(truths: Mapping[tuple[str, ...], bool] | pd.Series) -> str:
    """How many cells pass, and which do not."""
    truths = dict(truths)
    misses = ", ".join(label(*cell) for cell, true in truths.items() if not true)
    count = f"{sum(truths.values())} of {len(truths)} cells"
    return f"{count} (not {misses})" if misses and any(truths.values()) else count


def write_claims(csv: str | Path, page: str | Path, sections: Sequence[Section]) -> None:
    sections = [section for section in sections if section.claims]
    every = [claim for section in sections for claim in section.claims]
    write_csv(csv, _table(every, ["claim", "published", "measured", "verdict"]))
    blocks: list[str | pd.DataFrame] = [
        "Each verdict is computed from the tables beside this page. The tolerances are under "
        "`tolerances` in config/config.yaml."
    ]
    for section in sections:
        table = _table(section.claims, ["claim", "published", "measured", "test", "verdict"])
        table["verdict"] = table["verdict"].replace("does not hold", "**does not hold**")
        holding = sum(claim.holds for claim in section.claims)
        blocks += [
            f"## {section.title}: {holding} of {len(table)} hold",
            section.introduction,
            table.loc[:, (table != "").any()],
        ]
        if reasons := [
            f"- **{c.claim}.** {c.why}" for c in section.claims if c.why and not c.holds
        ]:
            blocks += ["Why not:", "\n".join(reasons)]
    write_page(page, "Which claims hold", *blocks)


def _table(claims: Sequence[Claim], columns: list[str]) -> pd.DataFrame:
    return pd.DataFrame({name: [getattr(claim, name) for claim in claims] for name in columns})

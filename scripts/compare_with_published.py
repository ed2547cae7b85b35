import pandas as pd
from expect_recourse.paper.tables.pages import with_spreads, write_csv, write_page
from expect_recourse.paper.tables.summary import RUN
from expect_recourse.paper.workflow.job import log_to

log_to(snakemake.log[0])
published, ours = pd.read_csv(snakemake.input.published), pd.read_csv(snakemake.input.table)
both = published.merge(ours[published.columns], on=RUN, suffixes=("_published", ""))
write_csv(snakemake.output.csv, both)
spreads = {
    f"{name}{whose}": f"{name}_sd{whose}" for name in ("air", "ac") for whose in ("_published", "")
}
headings = {
    f"{name}{suffix}": f"{name.upper()} {whose}"
    for name in ("ra", "air", "ac")
    for suffix, whose in (("_published", "paper"), ("", "ours"))
}
write_page(
    snakemake.output.md,
    "Table 1 beside the published values",
    "Ours are from the published protocol. ± is the standard deviation over plans.",
    with_spreads(both, spreads)[[*RUN, *headings]].rename(columns=headings),
)

import pandas as pd
from expect_recourse.paper.tables.pages import write_csv, write_page
from expect_recourse.paper.tables.summary import CELL, cost_ratios, read_scores
from expect_recourse.paper.workflow.job import log_to

log_to(snakemake.log[0])
rivals = pd.concat(
    read_scores(snakemake.input[protocol]).assign(protocol=protocol)
    for protocol in ("published", "actionable")
)
ratios = cost_ratios(read_scores(snakemake.input.certified), rivals)
write_csv(snakemake.output.csv, ratios)
to_expect = ratios[ratios["method"] == "expect"].pivot_table("ratio", CELL, "protocol", sort=False)
write_page(
    snakemake.output.md,
    "What certified plans cost beside others",
    "The mean cost of `certified`, which always keeps to the actionable set, over that of EXPECT "
    "under each protocol. Means are over the rows for which both have a plan.",
    to_expect.reset_index(),
    "The same for every method. One that misses the target may well be cheaper.",
    ratios,
)

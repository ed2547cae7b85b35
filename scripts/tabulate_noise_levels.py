import pandas as pd
from expect_recourse.paper.tables.pages import write_csv, write_page
from expect_recourse.paper.tables.summary import RUN, summarise
from expect_recourse.paper.workflow.job import log_to

log_to(snakemake.log[0])
scores = pd.concat(map(pd.read_parquet, snakemake.input.scores), ignore_index=True)
keys = [*RUN, "tested_variance"]
rates = summarise(scores, keys)[[*keys, "air", "air_sd"]]
write_csv(snakemake.output.csv, rates)
wide = rates.pivot_table("air", RUN, "tested_variance", sort=False)
write_page(
    snakemake.output.md,
    "Table 1's plans under more noise",
    f"AIR of the same plans, made for σ² = {scores['variance'].iloc[0]:g}, under each variance.",
    wide.rename(columns="σ² = {:g}".format).reset_index(),
)

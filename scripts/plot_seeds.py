import pandas as pd
from expect_recourse.paper.figures import seeds
from expect_recourse.paper.figures.style import save
from expect_recourse.paper.workflow.job import log_to

log_to(snakemake.log[0])
table = pd.read_csv(snakemake.input.table)
save(seeds.draw(table, snakemake.params.max_invalidation), snakemake.output)

import pandas as pd
from expect_recourse.paper.figures import moons
from expect_recourse.paper.figures.style import save
from expect_recourse.paper.workflow.job import log_to

log_to(snakemake.log[0])
tables = {name: pd.read_parquet(snakemake.input[name]) for name in ("points", "grid", "plans")}
save(moons.draw(**tables), snakemake.output)

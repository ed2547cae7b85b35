import pandas as pd
from expect_recourse.io.atomic import atomic_path
from expect_recourse.paper.experiments.problems import Cell
from expect_recourse.paper.experiments.scores import score_plans
from expect_recourse.paper.workflow.job import log_to

log_to(snakemake.log[0])
files, params = snakemake.input, snakemake.params
by_seed = pd.read_parquet(files.plans).groupby("seed", sort=False)
scores = pd.concat(
    score_plans(Cell.load(files.table, model), plans, **params.evaluation, **params.problem)
    for model, (_, plans) in zip(files.models, by_seed, strict=True)
)
names = {key: snakemake.wildcards[key] for key in ("dataset", "model", "method")}
with atomic_path(snakemake.output[0]) as scratch:
    scores.assign(**names).to_parquet(scratch, index=False, compression="zstd")

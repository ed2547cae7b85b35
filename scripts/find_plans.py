import pandas as pd
from expect_recourse.io.atomic import atomic_path
from expect_recourse.paper.experiments.plans import find_plans
from expect_recourse.paper.experiments.problems import Cell
from expect_recourse.paper.workflow.job import log_to
from expect_recourse.paper.workflow.method_sources import load_class

log_to(snakemake.log[0])
files, params = snakemake.input, snakemake.params
method_class = load_class(params.source)
plans = []
for index, seed in enumerate(params.seeds):
    cell = Cell.load(files.table, files.models[index])
    settings = params.settings
    if files.corrections:
        settings = settings | {"correction": method_class.load(files.corrections[index]).correction}
    method = method_class(**settings)
    for point in params.points:
        plans.append(find_plans(method, cell, {"seed": seed, **point}, **params.problem))
with atomic_path(snakemake.output[0]) as scratch:
    pd.concat(plans, ignore_index=True).to_parquet(scratch, compression="zstd")

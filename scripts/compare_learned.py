from pathlib import Path

import pandas as pd
from expect_recourse.methods.certified import Certified
from expect_recourse.methods.learned import Learned
from expect_recourse.paper.experiments.learned import SLACK, compare_searches
from expect_recourse.paper.experiments.problems import Cell
from expect_recourse.paper.tables.pages import write_csv, write_page
from expect_recourse.paper.workflow.job import log_to

log_to(snakemake.log[0])
files, params, tables = snakemake.input, snakemake.params, {}
for index, (dataset, model, immutable) in enumerate(params.cells):
    cell = Cell.load(files.tables[index], files.models[index])
    problem = cell.problem(cell.rejected(), immutable=immutable, seed=params.seed, **params.point)
    learned = Learned(
        **params.learned, correction=Learned.load(files.corrections[index]).correction
    )
    seconds = float(Path(files.seconds[index]).read_text())
    tables[dataset, model] = compare_searches(
        problem, learned, Certified(**params.certified), seconds, params.draws, params.rows
    )
table = pd.concat(tables, names=["dataset", "model"]).droplevel(-1).reset_index()
write_csv(snakemake.output.csv, table)
write_page(
    snakemake.output.md,
    "Learned recourse beside certified's search",
    "Every search on all rejected test rows, before any certificate or repair. `uncorrected` is "
    "`learned` with Theorem 1 alone. The cost ratio is to `certified`'s final plans. Within target "
    f"is the share of rows with an approved plan whose measured rate is at most r + {SLACK}.",
    table.loc[:, :"within_target"],
    "Times are the median of five warm runs, in processor time on one core, and differ from run to "
    f"run. A batch is the same rows repeated to {params.rows:,}. The last column is the number of "
    "rows, in such batches, at which the time saved equals the time spent on training.",
    table.drop(columns=table.loc[:, "ra":"within_target"].columns),
)

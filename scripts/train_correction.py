import time

from expect_recourse.io.atomic import atomic_path
from expect_recourse.methods.learned import Learned
from expect_recourse.paper.experiments.problems import Cell
from expect_recourse.paper.workflow.job import log_to
from expect_recourse.solvers.learned.training import CorrectionTraining

log_to(snakemake.log[0])
params = snakemake.params
cell = Cell.load(snakemake.input.table, snakemake.input.model)
seed = int(snakemake.wildcards.seed)
problem = cell.problem(cell.rejected("train"), seed=seed, **params.point, **params.problem)
start = time.process_time()
learned = Learned.fit(problem, CorrectionTraining(**params.training))
seconds = time.process_time() - start
learned.save(snakemake.output.correction)
with atomic_path(snakemake.output.seconds) as scratch:
    scratch.write_text(f"{seconds}\n")

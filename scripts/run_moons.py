from expect_recourse.io.atomic import atomic_path
from expect_recourse.methods.baselines.wachter import Wachter
from expect_recourse.methods.expect import Expect
from expect_recourse.paper.experiments.moons import run_moons
from expect_recourse.paper.workflow.job import log_to

log_to(snakemake.log[0])
params = snakemake.params
methods = {"wachter": Wachter(**params.wachter), "expect": Expect(**params.expect)}
for name, table in run_moons(methods, **params.experiment).items():
    with atomic_path(snakemake.output[name]) as scratch:
        table.to_parquet(scratch)

from expect_recourse.paper.l2o.settings import SpeedupSettings
from expect_recourse.paper.l2o.speedup import run_speedup
from expect_recourse.paper.tables.pages import write_csv
from expect_recourse.paper.workflow.job import log_to

log_to(snakemake.log[0])
tables = run_speedup(SpeedupSettings(**snakemake.params.settings), snakemake.params.seed)
for name, table in tables._asdict().items():
    write_csv(snakemake.output[name], table)

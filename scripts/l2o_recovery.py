from expect_recourse.paper.l2o.recovery import run_recovery
from expect_recourse.paper.l2o.settings import RecoverySettings
from expect_recourse.paper.tables.pages import write_csv
from expect_recourse.paper.workflow.job import log_to

log_to(snakemake.log[0])
tables = run_recovery(RecoverySettings(**snakemake.params.settings), snakemake.params.seed)
for name, table in tables._asdict().items():
    write_csv(snakemake.output[name], table)

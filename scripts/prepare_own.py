from expect_recourse.paper.data.own_table import read_own_table
from expect_recourse.paper.data.prepared import Prepared
from expect_recourse.paper.workflow.job import log_to

log_to(snakemake.log[0])
features, favourable = read_own_table(snakemake.input.file, **snakemake.params.reading)
Prepared.scale(features, favourable).save(snakemake.output[0])

from pathlib import Path

from expect_recourse.paper.data.datasets import DATASETS
from expect_recourse.paper.data.prepared import Prepared
from expect_recourse.paper.sources import check_raw_file
from expect_recourse.paper.workflow.job import log_to

log_to(snakemake.log[0])
files = [Path(file) for file in snakemake.input.raw]
for file, sha256 in zip(files, snakemake.params.checksums, strict=True):
    check_raw_file(file, sha256)
Prepared.scale(*DATASETS[snakemake.wildcards.dataset](*files)).save(snakemake.output[0])

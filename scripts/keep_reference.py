import shutil
from pathlib import Path

from expect_recourse.io.atomic import atomic_path
from expect_recourse.paper.workflow.job import log_to

log_to(snakemake.log[0])
for file in snakemake.input:
    folder, *rest = Path(file).parts
    with atomic_path(Path(folder, "reference", *rest)) as scratch:
        shutil.copyfile(file, scratch)

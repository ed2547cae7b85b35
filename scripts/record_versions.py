import platform
from importlib.metadata import version

import pandas as pd
from expect_recourse.paper.tables.pages import write_page
from expect_recourse.paper.workflow.job import log_to

PACKAGES = "snakemake torch numpy scipy numba pandas pyarrow scikit-learn matplotlib seaborn"

log_to(snakemake.log[0])
versions = {"python": platform.python_version()} | {
    name: version(name) for name in PACKAGES.split()
}
write_page(
    snakemake.output[0],
    "Versions",
    f"On {platform.system()}, {platform.machine()}. envs/requirements.txt pins every package.",
    pd.DataFrame(versions.items(), columns=["package", "version"]),
)

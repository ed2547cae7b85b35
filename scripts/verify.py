from pathlib import Path

from expect_recourse.paper.tables.verify import differences
from expect_recourse.paper.workflow.job import InputError, log_to

log_to(snakemake.log[0])
settings, faults = snakemake.params.settings, []
for table in snakemake.input.tables:
    name = table.removeprefix("results/")
    if name in settings["skip"]:
        continue
    absolute, relative = (
        settings["looser"].get(name, settings[key]) for key in ("absolute", "relative")
    )
    reference = Path(snakemake.params.reference, name)
    found = list(differences(table, reference, absolute, relative, settings["count"]))
    print(table, "differs" if found else "agrees")
    faults += found
if faults:
    raise InputError("This run differs from results/reference/.\n" + "\n".join(faults))

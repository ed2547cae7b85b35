import pandas as pd
from expect_recourse.paper.experiments.lemmas import lemma1_error, lemma2_breaches
from expect_recourse.paper.experiments.problems import Cell
from expect_recourse.paper.experiments.scores import rows_and_targets
from expect_recourse.paper.tables.pages import write_csv
from expect_recourse.paper.workflow.job import log_to

log_to(snakemake.log[0])
params, checks = snakemake.params, []
deviation = params.variance**0.5
free = {"immutable": [], "actions": "free", "variance": params.variance, "seed": params.seed}
for files in params.cells:
    cell = Cell.load(files["table"], files["weights"])
    plans = pd.concat(map(pd.read_parquet, files["plans"]))
    rows, targets = rows_and_targets(plans[plans["status"] == "found"])
    check = {"dataset": files["dataset"], "model": files["model"], "linear": cell.model.is_linear}
    check["plans"] = len(rows)
    for version, as_printed in (("printed", True), ("corrected", False)):
        problem = cell.problem(rows, **free)
        check[f"lemma2_breaches_{version}"] = lemma2_breaches(
            problem, targets, deviation, as_printed
        )
        if cell.model.is_linear:
            problem = cell.problem(cell.rejected(), **free)
            check[f"lemma1_error_{version}"] = lemma1_error(
                problem, deviation, params.draws, as_printed
            )
    checks.append(check)
write_csv(snakemake.output.csv, pd.DataFrame(checks))

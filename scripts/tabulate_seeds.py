from expect_recourse.paper.tables.intervals import over_seeds
from expect_recourse.paper.tables.pages import with_spreads, write_csv, write_page
from expect_recourse.paper.tables.summary import read_scores
from expect_recourse.paper.workflow.job import log_to

log_to(snakemake.log[0])
table = over_seeds(read_scores(snakemake.input.scores))
write_csv(snakemake.output.csv, table)
shown = with_spreads(table, {name: f"{name}_ci" for name in ("ra", "air", "ac")}, 3)
write_page(
    snakemake.output.md,
    f"The {snakemake.wildcards.protocol} protocol over several seeds",
    "A seed sets the split, the model's training and every draw. Each value is the mean over "
    "seeds, and ± is half the width of its 95% confidence interval (Student's t).",
    shown.drop(columns=["violations_ci", "meets_target_ci"]),
)

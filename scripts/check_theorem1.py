from expect_recourse.paper.tables.pages import write_csv, write_page
from expect_recourse.paper.tables.summary import closed_form_errors, read_scores
from expect_recourse.paper.workflow.job import log_to

log_to(snakemake.log[0])
errors = closed_form_errors(read_scores(snakemake.input.scores))
write_csv(snakemake.output.csv, errors)
write_page(
    snakemake.output.md,
    "Theorem 1 beside the sampled rate",
    "Mean rates, and the absolute difference between them, for Table 1's plans. On a linear model "
    "the difference is the sampling error alone.",
    errors,
)

from expect_recourse.paper.tables.pages import write_csv, write_page
from expect_recourse.paper.tables.summary import POINT, RUN, read_scores, summarise
from expect_recourse.paper.workflow.job import log_to

log_to(snakemake.log[0])
keys = [*RUN, *reversed(POINT)]
scores = read_scores(snakemake.input.scores).sort_values(keys[-2:], kind="stable")
summary = summarise(scores, keys).sort_values(RUN, kind="stable")
write_csv(snakemake.output.csv, summary)
write_page(
    snakemake.output.md,
    snakemake.params.title,
    "Plans in the actionable set, made for each r and σ² and scored under that σ². Of the n "
    "rejected test rows, those with no plan are either proved infeasible or not found.",
    summary[[*keys, "n", "infeasible", "not_found", "air", "ac", "violations", "meets_target"]],
)

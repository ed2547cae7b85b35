from expect_recourse.paper.tables.pages import write_csv
from expect_recourse.paper.tables.summary import rate_boxes, read_scores
from expect_recourse.paper.workflow.job import log_to

log_to(snakemake.log[0])
scores = read_scores(snakemake.input.scores, snakemake.params.variance)
write_csv(snakemake.output.csv, rate_boxes(scores))

from expect_recourse.paper.figures import boxes
from expect_recourse.paper.figures.style import save
from expect_recourse.paper.tables.summary import read_scores
from expect_recourse.paper.workflow.job import log_to

log_to(snakemake.log[0])
scores = read_scores(snakemake.input.scores, snakemake.params.variance)
save(boxes.draw(scores, snakemake.params.on_lime), snakemake.output)

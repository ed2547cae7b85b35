from expect_recourse.paper.figures import meaning
from expect_recourse.paper.figures.style import save
from expect_recourse.paper.workflow.job import log_to

log_to(snakemake.log[0])
save(meaning.draw(), snakemake.output)

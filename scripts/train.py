import json

import torch
from expect_recourse.io.atomic import atomic_path
from expect_recourse.paper.data.prepared import Prepared
from expect_recourse.paper.experiments.training import describe, train
from expect_recourse.paper.workflow.job import log_to

log_to(snakemake.log[0])
table = Prepared.load(snakemake.input.table)
values = torch.tensor(table.values.to_numpy()).contiguous()
favourable = torch.tensor(table.favourable.to_numpy())
trained = train(values, favourable, seed=int(snakemake.wildcards.seed), **snakemake.params.training)
trained.save(snakemake.output.model)
names = {"dataset": snakemake.wildcards.dataset, "model": snakemake.wildcards.model}
with atomic_path(snakemake.output.description) as scratch:
    scratch.write_text(json.dumps(names | describe(trained, values, favourable)) + "\n")

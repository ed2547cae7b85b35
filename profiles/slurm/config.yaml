# snakemake --profile profiles/slurm
# Each rule states its memory and run time. Add your site's settings, for example:
#   default-resources: {slurm_account: mine, slurm_partition: short}
executor: slurm
jobs: 100
# Most jobs take seconds, so the first look at the queue comes sooner than by default.
slurm-init-seconds-before-status-checks: 5
# A shared file system may show a finished job's files late.
latency-wait: 60

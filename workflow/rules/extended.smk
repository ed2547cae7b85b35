rule tabulate_seeds:
    input:
        scores=lambda w: scores(f"{w.protocol}_seeds"),
        code=code("tabulate_seeds"),
    output:
        **table("extended/{protocol}"),
    log:
        "logs/tabulate_seeds/{protocol}.log",
    conda:
        ENVIRONMENT
    resources:
        **HEAVY,
    script:
        "../../scripts/tabulate_seeds.py"


rule plot_seeds:
    input:
        table="results/extended/{protocol}.csv",
        code=code("plot_seeds"),
    output:
        multiext("figures/extended/{protocol}", ".pdf", ".png"),
    log:
        "logs/plot_seeds/{protocol}.log",
    conda:
        ENVIRONMENT
    resources:
        **LIGHT,
    params:
        max_invalidation=CONFIG.recourse.max_invalidation,
    script:
        "../../scripts/plot_seeds.py"


rule tabulate_sweep:
    input:
        scores=scores("sweep"),
        code=code("tabulate_sweep"),
    output:
        **table("extended/sweep"),
    log:
        "logs/tabulate_sweep.log",
    conda:
        ENVIRONMENT
    resources:
        **LIGHT,
    params:
        title="The sweep over r and the noise",
    script:
        "../../scripts/tabulate_sweep.py"


rule plot_sweep:
    input:
        tables=["results/extended/sweep.csv"],
        code=code("plot_tradeoff"),
    output:
        multiext("figures/extended/sweep", ".pdf", ".png"),
    log:
        "logs/plot_sweep.log",
    conda:
        ENVIRONMENT
    resources:
        **LIGHT,
    script:
        "../../scripts/plot_tradeoff.py"

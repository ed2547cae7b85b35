rule tabulate_published:
    input:
        scores=scores("published"),
        code=code("tabulate_methods"),
    output:
        **table("table1"),
        tex="results/table1.tex",
    log:
        "logs/tabulate_published.log",
    conda:
        ENVIRONMENT
    resources:
        **LIGHT,
    params:
        protocol="published",
    script:
        "../../scripts/tabulate_methods.py"


rule compare_with_published:
    input:
        table="results/table1.csv",
        published=os.path.relpath(ROOT / "config/published_table1.csv"),
        code=code("compare_with_published"),
    output:
        **table("table1_vs_published"),
    log:
        "logs/compare_with_published.log",
    conda:
        ENVIRONMENT
    resources:
        **LIGHT,
    script:
        "../../scripts/compare_with_published.py"


rule tabulate_noise_levels:
    input:
        scores=scores("published"),
        code=code("tabulate_noise_levels"),
    output:
        **table("noise_levels"),
    log:
        "logs/tabulate_noise_levels.log",
    conda:
        ENVIRONMENT
    resources:
        **LIGHT,
    script:
        "../../scripts/tabulate_noise_levels.py"


rule tabulate_figure3:
    input:
        scores=FIGURE3_SCORES,
        code=code("tabulate_figure3"),
    output:
        csv="results/figure3.csv",
    log:
        "logs/tabulate_figure3.log",
    conda:
        ENVIRONMENT
    resources:
        **LIGHT,
    params:
        variance=CONFIG.figure3.variance,
    script:
        "../../scripts/tabulate_figure3.py"


rule tabulate_actionable:
    input:
        scores=scores("actionable"),
        code=code("tabulate_methods"),
    output:
        **table("table_actionable"),
        tex="results/table_actionable.tex",
    log:
        "logs/tabulate_actionable.log",
    conda:
        ENVIRONMENT
    resources:
        **LIGHT,
    params:
        protocol="actionable",
    script:
        "../../scripts/tabulate_methods.py"


rule compare_costs:
    input:
        certified=scores("actionable", ["certified"]),
        published=scores(
            "published",
            [m for m in CONFIG.published.methods if m in ("expect", "expect_mc")] or ["expect"],
        ),
        actionable=scores(
            "actionable", [m for m in CONFIG.actionable.methods if m != "certified"] or ["expect"]
        ),
        code=code("compare_costs"),
    output:
        **table("cost_ratio"),
    log:
        "logs/compare_costs.log",
    conda:
        ENVIRONMENT
    resources:
        **LIGHT,
    script:
        "../../scripts/compare_costs.py"


rule tabulate_tradeoff:
    input:
        scores=scores("tradeoff"),
        code=code("tabulate_sweep"),
    output:
        **table("tradeoff"),
    log:
        "logs/tabulate_tradeoff.log",
    conda:
        ENVIRONMENT
    resources:
        **LIGHT,
    params:
        title="Cost against rate",
    script:
        "../../scripts/tabulate_sweep.py"

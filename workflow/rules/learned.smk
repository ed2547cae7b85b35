# On a linear model Theorem 1 is exact, and there is nothing to correct.
NETWORK_CELLS = [(dataset, model) for dataset in CONFIG.datasets for model in CONFIG.networks]


def for_each_network(pattern):
    return [pattern.format(dataset=d, model=m, seed=CONFIG.seed) for d, m in NETWORK_CELLS]


rule train_correction:
    input:
        table=TABLE,
        model=MODEL,
        code=code("train_correction"),
    output:
        correction=CORRECTION,
        seconds="results/corrections/{dataset}/{model}.seed{seed}.seconds",
    log:
        "logs/train_correction/{dataset}/{model}.seed{seed}.log",
    conda:
        ENVIRONMENT
    resources:
        **HEAVY,
    params:
        training=CONFIG.correction,
        point=CONFIG.recourse.model_dump(),
        problem=lambda w: problem_of(w.dataset),
    script:
        "../../scripts/train_correction.py"


rule compare_learned:
    input:
        tables=for_each_network(TABLE),
        models=for_each_network(MODEL),
        corrections=for_each_network(CORRECTION),
        seconds=for_each_network(rules.train_correction.output.seconds),
        code=code("compare_learned"),
    output:
        **table("l2o/learned"),
    log:
        "logs/compare_learned.log",
    conda:
        ENVIRONMENT
    resources:
        **HEAVY,
    params:
        cells=[(d, m, CONFIG.tables[d].immutable) for d, m in NETWORK_CELLS],
        learned=CONFIG.methods.get("learned", {}),
        certified=CONFIG.methods.get("certified", {}),
        point=CONFIG.recourse.model_dump(),
        draws=CONFIG.evaluation.draws,
        rows=CONFIG.timing_rows,
        seed=CONFIG.seed,
    script:
        "../../scripts/compare_learned.py"


rule plot_learned:
    input:
        table=rules.compare_learned.output.csv,
        code=code("plot_learned"),
    output:
        figure("learned", "Learning to optimize"),
    log:
        "logs/plot_learned.log",
    conda:
        ENVIRONMENT
    resources:
        **LIGHT,
    script:
        "../../scripts/plot_learned.py"

rule train:
    input:
        table=TABLE,
        code=code("train"),
    output:
        model=MODEL,
        description="results/models/{dataset}/{model}.seed{seed}.json",
    log:
        "logs/train/{dataset}/{model}.seed{seed}.log",
    conda:
        ENVIRONMENT
    resources:
        **HEAVY,
    params:
        training=lambda w: CONFIG.training_of(w.dataset, w.model),
    script:
        "../../scripts/train.py"


rule tabulate_models:
    input:
        descriptions=expand(
            rules.train.output.description,
            dataset=CONFIG.datasets,
            model=CONFIG.models,
            seed=CONFIG.seed,
        ),
        code=code("tabulate_models"),
    output:
        **table("models"),
    log:
        "logs/tabulate_models.log",
    conda:
        ENVIRONMENT
    resources:
        **LIGHT,
    script:
        "../../scripts/tabulate_models.py"

rule l2o_recovery:
    input:
        code=code("l2o_recovery"),
    output:
        recovery="results/l2o/recovery.csv",
        labels="results/l2o/labels.csv",
        example="results/l2o/example.csv",
    log:
        "logs/l2o_recovery.log",
    conda:
        ENVIRONMENT
    resources:
        **HEAVY,
    params:
        seed=CONFIG.l2o.seed,
        settings=CONFIG.l2o.recovery.model_dump(),
    script:
        "../../scripts/l2o_recovery.py"


rule l2o_speedup:
    input:
        code=code("l2o_speedup"),
    output:
        speedup="results/l2o/speedup.csv",
        iterations="results/l2o/iterations.csv",
        convergence="results/l2o/convergence.csv",
    log:
        "logs/l2o_speedup.log",
    conda:
        ENVIRONMENT
    resources:
        **HEAVY,
    params:
        seed=CONFIG.l2o.seed,
        settings=CONFIG.l2o.speedup.model_dump(mode="json"),
    script:
        "../../scripts/l2o_speedup.py"


rule l2o_plot:
    input:
        **rules.l2o_recovery.output,
        convergence=rules.l2o_speedup.output.convergence,
        code=code("l2o_plot"),
    output:
        recovery=figure("l2o_recovery", "Learning to optimize"),
        labels=figure("l2o_labels", "Learning to optimize"),
        speedup=figure("l2o_speedup", "Learning to optimize"),
    log:
        "logs/l2o_plot.log",
    conda:
        ENVIRONMENT
    resources:
        **LIGHT,
    params:
        snr_db=CONFIG.l2o.speedup.noisy_snr_db,
    script:
        "../../scripts/l2o_plot.py"

# What a scenario's checks and figures read, in the order that `Evidence` takes it.
EVIDENCE = {
    name: [f"{RESULTS}/{name}/{kind}.nc" for kind in ("estimates", "covariance")]
    + [f"{RESULTS}/{name}/probes.nc"] * bool(PLAN.probes[name])
    for name in DESIGNS
}


rule probe:
    output:
        probes=f"{RESULTS}/{{scenario}}/probes/{{recipe}}.nc",
    log:
        f"{LOGS}/{{scenario}}/probe/{{recipe}}.log",
    priority: 6  # the longest jobs
    conda:
        ENVIRONMENT
    resources:
        mem_mb=lambda wildcards: costs.of_probes(DESIGNS[wildcards.scenario]).megabytes,
        runtime=lambda wildcards: costs.of_probes(DESIGNS[wildcards.scenario]).minutes,
        effort=lambda wildcards: costs.of_probes(DESIGNS[wildcards.scenario]).effort,
        processors=1,
    params:
        design=lambda wildcards: STORE.probed(wildcards).to_json(),
        names=lambda wildcards: PLAN.probes[wildcards.scenario],
    run:
        launch(**locals())


rule show_probes:
    input:
        stored=lambda wildcards: STORE.probes(wildcards.scenario),
        since=STAMPS.scenario,
    output:
        probes=f"{RESULTS}/{{scenario}}/probes.nc",
    log:
        f"{LOGS}/{{scenario}}/show_probes.log",
    localrule: True
    conda:
        ENVIRONMENT
    params:
        code=STORE.code("show_probes"),
    run:
        launch(**locals())


rule judge:
    input:
        evidence=lambda wildcards: EVIDENCE[wildcards.scenario],
        since=STAMPS.scenario,
    output:
        checks=f"{RESULTS}/{{scenario}}/checks.csv",
    log:
        f"{LOGS}/{{scenario}}/judge.log",
    priority: 1
    conda:
        ENVIRONMENT
    resources:
        mem_mb=lambda wildcards: costs.of_estimates(DESIGNS[wildcards.scenario]).megabytes,
        runtime=lambda wildcards: costs.of_estimates(DESIGNS[wildcards.scenario]).minutes,
        effort=lambda wildcards: costs.of_estimates(DESIGNS[wildcards.scenario]).effort,
        processors=1,
    params:
        code=STORE.code("judge"),
    run:
        launch(**locals())


rule verdicts:
    input:
        scenarios=expand(rules.judge.output.checks, scenario=DESIGNS),
        since=STAMPS.study,
    output:
        checks=f"{REPORTS}/checks.csv",
        verdicts=report(
            f"{REPORTS}/verdicts.csv", caption="../captions/verdicts.rst", category="Verdicts"
        ),
    log:
        f"{LOGS}/verdicts.log",
    conda:
        ENVIRONMENT
    resources:
        mem_mb=1000,
        runtime=10,
        effort=3000,
        processors=1,
    params:
        seed=PLAN.settings["seed"],
        code=STORE.code("verdicts"),
    run:
        launch(**locals())

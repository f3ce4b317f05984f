# What a scenario's checks and figures read, in the order that `Evidence` takes it.
EVIDENCE = {
    name: [f"{RESULTS}/{name}/{kind}.nc" for kind in ("estimates", "covariance")]
    + [f"{RESULTS}/{name}/probes.nc"] * bool(probes_of(design))
    for name, design in DESIGNS.items()
}


rule probe:
    input:
        marker=ancient(MARKERS.of(f"{RESULTS}/{{scenario}}/probes.nc")),
    output:
        f"{RESULTS}/{{scenario}}/probes.nc",
    log:
        f"{LOGS}/{{scenario}}/probe.log",
    conda:
        ENVIRONMENT
    resources:
        mem_mb=lambda wildcards: PLAN.probe_cost(wildcards.scenario).megabytes,
        runtime=lambda wildcards: PLAN.probe_cost(wildcards.scenario).minutes,
        processors=1,
    params:
        design=lambda wildcards: DESIGNS[wildcards.scenario].for_probes().to_json(),
        probes=lambda wildcards: probes_of(DESIGNS[wildcards.scenario]),
    shell:
        '"$PYTHON" "$SCRIPTS/probe.py" {params.design:q} {output} {params.probes} 2> {log}'


rule judge:
    input:
        evidence=lambda wildcards: EVIDENCE[wildcards.scenario],
        marker=ancient(MARKERS.of(f"{RESULTS}/{{scenario}}/checks.csv")),
    output:
        f"{RESULTS}/{{scenario}}/checks.csv",
    log:
        f"{LOGS}/{{scenario}}/judge.log",
    conda:
        ENVIRONMENT
    resources:
        mem_mb=lambda wildcards: PLAN.cost(**wildcards).megabytes,
        runtime=lambda wildcards: PLAN.cost(**wildcards).minutes,
    shell:
        '"$PYTHON" "$SCRIPTS/judge.py" {output} {input.evidence} 2> {log}'


rule verdicts:
    input:
        checks=expand(rules.judge.output, scenario=DESIGNS),
        marker=ancient(MARKERS.of(f"{REPORTS}/verdicts.csv")),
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
        runtime=5,
    params:
        seed=PLAN.settings["seed"],
    shell:
        '"$PYTHON" "$SCRIPTS/verdicts.py" {params.seed} {output} {input.checks} 2> {log}'

# Priorities make the stages come in waves, so that a few workers serve each. Fits come before
# simulations, so that matrices are deleted before more are drawn.
CHUNK = "{size}/{recipe}/{start}-{stop}"


rule simulate:
    output:
        matrices=temp(f"{RESULTS}/{{scenario}}/matrices/{CHUNK}.nc"),
    log:
        f"{LOGS}/{{scenario}}/simulate/{CHUNK}.log",
    priority: 4
    conda:
        ENVIRONMENT
    resources:
        mem_mb=lambda wildcards: costs.of_simulation(*STORE.chunk(wildcards)).megabytes,
        runtime=lambda wildcards: costs.of_simulation(*STORE.chunk(wildcards)).minutes,
        effort=lambda wildcards: costs.of_simulation(*STORE.chunk(wildcards)).effort,
        processors=1,
    params:
        design=lambda wildcards: STORE.cell(wildcards).to_json(),
        start="{start}",
        stop="{stop}",
    run:
        launch(**locals())


rule fit:
    input:
        matrices=ancient(rules.simulate.output.matrices),
    output:
        fits=f"{RESULTS}/{{scenario}}/fits/{CHUNK}.nc",
    log:
        f"{LOGS}/{{scenario}}/fit/{CHUNK}.log",
    priority: 5
    conda:
        ENVIRONMENT
    resources:
        mem_mb=lambda wildcards: costs.of_chunk(*STORE.chunk(wildcards)).megabytes,
        runtime=lambda wildcards: costs.of_chunk(*STORE.chunk(wildcards)).minutes,
        effort=lambda wildcards: costs.of_chunk(*STORE.chunk(wildcards)).effort,
        processors=1,
    params:
        design=lambda wildcards: STORE.cell(wildcards).to_json(),
    run:
        launch(**locals())


rule align:
    input:
        fits=STORE.chunks,
        since=STAMPS.scenario,
    output:
        estimates=f"{RESULTS}/{{scenario}}/estimates.nc",
    log:
        f"{LOGS}/{{scenario}}/align.log",
    priority: 3
    conda:
        ENVIRONMENT
    resources:
        mem_mb=lambda wildcards: costs.of_estimates(DESIGNS[wildcards.scenario]).megabytes,
        runtime=lambda wildcards: costs.of_estimates(DESIGNS[wildcards.scenario]).minutes,
        effort=lambda wildcards: costs.of_estimates(DESIGNS[wildcards.scenario]).effort,
        processors=1,
    params:
        design=lambda wildcards: DESIGNS[wildcards.scenario].to_json(),
        code=STORE.code("align"),
    run:
        launch(**locals())


rule covariance:
    input:
        estimates=rules.align.output.estimates,
        since=STAMPS.scenario,
    output:
        covariance=f"{RESULTS}/{{scenario}}/covariance.nc",
    log:
        f"{LOGS}/{{scenario}}/covariance.log",
    priority: 2
    conda:
        ENVIRONMENT
    resources:
        mem_mb=lambda wildcards: costs.of_estimates(DESIGNS[wildcards.scenario]).megabytes,
        runtime=lambda wildcards: costs.of_estimates(DESIGNS[wildcards.scenario]).minutes,
        effort=lambda wildcards: costs.of_estimates(DESIGNS[wildcards.scenario]).effort,
        processors=1,
    params:
        code=STORE.code("covariance"),
    run:
        launch(**locals())


rule stack:
    input:
        parts=lambda wildcards: [
            f"{RESULTS}/{design.name}/{wildcards.kind}.nc"
            for design in PLAN.sweeps[wildcards.scenario]
        ],
        since=STAMPS.scenario,
    output:
        stacked=f"{RESULTS}/{{scenario}}/{{kind}}.nc",
    log:
        f"{LOGS}/{{scenario}}/stack_{{kind}}.log",
    wildcard_constraints:
        scenario=any_of(PLAN.sweeps),
        kind="estimates|covariance",
    conda:
        ENVIRONMENT
    resources:
        mem_mb=1000,
        runtime=20,
        effort=500,
        processors=1,
    params:
        given=lambda wildcards: [design.name for design in PLAN.sweeps[wildcards.scenario]],
        code=STORE.code("stack"),
    run:
        launch(**locals())

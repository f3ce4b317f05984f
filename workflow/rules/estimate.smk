CHUNK = "{n}x{d}/{recipe}/{start}-{stop}"


rule simulate:
    output:
        temp(f"{RESULTS}/{{scenario}}/matrices/{CHUNK}.nc"),
    log:
        f"{LOGS}/{{scenario}}/simulate/{CHUNK}.log",
    conda:
        ENVIRONMENT
    resources:
        mem_mb=lambda wildcards: PLAN.cost(**wildcards).megabytes,
        runtime=lambda wildcards: PLAN.cost(**wildcards).minutes,
        processors=1,
    params:
        design=lambda wildcards: PLAN.chunk_job(**wildcards),
    shell:
        '"$PYTHON" "$SCRIPTS/simulate.py" {params.design:q} {wildcards.start} {wildcards.stop}'
        " {output} 2> {log}"


rule fit:
    input:
        rules.simulate.output,
    output:
        f"{RESULTS}/{{scenario}}/fits/{CHUNK}.nc",
    log:
        f"{LOGS}/{{scenario}}/fit/{CHUNK}.log",
    priority: 1  # Matrices are fitted and deleted before more are simulated.
    conda:
        ENVIRONMENT
    resources:
        mem_mb=lambda wildcards: PLAN.cost(**wildcards).megabytes,
        runtime=lambda wildcards: PLAN.cost(**wildcards).minutes,
        processors=1,
    params:
        design=lambda wildcards: PLAN.chunk_job(**wildcards),
    shell:
        '"$PYTHON" "$SCRIPTS/fit.py" {params.design:q} {input} {output} 2> {log}'


rule align:
    input:
        fits=lambda wildcards: PLAN.chunks(wildcards.scenario),
        marker=ancient(MARKERS.of(f"{RESULTS}/{{scenario}}/estimates.nc")),
    output:
        f"{RESULTS}/{{scenario}}/estimates.nc",
    log:
        f"{LOGS}/{{scenario}}/align.log",
    conda:
        ENVIRONMENT
    resources:
        mem_mb=lambda wildcards: PLAN.cost(**wildcards).megabytes,
        runtime=lambda wildcards: PLAN.cost(**wildcards).minutes,
    params:
        design=lambda wildcards: DESIGNS[wildcards.scenario].to_json(),
    shell:
        '"$PYTHON" "$SCRIPTS/align.py" {params.design:q} {output} {input.fits} 2> {log}'


rule covariance:
    input:
        estimates=rules.align.output,
        marker=ancient(MARKERS.of(f"{RESULTS}/{{scenario}}/covariance.nc")),
    output:
        f"{RESULTS}/{{scenario}}/covariance.nc",
    log:
        f"{LOGS}/{{scenario}}/covariance.log",
    conda:
        ENVIRONMENT
    resources:
        mem_mb=lambda wildcards: PLAN.cost(**wildcards).megabytes,
        runtime=lambda wildcards: PLAN.cost(**wildcards).minutes,
    shell:
        '"$PYTHON" "$SCRIPTS/covariance.py" {input.estimates} {output} 2> {log}'

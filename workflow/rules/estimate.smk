CHUNK = "{n}x{d}/{start}-{stop}"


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
    params:
        design=lambda wildcards: PLAN.job(**wildcards),
        code=planning.fingerprint("simulate"),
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
    params:
        design=lambda wildcards: PLAN.job(**wildcards),
        code=planning.fingerprint("fit"),
    shell:
        '"$PYTHON" "$SCRIPTS/fit.py" {params.design:q} {input} {output} 2> {log}'


rule align:
    input:
        lambda wildcards: PLAN.chunks(wildcards.scenario),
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
        design=lambda wildcards: PLAN.job(**wildcards),
        code=planning.fingerprint("align"),
    shell:
        '"$PYTHON" "$SCRIPTS/align.py" {params.design:q} {output} {input} 2> {log}'


rule covariance:
    input:
        rules.align.output,
    output:
        f"{RESULTS}/{{scenario}}/covariance.nc",
    log:
        f"{LOGS}/{{scenario}}/covariance.log",
    conda:
        ENVIRONMENT
    resources:
        mem_mb=lambda wildcards: PLAN.cost(**wildcards).megabytes,
        runtime=lambda wildcards: PLAN.cost(**wildcards).minutes,
    params:
        code=planning.fingerprint("covariance"),
    shell:
        '"$PYTHON" "$SCRIPTS/covariance.py" {input} {output} 2> {log}'

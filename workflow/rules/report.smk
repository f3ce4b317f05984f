TOPICS = sorted(path.stem for path in (planning.PACKAGE / "report/figures").glob("[a-z]*.py"))
REFERENCE = HOME / "reports" / "reference" / "verdicts.csv"
DATASETS = PLAN.settings["datasets"]


rule draw:
    input:
        checks=rules.verdicts.output.checks,
        evidence=[path for paths in EVIDENCE.values() for path in paths],
    output:
        report(
            directory(f"{REPORTS}/figures/{{topic}}"),
            patterns=["{figure}.png"],
            caption="../captions/figure.rst",
            category="Figures",
            subcategory="{topic}",
        ),
    log:
        f"{LOGS}/draw/{{topic}}.log",
    conda:
        ENVIRONMENT
    resources:
        mem_mb=max([PLAN.cost(name).megabytes for name in DESIGNS], default=1000),
        runtime=10 + len(DESIGNS),
    params:
        code=planning.fingerprint("report"),
    shell:
        '"$PYTHON" "$SCRIPTS/draw.py" {wildcards.topic} {output} {input} 2> {log}'


rule fit_dataset:
    input:
        lambda wildcards: DATASETS[wildcards.dataset]["path"],
    output:
        expand(
            REPORTS + "/datasets/{{dataset}}/{file}",
            file=["report.html", "rows.csv", "columns.csv", "blocks.csv", "fit.nc"],
        ),
    log:
        f"{LOGS}/datasets/{{dataset}}.log",
    conda:
        ENVIRONMENT
    resources:
        mem_mb=lambda wildcards, input: 1000 + int(20 * input.size_mb),
        runtime=lambda wildcards, input: 10 + int(input.size_mb),
    params:
        request=lambda wildcards: PLAN.dataset_job(wildcards.dataset),
        code=planning.fingerprint("table"),
    shell:
        '"$PYTHON" "$SCRIPTS/fit_dataset.py" {params.request:q} {output[0]} > {log} 2>&1'


rule write_pages:
    input:
        checks=rules.verdicts.output.checks,
        figures=expand(rules.draw.output, topic=TOPICS if DESIGNS else []),
        datasets=expand(rules.fit_dataset.output[0], dataset=DATASETS),
        reference=[REFERENCE] if PLAN.name == "default" and REFERENCE.exists() else [],
    output:
        front=f"{REPORTS}/index.html",
        statements=directory(f"{REPORTS}/statements"),
        scenarios=directory(f"{REPORTS}/scenarios"),
    log:
        f"{LOGS}/write_pages.log",
    conda:
        ENVIRONMENT
    resources:
        mem_mb=max([PLAN.cost(name).megabytes for name in DESIGNS], default=1000),
        runtime=10,
    params:
        study=PLAN.name,
        code=planning.fingerprint("report"),
    shell:
        '"$PYTHON" "$SCRIPTS/write_pages.py" {params.study} {input.reference:q} 2> {log}'

TOPICS = sorted(path.stem for path in (PACKAGE / "study/report/figures").glob("[a-z]*.py"))
REFERENCE = HOME / "reports" / "reference" / "verdicts.csv"
DATASETS = PLAN.settings["datasets"]
TABLE_MB = {name: Path(table["path"]).stat().st_size / 1e6 for name, table in DATASETS.items()}


rule draw:
    input:
        checks=rules.verdicts.output.checks,
        evidence=[path for paths in EVIDENCE.values() for path in paths],
        marker=ancient(MARKERS.of(f"{REPORTS}/figures")),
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
    shell:
        # Drawn aside and then moved, so that a killed job leaves no half of a topic.
        'rm -rf {output}.draft; "$PYTHON" "$SCRIPTS/draw.py" {wildcards.topic} {output}.draft'
        " {input.checks} {input.evidence} 2> {log}; mv {output}.draft {output}"


rule fit_dataset:
    input:
        table=lambda wildcards: ancient(DATASETS[wildcards.dataset]["path"]),
        marker=ancient(MARKERS.of(f"{REPORTS}/datasets/{{dataset}}")),
    output:
        page=f"{REPORTS}/datasets/{{dataset}}/report.html",
        files=[
            f"{REPORTS}/datasets/{{dataset}}/{file}"
            for file in ("rows.csv", "columns.csv", "blocks.csv", "fit.nc")
        ],
    log:
        f"{LOGS}/datasets/{{dataset}}.log",
    conda:
        ENVIRONMENT
    resources:
        mem_mb=lambda wildcards: 1000 + int(20 * TABLE_MB[wildcards.dataset]),
        runtime=lambda wildcards: 10 + int(TABLE_MB[wildcards.dataset]),
    params:
        request=lambda wildcards: PLAN.dataset_job(wildcards.dataset),
    shell:
        '"$PYTHON" "$SCRIPTS/fit_dataset.py" {params.request:q} {output.page} > {log} 2>&1'


rule write_pages:
    input:
        checks=rules.verdicts.output.checks,
        figures=expand(rules.draw.output, topic=TOPICS if DESIGNS else []),
        datasets=expand(rules.fit_dataset.output.page, dataset=DATASETS),
        reference=[REFERENCE] if PLAN.name == "default" and REFERENCE.exists() else [],
        marker=ancient(MARKERS.of(f"{REPORTS}/index.html")),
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
    shell:
        '"$PYTHON" "$SCRIPTS/write_pages.py" {params.study} {input.reference:q} 2> {log}'

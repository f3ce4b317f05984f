from lbmlib.study.recipes import PACKAGE, recipe

TOPICS = sorted(path.stem for path in (PACKAGE / "study/report/figures").glob("[a-z]*.py"))
REFERENCE = HOME / "reports" / "reference" / "verdicts.csv"
REPORT_MB = max([costs.of_estimates(design).megabytes for design in DESIGNS.values()], default=1000)
TABLE_COSTS = {name: costs.of_tables(STORE.tables(name)) for name in PLAN.datasets}


rule draw:
    input:
        checks=rules.verdicts.output.checks,
        evidence=[path for paths in EVIDENCE.values() for path in paths],
        since=STAMPS.study,
    output:
        figures=report(
            directory(f"{WORK}/figures/{{topic}}"),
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
        mem_mb=REPORT_MB,
        runtime=10 + len(DESIGNS),
        effort=2000 + 500 * len(DESIGNS),
        processors=1,
    params:
        topic="{topic}",
        code=lambda wildcards: STORE.code("draw", wildcards.topic),
    run:
        launch(**locals())


rule fit_dataset:
    input:
        given=lambda wildcards: ancient(STORE.tables(wildcards.dataset)),
    output:
        page=f"{RESULTS}/datasets/{{dataset}}/{{recipe}}/report.html",
    log:
        f"{LOGS}/datasets/{{dataset}}/{{recipe}}.log",
    priority: 6
    conda:
        ENVIRONMENT
    resources:
        mem_mb=lambda wildcards: TABLE_COSTS[wildcards.dataset].megabytes,
        runtime=lambda wildcards: TABLE_COSTS[wildcards.dataset].minutes,
        effort=lambda wildcards: TABLE_COSTS[wildcards.dataset].effort,
        processors=1,
    params:
        request=STORE.request,
    run:
        launch(**locals())


rule show_dataset:
    input:
        stored=lambda wildcards: STORE.dataset(wildcards.dataset) / "report.html",
        since=STAMPS.dataset,
    output:
        page=f"{REPORTS}/datasets/{{dataset}}/report.html",
    log:
        f"{LOGS}/datasets/{{dataset}}/show.log",
    localrule: True
    conda:
        ENVIRONMENT
    params:
        code=STORE.code("show_dataset"),
    run:
        launch(**locals())


rule write_pages:
    input:
        tables=list(rules.verdicts.output),
        figures=expand(rules.draw.output.figures, topic=TOPICS if DESIGNS else []),
        reference=[REFERENCE] if PLAN.name == "default" and REFERENCE.exists() else [],
        given=expand(rules.show_dataset.output.page, dataset=PLAN.datasets),
        since=STAMPS.report,
    output:
        front=f"{REPORTS}/index.html",
    log:
        f"{LOGS}/write_pages.log",
    conda:
        ENVIRONMENT
    resources:
        mem_mb=REPORT_MB,
        runtime=10,
        effort=2000 + 100 * len(DESIGNS),
        processors=1,
    params:
        study=PLAN.name,
        given=recipe(PLAN.to_json()),
        code=STORE.code("write_pages"),
    run:
        launch(**locals())

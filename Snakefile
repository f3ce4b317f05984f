# simulate -> fit -> align -> covariance -> verdicts -> report, for the study in the config.
#
# Each rule runs the script of its name in workflow/scripts. Fits are filed under their recipe, and
# kept. What follows from them is rerun by Snakemake when its inputs or params change, and among
# its params is `code`, a digest of all that its script imports.

from pathlib import Path

from lbmlib.study.config import costs
from lbmlib.study.running.run import Run, any_of

HOME = Path(workflow.basedir)
RUN = Run.or_exit(workflow, logger)
PLAN, STORE, STAMPS, DESIGNS = RUN.plan, RUN.store, RUN.stamps, RUN.plan.designs
RESULTS, REPORTS, LOGS, WORK = PLAN.results, PLAN.reports, PLAN.logs, PLAN.work
ENVIRONMENT, launch = RUN.environment, RUN.launcher


report: "workflow/captions/workflow.rst"


wildcard_constraints:
    scenario=any_of(DESIGNS),
    dataset=r"[\w-]+",
    size=r"\d+x\d+",
    start=r"\d+",
    stop=r"\d+",
    recipe=r"[0-9a-f]+",


rule all:
    input:
        f"{REPORTS}/index.html",
        f"{REPORTS}/verdicts.csv",
        expand(
            f"{RESULTS}/{{name}}/{{kind}}.nc",
            name=[*DESIGNS, *PLAN.sweeps],
            kind=["estimates", "covariance"],
        ),
        expand(f"{REPORTS}/datasets/{{name}}/report.html", name=PLAN.datasets),


include: "workflow/rules/estimate.smk"
include: "workflow/rules/judge.smk"
include: "workflow/rules/report.smk"


onstart:
    RUN.begin()


onsuccess:
    RUN.succeed()


onerror:
    RUN.fail(log)

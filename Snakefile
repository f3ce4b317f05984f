# simulate -> fit -> align -> covariance -> verdicts -> report, for the study in the config.

import os
import shlex
import shutil
import sys
from pathlib import Path

from snakemake.exceptions import WorkflowError

from lbmlib.study.claims.registry import probes_of, statements
from lbmlib.study.plan import load_plan
from lbmlib.study.recipes import PACKAGE, Markers

HOME = Path(workflow.basedir)
try:
    PLAN = load_plan(
        config, workflow.overwrite_configfiles, HOME / "config" / "config.yaml", statements()
    )
    MARKERS = Markers(PLAN.recipes(probes_of))
except ValueError as error:
    raise WorkflowError(f"The config is refused.\n{error}") from None

DESIGNS = PLAN.designs
RESULTS, REPORTS, LOGS = (f"{folder}/{PLAN.name}" for folder in ("results", "reports", "logs"))
ENVIRONMENT = str(HOME / "environment.yml")

# More busy jobs than processors only evict each other's caches. A cluster sets its own limit.
if workflow.resource_settings.nodes is None:
    workflow.register_resource("processors", os.cpu_count())

# Stages run as plain commands: `script:` would import Snakemake again in every job.
shell.prefix(
    f"set -euo pipefail; PYTHON={shlex.quote(sys.executable)}; "
    f"export LBMLIB_RESULTS={RESULTS}; SCRIPTS={shlex.quote(str(HOME / 'workflow' / 'scripts'))}; "
)


report: "workflow/captions/workflow.rst"


wildcard_constraints:
    scenario=r"[\w-]+",
    n=r"\d+",
    d=r"\d+",
    start=r"\d+",
    stop=r"\d+",
    recipe=r"[0-9a-f]+",


rule all:
    input:
        f"{REPORTS}/index.html",
        f"{REPORTS}/verdicts.csv",
        [f"{RESULTS}/{name}/{kind}.nc" for name in DESIGNS for kind in ("estimates", "covariance")],
        ancient(list(MARKERS.paths.values())),


include: "workflow/rules/retire.smk"
include: "workflow/rules/estimate.smk"
include: "workflow/rules/judge.smk"
include: "workflow/rules/report.smk"


onstart:
    PLAN.begin()


onerror:
    # A full disk has no room for the log that would say so.
    logger.error(
        f"Space left on this disk: {shutil.disk_usage('.').free // 10**6:,} MB. If a failed job's "
        "log is empty, the disk was full or the job was killed. The same command resumes the run."
    )

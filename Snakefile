"""simulate -> fit -> align -> covariance -> verdicts -> report, for the study in the config."""

import shlex
import sys
from pathlib import Path

from snakemake.exceptions import WorkflowError

from lbmlib.claims.registry import probes_of, statements
from lbmlib.study import plan as planning

HOME = Path(workflow.basedir)
try:
    PLAN = planning.load_plan(
        config, workflow.overwrite_configfiles, HOME / "config" / "config.yaml", statements()
    )
except ValueError as error:
    raise WorkflowError(f"The config is refused.\n{error}") from None

DESIGNS = PLAN.designs
RESULTS, REPORTS, LOGS = (f"{folder}/{PLAN.name}" for folder in ("results", "reports", "logs"))
ENVIRONMENT = str(HOME / "environment.yml")

# Stages run as plain commands: `script:` would import Snakemake again in every job.
shell.prefix(
    f"set -euo pipefail; PYTHON={shlex.quote(sys.executable)}; "
    f"SCRIPTS={shlex.quote(str(HOME / 'workflow' / 'scripts'))}; "
)


report: "workflow/captions/workflow.rst"


wildcard_constraints:
    scenario=r"[\w-]+",
    n=r"\d+",
    d=r"\d+",
    start=r"\d+",
    stop=r"\d+",


rule all:
    input:
        f"{REPORTS}/index.html",


include: "workflow/rules/estimate.smk"
include: "workflow/rules/judge.smk"
include: "workflow/rules/report.smk"


onstart:
    PLAN.begin()

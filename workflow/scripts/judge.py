"""Runs every check that applies to a scenario."""

import sys

from lbmlib.claims.registry import judge_scenario
from lbmlib.files import write_text
from lbmlib.study.evidence import Evidence
from lbmlib.study.storage import open_result

output, *results = sys.argv[1:]
checks = judge_scenario(Evidence(*map(open_result, results)))
write_text(output, checks.to_csv(index=False))

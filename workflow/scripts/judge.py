"""Runs every check that applies to a scenario."""

import sys

from lbmlib.io.files import write_text
from lbmlib.io.netcdf import open_result
from lbmlib.study.claims.registry import judge_scenario
from lbmlib.study.evidence import Evidence

output, *results = sys.argv[1:]
checks = judge_scenario(Evidence(*map(open_result, results)))
write_text(output, checks.to_csv(index=False))

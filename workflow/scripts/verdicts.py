"""Gathers every check, and writes the table of verdicts."""

import sys

from lbmlib.io.files import write_text
from lbmlib.study.claims.registry import VERDICT_COLUMNS, at_largest_size, gather_checks

seed, checks_file, verdicts_file, *scenario_files = sys.argv[1:]
checks = gather_checks(scenario_files, int(seed))
verdicts = at_largest_size(checks)[VERDICT_COLUMNS]
write_text(checks_file, checks.to_csv(index=False))
write_text(verdicts_file, verdicts.to_csv(index=False, float_format="%.6g"))

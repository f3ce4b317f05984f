"""Writes the report's pages around its figures."""

import sys
from pathlib import Path

from lbmlib.study.report.pages import write_pages

study, *reference = sys.argv[1:]
write_pages(Path("results", study), Path("reports", study), *map(Path, reference))

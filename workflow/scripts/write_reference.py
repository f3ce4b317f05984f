"""Records the default study's results in reports/reference."""

from pathlib import Path

from lbmlib.study.report.reference import write_reference

write_reference(Path("results/default"), Path("reports/default"), Path("reports/reference"))

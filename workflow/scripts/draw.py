"""Draws the figures of one topic."""

import sys
from pathlib import Path

from lbmlib.study.claims.registry import read_checks
from lbmlib.study.report.figures import draw_topic

topic, output, checks, *results = sys.argv[1:]
scenarios = dict.fromkeys(Path(path).parent for path in results)
draw_topic(topic, read_checks(checks), list(scenarios), Path(output))

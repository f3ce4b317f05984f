"""Draws the figures of one topic."""

from pathlib import Path

from lbmlib.io.owned import drafting
from lbmlib.study.claims.registry import read_checks
from lbmlib.study.report.figures import draw_topic
from lbmlib.study.running.script import call


def main(topic: str, checks: Path, evidence: list[Path], figures: Path) -> None:
    scenarios = list(dict.fromkeys(path.parent for path in evidence))
    with drafting(figures.parent) as draft:
        draw_topic(topic, read_checks(checks), scenarios, draft / topic)
        (draft / topic).rename(figures)


call(main)

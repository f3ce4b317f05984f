"""The study's figures. Each module is a topic, drawn by one job.

A topic lists PLOTS, each made for every scenario that it suits, or defines `charts` itself.
"""

import json
from collections.abc import Iterator, Sequence
from importlib import import_module
from pathlib import Path

import pandas as pd

from lbmlib.display.drawing import save
from lbmlib.study.evidence import Evidence
from lbmlib.study.report.plots import Placed, Plot


def _of_scenarios(
    plots: Sequence[Plot], checks: pd.DataFrame, scenarios: Sequence[Path]
) -> Iterator[Placed]:
    for evidence in map(Evidence.read, scenarios):
        scenario = evidence.design.name
        tested = set(checks.statement[checks.scenario == scenario])
        for plot in plots:
            if plot.suits(evidence):
                chart = plot.chart(evidence)
                yield Placed(
                    name=f"{scenario}.{plot.chart.__name__}",
                    chart=chart._replace(title=f"{chart.title} (scenario {scenario})"),
                    statements=sorted(tested.intersection(plot.statements)),
                    scenario=scenario,
                )


def charts_of(topic: str, checks: pd.DataFrame, scenarios: Sequence[Path]) -> Iterator[Placed]:
    """The topic's charts, without the panels that would show only zeros."""
    module = import_module(f"{__name__}.{topic}")
    if hasattr(module, "charts"):
        found = module.charts(checks, scenarios)
    else:
        found = _of_scenarios(module.PLOTS, checks, scenarios)
    for placed in found:
        if panels := [panel for panel in placed.chart.panels if not panel.is_blank]:
            yield placed._replace(chart=placed.chart._replace(panels=panels))


def draw_topic(topic: str, checks: pd.DataFrame, scenarios: Sequence[Path], folder: Path) -> None:
    """Writes the topic's figures, and an index that tells the pages where each belongs."""
    folder.mkdir(parents=True, exist_ok=True)
    index = []
    for placed in charts_of(topic, checks, scenarios):
        entry = placed._asdict()
        chart = entry.pop("chart")
        save(chart, folder / placed.name)
        stem = f"figures/{topic}/{placed.name}"
        index.append(entry | {"stem": stem, "title": chart.title, "caption": chart.caption})
    (folder / "index.json").write_text(json.dumps(index), encoding="utf-8")

"""The study's figures. Each module is a topic, drawn by one job.

A topic lists PLOTS, each drawn for every scenario that it suits, or defines `draw_checks`.
"""

import json
from collections.abc import Callable, Iterator, Sequence
from importlib import import_module
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from lbmlib.arrays import Array
from lbmlib.display.style import styled
from lbmlib.study.claims.registry import tested_in
from lbmlib.study.evidence import Evidence
from lbmlib.study.verdicts import Band

Drawn = tuple[Figure, dict[str, Any]]


class Plot(NamedTuple):
    draw: Callable[[Evidence], Figure]
    statements: tuple[str, ...]  # drawn for a scenario that tests any of them
    caption: str
    suits: Callable[[Evidence], bool] = lambda evidence: not evidence.design.grid


def _plots(
    plots: Sequence[Plot], scenarios: Sequence[Path], checks: pd.DataFrame
) -> Iterator[Drawn]:
    for evidence in map(Evidence.read, scenarios):
        name = evidence.design.name
        tested = {s.id for s in tested_in(evidence.design)} & {
            *checks.statement[checks.scenario == name]
        }
        for plot in plots:
            if (ids := sorted(tested.intersection(plot.statements))) and plot.suits(evidence):
                entry = {
                    "name": f"{name}.{plot.draw.__name__}",
                    "scenario": name,
                    "statements": ids,
                }
                yield plot.draw(evidence), entry | {"caption": plot.caption}


@styled
def draw_topic(topic: str, checks: pd.DataFrame, scenarios: Sequence[Path], folder: Path) -> None:
    """Writes the topic's figures, and an index that tells the pages where each belongs."""
    module = import_module(f"{__name__}.{topic}")
    drawn = _plots(module.PLOTS, scenarios, checks) if module.PLOTS else module.draw_checks(checks)
    folder.mkdir(parents=True, exist_ok=True)
    index = []
    for figure, entry in drawn:
        figure.savefig(folder / f"{entry['name']}.png", pil_kwargs={"compress_level": 3})
        index.append(entry | {"file": f"figures/{topic}/{entry['name']}.png"})
    (folder / "index.json").write_text(json.dumps(index), encoding="utf-8")


def size_axis(axes: Any, evidence: Evidence) -> Array:
    """Labels the x axis with the path's sizes, and returns their positions."""
    positions = np.arange(len(evidence.sizes))
    axes.set_xticks(positions, [f"{n}×{d}" for n, d in evidence.sizes])
    axes.set(xlabel="size, n × d", xlim=(-0.4, len(positions) - 0.6))
    return positions


def bars(axes: Any, positions: Array, band: Band, label: str, index: int) -> None:
    """A band as joined points, marked and nudged by its index so that none hides another."""
    lengths = np.abs([band.estimate - band.low, band.high - band.estimate])
    axes.errorbar(
        positions + 0.04 * index, band.estimate, lengths, marker="os^Dv"[index], label=label
    )

"""What figures a report's folder holds."""

import json
from pathlib import Path
from typing import Any

# The kinds of figure that show the findings, most telling first.
LEADING = ["sweep_by_estimator", "sweep_by_size", "law_of_mle", "quantiles", "phase_diagram"]
LEADING += ["groups", "coverage", "recovery"]
ON_FRONT_PAGE = 3
Entry = dict[str, Any]


def figure_index(report: Path) -> list[Entry]:
    """Each figure's name, stem, title, caption, statements, and scenario or check."""
    files = sorted(report.glob("figures/*/index.json"), reverse=True)
    return [entry for file in files for entry in json.loads(file.read_text(encoding="utf-8"))]


def leading(figures: list[Entry]) -> list[Entry]:
    """The first figure of each of the most telling kinds."""
    first: dict[str, Entry] = {}
    for figure in figures:
        first.setdefault(figure["name"].rpartition(".")[2], figure)
    return [first[kind] for kind in LEADING if kind in first][:ON_FRONT_PAGE]

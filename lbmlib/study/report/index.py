"""What a report's folder holds."""

import json
from pathlib import Path
from typing import Any


def figure_index(report: Path) -> list[dict[str, Any]]:
    """Each figure's name, file and statements, with its scenario and caption or its check."""
    files = sorted(report.glob("figures/*/index.json"), reverse=True)
    return [entry for file in files for entry in json.loads(file.read_text(encoding="utf-8"))]

"""Taking over a study's folders from version 0.1.0, which kept no record of what it wrote."""

import json
import shutil
import sys
from collections.abc import Iterator
from pathlib import Path

from lbmlib.io import owned
from lbmlib.study.plan import Plan

VERSION = "0.1.0"
MARKERS = ".recipes"  # it held <result>.recipe for each result in its folder
WRITTEN_WITH = {"index.html": ["statements", "scenarios"], "verdicts.csv": ["checks.csv"]}


def adopt_earlier_results(plan: Plan) -> None:
    """Records that version's results as ours, and keeps a copy, since they may have been edited."""
    markers = [*plan.results.glob(f"*/{MARKERS}"), *plan.reports.glob(f"**/{MARKERS}")]
    files = [file for folder in markers for file in _marked(folder)]
    if _is_an_earlier_plan(plan.results / "study.json"):
        files.append((plan.results, plan.results / "study.json"))
    if not files and not markers:
        return
    copies, inputs = plan.results / f"from-{VERSION}", {path.resolve() for path in plan.inputs}
    records: dict[Path, owned.Record] = {}
    for folder, file in files:
        if file.resolve() not in inputs:
            (copies / file).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy2(file, copies / file)
            name = file.relative_to(folder).as_posix()
            records.setdefault(folder, {})[name] = [owned.digest(file)]
    for log in plan.logs.rglob("*.log"):
        if log.stat().st_size and _is_a_jobs(log.relative_to(plan.logs), plan):
            (copies / log).parent.mkdir(parents=True, exist_ok=True)
            shutil.move(log, copies / log)
    for folder, record in records.items():
        owned.record(folder, VERSION, record)
    for folder in markers:
        (copies / folder).parent.mkdir(parents=True, exist_ok=True)
        shutil.move(folder, copies / folder)
    print(f"A copy of what version {VERSION} wrote is kept in {copies}.", file=sys.stderr)


def _marked(markers: Path) -> Iterator[tuple[Path, Path]]:
    """Each file that a folder's markers stand for, after the folder whose record is to list it."""
    for marker in markers.glob("*.recipe"):
        for name in marker.stem, *WRITTEN_WITH.get(marker.stem, []):
            result = markers.parent / name
            folder = result if markers.parent.name == "datasets" else markers.parent
            for file in filter(Path.is_file, [result, *result.rglob("*")]):
                yield folder, file


def _is_a_jobs(log: Path, plan: Plan) -> bool:
    return log.parts[0] in {"verdicts.log", "write_pages.log", "draw", "datasets", *plan.designs}


def _is_an_earlier_plan(file: Path) -> bool:
    try:
        return list(json.loads(file.read_bytes())) == ["settings", "designs"]
    except (OSError, ValueError, TypeError):
        return False

"""A fit as a folder of files, which are replaced together or not at all."""

import hashlib
import json
from collections.abc import Sequence
from contextlib import ExitStack
from pathlib import Path
from tempfile import TemporaryDirectory

import netCDF4

from lbmlib.fit.report.frames import csv_files
from lbmlib.fit.table_model import TableModel

RECORD = "fit.nc"  # it lists the digests of the others
OTHERS = "rows.csv", "columns.csv", "blocks.csv", "report.html"
OUTPUTS = RECORD, *OTHERS
# Beside a fit that lists no digests, as `save` and version 0.1.0 write it, these mark our files.
MARKS = {
    "rows.csv": b"name,cluster,probability",
    "columns.csv": b"name,cluster,probability",
    "blocks.csv": b"row_cluster,column_cluster,",
    "report.html": b"Can the intervals be trusted?",
}


def check_folder(folder: Path, inputs: Sequence[Path] = ()) -> None:
    """Refuses a folder where writing would lose something other than an earlier fit."""
    if folder.exists() and not folder.is_dir():
        raise ValueError(f"{folder} is a file: give --out a folder")
    digests = _recorded_digests(folder / RECORD)
    for path in (folder / name for name in OUTPUTS):
        if path.exists() and any(map(path.samefile, inputs)):
            raise ValueError(f"{path} is the table itself, or another input: give another --out")
        if path.is_symlink() or (path.exists() and not _is_ours(path, digests)):
            raise ValueError(
                f"{path} would be replaced, but no fit wrote it as it now is: "
                "move it, or give another --out"
            )


def _recorded_digests(record: Path) -> dict[str, str] | None:
    """By name, the files that the stored fit wrote beside it. None if there is no such fit."""
    try:
        with netCDF4.Dataset(record) as file:
            attributes = file.__dict__
    except OSError:
        return None
    return json.loads(attributes.get("files", "{}")) if attributes.get("kind") == "fit" else None


def _is_ours(path: Path, digests: dict[str, str] | None) -> bool:
    if digests is None or not path.is_file():
        return False
    if path.name == RECORD:
        return True
    if digests:
        return _digest(path) == digests.get(path.name)
    return MARKS[path.name] in path.read_bytes()


def _digest(path: Path) -> str:
    return hashlib.sha256(path.read_bytes()).hexdigest()


def write_folder(model: TableModel, folder: Path, title: str) -> None:
    dataset = model.to_dataset()
    folder.mkdir(parents=True, exist_ok=True)
    with TemporaryDirectory(prefix=".draft-", dir=folder) as made, ExitStack() as undo:
        draft = Path(made)
        for name, content in csv_files(dataset).items():
            (draft / name).write_bytes(content)
        (draft / "report.html").write_text(model.report(title, beside_files=True), encoding="utf-8")
        model.save(draft / RECORD)
        with netCDF4.Dataset(draft / RECORD, "a") as record:
            record.files = json.dumps({name: _digest(draft / name) for name in OTHERS})
        check_folder(folder)  # a file may have come while the table was being fitted
        # All the old files leave before a new one comes, so not even a kill leaves a mix. The
        # record leaves last and comes first, so that it always vouches for the rest.
        moves = [(folder / name, draft / f"old-{name}") for name in reversed(OUTPUTS)]
        for source, target in moves + [(draft / name, folder / name) for name in OUTPUTS]:
            if source.exists():
                source.replace(target)
                undo.callback(target.replace, source)
        undo.pop_all()

"""Finding and deleting the stored results that a study no longer uses."""

import json
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from lbmlib.io import owned
from lbmlib.io.netcdf import attributes_of
from lbmlib.study.plan import files_read

RECIPE = "[0-9a-f]" * 16
STORED = f"*/fits/*/{RECIPE}", f"*/matrices/*/{RECIPE}", f"*/probes/{RECIPE}.nc"
STORED_KINDS = "fits", "matrices", "probes"


class Entry(NamedTuple):
    path: Path  # named by its recipe
    files: list[Path]  # those of it that lbmlib wrote
    note: str

    @property
    def megabytes(self) -> float:
        return sum(file.stat().st_size for file in self.files) / 1e6


def spare(results: Path, everything: bool) -> Iterator[Entry]:
    """What the latest run has superseded. A scenario that it left out keeps all of its fits."""
    latest = json.loads((results / "study.json").read_bytes())
    in_use = {results / path for path in latest.get("in_use", [])}
    renewed = {_subject(path, results) for path in in_use}
    datasets = latest["settings"]["datasets"].values()
    inputs = {path.resolve() for dataset in datasets for path in files_read(dataset).values()}
    for pattern in *STORED, f"datasets/*/{RECIPE}":
        for path in sorted(results.glob(pattern)):
            if everything or (path not in in_use and _subject(path, results) in renewed):
                files, note = _chunks(path) if pattern in STORED else _fit_of_a_table(path)
                if files := [file for file in files if file.resolve() not in inputs]:
                    yield Entry(path, files, note)


def _subject(path: Path, results: Path) -> tuple[str, ...]:
    """The scenario or dataset that a stored result belongs to."""
    parts = path.relative_to(results).parts
    return parts[:2] if parts[0] == "datasets" else (parts[0].partition("@")[0],)


def _chunks(path: Path) -> tuple[list[Path], str]:
    files = [path] if path.is_file() else path.glob("[0-9]*-*[0-9].nc")
    found = {file: attributes_of(file) for file in files}
    ours = [file for file, attributes in found.items() if attributes.get("kind") in STORED_KINDS]
    return ours, f"seed {found[ours[0]]['seed']}" if ours else ""


def _fit_of_a_table(folder: Path) -> tuple[list[Path], str]:
    """Its fit.nc lists the digests of the other files."""
    attributes = attributes_of(folder / "fit.nc")
    if attributes.get("kind") != "fit":
        return [], ""
    digests = json.loads(attributes.get("files", "{}"))
    others = [file for file in folder.iterdir() if file.name in digests]
    unchanged = [file for file in others if owned.digest(file) == digests[file.name]]
    return [*unchanged, folder / "fit.nc"], ""


def delete(entries: Iterable[Entry]) -> None:
    for entry in entries:
        for file in entry.files:
            file.unlink()
        with suppress(OSError):  # it is a file, or holds something of the user's
            entry.path.rmdir()

"""Replacing only what lbmlib wrote.

A folder's `.written/<author>.json` lists, with their digests, the files that one step put there.
A file that is not listed, or that has changed since, is the user's.
"""

import hashlib
import json
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from tempfile import TemporaryDirectory

from lbmlib.io.files import DRAFT, write_text

RECORDS = ".written"
MOST_NAMED = 10
Record = dict[str, list[str]]  # by path within the folder, the digests that are ours


class InTheWay(ValueError):
    """Files of the user's stand where lbmlib would write."""

    def __init__(self, paths: Sequence[Path]) -> None:
        names = [*map(str, paths[:MOST_NAMED]), *["and more"] * (len(paths) > MOST_NAMED)]
        super().__init__(
            "lbmlib did not write these as they now are, and will not replace them:\n  "
            + "\n  ".join(names)
            + "\nMove or delete them, or give the study another name, and run again."
        )


def digest(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def written(folder: Path, author: str = "*") -> Record:
    """What one author, or any, has put in a folder."""
    found: Record = {}
    for record in folder.glob(f"{RECORDS}/{author}.json"):
        if not record.name.startswith("."):  # a draft
            for name, digests in json.loads(record.read_bytes()).items():
                found.setdefault(name, []).extend(digests)
    return found


def record(folder: Path, author: str, files: Mapping[str, list[str]]) -> None:
    write_text(folder / RECORDS / f"{author}.json", json.dumps(files, indent=0))


def _is_ours(path: Path, digests: Sequence[str]) -> bool:
    return bool(digests) and path.is_file() and not path.is_symlink() and digest(path) in digests


def obstacles(folder: Path, names: Iterable[str]) -> list[Path]:
    """What writing these files would destroy, or fail on."""
    ours, found = written(folder), []
    for name in names:
        path = folder / name
        if (path.exists() or path.is_symlink()) and not _is_ours(path, ours.get(name, [])):
            found.append(path)
        found += [parent for parent in path.parents if parent.is_file()]
    return list(dict.fromkeys(found))


@contextmanager
def drafting(folder: Path) -> Iterator[Path]:
    """An empty folder inside `folder`, which is gone when the block ends."""
    folder.mkdir(parents=True, exist_ok=True)
    with TemporaryDirectory(prefix=DRAFT, dir=folder) as made:
        yield Path(made)


@contextmanager
def publishing(folder: Path, author: str) -> Iterator[Path]:
    """A draft folder whose files move to `folder`, in place of this author's earlier ones.

    Raises InTheWay, and moves nothing, if that would replace a file of the user's.
    """
    with drafting(folder) as draft:
        yield draft
        # Those at the top go last: the front page must not come before what it links to.
        files = sorted(filter(Path.is_file, draft.rglob("*")), key=lambda file: -len(file.parts))
        new = {file.relative_to(draft).as_posix(): [digest(file)] for file in files}
        if found := obstacles(folder, new):
            raise InTheWay(found)
        # Both versions are ours until the moves end, so that a kill disowns nothing.
        old = written(folder, author)
        record(folder, author, {name: old.get(name, []) + new.get(name, []) for name in old | new})
        for name in new:
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            (draft / name).replace(folder / name)
        _remove(folder, {name: old[name] for name in old.keys() - new.keys()})
        record(folder, author, new)


@contextmanager
def publishing_file(path: Path) -> Iterator[Path]:
    """As `publishing`, for a single file."""
    with publishing(path.parent, path.name) as draft:
        yield draft / path.name


def withdraw(folder: Path, author: str) -> None:
    """Removes the files of an author that are still as it wrote them."""
    _remove(folder, written(folder, author))
    (folder / RECORDS / f"{author}.json").unlink(missing_ok=True)


def _remove(folder: Path, files: Record) -> None:
    for name, digests in files.items():
        if _is_ours(folder / name, digests):
            (folder / name).unlink()
            with suppress(OSError):  # it holds something else
                (folder / name).parent.rmdir()

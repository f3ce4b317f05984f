"""Writing a file so that readers see all of it or none of it."""

import os
import secrets
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

PathLike = str | os.PathLike[str]
DRAFT = ".lbmlib-draft-"  # begins the name of anything unfinished


@contextmanager
def replacing(path: PathLike, durable: bool = True) -> Iterator[Path]:
    """A path to write to, which takes the place of `path` only if the block succeeds.

    Unless `durable`, a crash of the machine could leave the name without the content.
    """
    target = Path(path)
    target.parent.mkdir(parents=True, exist_ok=True)
    draft = target.with_name(f"{DRAFT}{secrets.token_hex(6)}{target.suffix}")
    try:
        yield draft
        if durable:
            with draft.open("rb+") as written:
                os.fsync(written)
        draft.replace(target)
    finally:
        draft.unlink(missing_ok=True)


def write_text(path: PathLike, text: str) -> None:
    with replacing(path) as draft:
        draft.write_text(text, encoding="utf-8")

"""Aligns a scenario's fits with the true labels, and gathers them in one dataset."""

from pathlib import Path

from lbmlib.io.netcdf import open_chunk, save_pieces
from lbmlib.io.owned import publishing_file
from lbmlib.study.config.design import Design
from lbmlib.study.running.script import call
from lbmlib.study.stages.gather import Gathered


def main(design: str, fits: list[Path], estimates: Path) -> None:
    gathered = Gathered(Design.from_json(design), (open_chunk(path, "fits") for path in fits))
    with publishing_file(estimates) as draft:
        save_pieces(gathered.frame(), gathered.pieces(), draft, "estimates")


call(main)

"""Aligns a scenario's fits with the true labels, and gathers them in one dataset."""

from pathlib import Path

from lbmlib.io.netcdf import open_chunk, save_result
from lbmlib.io.owned import publishing_file
from lbmlib.study.config.design import Design
from lbmlib.study.running.script import call
from lbmlib.study.stages.align import gather


def main(design: str, fits: list[Path], estimates: Path) -> None:
    dataset = gather(Design.from_json(design), (open_chunk(path, "fits") for path in fits))
    with publishing_file(estimates) as draft:
        save_result(dataset, draft, "estimates")


call(main)

"""Runs the estimators on a chunk of matrices."""

from pathlib import Path

from lbmlib.io.netcdf import open_chunk, save_chunk
from lbmlib.study.config.design import Design
from lbmlib.study.running.script import call
from lbmlib.study.stages.fit import fit_chunk


def main(design: str, matrices: Path, fits: Path) -> None:
    cell = Design.from_json(design)
    found = fit_chunk(cell, open_chunk(matrices, "matrices"))
    save_chunk(found, fits, "fits", design=design, seed=cell.seed)


call(main)

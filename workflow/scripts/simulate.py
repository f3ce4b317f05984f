"""Draws a chunk of replicates."""

from pathlib import Path

from lbmlib.io.netcdf import save_chunk
from lbmlib.study.config.design import Design
from lbmlib.study.running.script import call
from lbmlib.study.stages.simulate import simulate_chunk


def main(design: str, start: int, stop: int, matrices: Path) -> None:
    cell = Design.from_json(design)
    drawn = simulate_chunk(cell, range(start, stop))
    save_chunk(drawn, matrices, "matrices", design=design, seed=cell.seed)


call(main)

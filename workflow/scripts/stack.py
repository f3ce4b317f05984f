"""Stacks the results of a sweep's values along a dimension of their own."""

from contextlib import ExitStack
from pathlib import Path

import xarray as xr

from lbmlib.io.netcdf import save_pieces
from lbmlib.io.owned import publishing_file
from lbmlib.study.running.script import call
from lbmlib.study.stages import stack


def main(parts: list[Path], stacked: Path) -> None:
    with ExitStack() as files, publishing_file(stacked) as draft:
        opened = [files.enter_context(xr.open_dataset(part, cache=False)) for part in parts]
        save_pieces(stack.frame(opened), stack.pieces(opened), draft, stacked.stem)


call(main)

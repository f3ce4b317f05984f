"""Aligns a scenario's fits with the true labels, and gathers them in one dataset."""

import sys

from lbmlib.io.netcdf import open_chunk, save_result
from lbmlib.study.config.design import Design
from lbmlib.study.stages.align import gather

text, output, *fits = sys.argv[1:]
estimates = gather(Design.from_json(text), (open_chunk(path, "fits") for path in fits))
save_result(estimates, output, "estimates")

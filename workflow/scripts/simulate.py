"""Draws a chunk of replicates."""

import sys

from lbmlib.io.netcdf import save_chunk
from lbmlib.study.config.design import Design
from lbmlib.study.stages.simulate import simulate_chunk

text, start, stop, output = sys.argv[1:]
design = Design.from_json(text)
matrices = simulate_chunk(design, range(int(start), int(stop)))
save_chunk(matrices, output, "matrices", design=text, seed=design.seed)

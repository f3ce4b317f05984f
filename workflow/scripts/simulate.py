"""Draws a chunk of replicates."""

import sys

from lbmlib.study.design import Design
from lbmlib.study.simulation import simulate_chunk
from lbmlib.study.storage import save_chunk

text, start, stop, output = sys.argv[1:]
design = Design.from_json(text)
matrices = simulate_chunk(design, range(int(start), int(stop)))
save_chunk(matrices, output, "matrices", design=text, seed=design.seed)

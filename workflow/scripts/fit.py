"""Runs the estimators on a chunk of matrices."""

import sys

from lbmlib.io.netcdf import open_chunk, save_chunk
from lbmlib.study.config.design import Design
from lbmlib.study.stages.fit import fit_chunk

text, matrices, output = sys.argv[1:]
design = Design.from_json(text)
fits = fit_chunk(design, open_chunk(matrices, "matrices"))
save_chunk(fits, output, "fits", design=text, seed=design.seed)

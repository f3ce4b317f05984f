"""Measures what the statements need from a scenario's matrices themselves."""

import sys

from lbmlib.io.netcdf import save_result
from lbmlib.study.claims.probes import probe
from lbmlib.study.config.design import Design

text, output, *names = sys.argv[1:]
save_result(probe(Design.from_json(text), names), output, "probes")

"""Measures what the statements need from a scenario's matrices themselves."""

import sys

from lbmlib.claims.probes import probe
from lbmlib.study.design import Design
from lbmlib.study.storage import save_result

text, output, *names = sys.argv[1:]
save_result(probe(Design.from_json(text), names), output, "probes")

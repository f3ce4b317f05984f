"""Every stage of one scenario in one process and without files, for benchmarks and tests."""

from collections.abc import Iterator

from lbmlib.io.netcdf import Variables
from lbmlib.study.claims.probes import probe
from lbmlib.study.claims.registry import probes_of
from lbmlib.study.config import costs
from lbmlib.study.config.design import Design
from lbmlib.study.evidence import Evidence
from lbmlib.study.stages.covariance import summarise
from lbmlib.study.stages.fit import fit_chunk
from lbmlib.study.stages.gather import gather
from lbmlib.study.stages.simulate import simulate_chunk


def _fits(design: Design) -> Iterator[Variables]:
    for cell in design.cells():
        [size] = cell.sizes
        replicates = range(design.replicates_at(*size))
        length = costs.chunk_length(design, *size, len(replicates))
        for start in replicates[::length]:
            yield fit_chunk(cell, simulate_chunk(cell, replicates[start : start + length]))


def evidence_of(design: Design, probed: bool = False) -> Evidence:
    estimates = gather(design, _fits(design))
    probes = probe(design, probes_of(design)) if probed else None
    return Evidence(estimates, summarise(estimates), probes)

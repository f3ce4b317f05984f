import pytest

from lbmlib.study.claims.probes import probe
from lbmlib.study.claims.registry import probes_of, statements
from lbmlib.study.config import loading
from lbmlib.study.evidence import Evidence
from lbmlib.study.stages.covariance import summarise
from lbmlib.study.stages.fit import fit_chunk
from lbmlib.study.stages.gather import gather
from lbmlib.study.stages.simulate import simulate_chunk

SCENARIO = {
    "family": "poisson",
    "pi": [0.4, 0.6],
    "rho": [0.3, 0.7],
    "mean": [[6, 1], [2, 4]],
    "sizes": [[20, 20], [40, 40]],
    "replicates": 20,
}


@pytest.fixture(scope="session")
def designs_of():
    def designs(top=None, **changes):
        written = {"scenarios": {"s": SCENARIO | changes}} | (top or {})
        return loading.designs(loading.validated(written), statements())

    return designs


@pytest.fixture(scope="session")
def design_of(designs_of):
    return lambda top=None, **changes: designs_of(top, **changes)[0]


@pytest.fixture(scope="session")
def evidence_of():
    """Every stage in memory."""

    def evidence(design, probed=False):
        cells = design.cells()
        fits = [fit_chunk(cell, simulate_chunk(cell, range(design.replicates))) for cell in cells]
        estimates = gather(design, fits)
        probes = probe(design, probes_of(design)) if probed else None
        return Evidence(estimates, summarise(estimates), probes)

    return evidence

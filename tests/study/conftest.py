import pytest

from lbmlib.study import in_memory
from lbmlib.study.claims.registry import statements
from lbmlib.study.config import loading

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

    return in_memory.evidence_of

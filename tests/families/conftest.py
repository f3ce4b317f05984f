from functools import cache

import pytest

from lbmlib import get_family

# Written as a user would, with no care for rounding and no sampler.
AWKWARD = {
    "continuous_bernoulli": {
        "support": {"kind": "continuous", "low": 0, "high": 1},
        "log_partition": "log((exp(alpha) - 1) / alpha)",
    },
    "truncated_poisson": {
        "support": {"kind": "discrete", "low": 1},
        "log_base": "-loggamma(x + 1)",
        "log_partition": "log(exp(exp(alpha)) - 1)",
    },
    "gamma_by_shape": {
        "support": {"kind": "continuous", "low": 0},
        "natural_range": {"low": -1},
        "statistic": "log(x)",
        "log_base": "-x",
        "log_partition": "loggamma(alpha + 1)",
    },
    "inverse_gaussian": {
        "support": {"kind": "continuous", "low": 0},
        "natural_range": {"high": 0},
        "log_base": "-log(2*pi*x**3)/2 - 1/(2*x)",
        "log_partition": "-sqrt(-2*alpha)",
    },
    "naive_bernoulli": {
        "support": {"kind": "discrete", "low": 0, "high": 1},
        "log_partition": "log(1 + exp(alpha))",
    },
}


@pytest.fixture(scope="session")
def named():
    """A built-in or an awkward family, by name."""
    return cache(lambda name: get_family(AWKWARD.get(name, name)))

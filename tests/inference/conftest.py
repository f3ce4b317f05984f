from itertools import product

import numpy as np
import pytest
from scipy.special import logit, logsumexp

from lbmlib import Parameters


@pytest.fixture(scope="session")
def binary():
    """Bernoulli parameters under which a 100 x 100 table still has uncertain labels."""
    means = [[0.2, 0.7, 0.5], [0.65, 0.3, 0.45], [0.5, 0.55, 0.8]]
    return Parameters([0.2, 0.3, 0.5], [0.25, 0.35, 0.4], logit(means))


@pytest.fixture(scope="session")
def parameters_of():
    """Parameters with 2 x 3 distinct groups that suit the named family."""

    def make(name):
        alpha = -np.array([[0.3, 2.0, 1.0], [1.8, 0.4, 3.0]])
        if name == "gaussian":
            alpha = np.stack([alpha, alpha[::-1] / 2], -1)
        elif name == "categorical":
            alpha = np.stack([alpha + 1, alpha[::-1] + 1.5], -1)
        return Parameters([0.4, 0.6], [0.3, 0.3, 0.4], alpha)

    return make


@pytest.fixture(scope="session")
def brute_force():
    """log p(x; theta) from every (z, w), with missing cells left out."""

    def log_likelihood(x, family, theta):
        (n, d), (g, m) = x.shape, theta.groups
        cells = np.array([[family.log_density(x, alpha) for alpha in row] for row in theta.alpha])
        cells[..., np.isnan(x)] = 0
        z, w = (np.array(list(product(range(k), repeat=size))) for k, size in ((g, n), (m, d)))
        terms = cells[z[:, None, :, None], w[:, None], np.arange(n)[:, None], np.arange(d)]
        priors = np.log(theta.pi)[z].sum(1)[:, None] + np.log(theta.rho)[w].sum(1)
        return logsumexp(terms.sum((2, 3)) + priors)

    return log_likelihood

import numpy as np
import pytest


@pytest.fixture
def planted():
    """Draws (table, row labels, column labels) with the given block means, without lbmlib."""

    def draw(law, means, n=60, d=40, seed=0, pi=None, rho=None):
        rng, means = np.random.default_rng(seed), np.array(means)
        z, w = rng.choice(len(means), n, p=pi), rng.choice(means.shape[1], d, p=rho)
        cells = means[z][:, w]
        x = rng.binomial(1, cells) if law == "bernoulli" else getattr(rng, law)(cells)
        return x.astype(float), z, w

    return draw

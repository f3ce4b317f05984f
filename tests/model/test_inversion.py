import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import stats

from lbmlib import get_family
from lbmlib.model.inversion import Inversion

LAWS = {
    "bernoulli": lambda a: stats.bernoulli(1 / (1 + np.exp(-a))),
    "poisson": lambda a: stats.poisson(np.exp(a)),
    "negative_binomial": lambda a: stats.nbinom(3, -np.expm1(a)),
    "gamma": lambda a: stats.gamma(2, scale=-1 / a),
    "gaussian_known_variance": lambda a: stats.norm(a),
}


@pytest.mark.parametrize("name", LAWS)
def test_each_cell_is_the_quantile_of_its_own_block(name):
    rng, alpha = np.random.default_rng(0), -np.array([[0.05, 2.0, 1.0], [1.8, 0.4, 9.0]])
    z, w, uniforms = rng.integers(2, size=200), rng.integers(3, size=150), rng.random((200, 150))
    uniforms[:2, :2] = [[1e-9, 1 - 1e-9], [0.5, 1e-4]]
    x = Inversion(get_family(name), alpha).cells(z, w, uniforms.copy())
    assert_allclose(x, LAWS[name](alpha[z][:, w]).ppf(uniforms), rtol=2e-4, atol=2e-5)

"""One draw at each of many alphas."""

import numpy as np
import pytest

from lbmlib import get_family
from lbmlib.families.categorical import Categorical
from lbmlib.families.sampling import sample_each


@pytest.mark.parametrize(
    ("name", "low", "high"),
    [
        ("bernoulli", 0.02, 0.98),
        ("binomial", 0.1, 9.9),
        ("ordinal", 1.1, 4.9),
        ("poisson", 0.1, 1e7),
        ("negative_binomial", 0.1, 100),
        ("tweedie", 0.1, 100),
    ],
)
def test_each_cell_has_the_mean_and_variance_of_its_own_alpha(name, low, high):
    family, rng = get_family(name), np.random.default_rng(0)
    means = rng.permutation(np.geomspace(low, high, 100_000)).reshape(2, -1)
    alpha = family.natural(means)
    x = sample_each(family, alpha, rng)
    residuals = (x - means) / np.sqrt(family.variance(alpha))
    assert family.supports(x).all()
    assert residuals.mean() == pytest.approx(0, abs=0.012)
    assert residuals.var() == pytest.approx(1, abs=0.04)


def test_categories_come_with_their_probabilities():
    family, shares = Categorical((2.0, 5.0, 7.0)), np.array([[0.1, 0.2, 0.7], [0.6, 0.3, 0.1]])
    alpha = np.broadcast_to(family.natural(shares[:, 1:]), (20_000, 2, 2))
    x = sample_each(family, alpha, np.random.default_rng(0))
    assert (x[..., None] == family.levels).mean(0) == pytest.approx(shares, abs=0.012)

"""What keeps a table from the limit, against closed forms and brute force."""

from itertools import permutations, product

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import stats

from lbmlib import Parameters, expected_mislabelled, get_family, required_size
from lbmlib.model.mirrors import Mirrors
from lbmlib.model.size import cell_cumulants

NORMAL = get_family("gaussian_known_variance")


def naive_distances(theta, n, d, pairs):
    for s, t in pairs:
        image = theta.permuted(s, t)
        labels = n * stats.entropy(theta.pi, image.pi) + d * stats.entropy(theta.rho, image.rho)
        cells = n * d * theta.pi @ (theta.alpha - image.alpha) ** 2 @ theta.rho / 2
        yield np.sqrt(2 * (labels + cells))


@pytest.mark.parametrize("seed", range(3))
def test_the_distances_of_the_images_are_those_of_their_definition(seed):
    rng = np.random.default_rng(seed)
    theta = Parameters(rng.dirichlet([5] * 3), rng.dirichlet([5] * 4), rng.normal(size=(3, 4)))
    pairs = product(permutations(range(3)), permutations(range(4)))
    found = Mirrors(NORMAL, theta).distances(30, 20).ravel()
    assert_allclose(found[1:], list(naive_distances(theta, 30, 20, pairs))[1:])
    assert found[0] == np.inf


@pytest.mark.parametrize("seed", range(3))
def test_a_planted_near_symmetry_of_nine_groups_is_found(seed):
    rng = np.random.default_rng(seed)
    first = rng.normal(size=9)
    alpha = np.array([np.roll(first, k) for k in range(9)]) + 0.01 * rng.normal(size=(9, 9))
    theta = Parameters(np.full(9, 1 / 9), np.full(9, 1 / 9), alpha)
    shifts = [[np.roll(np.arange(9), k)] * 2 for k in range(1, 9)]
    nearest = min(naive_distances(theta, 50, 50, shifts))
    assert Mirrors(NORMAL, theta).distances(50, 50).min() == pytest.approx(nearest)


@pytest.mark.parametrize(
    ("name", "mean", "law"),
    [
        ("bernoulli", 0.002, stats.bernoulli(0.002)),
        ("poisson", 1e-4, stats.poisson(1e-4)),
        ("geometric", 50, stats.geom(1 / 51)),
        ("gamma", 1e6, stats.gamma(2)),
        ("gaussian_known_variance", 3, stats.norm()),
    ],
)
def test_a_cells_skewness_and_kurtosis_are_scipys(name, mean, law):
    family = get_family(name)
    found = cell_cumulants(family, family.natural([[mean]]))
    assert_allclose(np.ravel(found), law.stats("sk"), rtol=0.01, atol=1e-6)


def test_a_rare_group_a_faint_block_and_a_near_mirror_each_raise_the_required_size():
    def size(pi=(0.3, 0.7), rho=(0.2, 0.8), means=((9, 1), (2, 5))):
        return required_size("poisson", Parameters(pi, rho, np.log(means)))

    assert size() == (34, 50)
    assert size(pi=(0.02, 0.98))[0] == 500
    n, d = size(means=((9, 1), (0.001, 5)))
    assert 10 <= n * d * 0.7 * 0.2 * 0.001 < 11
    assert min(size((0.5, 0.5), (0.499, 0.501), ((9, 1), (1, 9)))) > 10**6
    assert size((0.5, 0.5), (0.5, 0.5), ((9, 1), (1, 9))) == (20, 20)


def test_rows_that_only_a_rare_column_group_parts_are_lost_when_it_is_absent():
    theta = Parameters([0.5, 0.5], [0.05, 0.95], [[0, 0], [4, 0]])
    present = np.arange(41)
    exact = stats.binom.pmf(present, 40, 0.05) @ stats.norm.sf(2 * np.sqrt(present))
    assert 0.5 < expected_mislabelled(NORMAL, theta, 1, 40)[0] / exact < 2  # 0.03 if it never were

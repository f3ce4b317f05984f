"""F, G and Lambda against their definitions, cell by cell."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import optimize, stats

from lbmlib import Parameters, Ratios, simulate

TRUTH = Parameters([0.4, 0.6], [0.3, 0.3, 0.4], np.log([[1, 4, 2], [5, 2, 7]]))
RNG = np.random.default_rng(0)
Z, W, ALPHA = RNG.permutation(12) % 2, RNG.permutation(9) % 3, RNG.normal(size=(2, 3))


@pytest.fixture(scope="module")
def sample():
    return simulate("poisson", TRUTH, 12, 9, rng=0)


@pytest.fixture(scope="module")
def ratios(sample):
    return Ratios(sample, "poisson", TRUTH)


def rates(alpha, z, w):
    return np.exp(alpha.reshape(2, 3))[z][:, w]


def naive_f(sample, alpha):
    true = stats.poisson.logpmf(sample.x, rates(TRUTH.alpha, *sample[1:]))
    return (stats.poisson.logpmf(sample.x, rates(alpha, Z, W)) - true).sum()


def naive_g(sample, alpha):
    a, b = rates(TRUTH.alpha, *sample[1:]), rates(alpha, Z, W)
    return -(a * np.log(a / b) - a + b).sum()


def test_conditional_ratios(sample, ratios):
    assert ratios.conditional(ALPHA, Z, W) == pytest.approx(naive_f(sample, ALPHA))
    assert ratios.expected_conditional(ALPHA, Z, W) == pytest.approx(naive_g(sample, ALPHA))


@pytest.mark.parametrize("expected", [False, True])
def test_profiles_are_what_an_optimiser_finds(sample, ratios, expected):
    naive, profile = (naive_g, ratios.expected_profile) if expected else (naive_f, ratios.profile)
    found = optimize.minimize(lambda alpha: -naive(sample, alpha), np.zeros(6))
    assert profile(Z, W) == pytest.approx(-found.fun)
    assert_allclose(ratios.best_alpha(Z, W, expected).ravel(), found.x, atol=1e-5)


def test_the_expected_profile_is_zero_on_the_true_class_alone(sample, ratios):
    z, w = 1 - sample.row_labels, (sample.column_labels + 1) % 3
    assert ratios.expected_profile(z, w) == pytest.approx(0, abs=1e-9)
    assert (ratios.expected_profile(z ^ np.eye(12, dtype=int), w) < -1).all()


def test_stacked_labellings_and_empty_groups(ratios):
    stack = np.array([Z, np.zeros_like(Z)])
    assert_allclose(
        ratios.profile(stack, W), [ratios.profile(z, W) for z in stack], equal_nan=False
    )

"""Draws from the model, and what is predicted of them."""

from itertools import permutations

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats

from lbmlib import (
    Parameters,
    chernoff_exponents,
    distinctness,
    expected_mislabelled,
    required_size,
    simulate,
)

NORMAL = "gaussian_known_variance"
MEANS = np.array([[1.0, 2, 1.5], [2, 1.2, 2.5]])
THETA = Parameters([0.3, 0.7], [0.2, 0.3, 0.5], np.log(MEANS))


def test_labels_and_blocks_have_their_moments():
    x, z, w = simulate("poisson", THETA, 900, 700, rng=0)
    for labels, shares in (z, THETA.pi), (w, THETA.rho):
        assert stats.chisquare(np.bincount(labels), shares * labels.size).pvalue > 1e-4
    for (k, l), mean in np.ndenumerate(MEANS):
        block = x[z == k][:, w == l]
        assert abs(block.mean() - mean) < 4 * np.sqrt(mean / block.size)
        assert abs(block.var() - mean) < 4 * np.sqrt((mean + 2 * mean**2) / block.size)


def test_the_seed_fixes_the_draw():
    first, again, other = (simulate("poisson", THETA, 9, 8, rng=seed).x for seed in (1, 1, 2))
    assert_array_equal(first, again)
    assert (first != other).any()


def test_a_group_of_proportion_zero_stays_empty():
    theta = Parameters([0.5, 0, 0.5], [1], np.zeros((3, 1)))
    assert set(simulate("bernoulli", theta, 200, 1, rng=0).row_labels) == {0, 2}


@pytest.mark.parametrize(
    ("pi", "alpha", "message"),
    [
        ([0.5, 0.6], [[-1], [-2]], "sums to 1.1"),
        ([1.5, -0.5], [[-1], [-2]], "proportions"),
        ([0.5, 0.5], [[-1, -2]], "its shape is"),
        ([0.5, 0.5], [[-1], [2]], r"alpha\[1\]\[0\] = 2.0 is outside"),
        ([0.5, 0.5], [[-1], [np.nan]], "outside"),
    ],
)
def test_wrong_parameters_are_refused(pi, alpha, message):
    with pytest.raises(ValueError, match=message):
        simulate("exponential", Parameters(pi, [1], alpha), 3, 3)


def test_distinctness_is_the_least_largest_divergence():
    expected = min(
        np.max(a * np.log(a / b) - a + b)
        for means in (MEANS, MEANS.T)
        for a, b in permutations(means, 2)
    )
    assert distinctness("poisson", THETA) == pytest.approx(expected)
    assert distinctness("poisson", Parameters([0.5, 0.5], [1], [[1], [1]])) == 0


def test_gaussian_chernoff_exponents_are_squared_distances_over_eight():
    alpha = THETA.alpha
    rows = THETA.rho @ (alpha[0] - alpha[1]) ** 2 / 8
    columns = min(THETA.pi @ (a - b) ** 2 / 8 for a, b in permutations(alpha.T, 2))
    assert_allclose(chernoff_exponents(NORMAL, THETA), [rows, columns])


@pytest.mark.parametrize("d", [5, 40, 300])
def test_expected_mislabelled_is_the_bayes_error_of_two_gaussians(d):
    theta = Parameters([0.3, 0.7], [1], [[0], [0.5]])
    gap, odds = 0.5 * np.sqrt(d), np.log(0.7 / 0.3)
    error = theta.pi @ stats.norm.sf(gap / 2 + np.array([-odds, odds]) / gap)
    assert_allclose(expected_mislabelled(NORMAL, theta, 100, d), [100 * error, 0], rtol=0.02)


def oracle_errors(n, d, rng):
    """Wrong rows and wrong columns, each side classified knowing theta and the other side."""
    x, z, w = simulate("poisson", THETA, n, d, rng)
    rows = x @ THETA.alpha[:, w].T - MEANS[:, w].sum(1) + np.log(THETA.pi)
    columns = x.T @ THETA.alpha[z] - MEANS[z].sum(0) + np.log(THETA.rho)
    return (rows.argmax(1) != z).sum(), (columns.argmax(1) != w).sum()


def test_expected_mislabelled_matches_simulation():
    rng = np.random.default_rng(0)
    seen = np.mean([oracle_errors(80, 30, rng) for _ in range(600)], 0)
    assert_allclose(expected_mislabelled("poisson", THETA, 80, 30), seen, rtol=0.25)


def test_the_required_size_is_enough_and_not_twice_too_much():
    rng, (n, d) = np.random.default_rng(0), required_size("poisson", THETA, 0.8)
    enough, half = (
        np.mean([not any(oracle_errors(n // by, d // by, rng)) for _ in range(200)])
        for by in (1, 2)
    )
    assert enough > 0.8 - 3 * np.sqrt(0.8 * 0.2 / 200) and half < 0.5


def test_no_size_separates_equal_groups():
    with pytest.raises(ValueError, match="too alike"):
        required_size("poisson", Parameters([0.5, 0.5], [1], [[1], [1]]))

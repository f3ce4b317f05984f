"""Derived quantities at the ends of the range, against mpmath and closed forms."""

import mpmath as mp
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy import stats

from lbmlib import get_family
from lbmlib.families.categorical import Categorical

LOG_ODDS = [-25, -8, -1e-7, 0.3, 9, 18]
NEGATIVE = [-1e6, -40, -1, -1e-3, -1e-9]
PSI = {
    "bernoulli": (lambda a: mp.log(1 + mp.exp(a)), LOG_ODDS),
    "naive_bernoulli": (lambda a: mp.log(1 + mp.exp(a)), LOG_ODDS),
    "binomial": (lambda a: 10 * mp.log(1 + mp.exp(a)), LOG_ODDS),
    "poisson": (mp.exp, [-25, -1, 1e-9, 12, 200]),
    "geometric": (lambda a: -mp.log(1 - mp.exp(a)), [-24, -3, -1e-4, -1e-12]),
    "negative_binomial": (lambda a: -3 * mp.log(1 - mp.exp(a)), [-24, -3, -1e-4, -1e-12]),
    "gamma": (lambda a: -2 * mp.log(-a), NEGATIVE),
    "gaussian_known_variance": (lambda a: a**2 / 2, [-1e8, -1, 1e-9, 1e5]),
    "gaussian_known_mean": (lambda a: -mp.log(-2 * a) / 2, NEGATIVE),
    "inverse_gaussian": (lambda a: -mp.sqrt(-2 * a), NEGATIVE),
    "gamma_by_shape": (lambda a: mp.loggamma(a + 1), [-0.999, -0.3, 1e-8, 1.0001, 1e6]),
    "continuous_bernoulli": (
        lambda a: mp.log(mp.expm1(a) / a),
        [-1e4, -30, -1e-2, -1e-6, 1e-9, 0.2, 100, 2000],
    ),
    "truncated_poisson": (lambda a: mp.log(mp.expm1(mp.exp(a))), [-15, -5, 0.1, 4, 6.6, 12]),
}


def derivative(psi, alpha, order):
    with mp.workdps(80):
        return mp.diff(psi, mp.mpf(alpha), order, h=mp.mpf(10) ** -28)


@pytest.mark.parametrize("name", PSI)
def test_psi_and_its_derivatives(name, named):
    family, (psi, alphas) = named(name), PSI[name]
    for order, function in enumerate([family.log_partition, family.mean, family.variance]):
        expected = [float(derivative(psi, alpha, order)) for alpha in alphas]
        assert_allclose(function(alphas), expected, rtol=1e-9)


@pytest.mark.parametrize("name", PSI)
def test_the_inverse_is_as_accurate_as_the_mean_allows(name, named):
    psi, alphas = PSI[name]
    for alpha in alphas:
        mean, variance = (float(derivative(psi, alpha, order)) for order in (1, 2))
        allowed = 1e-9 * abs(alpha) + 1e-13 * abs(mean) / variance
        assert abs(named(name).natural(mean) - alpha) <= allowed


@pytest.mark.parametrize("name", PSI)
def test_kl_between_near_and_distant_arguments(name, named):
    psi, alphas = PSI[name]
    pairs = [(a, a * (1 - step)) for a in alphas for step in (1e-10, 1e-5, 1e-2)]
    pairs += [(a, b) for a in alphas for b in alphas if a != b]
    with mp.workdps(80):
        expected = [
            float(derivative(psi, a, 1) * (mp.mpf(a) - b) + psi(mp.mpf(b)) - psi(mp.mpf(a)))
            for a, b in pairs
        ]
    assert_allclose(named(name).kl(*np.transpose(pairs)), expected, rtol=1e-6)


def test_a_removable_singularity_is_filled_in(named):
    family = named("continuous_bernoulli")
    assert_allclose([family.mean(0.0), family.variance(0.0)], [1 / 2, 1 / 12])
    assert family.natural(0.5) == pytest.approx(0, abs=1e-12)


@settings(derandomize=True, deadline=None, max_examples=50, database=None)
@given(st.floats(1e-9, 1 - 1e-9))
def test_the_bernoulli_inverse_is_the_logit(share):
    expected = np.log(share) - np.log1p(-share)
    assert get_family("bernoulli").natural(share) == pytest.approx(expected, rel=1e-7, abs=1e-14)


@pytest.mark.parametrize(
    ("name", "mean"),
    [("bernoulli", 0), ("bernoulli", 1), ("poisson", 0), ("truncated_poisson", 1), ("gamma", 0)],
)
def test_a_mean_on_the_edge_gives_a_finite_flagged_alpha(name, mean, named):
    alpha = named(name).natural(mean)
    assert np.isfinite(alpha) and named(name).on_boundary(alpha)
    assert named(name).mean(alpha) == pytest.approx(mean, abs=1e-8)


@pytest.mark.parametrize(
    ("name", "alpha", "law"),
    [
        ("poisson", np.log(1e6), stats.poisson(1e6)),
        ("inverse_gaussian", -5e5, stats.invgauss(1e-3)),
        ("gamma_by_shape", 1e4, stats.gamma(1e4 + 1)),
        ("continuous_bernoulli", -1e4, stats.expon(scale=1e-4)),
    ],
)
def test_numerical_inversion_finds_a_narrow_law(name, alpha, law, named):
    levels = np.array([0.001, 0.1, 0.5, 0.9, 0.999])
    assert_allclose(named(name).law(alpha).quantile(levels), law.ppf(levels), atol=law.std() / 200)


def block_interval(family, mean, cells):
    alpha = family.natural(np.array([mean], float))
    variance = family.variance(alpha).reshape(1, family.size, family.size)
    return family.intervals(alpha, np.linalg.inv(cells * variance), stats.norm.ppf(0.975))["mean"]


@pytest.mark.parametrize("ones", [0, 1, 13, 40])
def test_two_levels_get_wilsons_interval(ones):
    expected = stats.binomtest(ones, 40).proportion_ci(method="wilson")
    plain = block_interval(get_family("bernoulli"), ones / 40, 40)
    levels = block_interval(Categorical(), [ones / 40], 40)
    assert_allclose([plain.low[0], plain.high[0]], expected, atol=1e-6)
    assert_allclose([levels.low[0, 1], levels.high[0, 1]], expected, atol=1e-6)


def test_a_block_of_zero_counts_has_an_interval_with_width():
    interval = block_interval(get_family("poisson"), 0, 50)
    assert interval.estimate == interval.low == 0
    assert interval.high == pytest.approx(stats.norm.ppf(0.975) ** 2 / 50, rel=1e-6)


@pytest.mark.parametrize("name", ["exponential", "geometric", "gaussian_known_mean"])
def test_an_interval_from_one_cell_stays_in_range(name):
    interval = block_interval(get_family(name), 0.5, 1)
    assert 0 < interval.low < 0.5 < interval.high < np.inf


def test_an_adapted_gaussian_reports_in_the_units_of_the_data():
    x = np.random.default_rng(0).normal(1e6, 30, 500)
    family = get_family("gaussian").adapted_to(x)
    alpha = family.natural(np.mean(family.statistics(x[:50]), 1))
    mean, variance = x[:50].mean(), x[:50].var()
    assert_allclose(family.in_data_units(alpha), [mean / variance, -0.5 / variance])
    assert_allclose(family.log_density(x, alpha), stats.norm.logpdf(x, mean, variance**0.5))


def test_categorical_takes_its_levels_from_the_data():
    family = get_family("categorical").adapted_to(np.array([7.0, 2, 5, 2]))
    assert family.supports(np.array([2, 3, 7])).tolist() == [True, False, True]
    alpha = family.from_moments(np.array([[[0.2, 0.3, 0.5]]]))[0, 0]
    assert_allclose(np.exp(family.log_density(np.array([2.0, 5, 7]), alpha)), [0.2, 0.3, 0.5])

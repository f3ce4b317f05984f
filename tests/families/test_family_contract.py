"""What every family owes the estimators, checked against SciPy's distributions."""

import json
import pickle

import numpy as np
import pytest
from numpy import exp
from numpy.testing import assert_allclose
from scipy import stats
from scipy.special import expit

from lbmlib.families.catalogue import EXTENSIONS, built_in, family_from_data, family_to_data
from lbmlib.families.check import check_sampler

COUNTS = np.arange(1, 60)
# A value of alpha, and SciPy's version of the law there.
LAWS = {
    "bernoulli": (-0.7, stats.bernoulli(expit(-0.7))),
    "binomial": (0.4, stats.binom(10, expit(0.4))),
    "poisson": (1.2, stats.poisson(exp(1.2))),
    "geometric": (-0.3, stats.geom(1 - exp(-0.3), loc=-1)),
    "negative_binomial": (-0.5, stats.nbinom(3, 1 - exp(-0.5))),
    "exponential": (-2.5, stats.expon(scale=0.4)),
    "gamma": (-0.5, stats.gamma(2, scale=2)),
    "gaussian_known_variance": (1.5, stats.norm(1.5)),
    "gaussian_known_mean": (-0.125, stats.norm(0, 2)),
    "gaussian": ([0.75, -0.125], stats.norm(3, 2)),
    "categorical": (np.log([1.5, 2.5]), stats.rv_discrete(values=([0, 1, 2], [0.2, 0.3, 0.5]))()),
    "continuous_bernoulli": (-2.0, stats.truncexpon(2, scale=0.5)),
    "truncated_poisson": (
        np.log(2),
        stats.rv_discrete(values=(COUNTS, stats.poisson.pmf(COUNTS, 2) / (1 - exp(-2))))(),
    ),
    "gamma_by_shape": (-0.6, stats.gamma(0.4)),
    "inverse_gaussian": (-0.125, stats.invgauss(2)),
    "naive_bernoulli": (2.0, stats.bernoulli(expit(2))),
}


@pytest.fixture(params=LAWS)
def case(request, named):
    alpha, law = LAWS[request.param]
    alpha = np.array(alpha)
    return named(request.param).sized_for(alpha[None, None]), alpha, law


def test_every_shipped_family_is_under_contract():
    assert {*built_in(), *EXTENSIONS} <= set(LAWS)


def test_density_is_scipys(case):
    family, alpha, law = case
    x = law.ppf(np.linspace(0.001, 0.999, 200)).astype(float)
    expected = law.logpmf(x) if hasattr(law.dist, "pmf") else law.logpdf(x)
    assert family.supports(x).all() and family.admits(alpha)
    assert_allclose(family.log_density(x, alpha), expected, rtol=1e-10, atol=1e-12)


def test_mean_and_variance_are_derivatives_of_psi(case):
    family, alpha, _ = case
    moves = 1e-6 * np.eye(family.size).reshape(-1, *family.shape)
    for function, slope in (family.log_partition, family.mean), (family.mean, family.variance):
        differences = (function(alpha + moves) - function(alpha - moves)) / 2e-6
        assert_allclose(differences.ravel(), slope(alpha).ravel(), rtol=1e-6)


def test_natural_inverts_the_mean_over_leading_axes(case):
    family, alpha, _ = case
    alphas = np.multiply.outer([[0.5, 1.0, 1.1], [1.2, 1.3, 1.5]], alpha)
    assert_allclose(family.natural(family.mean(alphas)), alphas, rtol=1e-11)
    assert family.variance(alphas).shape == (2, 3, *family.shape, *family.shape)
    assert not family.on_boundary(alphas).any()


def test_kl_is_the_expected_log_ratio(case):
    family, alpha, law = case
    other = 1.3 * alpha

    def log_ratio(x):
        x = np.asarray(x, float)
        return family.log_density(x, alpha) - family.log_density(x, other)

    assert family.kl(alpha, other) == pytest.approx(law.expect(log_ratio), rel=1e-6)
    assert family.kl(alpha, alpha) == 0


def test_draws_follow_the_law(case):
    family, alpha, law = case
    draws = family.sample(alpha, 50_000, np.random.default_rng(0))
    if hasattr(law.dist, "pmf"):
        top = law.ppf(0.999)
        chances = np.diff([0, *law.cdf(np.arange(law.support()[0], top)), 1])
        counts = np.unique(np.minimum(draws, top), return_counts=True)[1]
        assert stats.chisquare(counts, chances * draws.size).pvalue > 1e-4
    else:
        assert stats.kstest(draws, law.cdf).pvalue > 1e-4


def test_survives_json_and_pickle(case):
    family, alpha, _ = case
    stored = family_from_data(json.loads(json.dumps(family_to_data(family))))
    for copy in stored, pickle.loads(pickle.dumps(family)):
        assert copy.log_partition(alpha) == family.log_partition(alpha)


def test_intervals_are_walds_in_large_blocks(case):
    family, alpha, _ = case
    variance = family.variance(alpha).reshape(family.size, family.size)
    interval = family.intervals(alpha[None], np.linalg.inv(1e6 * variance)[None], 2.0)["mean"]
    widths = np.ravel(interval.high - interval.low)
    expected = 4e-3 * np.sqrt(variance.diagonal()[: widths.size])
    assert_allclose(widths[-expected.size :], expected, rtol=1e-3)
    assert np.all(interval.low < interval.estimate) and np.all(interval.estimate < interval.high)


@pytest.mark.parametrize("name", [name for name in LAWS if name not in EXTENSIONS])
def test_a_sound_sampler_passes_its_check(name, named):
    check_sampler(named(name))

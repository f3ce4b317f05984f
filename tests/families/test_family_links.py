"""Links, and the families that are written in closed form."""

import numpy as np
import pytest
from scipy import special, stats

from lbmlib import get_family
from lbmlib.families.catalogue import family_from_data, family_to_data

INVERSE_GAUSSIAN = {
    "support": {"kind": "continuous", "low": 0},
    "natural_range": {"high": 0},
    "log_base": "-log(2*pi*x**3)/2 - 1/(2*x)",
    "log_partition": "-sqrt(-2*alpha)",
}


def test_a_link_is_derived_from_its_name():
    u = np.linspace(-8, 8, 101)
    course = get_family(INVERSE_GAUSSIAN | {"link": "log"}).link.course(u)
    assert course.alpha == pytest.approx(-np.exp(-2 * u) / 2, rel=1e-5)
    assert course.slope == pytest.approx(np.exp(-2 * u), rel=1e-4)
    assert course.bend == pytest.approx(-2 * np.exp(-2 * u), rel=1e-2)


@pytest.mark.parametrize("link", ["logit", "identity"])
def test_a_link_that_leaves_the_range_of_means_is_refused(link):
    with pytest.raises(ValueError, match="use log"):
        get_family(INVERSE_GAUSSIAN | {"link": link})


@pytest.mark.parametrize(("shape", "jumps"), [(0.3, 0.5), (1, 2), (6, 0.1), (2, 300)])
def test_tweedie_is_a_poisson_sum_of_gammas(shape, jumps):
    family = family_from_data(family_to_data(get_family("tweedie", shape=shape, jumps=jumps)))
    alpha = family.natural(1.7)
    rate, counts = family.log_partition(alpha), np.arange(1, 900)[:, None]
    x = np.quantile(family.sample(alpha, 4000, np.random.default_rng(0)), np.linspace(0, 1, 4000))
    assert x.mean() == pytest.approx(1.7, rel=0.15)
    x = x[x > 0]
    terms = stats.poisson.logpmf(counts, rate) + stats.gamma.logpdf(
        x, shape * counts, 0, -1 / alpha
    )
    assert family.log_density(x, alpha) == pytest.approx(special.logsumexp(terms, 0), abs=2e-3)
    assert family.log_density(np.zeros(1), alpha) == pytest.approx(-rate)
    assert rate * shape / -alpha == pytest.approx(1.7)


def test_ordinal_without_its_shape_is_a_truncated_geometric():
    family, levels = get_family("ordinal", peak=0, ends=0), np.arange(1.0, 6)
    law = stats.boltzmann(0.4, 5, loc=1)
    assert family.log_density(levels, np.array(-0.4)) == pytest.approx(law.logpmf(levels))
    assert (family.mean(-0.4), family.variance(-0.4)) == pytest.approx((law.mean(), law.var()))
    shaped = np.exp(get_family("ordinal", peak=2, ends=0.5).log_density(levels, np.array(0.0)))
    assert shaped == pytest.approx(special.softmax([-1.5, -0.5, 0, -0.5, -1.5]))


def test_lognormal_has_its_jacobian():
    family = get_family("lognormal")
    alpha = family.from_moments(np.array(0.3), np.array(0.5))
    x, law = np.array([0.1, 1, 7]), stats.lognorm(0.5**0.5, scale=np.exp(0.3))
    assert family.log_density(x, alpha) == pytest.approx(law.logpdf(x))
    assert family.expected(0.3, 0.5) == pytest.approx(law.mean())


def test_logitnormal_is_johnsons_bounded_law():
    family = get_family("logitnormal")
    alpha = family.from_moments(np.array(0.3), np.array(4.0))
    x, law = np.array([0.01, 0.5, 0.9]), stats.johnsonsb(-0.15, 0.5)
    assert family.log_density(x, alpha) == pytest.approx(law.logpdf(x))
    assert family.expected(0.3, 4.0) == pytest.approx(law.mean(), rel=1e-4)
    assert family.supports(np.array([0, 0.5, 1, 2])).tolist() == [False, True, False, False]


@pytest.mark.parametrize("size", [1e-3, 1e4, 1e9])
def test_a_link_holds_far_from_the_constants_that_it_was_derived_at(size):
    link = get_family("negative_binomial").with_constants(successes=size).link
    u = np.linspace(-8, 8, 500)
    assert link.alpha(u) == pytest.approx(-np.log1p(size * np.exp(-u)), rel=1e-5)
    assert link.slope(u).min() > 0

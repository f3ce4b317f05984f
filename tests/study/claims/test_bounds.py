"""The worst cases and exact tails behind the inequalities, against brute force and SciPy."""

from itertools import product

import numpy as np
import pytest
from scipy import stats

import lbmlib
from lbmlib.arrays import labellings, x_log_y
from lbmlib.study.claims.constants import Constants, ratios_given, sample_given
from lbmlib.study.claims.statements import profile, regularity
from lbmlib.study.claims.suprema import Noise


def test_the_probability_of_irregular_labels_is_the_multinomials():
    shares, n = np.array([0.2, 0.3, 0.5]), 14
    counts = [(a, b, n - a - b) for a, b in product(range(n + 1), repeat=2) if a + b <= n]
    naive = sum(stats.multinomial.pmf(c, n, shares) for c in counts if min(c) < 2.5)
    assert regularity.irregular_probability(n, shares, 2.5) == pytest.approx(naive)


@pytest.mark.parametrize("n", [10, 300, 9000])
def test_the_union_of_the_groups_tails_is_scipys(n):
    shares = np.array([0.2, 0.8])
    exact = np.logaddexp.reduce(stats.binom.logcdf(n // 10 - 1, n, shares))
    assert regularity.log_union(n, shares, n / 10) == pytest.approx(exact)


def test_the_worst_pair_of_counts_differs_by_one_item(monkeypatch):
    monkeypatch.setattr(regularity, "LONG_SIDE", 40)
    counts = np.array(
        [(a, b, 40 - a - b) for a, b in product(range(4, 33), repeat=2) if a + b < 37]
    )
    values = x_log_y(counts, counts / 40).sum(1)
    moved = np.abs(counts[:, None] - counts).sum(2) / 2
    worst = (np.abs(values[:, None] - values) / np.maximum(moved, 1)).max()
    assert regularity._largest_step(3, 0.1) == pytest.approx(worst)


def test_cramers_exponent_is_that_of_the_exact_tail(design_of):
    constants = Constants.of(design_of())
    deviations, exponents = (values[0, len(constants.kappas) :, 0] for values in constants.tilts())
    at = np.abs(exponents - 0.05).argmin()
    exact = stats.poisson.logsf(10_000 * (1 + deviations[at]), 10_000)  # the least mean is 1
    assert -exact / 10_000 == pytest.approx(exponents[at], rel=0.02)


@pytest.mark.parametrize("seed", range(4))
def test_the_true_suprema_lie_in_their_brackets(design_of, seed):
    design, true = design_of(), np.arange(6) % 2
    theta, sample = design.theta(), sample_given(design, true, true, np.random.default_rng(seed))
    ratios, every = lbmlib.Ratios(sample, "poisson", theta), labellings(np.arange(64), 6, 2)
    z, w = every[:, None], every[None]
    alpha = ratios.best_alpha(z, w).clip(theta.alpha.min(), theta.alpha.max())
    excess = (ratios.conditional(alpha, z, w) - ratios.expected_profile(z, w)).max()
    largest = np.abs(ratios.block_sums(z, w)[0] - ratios.block_sums(z, w, True)[0]).max()
    noise = Noise(sample, design.family, theta)
    for (found, ceiling), exact in (
        (noise.likelihood_excess(), excess),
        (noise.block_sum(), largest),
    ):
        assert 0 < found <= exact + 1e-9 <= ceiling
    assert noise.block_sum().found > 0.8 * largest


def test_the_least_slope_is_the_drop_from_one_move_at_the_worst_true_labels(design_of):
    design, z, drops = design_of(), np.arange(4000) % 2, []
    for rare, row in product(range(2), repeat=2):
        w = np.where(np.arange(20) < 3, rare, 1 - rare)  # a share of c / 2 = 0.15
        moved = np.where(np.arange(4000) == row, 1 - z, z)
        ratios = ratios_given(design, z, w, np.random.default_rng(0))
        drops.append(-ratios.expected_profile(moved, w) / 20)
    slope = profile.least_slope(design.family, design.theta().alpha, 0.3)
    assert slope == pytest.approx(min(drops), rel=0.005)

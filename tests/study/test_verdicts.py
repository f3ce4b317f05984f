"""The verdicts, tried on draws whose law is known."""

from collections import Counter

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats

from lbmlib.study import verdicts
from lbmlib.study.claims import law
from lbmlib.study.claims.statement import vanishes
from lbmlib.study.verdicts import CONTRADICTED, INCONCLUSIVE, SUPPORTED, Band, judge


def verdict(check):
    return judge(check.band, check.tolerance, check.kind != "fact")[0]


def checks_of(z):
    return {c.name: c for c in [*law.moment_checks(z), *law.correlations(z), law.marginal_law(z)]}


def law_verdicts(z):
    return {name: verdict(check) for name, check in checks_of(z).items()}


def normal(replicates, seed=0, cells=6):
    return np.random.default_rng(seed).normal(size=(2, replicates, cells))


@pytest.mark.parametrize("replicates", [2, 5, 20, 100, 1000])
def test_a_true_law_is_not_contradicted_and_enough_replicates_support_it(replicates):
    runs = Counter(
        frozenset(law_verdicts(normal(replicates, seed)).values()) for seed in range(150)
    )
    assert not any(CONTRADICTED in run for run in runs)
    supported = runs[frozenset([SUPPORTED])]
    assert supported >= 146 if replicates == 1000 else supported == 0


def test_twenty_replicates_never_support_normality():
    ideal = np.tile(stats.norm.ppf((np.arange(20) + 0.5) / 20)[:, None], (2, 1, 1))
    for z in [ideal, *(normal(20, seed) for seed in range(100))]:
        assert set(law_verdicts(z).values()) == {INCONCLUSIVE}


@pytest.mark.parametrize(
    ("replicates", "cells", "most"),
    [(50, 6, [0.35, 0.15, 0.25]), (1000, 6, [0.35, 0.15, 0.25]), (10_000, 27, [0.12, 0.05, 0.085])],
)
def test_tolerances_follow_from_the_replicates_alone(replicates, cells, most):
    z = normal(replicates, cells=cells)
    right, wrong = (
        [checks_of(draws)[name].tolerance for name in ("variances", "normal margins", "bias")]
        for draws in (z, 3 * z + 1)
    )
    assert right == wrong and np.all(np.less_equal(right, most))
    assert np.all(np.greater(right, 0.9 * np.array(most)))


def test_a_discrepancy_right_at_the_tolerance_is_rarely_decided():
    events = np.random.default_rng(0).random((1500, 2, 200)) < 0.1
    counts = Counter(verdict(vanishes("", "", draws.astype(float), 0.5)) for draws in events)
    assert counts[CONTRADICTED] < 15 and counts[SUPPORTED] < 15


@pytest.mark.parametrize("name", law.FAULTS)
def test_each_fault_has_its_stated_size_and_is_contradicted(name):
    fault, rng = law.FAULTS[name], np.random.default_rng(1)
    check = checks_of(fault.spoil(normal(10_000), rng))[fault.check]
    assert verdict(check) == CONTRADICTED
    check = checks_of(fault.spoil(normal(100_000, cells=1), rng))[fault.check]
    assert check.band.estimate[-1] == pytest.approx(fault.size, rel=0.1)


@pytest.mark.parametrize(
    ("check", "spoil"),
    [
        ("variances", lambda z: z / np.sqrt(1.3)),
        ("skewness", lambda z: z + (z**2 - 1) / 12),
        ("correlations", lambda z: z + 0.2 * z[..., :1]),
        ("normal margins", lambda z: np.round(2 * z) / 2),
    ],
)
def test_each_check_catches_its_fault(check, spoil):
    assert law_verdicts(spoil(normal(10_000)))[check] == CONTRADICTED


def test_a_few_infinite_estimates_do_not_break_convergence_in_law():
    z = normal(10_000)
    z[:, :5, 0] = 1e9
    assert set(law_verdicts(z).values()) == {SUPPORTED}


def test_the_moments_are_scipys_and_their_errors_are_their_spread():
    draws = stats.skewnorm.rvs(2, size=(2000, 500), random_state=0)
    found, clipped = law.moments(draws), draws.clip(-3, 3)
    np.testing.assert_allclose(found["skewness"].value, stats.skew(clipped))
    np.testing.assert_allclose(found["kurtosis"].value, stats.kurtosis(clipped) + 3)
    for value, spread in found.values():
        assert spread.mean() / np.sqrt(2000) == pytest.approx(value.std(), rel=0.1)


def test_a_shrinking_or_premature_discrepancy_is_not_a_contradiction():
    def band(*values):
        return Band(np.array(values), np.array(values) - 0.05, np.array(values) + 0.05)

    assert judge(band(0.5, 0.5), 0.1, limit=True)[0] == CONTRADICTED
    assert judge(band(0.5, 0.5), 0.1, limit=True, allowance=0.3)[0] == CONTRADICTED
    for premature in (
        judge(band(0.9, 0.5), 0.1, limit=True),
        judge(band(0.5), 0.1, limit=True),
        judge(band(0.5, 0.5), 0.1, limit=True, allowance=0.4),
    ):
        assert premature[0] == INCONCLUSIVE and "not yet in the limit" in premature[1]
    assert judge(band(0.1, 0.1), 0.1, limit=True) == (INCONCLUSIVE, "too few replicates")
    assert judge(band(0.2, 0.2), 0.1, limit=True, allowance=9)[0] == INCONCLUSIVE


@settings(derandomize=True, max_examples=40, deadline=None)
@given(st.lists(st.booleans(), min_size=1, max_size=300))
def test_shares_have_scipys_exact_interval(events):
    band = verdicts.share(np.array([events]))
    exact = stats.binomtest(sum(events), len(events)).proportion_ci(0.99)
    assert (band.low[0], band.high[0]) == pytest.approx(exact, abs=1e-9)


@settings(derandomize=True, max_examples=40, deadline=None)
@given(st.lists(st.floats(0, 1), min_size=1, max_size=50))
def test_the_distance_is_kolmogorovs(levels):
    band = verdicts.distance_from_uniform(np.array(levels)[None, :, None])
    assert band.estimate[0] == pytest.approx(stats.kstest(levels, "uniform").statistic)

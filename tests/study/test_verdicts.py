"""The verdicts, tried on draws whose law is known."""

from collections import Counter

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats

from lbmlib.study import verdicts
from lbmlib.study.claims import normality
from lbmlib.study.claims.statement import tail_bound, vanishes
from lbmlib.study.verdicts import CONTRADICTED, INCONCLUSIVE, SUPPORTED, Band, judge


def verdict(check):
    return judge(check.band, check.tolerance, check.kind != "fact")[0]


def normality_verdicts(z):
    covered = (np.abs(z) < 1.96).mean(2)
    checks = [normality.bias(z), normality.variance(z), *normality.correlation(z)]
    checks += [normality.marginal_law(z), normality.coverage("coverage", "", covered)]
    return {check.name: verdict(check) for check in checks}


@pytest.mark.parametrize("replicates", [5, 20, 100, 1000])
def test_a_true_statement_is_contradicted_in_under_one_run_in_a_hundred(replicates):
    runs = [
        normality_verdicts(np.random.default_rng(seed).normal(size=(2, replicates, 6)))
        for seed in range(500)
    ]
    assert np.mean([CONTRADICTED in run.values() for run in runs]) < 0.01
    if replicates == 1000:
        assert np.mean([set(run.values()) == {SUPPORTED} for run in runs]) > 0.98


def test_a_discrepancy_right_at_the_tolerance_is_rarely_decided():
    events = np.random.default_rng(0).random((3000, 2, 200)) < 0.1
    counts = Counter(verdict(vanishes("", "", draws.astype(float), 0.5)) for draws in events)
    assert counts[CONTRADICTED] < 30 and counts[SUPPORTED] < 30


def test_twenty_replicates_never_support_normality():
    ideal = np.tile(stats.norm.ppf((np.arange(20) + 0.5) / 20)[:, None], (2, 1, 1))
    draws = [np.random.default_rng(seed).normal(size=(2, 20, 6)) for seed in range(500)]
    assert all(verdict(normality.marginal_law(z)) == INCONCLUSIVE for z in [ideal, *draws])


@pytest.mark.parametrize(
    ("check", "spoil"),
    [
        ("bias", lambda z: z + 0.6),
        ("variances", lambda z: z * np.sqrt(2)),
        ("variances", lambda z: z / np.sqrt(2)),
        ("correlations", lambda z: (z + z[..., :1]) / np.sqrt(2)),
        ("normal margins", np.sign),
        ("coverage", lambda z: z * 1.3),
    ],
)
def test_each_check_catches_its_fault(check, spoil):
    z = np.random.default_rng(0).normal(size=(2, 1000, 6))
    assert normality_verdicts(spoil(z))[check] == CONTRADICTED


def test_a_shrinking_or_premature_discrepancy_is_not_a_contradiction():
    def band(*values):
        return Band(np.array(values), np.array(values) - 0.05, np.array(values) + 0.05)

    assert judge(band(0.5, 0.5), 0.1, limit=True)[0] == CONTRADICTED
    for premature in (
        judge(band(0.9, 0.5), 0.1, limit=True),
        judge(band(0.5), 0.1, limit=True),
        judge(band(0.5, 0.5), 0.1, limit=True, too_small=True),
    ):
        assert premature[0] == INCONCLUSIVE and "not yet in the limit" in premature[1]
    assert judge(band(0.1, 0.1), 0.1, limit=True) == (INCONCLUSIVE, "too few replicates")


def test_a_bound_above_one_is_never_support():
    never = np.zeros((1, 1000), bool)
    assert verdict(tail_bound("", "", never, np.array([0.5]))) == SUPPORTED
    assert verdict(tail_bound("", "", never, np.array([1.5]))) == INCONCLUSIVE
    assert verdict(tail_bound("", "", ~never, np.array([0.5]))) == CONTRADICTED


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

from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from lbmlib.study.stages import covariance as performance

MISIM = Path(__file__).parents[4] / "shared/data/MIsim.csv"
# As published by rsimsum: bias, empirical SE, MSE, model SE and coverage, each with its error.
RSIMSUM = {
    "CC": [0.0168, 0.0048, 0.1511, 0.0034, 0.0231, 0.0011, 0.1471, 0.0005, 0.9430, 0.0073],
    "MI_LOGT": [0.0009, 0.0042, 0.1320, 0.0030, 0.0174, 0.0009, 0.1349, 0.0006, 0.9490, 0.0070],
    "MI_T": [-0.0012, 0.0043, 0.1344, 0.0030, 0.0181, 0.0009, 0.1338, 0.0006, 0.9430, 0.0073],
}


@pytest.mark.skipif(not MISIM.exists(), reason="White and Royston's data are not in the project")
@pytest.mark.parametrize("method", RSIMSUM)
def test_measures_match_rsimsum(method):
    runs = pd.read_csv(MISIM).query("method == @method")
    errors, se = runs[["b"]].to_numpy() - 0.5, runs[["se"]].to_numpy()
    found = performance.error_measures(errors) | performance.interval_measures(errors, se)
    np.testing.assert_allclose(np.ravel(list(found.values())), RSIMSUM[method], atol=5.1e-5)


def test_each_monte_carlo_error_is_the_spread_of_its_measure():
    rng = np.random.default_rng(0)
    errors = rng.normal(size=(2000, 200, 2)) @ [[1, 0.5], [0, 1]]
    se = rng.uniform(0.8, 1.3, errors.shape)
    found = performance.error_measures(errors) | performance.interval_measures(errors, se)
    found["covariance"] = performance.monte_carlo_covariance(errors)
    np.testing.assert_allclose(found["covariance"][0][0], np.cov(errors[0].T))
    for estimates, reported in found.values():
        np.testing.assert_allclose(reported.mean(0), estimates.std(0), rtol=0.08)


def test_rate_slopes_find_the_power_with_an_honest_error():
    rng, rates = np.random.default_rng(0), np.array([10, 40, 100, 400])
    draws = rng.normal(size=(500, 4, 300)) ** 2 * rates[:, None] ** -1.4
    slopes, errors = np.array([performance.rate_slopes(squared, rates) for squared in draws]).T[-1]
    assert slopes.mean() == pytest.approx(-0.7, abs=0.004)
    assert errors.mean() == pytest.approx(slopes.std(), rel=0.12)


def test_an_undefined_interval_is_neither_a_hit_nor_a_miss():
    errors, se = np.array([[0.1, 0.1, 5, 0.1, np.nan]]).T, np.array([[1, 1, 1, np.nan, 1]]).T
    found = performance.interval_measures(errors, se)
    np.testing.assert_allclose(np.ravel(found["coverage"]), [2 / 3, np.sqrt(2 / 27)])
    assert found["model_se"][0] == 1


def test_fewer_replicates_at_a_smaller_size_give_the_measures_of_those_replicates(
    design_of, evidence_of
):
    ragged, even = (
        evidence_of(design_of(estimators=["variational"], **counts))
        for counts in ({"replicates": 12, "smaller_replicates": 5}, {"replicates": 5})
    )
    assert [len(errors) for errors in ragged.cut(ragged.errors("variational"))] == [5, 12]
    for name in even.measures:
        first = (evidence.along(name, "variational")[0] for evidence in (ragged, even))
        np.testing.assert_allclose(*first, rtol=1e-9, atol=1e-15)

"""The finite-size terms, against exact laws."""

import numpy as np
import pytest
from scipy import stats

from lbmlib.study.claims import normality


def test_the_cumulants_are_those_of_the_exact_law(design_of, evidence_of):
    """Given the labels, an exponential block's rate is N over a gamma variable."""
    shape = {"family": "exponential", "pi": [0.2, 0.3, 0.5], "mean": [[6, 1], [2, 4], [1, 2]]}
    design = design_of(**shape, sizes=[[200, 100]], replicates=2, estimators=["complete"])
    found = np.array(normality.cumulants(evidence_of(design), 0))
    np.testing.assert_allclose(found[2:, 0], stats.binom.stats(200, 0.2, moments="sk"))
    np.testing.assert_allclose(found[2:, 2], stats.binom.stats(100, 0.3, moments="sk"))

    rows, columns = np.arange(10, 100), np.arange(5, 70)
    weights = np.outer(stats.binom.pmf(rows, 200, 0.2), stats.binom.pmf(columns, 100, 0.3))
    cells, raw = np.outer(rows, columns).astype(float), [1.0]
    for order in range(1, 5):
        raw.append(raw[-1] * cells / (cells - order))
    first, second, third, fourth = ((weights * each).sum() / weights.sum() for each in raw[1:])
    variance = second - first**2
    skewness = (third - 3 * first * variance - first**3) / variance**1.5
    kurtosis = (fourth - 4 * third * first + 6 * second * first**2 - 3 * first**4) / variance**2
    exact = [-(first - 1) * np.sqrt(1200), variance * 1200 - 1, -skewness, kurtosis - 3]
    np.testing.assert_allclose(found[:, 3] - [0, 1, 0, 0], exact, rtol=0.2)


def test_the_correction_makes_a_skewed_estimator_normal():
    errors = -(stats.invgamma.ppf(stats.norm.cdf([2, 1, 0, -1, -2]), 200) * 200 - 1) * np.sqrt(200)
    g, k = 2 / np.sqrt(200), 6 / 200
    law = normality.Cumulants(-g / 2, 1 + 2.5 * g**2 - k, -2 * g, 12 * g**2 - 3 * k)
    np.testing.assert_allclose(law.quantile(np.arange(-2, 3)), errors, atol=0.005)


def test_the_exact_coverage_of_a_proportion_is_browns():
    # Brown, Cai and DasGupta (2001) give these for p = 0.5, at a lucky and an unlucky n.
    found = [normality._exact_coverage(0.5, n) for n in (17, 40)]
    assert found == pytest.approx([0.951, 0.919], abs=5e-4)

"""Inputs as people pass them to the likelihoods."""

import numpy as np
import pandas as pd
import pytest

import lbmlib

GAUSSIAN = lbmlib.get_family("gaussian")
MEANS, VARIANCES = np.array([[1.0, -1], [0, 2]]), np.array([[1, 2], [0.5, 1]])


def gaussian_theta(offset):
    alpha = GAUSSIAN.from_moments(MEANS + offset, VARIANCES)
    return lbmlib.Parameters([0.4, 0.6], [0.5, 0.5], alpha)


def test_gaussian_likelihoods_do_not_depend_on_the_origin():
    x, z, w = lbmlib.simulate(GAUSSIAN, gaussian_theta(0), 60, 8, 0)
    near, far = (
        (
            lbmlib.log_likelihood(x + offset, "gaussian", gaussian_theta(offset)).value,
            lbmlib.complete_log_likelihood(x + offset, "gaussian", gaussian_theta(offset), z, w),
        )
        for offset in (0, 1e9)
    )
    assert far == pytest.approx(near, abs=1e-3)


def test_masked_and_nullable_cells_are_missing():
    theta = lbmlib.Parameters([0.4, 0.6], [0.5, 0.5], MEANS)
    x = lbmlib.simulate("poisson", theta, 9, 5, 0).x
    hidden = np.eye(9, 5, dtype=bool)
    holed = np.where(hidden, np.nan, x)
    expected = lbmlib.log_likelihood(holed, "poisson", theta).value
    for table in np.ma.array(x.astype(int), mask=hidden), pd.DataFrame(holed).astype("Int64"):
        assert lbmlib.log_likelihood(table, "poisson", theta).value == pytest.approx(expected)


@pytest.mark.parametrize("g", [0, 7, 40])
def test_impossible_numbers_of_groups_are_refused(g):
    with pytest.raises(ValueError, match="do not suit a table"):
        lbmlib.maximum_likelihood(np.eye(6), "bernoulli", g, 2)


def test_labels_that_count_from_one_are_refused():
    with pytest.raises(ValueError, match="numbered from 0 to 1"):
        lbmlib.align([1, 2, 2], [1, 2, 1], 2)

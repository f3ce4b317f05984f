"""What the study says of its intervals and draws of its effects, against closed forms."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

from lbmlib import Parameters, get_family
from lbmlib.inference.uncertainty.covariance import theoretical_covariances
from lbmlib.study.stages.align import shares_covered
from lbmlib.study.stages.simulate import draw


def test_the_shares_covered_are_those_of_the_intervals_that_hold():
    family = get_family("gaussian_known_variance")
    truth = Parameters([0.5, 0.5], [0.5, 0.5], [[1, 0], [0, 2]])
    # At 100 x 100 a block's standard error is 0.02, and a proportion's is 0.05.
    estimates = np.tile(truth.vector(), (4, 1))
    estimates[1, truth.layout.alpha] += [0.038, -0.038, 0.038, 0.041]
    estimates[2, truth.layout.alpha] += [0.041, -0.041, 1, 0]
    estimates[3, truth.layout.pi] = [0.62, 0.38]
    covariances = theoretical_covariances(family, truth.layout, estimates, 100, 100)
    found = shares_covered(estimates, covariances, family, truth)
    assert found["blocks_covered"].values.tolist() == [1, 0.75, 0.25, 1]
    assert found["proportions_covered"].values.tolist() == [1, 1, 1, 0.5]


def test_effects_have_their_spread_on_both_sides_and_leave_the_block_means(design_of):
    means = np.array([[600, 100], [200, 400]])
    design = design_of(sizes=[[400, 300]], mean=means.tolist(), degree_spread=0.5)
    x, z, w = draw(design.at(400, 300), 0)
    ratios = x / means[z][:, w]
    for axis in 0, 1:
        assert np.log(ratios.mean(axis)).std() == pytest.approx(0.5, abs=0.07)
    seen = [[x[z == k][:, w == l].mean() for l in range(2)] for k in range(2)]
    assert_allclose(seen, means, rtol=0.005)

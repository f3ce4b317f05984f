"""What leads away from a local optimum: residuals, swaps and redrawn labels."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import stats

from lbmlib import get_family, label_distance, simulate
from lbmlib.arrays import one_hot
from lbmlib.families.catalogue import EXTENSIONS, built_in
from lbmlib.inference.cells import Cells, adapted
from lbmlib.inference.scoring import standardised_residuals
from lbmlib.inference.streams import stream_of
from lbmlib.inference.variational.crossing import crossed
from lbmlib.inference.variational.moves import moves
from lbmlib.inference.variational.search import Fit, fit_variational, polish
from lbmlib.inference.variational.starts import redrawn


def test_residuals_and_merge_losses_follow_their_formulas(binary):
    x, z, w = simulate("poisson", binary, 40, 30, rng=0)
    cells, rows, columns = Cells.of(x, get_family("poisson")), one_hot(z, 3), one_hot(w, 3)
    fit = Fit.at(cells, rows, columns)
    expected = np.exp(fit.theta.alpha)[z].T * columns.sum(1)[:, None]
    pearson = (columns @ x.T - expected) / np.sqrt(expected)
    found = standardised_residuals(cells.scoring, fit.theta.alpha, z, cells.sums(columns))
    assert_allclose(found[:, 0], pearson, rtol=1e-3)
    side = moves(cells, rows, columns)[0]
    assert_allclose(side.prospects.residuals, pearson, atol=0.01)
    losses = [fit.elbo - Fit.at(cells, merged, columns).elbo for merged in side.merges(3)]
    assert_allclose(np.sort(side.prospects.merge_losses, None)[:3], losses, atol=1e-3)


@pytest.mark.parametrize("name", [*built_in(), *EXTENSIONS])
def test_residuals_are_standardised_within_each_true_group(name, parameters_of):
    x, z, w = simulate(name, parameters_of(name), 3000, 90, rng=0)
    cells = Cells.of(x, adapted(get_family(name), x))
    residuals = moves(cells, one_hot(z, 2), one_hot(w, 3))[0].prospects.residuals
    assert len(residuals) == 3 * cells.family.size
    for k in range(2):
        assert_allclose(residuals[:, z == k].mean(1), 0, atol=1e-3)
        assert_allclose(residuals[:, z == k].std(1), 1, atol=0.1)


def test_a_swap_frees_a_small_group_that_is_hidden_in_a_large_one():
    z, w = np.repeat([0, 1, 2], [60, 60, 5]), np.arange(40) % 2
    x = np.random.default_rng(0).normal(np.array([[0, 0], [2, 0], [2, 1.5]])[z][:, w])
    cells = Cells.of(x, get_family("gaussian_known_variance"))
    stuck = one_hot(np.repeat([0, 2, 1], [30, 30, 65]), 3)
    swaps = moves(cells, stuck, one_hot(w, 2))[0].swaps(8, np.random.default_rng(0))
    assert_allclose(swaps.sum(1), 1)
    assert min(label_distance(z, start.argmax(0), 3) for start in swaps) <= 1


def chequered(rng):
    """Groups 0 and 1 of each side have the same sums, and the rest of the table is far noisier."""
    z = w = np.repeat([0, 1, 2], 40)
    means = np.array([[1.6, 0.6, 30], [0.6, 1.6, 30], [30, 30, 100]])
    return Cells.of(rng.exponential(means[z][:, w]), get_family("exponential")), z, w


def test_a_crossed_swap_shows_a_chequerboard_inside_a_block():
    rng = np.random.default_rng(0)
    cells, z, w = chequered(rng)
    stuck = one_hot(np.repeat([0, 1, 2], [80, 20, 20]), 3)
    sides = (side.prospects for side in moves(cells, stuck, stuck))
    starts = crossed(cells.layers.packed, cells.scoring.rule(), *sides, stream_of(rng))
    rows, columns = next(starts)
    assert_allclose([rows.sum(0), columns.sum(0)], 1)
    assert label_distance(z, rows.argmax(0), 3) + label_distance(w, columns.argmax(0), 3) < 8


def test_the_search_finds_such_a_chequerboard():
    rng = np.random.default_rng(0)
    for _ in range(20):
        cells, z, w = chequered(rng)
        target = polish(cells, one_hot(z, 3), one_hot(w, 3)).elbo
        assert fit_variational(cells, 3, 3, rng).elbo > target - 0.5


def test_labels_are_redrawn_independently_by_the_fourth_roots_of_their_memberships():
    memberships = np.array([[0.9, 0.01], [0.09, 0.19], [0.01, 0.8]])
    drawn = redrawn(memberships, 20_000, stream_of(np.random.default_rng(0)))
    chances = memberships**0.25 / (memberships**0.25).sum(0)
    together = drawn[..., 0].T @ drawn[..., 1]
    assert stats.chisquare(together.ravel(), 20_000 * np.outer(*chances.T).ravel()).pvalue > 0.001

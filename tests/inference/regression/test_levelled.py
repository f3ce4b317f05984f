"""Memberships that heed the effects."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import special, stats

from lbmlib import LatentBlockModel
from lbmlib.inference.regression.layering import cells_of
from lbmlib.inference.regression.levelled import Levelled
from lbmlib.inference.regression.levels import level_moves

N, D = 400, 30
Z, W = np.arange(N) % 2, np.arange(D) % 2
DRAWS = {
    "gaussian": lambda rng, u: rng.normal(u),
    "poisson": lambda rng, u: rng.poisson(np.exp(u)),
    "bernoulli": lambda rng, u: rng.binomial(1, special.expit(2 * u)),
}


def fitted(family):
    """Row groups whose patterns overlap, and whose levels are three deviations apart."""
    rng = np.random.default_rng(0)
    u = np.array([[-0.2, -0.7], [0.2, 0.7]])[Z][:, W] + rng.normal(0, 0.3, (N, 1))
    x = DRAWS[family](rng, u + rng.normal(0, 0.3, D)).astype(float)
    return x, LatentBlockModel(2, 2, family, True).fit(x)


def levelled(model):
    _, data, own, fit, *_ = model._result
    return Levelled.of(own, data, cells_of(own, data), fit)


def wrong(memberships):
    count = (memberships.argmax(0) != Z).sum()
    return min(count, N - count)


@pytest.mark.parametrize("family", DRAWS)
def test_levels_mend_most_wrong_labels_and_the_count_of_those_is_right(family):
    _, model = fitted(family)
    before = wrong(model._result.fit.rows)
    assert wrong(levelled(model).fit.rows) < before / 2
    assert model.to_dataset().mislabelled_rows == pytest.approx(before, rel=0.3)


def test_a_gaussians_memberships_are_those_of_a_mixed_model():
    x, model = fitted("gaussian")
    own, _, fit, _ = levelled(model)
    means, variances = (
        v[:, fit.labels[1]] for v in own.family.quantities(fit.theta.alpha).values()
    )
    residuals = (x - own.effects[1].values - own.intercept)[None] - means[:, None]
    levels = residuals.mean(2)
    mu = (fit.rows * levels).sum(1) / fit.rows.sum(1)
    v = (fit.rows * (levels - mu[:, None]) ** 2).sum(0).mean() - variances.mean() / D
    scores = [
        stats.multivariate_normal.logpdf(residuals[k] - mu[k], cov=v + np.diag(variances[k]))
        for k in range(2)
    ]
    expected = special.softmax(scores + np.log(fit.theta.pi)[:, None], 0)
    assert_allclose(fit.rows, expected, atol=0.03)


def test_rows_without_a_count_have_no_level():
    x, _ = fitted("poisson")
    x[:7] = 0
    found = levelled(LatentBlockModel(2, 2, "poisson", True).fit(x))
    assert_allclose(found.fit.rows[:, :7].T, [found.fit.theta.pi] * 7, atol=0.01)
    assert wrong(found.fit.rows) < 0.05 * N


def test_stored_draws_go_with_the_stored_effects():
    x, model = fitted("bernoulli")
    hidden = np.random.default_rng(1).random(x.shape) < 0.1
    _, cells = model.fit(np.where(hidden, np.nan, x)).impute(return_uncertainty=True)
    assert ((cells.mean_low + cells.mean_high) / 2).mean() == pytest.approx(x.mean(), abs=0.02)


def test_a_level_moves_with_its_members():
    own, _, fit, _ = levelled(fitted("poisson")[1])
    factors, labels = np.exp(own.effects[0].values), (np.array([Z, 0 * Z]), np.array([W, W]))
    moves = level_moves(own, fit, labels)
    expected = np.log(factors.mean() / factors[Z == 0].mean())
    assert_allclose(moves[1, 0] - moves[0, 0], expected)
    assert np.isfinite(moves).all()


@pytest.mark.parametrize("seed", range(3))
def test_levels_do_not_empty_groups_that_the_table_cannot_tell_apart(seed):
    rng = np.random.default_rng(seed)
    u = np.array([[2.0, -2], [-2, 2]])[Z[:90]][:, W] + 1.5 * rng.integers(-1, 2, (90, 1))
    model = LatentBlockModel(7, 2, "bernoulli", True).fit(rng.binomial(1, special.expit(u)))
    assert model.row_memberships_.sum(0).min() > 1

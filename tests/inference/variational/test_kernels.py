"""The compiled ascent against variational EM written cell by cell."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from scipy.special import softmax

from lbmlib import LatentBlockModel, get_family, label_distance, simulate
from lbmlib.arrays import one_hot
from lbmlib.families.catalogue import EXTENSIONS, built_in
from lbmlib.inference import vectors
from lbmlib.inference.cells import Cells, Effects, adapted
from lbmlib.inference.packed import rough_sums
from lbmlib.inference.scoring import Tempered
from lbmlib.inference.variational import race
from lbmlib.inference.variational.search import Fit, fit_variational, largest_first, polish
from lbmlib.inference.variational.starts import Spectrum

CONTINUOUS_BERNOULLI = {
    "support": {"kind": "continuous", "low": 0, "high": 1},
    "log_partition": "log(expm1(alpha) / alpha)",
}


def naive_rows(t, v, family, rows, columns):
    """An M step and the rows' E step, from statistics t (n, d, size) and weights v (n, d)."""
    means = np.einsum("ki,lj,ijs->kls", rows, columns, t) / (rows @ v @ columns.T)[..., None]
    alpha = family.natural(means if family.shape else means[..., 0])
    scores = np.einsum("kls,ijs,lj->ki", alpha.reshape(means.shape), t, columns)
    scores -= family.log_partition(alpha) @ columns @ v.T
    return softmax(scores + np.log(rows.mean(1))[:, None], 0)


@pytest.mark.parametrize("held", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize("shape", [(30, 21), (300, 9), (150, 140)])
@pytest.mark.parametrize("name", [*built_in(), *EXTENSIONS, "effects"])
def test_three_iterations_are_those_of_the_formulas(name, shape, held, parameters_of):
    rng, effects = np.random.default_rng(0), None
    if name == "effects":
        name, effects = "poisson", Effects(*(rng.uniform(0.5, 2, size) for size in shape))
    x = simulate(name, parameters_of(name), *shape, rng).x
    x[rng.random(shape) < 0.1] = np.nan
    family = adapted(get_family(name), x)
    t = np.where(np.isnan(x), 0, family.statistics(x)).transpose(1, 2, 0)
    v = ~np.isnan(x) * (np.outer(*effects) if effects else 1.0)
    start = rows, columns = rng.dirichlet([1, 1], shape[0]).T, rng.dirichlet([1] * 3, shape[1]).T
    for _ in range(3):
        rows = naive_rows(t, v, family, rows, columns)
        columns = naive_rows(t.swapaxes(0, 1), v.T, family, columns, rows)
    cells = Cells.of(held(x), family, effects)
    found, turned = race.ascend(cells, *start, 3), race.ascend(cells.T, *start[::-1], 3)
    assert_allclose(found.rows, rows, atol=1e-4)
    assert_allclose(found.columns, columns, atol=1e-4)
    assert_allclose(turned.columns, rows, atol=1e-4)
    assert found.bound == pytest.approx(Fit.at(cells, found.rows, found.columns).elbo, abs=1e-3)
    exact = cells.sums(columns)
    assert_allclose(rough_sums(cells.layers.packed, columns), exact, atol=1e-5 * abs(exact).max())


@pytest.mark.parametrize("family", [*built_in(), CONTINUOUS_BERNOULLI], ids=str)
def test_the_tabulated_m_step_inverts_the_mean_to_eight_digits(family):
    family, rng = get_family(family), np.random.default_rng(0)
    alpha = np.exp(rng.uniform(-6, 2.3, 2000)) * rng.choice([-1, 1], 2000)
    alpha = alpha[family.admits(alpha)]
    scoring = Cells.of(family.sample(alpha[0], 4, rng).reshape(2, 2), family).scoring
    totals = 7 * np.column_stack([family.mean(alpha) - scoring.centre, np.ones(alpha.size)])
    assert_allclose(scoring.best(totals), alpha, rtol=1e-8, atol=1e-8)


def test_the_series_for_exp_has_twelve_digits():
    points = np.linspace(-100, 100, 401)
    assert_allclose([vectors.exp.py_func(x) for x in points], np.exp(points), rtol=1e-12)


def test_threads_change_no_digit(binary, monkeypatch):
    cells = Cells.of(simulate("poisson", binary, 90, 120, rng=0).x, get_family("poisson"))
    alone = fit_variational(cells, 4, 4, rng=0)
    monkeypatch.setattr(race, "THREADED", 0)
    for module in "lbmlib.inference.variational.race", "lbmlib.compiled":
        monkeypatch.setattr(f"{module}.threads", lambda: 3)
    together = fit_variational(cells, 4, 4, rng=0)
    assert_array_equal(alone.rows, together.rows)
    assert alone.elbo == together.elbo


def test_groups_are_numbered_by_size_and_then_by_first_member():
    ordered = largest_first(one_hot(np.array([3, 1, 1, 3, 0, 0, 0]), 4))
    assert ordered.argmax(0).tolist() == [1, 2, 2, 1, 0, 0, 0] and not ordered[3].any()


def test_the_seed_does_not_change_the_numbering(parameters_of):
    x = simulate("poisson", parameters_of("poisson"), 200, 200, rng=0).x
    fits = [fit_variational(Cells.of(x, get_family("poisson")), 2, 3, seed) for seed in range(6)]
    for fit in fits[1:]:
        assert_allclose(fit.theta.vector(), fits[0].theta.vector(), atol=1e-4)


def test_tempering_by_two_undoes_a_doubled_count(binary):
    x, z, w = simulate("poisson", binary, 30, 20, rng=0)
    plain, doubled = (Cells.of(table, get_family("poisson")) for table in (x, 2 * x))
    cooled = Cells(doubled.layers, Tempered(doubled.scoring, 2), doubled.family, 0, x.size)
    first, second = (polish(cells, one_hot(z, 3), one_hot(w, 3), 5) for cells in (plain, cooled))
    assert_allclose(first.rows, second.rows, atol=1e-5)


@pytest.mark.parametrize("mean", [1e6, 1e9, 1e10])
def test_huge_counts_show_their_groups_and_no_others(mean):
    rng = np.random.default_rng(2)
    noise = LatentBlockModel(family="poisson").fit(rng.poisson(mean, (100, 60)))
    assert (noise.n_row_clusters_, noise.n_column_clusters_) == (1, 1)
    z, w = np.arange(100) % 2, np.arange(60) % 2
    for gap in np.sqrt(mean), mean:
        x = rng.poisson(mean + gap * (z[:, None] == w) * (1 + w))
        model = LatentBlockModel(family="poisson").fit(x)
        assert (model.n_row_clusters_, model.n_column_clusters_) == (2, 2)
        assert label_distance(z, model.row_labels_, 2) == 0
        assert np.isfinite(model.to_dataset().mean_low).all()


def test_counts_too_large_to_compare_models_are_fitted_only_at_given_groups():
    z, w = np.arange(100) % 2, np.arange(60) % 2
    x = np.random.default_rng(0).poisson(1e13 * (1 + (z[:, None] == w) * (1 + w)))
    with pytest.raises(ValueError, match="rounding would choose"):
        LatentBlockModel(family="poisson").fit(x)
    assert label_distance(z, LatentBlockModel(2, 2, family="poisson").fit(x).row_labels_, 2) == 0


@pytest.mark.parametrize("name", ["gaussian", "gaussian_known_mean", "exponential"])
def test_the_rounding_left_in_an_emptied_group_is_no_gain(name, parameters_of):
    rng = np.random.default_rng(0)
    for _ in range(20):
        x = simulate(name, parameters_of(name), 60, 50, rng).x
        cells = Cells.of(x, adapted(get_family(name), x))
        found = race.race(cells, *Spectrum(cells, rng).starts(6, 6, 8))
        assert found.bound < Fit.at(cells, found.rows, found.columns).elbo + 0.5

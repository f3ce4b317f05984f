import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse, stats
from scipy.special import entr

from lbmlib import Parameters, complete_estimate, get_family, label_distance, simulate
from lbmlib.arrays import one_hot
from lbmlib.families.catalogue import EXTENSIONS, built_in
from lbmlib.inference.cells import Cells
from lbmlib.inference.degrees import degree_corrected
from lbmlib.inference.uncertainty.covariance import uncertainty
from lbmlib.inference.uncertainty.intervals import intervals
from lbmlib.inference.variational.search import fit_variational, polish
from lbmlib.inference.variational.selection import icl, select

FAMILIES = [*built_in(), *EXTENSIONS]


def cells_of(x, name):
    return Cells.of(x, get_family(name).adapted_to(x[~np.isnan(x)]))


def naive_elbo(x, family, fit):
    theta, seen = fit.theta, ~np.isnan(x)
    total = fit.rows.sum(1) @ np.log(theta.pi) + fit.columns.sum(1) @ np.log(theta.rho)
    for k, l in np.ndindex(theta.groups):
        weights = np.outer(fit.rows[k], fit.columns[l])[seen]
        total += weights @ family.log_density(x[seen], theta.alpha[k, l])
    return total + entr(fit.rows).sum() + entr(fit.columns).sum()


@pytest.mark.parametrize("name", FAMILIES)
def test_the_elbo_is_that_of_the_fit_and_below_the_likelihood(name, parameters_of, brute_force):
    x = simulate(name, parameters_of(name), 6, 5, rng=0).x
    x[2, 3] = np.nan
    cells = cells_of(x, name)
    fit = fit_variational(cells, 2, 2, rng=0)
    assert fit.elbo == pytest.approx(naive_elbo(x, cells.family, fit), abs=1e-6)
    assert fit.elbo <= brute_force(x, cells.family, fit.theta) + 1e-6


@pytest.mark.parametrize("name", FAMILIES)
def test_clear_groups_are_recovered_through_missing_cells(name, parameters_of):
    rng = np.random.default_rng(0)
    x, z, w = simulate(name, parameters_of(name), 300, 250, rng)
    x[rng.random(x.shape) < 0.1] = np.nan
    cells = cells_of(x, name)
    fit = fit_variational(cells, 2, 3, rng)
    assert fit.converged and not fit.has_empty_group
    assert label_distance(z, fit.labels[0], 2) + label_distance(w, fit.labels[1], 3) <= 2
    assert fit.elbo > polish(cells, one_hot(z, 2), one_hot(w, 3)).elbo - 0.01


@settings(derandomize=True, deadline=None, max_examples=40, database=None)
@given(st.sampled_from(FAMILIES), st.integers(0, 2**32), st.integers(1, 4), st.integers(1, 4))
def test_the_bound_never_falls(parameters_of, name, seed, g, m):
    rng = np.random.default_rng(seed)
    x = simulate(name, parameters_of(name), 20, 15, rng).x
    x[rng.random(x.shape) < 0.1] = np.nan
    start = rng.dirichlet(np.ones(g), 20).T, rng.dirichlet(np.ones(m), 15).T
    cells = cells_of(x, name)
    bounds = [polish(cells, *start, iterations).elbo for iterations in range(1, 30)]
    assert np.diff(bounds).min() > -1e-7


def test_parameters_and_memberships_are_a_fixed_point(binary):
    x = simulate("bernoulli", binary, 60, 50, rng=0).x
    fit = fit_variational(cells_of(x, "bernoulli"), 3, 3, rng=0)
    rows, columns = fit.rows, fit.columns
    means = rows @ x @ columns.T / np.outer(rows.sum(1), columns.sum(1))
    assert_allclose(fit.theta.alpha, np.log(means / (1 - means)))
    assert_allclose(fit.theta.pi, rows.mean(1))
    scores = np.log(means) @ columns @ x.T + np.log1p(-means) @ columns @ (1 - x).T
    updated = fit.theta.pi[:, None] * np.exp(scores)
    assert_allclose(rows, updated / updated.sum(0), atol=0.01)


def test_hard_tables_reach_the_optimum_of_the_true_labels():
    rng, shares = np.random.default_rng(0), np.array([1, 2, 3, 4, 5, 9]) / 24
    reached = 0
    for _ in range(20):
        theta = Parameters(shares, shares[::-1], rng.normal(0, 0.7, (6, 6)))
        x, z, w = simulate("bernoulli", theta, 280, 220, rng)
        cells = cells_of(x, "bernoulli")
        target = polish(cells, one_hot(z, 6), one_hot(w, 6)).elbo
        reached += fit_variational(cells, 6, 6, rng).elbo > target - 0.5
    assert reached >= 19


def test_running_out_of_iterations_is_flagged(binary):
    rng = np.random.default_rng(0)
    cells = cells_of(simulate("bernoulli", binary, 30, 30, rng).x, "bernoulli")
    fit = polish(cells, *rng.dirichlet(np.ones(3), (2, 30)).mT, most_iterations=2)
    assert not fit.converged and fit.iterations == 2


ODD_TABLES = {
    "zeros": np.zeros((8, 6)),
    "ones": np.ones((8, 6)),
    "perfect blocks": np.kron(np.eye(2), np.ones((4, 3))),
    "one cell": np.ones((1, 1)),
    "one row": np.array([[0.0, 1, 1, 0, 1]]),
    "one column": np.array([[0.0, 1, 1, 0, 1]]).T,
    "more groups than rows": np.array([[0.0, 1, 1, 0], [1, 1, 0, 0]]),
    "a missing row": np.vstack([np.eye(4), np.full(4, np.nan)]),
}


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("table", ODD_TABLES)
@pytest.mark.parametrize("name", ["bernoulli", "poisson", "exponential", "degrees", *EXTENSIONS])
def test_odd_tables_give_finite_results(name, table):
    x = ODD_TABLES[table]
    cells = degree_corrected(x, get_family("poisson")) if name == "degrees" else cells_of(x, name)
    chosen = select(cells, range(1, 4), range(1, 4), rng=0)[0]
    assert not chosen.has_empty_group
    for fit in fit_variational(cells, 3, 3, rng=0), chosen:
        robust = uncertainty(cells, fit).robust
        bounds = intervals(cells.family, fit.theta.groups, fit.theta.vector(), robust).values()
        for numbers in fit.elbo, fit.theta.vector(), fit.rows, fit.columns, robust, *bounds:
            assert np.isfinite(numbers).all()
        assert all((low <= at).all() and (at <= high).all() for at, low, high in bounds)


def test_gaussian_clusters_do_not_depend_on_units(parameters_of):
    x = simulate("gaussian", parameters_of("gaussian"), 60, 50, rng=0).x
    plain, scaled = (fit_variational(cells_of(y, "gaussian"), 2, 3, 0) for y in (x, 1e9 * x + 1e12))
    assert_array_equal(plain.labels[0], scaled.labels[0])
    assert scaled.elbo == pytest.approx(plain.elbo - x.size * np.log(1e9))


def test_degree_correction_sees_through_row_totals():
    rng = np.random.default_rng(0)
    z, w = np.arange(200) % 2, np.arange(150) % 2
    effects = np.outer(rng.uniform(0.3, 3, 200), rng.uniform(0.3, 3, 150))
    x = sparse.csr_array(rng.poisson(effects * np.where(z[:, None] == w, 1, 0.3)))
    fit = fit_variational(degree_corrected(x, get_family("poisson")), 2, 2, rng)
    assert label_distance(z, fit.labels[0], 2) + label_distance(w, fit.labels[1], 2) <= 2


def test_the_complete_estimate_is_shares_and_block_means(parameters_of):
    x, z, w = simulate("poisson", parameters_of("poisson"), 40, 30, rng=0)
    theta = complete_estimate(x, "poisson", z, w, (2, 3))
    means = [[x[z == k][:, w == l].mean() for l in range(3)] for k in range(2)]
    assert_allclose(np.exp(theta.alpha), means)
    assert_allclose(theta.rho, np.bincount(w) / 30)
    with pytest.raises(ValueError, match="labels"):
        complete_estimate(x, "poisson", z + 1, w, (2, 3))


def test_icl_of_one_block_is_the_bic():
    x = np.random.default_rng(0).normal(size=(20, 10))
    cells = cells_of(x, "gaussian")
    fit = fit_variational(cells, 1, 1, rng=0)
    expected = stats.norm.logpdf(x, x.mean(), x.std()).sum() - np.log(200)
    assert icl(cells, fit.elbo, fit.rows, fit.columns) == pytest.approx(expected)


@pytest.mark.parametrize("name", ["bernoulli", "poisson", "gamma", *EXTENSIONS])
def test_selection_finds_the_truth_and_nothing_in_noise(name, parameters_of):
    theta = parameters_of(name)
    for truth in theta, Parameters([1], [1], theta.alpha[:1, :1]):
        cells = cells_of(simulate(name, truth, 200, 150, rng=0).x, name)
        fit, trials = select(cells, range(1, 9), range(1, 9), rng=0)
        best = max(trials, key=lambda trial: trial.icl)
        assert fit.theta.groups == truth.groups == best[:2] and best.elbo == fit.elbo


def test_one_block_of_huge_variance_does_not_hide_the_others():
    family = get_family("exponential")
    means = [[24, 1.43], [0.66, 1.36], [1.81, 0.35]]
    theta = Parameters([0.11, 0.41, 0.48], [0.46, 0.54], family.natural(means))
    for seed in range(150):
        x, z, w = simulate(family, theta, 148, 66, seed)
        cells = Cells.of(x, family)
        target = polish(cells, one_hot(z, 3), one_hot(w, 2)).elbo
        assert fit_variational(cells, 3, 2, seed).elbo > target - 0.5


@pytest.mark.parametrize("seed", range(3))
def test_a_long_table_with_doubtful_rows_is_fitted_to_the_top(seed):
    rng, family = np.random.default_rng(seed), get_family("gaussian_known_variance")
    z, w = rng.integers(3, size=60_000), np.arange(12) % 2
    means = np.array([[0.0, 2], [0.5, 2.2], [1, 2.7]])
    cells = Cells.of(rng.normal(means[z][:, w]), family)
    top = polish(cells, one_hot(z, 3), one_hot(w, 2))
    assert fit_variational(cells, 3, 2, rng).elbo > top.elbo - 0.5


@pytest.mark.parametrize("turn", [np.asarray, np.transpose])
def test_a_thin_table_with_a_weak_signal_gets_its_columns_right(turn):
    rng, family, misses = np.random.default_rng(0), get_family("gaussian_known_variance"), 0
    for _ in range(30):
        labels = rng.integers(3, size=4000), np.arange(18) % 3
        x = rng.normal(rng.uniform(-0.5, 0.5, (3, 3))[np.ix_(*labels)])
        z, w = labels if turn is np.asarray else labels[::-1]
        cells = Cells.of(turn(x), family)
        top = polish(cells, one_hot(z, 3), one_hot(w, 3))
        misses += fit_variational(cells, 3, 3, rng).elbo < top.elbo - 10
    assert misses <= 1

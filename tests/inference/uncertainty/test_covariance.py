import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import linalg, stats

from lbmlib import Parameters, align, complete_estimate, get_family, log_likelihood, simulate
from lbmlib.inference.cells import Cells
from lbmlib.inference.uncertainty.covariance import theoretical_covariance, uncertainty
from lbmlib.inference.uncertainty.intervals import intervals
from lbmlib.inference.variational.search import Fit, fit_variational, polish


def test_the_theoretical_covariance_is_proposition_3_1(parameters_of):
    theta = parameters_of("poisson")
    pi, rho = theta.pi, theta.rho
    expected = linalg.block_diag(
        (np.diag(pi) - np.outer(pi, pi)) / 50,
        (np.diag(rho) - np.outer(rho, rho)) / 20,
        np.diag(1 / (1000 * np.outer(pi, rho) * np.exp(theta.alpha)).ravel()),
    )
    covariance = theoretical_covariance(get_family("poisson"), theta, 50, 20)
    assert_allclose(covariance, expected, atol=1e-15)


def test_it_is_the_covariance_of_complete_estimates_with_two_statistics(parameters_of):
    rng, theta, draws = np.random.default_rng(0), parameters_of("gaussian"), 400
    samples = (simulate("gaussian", theta, 100, 120, rng) for _ in range(draws))
    estimates = [complete_estimate(x, "gaussian", z, w, (2, 3)).vector() for x, z, w in samples]
    expected = theoretical_covariance(get_family("gaussian"), theta, 100, 120)
    scale = np.sqrt(np.outer(expected.diagonal(), expected.diagonal()))
    assert_allclose(np.cov(estimates, rowvar=False) / scale, expected / scale, atol=0.3)


@pytest.mark.parametrize("turned", [False, True])
@pytest.mark.parametrize("name", ["poisson", "gaussian"])
def test_the_correction_is_the_inverse_hessian_where_mean_field_is_exact(name, turned):
    alpha = [[0.2], [1.2]] if name == "poisson" else [[[0, -0.5]], [[0.8, -0.3]]]
    x = simulate(name, Parameters([0.4, 0.6], [1], alpha), 300, 4, rng=0).x
    cells = Cells.of(x, get_family(name))
    fit = fit_variational(cells, 2, 1, rng=0)
    for _ in range(300):  # far past the tolerance at which a fit stops
        fit = polish(cells, fit.rows, fit.columns)
    rows, columns = fit.rows, fit.columns

    def height(v):
        theta = Parameters([v[0], 1 - v[0]], [1], v[1:].reshape(fit.theta.alpha.shape))
        return log_likelihood(x, name, theta).value

    free = [0, *range(3, fit.theta.vector().size)]
    top, moves = fit.theta.vector()[free], 1e-4 * np.eye(len(free))
    hessian = [
        [sum(s * t * height(top + s * a + t * b) for s in (1, -1) for t in (1, -1)) for a in moves]
        for b in moves
    ]
    if turned:
        cells, fit, free[0] = cells.T, Fit.at(cells.T, columns, rows), 1
    result = uncertainty(cells, fit)
    corrected = result.corrected[np.ix_(free, free)]
    assert_allclose(corrected, np.linalg.inv(np.array(hessian) / -4e-8), rtol=1e-3, atol=1e-8)
    assert corrected[0, 0] > 1.1 * result.plug_in[free[0], free[0]]


def test_certain_labels_need_no_correction(binary):
    cells = Cells.of(simulate("bernoulli", binary, 600, 600, rng=0).x, get_family("bernoulli"))
    result = uncertainty(cells, fit_variational(cells, 3, 3, rng=0))
    assert_allclose(result.corrected, result.plug_in, atol=1e-8)


def coverage(samples, name, means):
    """How often the plug-in and the robust intervals hold the true block means."""
    family, hits = get_family(name), []
    for x, z, w in samples:
        cells = Cells.of(x, family)
        fit = fit_variational(cells, *means.shape, rng=0)
        order = np.ix_(
            *(align(*side)[0] for side in zip((z, w), fit.labels, means.shape, strict=True))
        )
        result = uncertainty(cells, fit)
        covariances = np.array([result.plug_in, result.robust])
        vectors = np.array([fit.theta.vector()] * 2)
        _, low, high = intervals(family, means.shape, vectors, covariances)["mean"]
        hits.append((low[:, *order] <= means) & (means <= high[:, *order]))
    return np.mean(hits, (0, 2, 3))


def test_coverage_with_few_columns(binary):
    rng = np.random.default_rng(0)
    samples = (simulate("bernoulli", binary, 1000, 20, rng) for _ in range(150))
    plug_in, robust = coverage(samples, "bernoulli", 1 / (1 + np.exp(-binary.alpha)))
    assert plug_in < 0.88 and 0.92 <= robust < 0.985


def test_coverage_on_negative_binomial_counts_fitted_as_poisson():
    rng, means = np.random.default_rng(0), np.array([[2.0, 6, 3], [5, 2, 8]])
    theta = Parameters([0.4, 0.6], [0.3, 0.3, 0.4], np.log(means / (means + 3)))
    samples = (simulate("negative_binomial", theta, 80, 60, rng) for _ in range(150))
    plug_in, robust = coverage(samples, "poisson", means)
    assert plug_in < 0.88 and 0.92 <= robust < 0.985


def test_proportions_get_wilsons_interval():
    family, theta = get_family("poisson"), Parameters([0.1, 0.9], [1], [[0], [1]])
    bounds = intervals(family, (2, 1), theta.vector(), theoretical_covariance(family, theta, 30, 5))
    expected = stats.binomtest(3, 30).proportion_ci(method="wilson")
    assert_allclose([bounds["pi"].low[0], bounds["pi"].high[0]], expected)
    assert_allclose(bounds["rho"], 1)

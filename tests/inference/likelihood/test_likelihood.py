"""The observed likelihood and its maximiser."""

import json
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import optimize, stats
from scipy.special import logsumexp

from lbmlib import (
    Parameters,
    complete_estimate,
    complete_log_likelihood,
    get_family,
    log_likelihood,
    maximum_likelihood,
    simulate,
)
from lbmlib.arrays import one_hot
from lbmlib.families.catalogue import EXTENSIONS, built_in
from lbmlib.inference.cells import Cells
from lbmlib.inference.likelihood import posterior
from lbmlib.inference.likelihood.mle import fit_mle
from lbmlib.inference.likelihood.modes import Modes, guided_runs, mirror_guides
from lbmlib.inference.likelihood.posterior import NEGLIGIBLE, Labellings, Point
from lbmlib.inference.variational.search import fit_variational

# Sums over every (z, w) in 40-digit arithmetic.
REFERENCE = json.loads(Path(__file__).with_name("likelihoods.json").read_text())
NORMAL = "gaussian_known_variance"
SYMMETRIC = Parameters([0.5, 0.5], [0.5, 0.5], [[1, -1], [-1, 1]])
FAINT = Parameters(SYMMETRIC.pi, SYMMETRIC.rho, 0.4 * SYMMETRIC.alpha)


def unrelated(rng, g, m):
    return Parameters(rng.dirichlet([4] * g), rng.dirichlet([4] * m), rng.normal(size=(g, m)))


@pytest.mark.parametrize("case", REFERENCE, ids=lambda case: case["family"])
def test_reference_values(case):
    x, name = np.array(case["x"]), case["family"]
    theta = Parameters(case["pi"], case["rho"], case["alpha"])
    result = log_likelihood(x, name, theta)
    assert result.exact and result.standard_error == 0
    assert result.value == pytest.approx(case["log_likelihood"], abs=1e-9)
    complete = complete_log_likelihood(x, name, theta, case["row_labels"], case["column_labels"])
    assert complete == pytest.approx(case["complete_log_likelihood"], abs=1e-9)
    _, weights, rows = Labellings.all(Cells.of(x, get_family(name)), theta.rho.size).given(theta)
    assert_allclose(np.tensordot(weights, rows, 1).T, case["row_posterior"], atol=1e-9)


@pytest.mark.parametrize("name", [*built_in(), *EXTENSIONS])
def test_every_family_matches_brute_force_however_arranged(name, parameters_of, brute_force):
    rng, theta = np.random.default_rng(0), parameters_of(name)
    x = simulate(name, theta, 5, 4, rng).x
    x[1, 2] = np.nan
    expected = brute_force(x, get_family(name).sized_for(theta.alpha), theta)
    for table, at in (
        (x, theta),
        (x.T, theta.transposed()),
        (rng.permutation(rng.permutation(x), 1), theta.permuted([1, 0], [2, 0, 1])),
    ):
        assert log_likelihood(table, name, at).value == pytest.approx(expected, abs=1e-9)
    estimate = log_likelihood(x, name, theta, rng, exact=False)
    assert not estimate.exact and abs(estimate.value - expected) < 5 * estimate.standard_error


@pytest.mark.parametrize("exact", [True, False])
@pytest.mark.parametrize(("n", "scale"), [(2000, 1), (30, 5000), (2000, 5000)])
def test_long_tables_and_large_counts_do_not_underflow(n, scale, exact):
    rates = scale * np.array([[1, 4], [3, 0.5]])
    theta = Parameters([0.4, 0.6], [0.3, 0.7], np.log(rates))
    x = simulate("poisson", theta, n, 6, rng=0).x
    cells = stats.poisson.logpmf(x[..., None, None], rates)
    terms = [
        logsumexp(cells[:, range(6), :, w].sum(0), 1, theta.pi).sum() + np.log(theta.rho[[w]]).sum()
        for w in np.ndindex((2,) * 6)
    ]
    value = log_likelihood(x, "poisson", theta, 0, exact=exact).value
    assert value == pytest.approx(logsumexp(terms), abs=1e-5)


def test_a_symmetric_theta_counts_both_labellings_of_a_large_table():
    x, z, w = simulate(NORMAL, SYMMETRIC, 150, 120, rng=0)
    gap = log_likelihood(x, NORMAL, SYMMETRIC, 0).value
    gap -= complete_log_likelihood(x, NORMAL, SYMMETRIC, z, w)
    assert gap == pytest.approx(np.log(2), abs=1e-6)


def test_an_exact_sum_out_of_reach_is_refused_with_its_size(binary):
    with pytest.raises(ValueError, match=r"3\^100 \(about 10\^48\)"):
        log_likelihood(np.zeros((200, 100)), "bernoulli", binary, exact=True)


def test_a_tolerance_out_of_reach_is_reported(binary):
    x = simulate("bernoulli", binary, 25, 25, rng=0).x
    with pytest.warns(UserWarning, match="above the tolerance"):
        result = log_likelihood(x, "bernoulli", binary, 0, tolerance=1e-4, most_particles=32)
    assert not result.converged and result.standard_error > 1e-4


def test_a_very_small_tolerance_can_be_met(binary):
    x = simulate("poisson", binary, 100, 8, rng=0).x
    result = log_likelihood(x, "poisson", binary, 0, exact=False, tolerance=1e-9)
    assert result.converged
    assert result.value == pytest.approx(log_likelihood(x, "poisson", binary).value, abs=1e-8)


@pytest.mark.parametrize("way", ["plain", "guided"])
def test_a_run_of_few_particles_is_unbiased(way, binary, monkeypatch):
    rng = np.random.default_rng(0)
    x = simulate("bernoulli", binary, 12, 7, rng).x
    cells, exact = (
        Cells.of(x, get_family("bernoulli")),
        log_likelihood(x, "bernoulli", binary).value,
    )
    monkeypatch.setattr(posterior, "NUMBERS", 400)  # the terms are summed in several parts
    modes = Modes(cells, binary, rng)
    guides = modes.guides if way == "guided" else np.zeros((1, 3, 7))
    drawn, run_of = guided_runs(cells, modes.point, guides, 4, 1000, rng, NEGLIGIBLE)
    ratios = np.bincount(run_of, np.exp(drawn.log_terms(modes.point) - exact), 1000)
    assert abs(ratios.mean() - 1) < 4 * stats.sem(ratios) < 0.15


@pytest.mark.filterwarnings("ignore:the log-likelihood has")
@pytest.mark.parametrize("kind", ["true", "permuted", "symmetric", "far", "far and sharp"])
def test_the_reported_error_is_honest(kind, binary):
    rng, scores = np.random.default_rng(0), []
    name, truth, shape = {
        "symmetric": (NORMAL, FAINT, (20, 13)),
        "far and sharp": (NORMAL, SYMMETRIC, (100, 12)),
    }.get(kind, ("bernoulli", binary, (60, 8)))
    for _ in range(60):
        x = simulate(name, truth, *shape, rng).x
        theta = unrelated(rng, *truth.groups) if "far" in kind else truth
        theta = theta.permuted([1, 2, 0], [2, 1, 0]) if kind == "permuted" else theta
        estimate = log_likelihood(x, name, theta, rng, exact=False)
        error = estimate.value - log_likelihood(x, name, theta).value
        scores.append(abs(error) / estimate.standard_error)
        assert abs(error) < 0.05 or not estimate.converged
    # Honest scores pass 2 about 5% of the time; 10 in 60 has a chance under 0.001.
    assert np.count_nonzero(np.array(scores) > 2) <= 10
    assert np.quantile(scores, 0.9) > 0.2


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("name", [NORMAL, "poisson"])
def test_the_mle_is_what_a_general_optimiser_finds(name, seed):
    truth = Parameters([0.4, 0.6], [0.5, 0.5], [[2, 0.8], [1, 1.8]])
    x = simulate(name, truth, 14, 6, seed).x

    def loss(v):
        theta = Parameters([v[0], 1 - v[0]], [v[1], 1 - v[1]], v[2:].reshape(2, 2))
        return -log_likelihood(x, name, theta).value

    bounds = [(1e-6, 1 - 1e-6)] * 2 + [(-9, 9)] * 4
    starts = [truth.alpha.ravel(), *np.random.default_rng(0).uniform(0, 3, (5, 4))]
    least = min(optimize.minimize(loss, [0.4, 0.5, *a], bounds=bounds).fun for a in starts)
    mle = maximum_likelihood(x, name, 2, 2, seed)
    assert mle.exact and mle.converged
    assert mle.log_likelihood == pytest.approx(log_likelihood(x, name, mle.theta).value, abs=1e-9)
    assert mle.log_likelihood == pytest.approx(-least, abs=1e-4)


@pytest.mark.parametrize(("name", "scale"), [("categorical", 1), ("gaussian", 1e-6)])
def test_a_named_family_takes_levels_and_units_from_the_table(name, scale, parameters_of):
    x, z, w = simulate(name, parameters_of(name), 40, 6, rng=0)
    x, plain = scale * x, maximum_likelihood(x, name, 2, 1, 0)
    mle = maximum_likelihood(x, name, 2, 1, 0)
    assert mle.log_likelihood == pytest.approx(plain.log_likelihood - x.size * np.log(scale))
    assert mle.log_likelihood == pytest.approx(log_likelihood(x, name, mle.theta).value)
    assert (
        mle.log_likelihood
        > log_likelihood(x, name, complete_estimate(x, name, z, 0 * w, (2, 1))).value
    )


@pytest.mark.parametrize("particles", [3**8, 300])
@pytest.mark.parametrize("shape", [(40, 8), (8, 40)])
def test_the_mle_is_never_below_the_variational_estimate(shape, particles, binary):
    rng = np.random.default_rng(0)
    for _ in range(2):
        x = simulate("poisson", binary, *shape, rng).x
        cells = Cells.of(x, get_family("poisson"))
        start = fit_variational(cells, 3, 3, rng)
        mle = fit_mle(cells, start, rng, particles)
        before, after = (log_likelihood(x, "poisson", fit.theta).value for fit in (start, mle))
        assert start.elbo <= before <= after
        assert mle.rows.shape == start.rows.shape and mle.exact == (particles == 3**8)


@pytest.mark.parametrize("name", ["bernoulli", "symmetric"])
def test_the_mle_from_few_particles_is_nearly_the_exact_one(name, binary):
    name, truth, d = (NORMAL, FAINT, 13) if name == "symmetric" else (name, binary, 8)
    rng, family, losses = np.random.default_rng(0), get_family(name), []
    for _ in range(20):
        x = simulate(family, truth, 60, d, rng).x
        cells = Cells.of(x, family)
        start = fit_variational(cells, *truth.groups, rng)
        rough, exact = (fit_mle(cells, start, rng, particles) for particles in (128, 8192))
        assert exact.exact and not rough.exact
        losses.append(exact.log_likelihood - log_likelihood(x, family, rough.theta).value)
    # The log-likelihood falls by 1/2 at one standard error from its peak.
    assert np.quantile(losses, 0.8) < 0.05


@pytest.mark.parametrize(("tilt", "peaks"), [(0, 2), (0.5, 1)])
def test_only_a_symmetric_fit_has_a_guide_for_its_mirror_image(tilt, peaks):
    rng, family = np.random.default_rng(0), get_family(NORMAL)
    theta = Parameters(SYMMETRIC.pi, SYMMETRIC.rho, SYMMETRIC.alpha + tilt * np.diag([1, 0]))
    x, _, w = simulate(family, theta, 80, 80, rng)
    cells, columns = Cells.of(x, family), one_hot(w, 2)
    guides = mirror_guides(cells, Point.of(cells, theta), columns, rng)
    assert_allclose(guides, [columns, columns[::-1]][:peaks], atol=1e-6)

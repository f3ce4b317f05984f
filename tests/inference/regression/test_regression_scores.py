"""Layers, densities and refits of the models with a link, against scipy.stats and direct sums."""

import numpy as np
import pytest
from scipy import optimize, sparse, special, stats

from lbmlib import get_family
from lbmlib.arrays import one_hot
from lbmlib.inference.regression import alternation, density, new_rows
from lbmlib.inference.regression.layering import cells_of, grid
from lbmlib.inference.regression.model import Data, Model, Shift, SideEffects
from lbmlib.inference.regression.reporting import coefficients, reported_alpha
from lbmlib.inference.variational.search import Fit

N, D = 40, 30
Z, W = np.arange(N) % 2, np.arange(D) % 3
ETA = np.array([[0.8, -1.2, 0.1], [-0.9, 0.6, 1.5]])
LAWS = {
    "bernoulli": lambda u: stats.bernoulli(special.expit(u)),
    "binomial": lambda u: stats.binom(10, special.expit(u)),
    "poisson": lambda u: stats.poisson(np.exp(u)),
    "negative_binomial": lambda u: stats.nbinom(3, 3 / (3 + np.exp(u))),
    "gamma": lambda u: stats.gamma(2, scale=np.exp(u) / 2),
    "gaussian_known_variance": lambda u: stats.norm(u),
}


def log_density(law, x):
    return law.logpmf(x) if hasattr(law.dist, "pmf") else law.logpdf(x)


@pytest.mark.parametrize("form", ["dense", "missing", "sparse", "covariate"])
@pytest.mark.parametrize("name", LAWS)
def test_layers_and_densities_give_the_likelihood(name, form):
    rng, family = np.random.default_rng(1), get_family(name)
    a, b, y = rng.normal(0, 0.8, N), rng.normal(0, 0.8, D), rng.normal(size=(N, D))
    slope = [0.4] * (form == "covariate")
    law = LAWS[name](ETA[Z][:, W] + a[:, None] + b + sum(slope) * y)
    x = law.rvs(random_state=rng).astype(float)
    if form != "dense":
        x[::7, ::4] = np.nan
    data = Data(sparse.csr_array(x) if form == "sparse" else x, {"y": y} if slope else {})
    model = Model(family, (SideEffects(a, 1), SideEffects(b, 1)), np.array(slope))
    alpha, exact = family.natural(LAWS[name](ETA).mean()), log_density(law, x)

    cells = cells_of(model, data)
    totals = np.einsum("ki,lri->klr", one_hot(Z, 2), cells.sums(one_hot(W, 3)))
    layered = cells.log_base + (cells.scoring.coefficients(alpha) * totals).sum()
    assert layered == pytest.approx(np.nansum(exact), abs=0.15)
    place = model, Shift.of(model, data), alpha[Z][:, W], *grid(x.shape)
    assert density.log_density(*place, np.nan_to_num(x, nan=1))[x == x] == pytest.approx(
        exact[x == x], abs=1e-5
    )
    assert density.mean(*place) == pytest.approx(law.mean(), rel=1e-6, abs=1e-6)


def at_true_labels(data, family, effects=False):
    start = alternation.ungrouped(data, family, effects)
    return alternation.regrouped(start, data, one_hot(Z, 2), one_hot(W, 3))


@pytest.mark.parametrize("name", ["binomial", "poisson", "negative_binomial", "gamma"])
def test_coefficients_are_those_of_a_direct_maximisation(name):
    rng = np.random.default_rng(2)
    terms = rng.normal(3, 1, (N, D)), rng.normal(size=(N, 1))
    offset = rng.normal(0, 0.3, (1, D))

    def law(p):
        return LAWS[name](p[2:].reshape(2, 3)[Z][:, W] + p[0] * terms[0] + p[1] * terms[1] + offset)

    truth = np.append([0.3, -0.2], 2 * ETA)
    x = law(truth).rvs(random_state=rng).astype(float)
    direct = optimize.minimize(lambda p: -log_density(law(p), x).sum(), truth)
    data = Data(x, dict(zip("ab", terms, strict=True)), offset)
    model, fit, _ = at_true_labels(data, get_family(name))
    assert model.coefficients == pytest.approx(direct.x[:2], abs=1e-3)

    steps = 1e-3 * np.eye(8)
    hessian = [
        [
            sum(
                -s * t * log_density(law(direct.x + s * one + t * other), x).sum()
                for s in (-1, 1)
                for t in (-1, 1)
            )
            for one in steps
        ]
        for other in steps
    ]
    covariance = np.linalg.inv(np.array(hessian) / 4e-6)[:2, :2]
    found = coefficients(model, data, fit).covariance
    assert found.diagonal() == pytest.approx(covariance.diagonal(), rel=0.03)


PARETO = {
    "support": {"kind": "continuous", "low": "least"},
    "natural_range": {"high": 0},
    "constants": {"least": 1},
    "statistic": "log(x / least)",
    "log_base": "-log(x)",
    "log_partition": "-log(-alpha)",
}


def test_constants_are_the_maximum_likelihood_ones():
    rng = np.random.default_rng(3)

    def estimated(family, name, x):
        found = alternation.ungrouped(Data(1.0 * x), get_family(family, **{name: "estimate"}))
        return found.model.family.constants[name]

    x = rng.gamma(40, 3, (N, D))
    assert estimated("gamma", "shape", x) == pytest.approx(
        stats.gamma.fit(x.ravel(), floc=0)[0], 0.01
    )
    x = rng.normal(-70, 500, (N, D))
    assert estimated("gaussian_known_variance", "variance", x) == pytest.approx(x.var(), 0.01)
    assert estimated("gaussian_known_mean", "mean", x) == pytest.approx(x.mean(), abs=3)
    x = 0.02 * (1 + rng.pareto(3, (N, D)))
    assert estimated(PARETO, "least", x) == pytest.approx(x.min(), 1e-3)
    x = rng.binomial(25, 0.7, (N, D))
    profile = [stats.binom.logpmf(x, k, min(x.mean() / k, 1)).sum() for k in range(1, 60)]
    assert estimated("binomial", "trials", x) == 1 + np.argmax(profile)


def test_the_charge_for_gaussian_effects_is_their_exact_integral():
    """With one block and a known variance, Laplace's integral is a multivariate normal density."""
    rng = np.random.default_rng(4)
    x = rng.normal(size=(N, 1)) + rng.normal(0, 0.6, D) + rng.normal(size=(N, D))
    model, fit, _ = alternation.ungrouped(Data(x), get_family("gaussian_known_variance"), True)
    rows, columns = model.effects
    assert rows.variance == pytest.approx(x.mean(1).var() - 1 / D, rel=0.01)
    by_row = rows.variance * np.kron(np.eye(N), np.ones((D, D)))
    by_column = columns.variance * np.kron(np.ones((N, N)), np.eye(D))
    covariance = np.eye(N * D) + by_row + by_column
    deviations = (x - x.mean()).ravel()
    quadratic = deviations @ np.linalg.solve(covariance, deviations)
    exact = -(quadratic + np.linalg.slogdet(2 * np.pi * covariance)[1]) / 2
    # Taking rows and columns apart counts their common mean twice.
    twice = np.log1p(D * rows.variance) + np.log1p(N * columns.variance)
    twice -= np.log1p(D * rows.variance + N * columns.variance)
    assert fit.elbo - rows.charge - columns.charge == pytest.approx(exact - twice / 2, abs=0.05)


def test_sparse_effects_are_the_dense_ones():
    rng, family = np.random.default_rng(5), get_family("negative_binomial", successes="estimate")
    u = ETA[Z][:, W] + rng.normal(size=(N, 1)) + rng.normal(size=D)
    x = LAWS["negative_binomial"](u).rvs(random_state=rng).astype(float)
    x[3, 4] = np.nan
    dense, thin = (at_true_labels(Data(table), family, True) for table in (x, sparse.csr_array(x)))
    assert thin.icl == pytest.approx(dense.icl, abs=0.01)
    assert thin.model.effects[0].values == pytest.approx(dense.model.effects[0].values, abs=1e-3)


def test_a_new_rows_effect_is_integrated_out():
    rng, family = np.random.default_rng(6), get_family("binomial")
    b, law = rng.normal(0, 0.5, D), LAWS["binomial"]
    x = law(0.1 * ETA[Z][:, W] + rng.normal(size=(N, 1)) + b).rvs(random_state=rng).astype(float)
    model = Model(family, (SideEffects(np.zeros(N), 0.8), SideEffects(b, 1)))
    fit = Fit.at(cells_of(model, Data(x)), one_hot(Z, 2), one_hot(W, 3))
    a = np.linspace(-6, 6, 241)
    u = fit.theta.alpha[:, None, None, W] + a[:, None] + b
    joint = law(u).logpmf(x[:, None]).sum(-1) + stats.norm(0, 0.8**0.5).logpdf(a)
    scores = special.logsumexp(joint, -1) + np.log(0.05 * fit.theta.pi)[:, None]
    found = new_rows.assigned(model, fit, Data(x))
    assert found.memberships == pytest.approx(special.softmax(scores, 0), abs=0.01)
    assert found.log_likelihood == pytest.approx(special.logsumexp(scores, 0).sum(), abs=0.5)


@pytest.mark.parametrize(
    ("name", "law", "quantity", "truth", "tolerance"),
    [
        ("gaussian", stats.norm, "variance", 1.0, 0.03),
        ("gamma", LAWS["gamma"], "mean", np.exp(1.5), 0.015),
        ("binomial", LAWS["binomial"], "alpha", 1.5, 0.008),
    ],
)
def test_effects_of_short_rows_leave_no_bias(name, law, quantity, truth, tolerance):
    """Each tolerance is below the bias that there is without the correction."""
    rng, family = np.random.default_rng(7), get_family(name)
    a = rng.normal(0, 0.7, (6000, 1))
    a -= np.log(np.exp(a).mean()) if name == "gamma" else a.mean()
    data = Data(1.0 * law(1.5 + a + np.zeros(8)).rvs(random_state=rng))
    model, fit, _ = alternation.ungrouped(data, family, True)
    found = model.family.quantities(reported_alpha(model, data, fit, fit.theta.alpha))
    assert found[quantity].item() == pytest.approx(truth, rel=tolerance)


def test_faint_groups_are_found_under_effects():
    rng = np.random.default_rng(8)
    for _ in range(5):
        z, w = rng.integers(2, size=(2, 100))
        u = (
            0.14 * np.outer(2 * z - 1, 2 * w - 1)
            + rng.normal(0, 0.5, (100, 1))
            + rng.normal(0, 0.5, 100)
        )
        data = Data(LAWS["gamma"](u).rvs(random_state=rng))
        start = alternation.ungrouped(data, get_family("gamma"), True)
        found = alternation.searched(start, data, [range(2, 3)] * 2, rng)
        best = alternation.regrouped(start, data, one_hot(z, 2), one_hot(w, 2))
        assert found.fit.elbo > best.fit.elbo - 2

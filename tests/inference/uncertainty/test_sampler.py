"""The Gibbs sampler, against posteriors that can be written down."""

from dataclasses import replace
from itertools import product

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import sparse, stats
from scipy.special import betaln, expit, gammaln, softmax

from lbmlib import Parameters, get_family, simulate
from lbmlib.arrays import one_hot
from lbmlib.inference.cells import Cells, Effects, cells_for
from lbmlib.inference.scoring import Tempered
from lbmlib.inference.uncertainty.chains import convergence, renumbered, sample
from lbmlib.inference.uncertainty.gibbs import VAGUE, Chain, Half, Labels, Trace, run
from lbmlib.inference.uncertainty.prior import Prior
from lbmlib.inference.variational.search import Fit, fit_variational

KAPPA, MEMBERS = 0.7, 1.5


def chain_at(cells, z, w, groups):
    rows, columns = map(one_hot, (z, w), groups)
    halves = Half(rows, cells.sums(columns)), Half(columns, cells.T.sums(rows))
    return Chain.at(cells.scoring.rule(), Fit.at(cells, rows, columns).theta.alpha, *halves)


def prior_for(cells, chain):
    """KAPPA average cells, and no bounds on a Gaussian's mean."""
    own = Prior.of(cells, chain.totals)
    totals = KAPPA * own.totals / own.totals[-1]
    return own._replace(members=MEMBERS, totals=totals, low=-1e6, high=1e6)


# From a block, its weight and the table: its evidence up to a constant, and a posterior mean.
def beta(values, weight, x):
    a = values.sum() + KAPPA * np.nanmean(x) + 0.5
    b = weight + KAPPA + 1 - a
    return betaln(a, b), a / (a + b)


def gamma(values, weight, x, mean=None):
    shape, rate = values.sum() + KAPPA * (mean or np.nanmean(x)) + 0.5, weight + KAPPA
    return gammaln(shape) - shape * np.log(rate), shape / rate


def rate(values, weight, x):
    shape, total = weight + KAPPA, values.sum() + KAPPA * np.nanmean(x)
    return gammaln(shape) - shape * np.log(total), shape / total


def precision(values, weight, x):
    count, total = weight + KAPPA, values.sum() + KAPPA * np.nanmean(x)
    squares = (values**2).sum() + KAPPA * np.nanmean(x**2) - total**2 / count
    return gammaln(count / 2) - count / 2 * np.log(squares / 2) - np.log(count) / 2, count / squares


def dirichlet(values, weight, x):
    a = np.array([(values == v).sum() + KAPPA * (x == v).mean() + 0.5 for v in range(3)])
    return gammaln(a).sum() - gammaln(a.sum()), a[2] / a.sum()


COUNTS = np.array([[0, 1, 5, 0], [1, 0, 3, 4], [6, 2, 0, 1], [4, 3, 1, 0], [0, 0, 2, 1.0]])
HOLED = np.where(np.eye(5, 4), np.nan, COUNTS)
EFFECTS = Effects(np.array([0.5, 1, 2, 1.5, 0.3]), np.array([1.5, 0.6, 1, 0.8]))
CASES = {
    "bernoulli": (HOLED.clip(0, 1), beta, lambda family, alpha: expit(alpha[..., 0])),
    "poisson": (COUNTS, gamma, lambda family, alpha: np.exp(alpha[..., 0])),
    "exponential": (HOLED**2 + 0.3, rate, lambda family, alpha: -alpha[..., 0]),
    "gaussian": (
        10 + HOLED + np.linspace(0, 1, 20).reshape(5, 4),
        precision,
        lambda family, alpha: 1 / family.quantities(alpha)["variance"],
    ),
    "categorical": (COUNTS // 2.5, dirichlet, lambda family, alpha: family.mean(alpha)[..., 1]),
}


def exact(x, weights, law, of_rows=lambda z: 0):
    """Over every labelling in 2 x 2 groups: who is with whom, and each cell's posterior mean."""
    logs, found = [], []
    for z, w in product(*(map(np.array, product(range(2), repeat=side)) for side in x.shape)):
        log, means = (
            sum(gammaln(np.bincount(v, None, 2) + MEMBERS).sum() for v in (z, w)),
            0 * weights,
        )
        for k, l in np.ndindex(2, 2):
            block = np.outer(z == k, w == l)
            seen = block & ~np.isnan(x)
            evidence, means[block] = law(x[seen], weights[seen].sum(), x)
            log += evidence
        logs.append(log + of_rows(z))
        found.append((z[:, None] == z, w[:, None] == w, means))
    return [np.average(part, 0, softmax(logs)) for part in zip(*found, strict=True)]


@pytest.mark.parametrize("name", [*CASES, "sparse", "effects"])
def test_the_chain_has_the_exact_posterior(name):
    x, law, quantity = CASES.get(name, CASES["poisson"])
    cells, weights = cells_for(x, name if name in CASES else "poisson"), np.ones(x.shape)
    if name == "sparse":
        cells = Cells.of(sparse.csr_array(x), cells.family)
    if name == "effects":
        cells, weights = Cells.of(x, cells.family, EFFECTS), np.outer(*EFFECTS)
        law = lambda *block: gamma(*block, x.sum() / weights.sum())  # noqa: E731
    chain = chain_at(cells, [0, 0, 1, 1, 0], [0, 0, 1, 1], (2, 2))
    alpha, rows, columns = run(cells, prior_for(cells, chain), chain, 40_000, 2, rng())
    z, w, draw = rows.drawn, columns.drawn, np.arange(len(alpha))[:, None, None]
    together = [(labels[:, :, None] == labels[:, None]).mean(0) for labels in (z, w)]
    means = quantity(cells.family, alpha)[draw, z[:, :, None], w[:, None]].mean(0)
    *expected, expected_means = exact(x, weights, law)
    for seen, wanted in zip(together, expected, strict=True):
        assert_allclose(seen, wanted, atol=0.02)
    assert_allclose(means, expected_means, rtol=0.05)
    assert_allclose(rows.chances, one_hot(z, 2).mean(0), atol=0.02)
    assert_allclose(chain.rows.sums, cells.sums(chain.columns.members), atol=0.02)


def test_levels_pull_rows_together_as_a_normal_random_effect_does():
    cells, levels = cells_for(COUNTS, "poisson"), np.array([1.0, -1.0, 1.5, -0.5, -1.2])
    pulls = np.array([-(levels**2) / 2, levels, np.ones(5)])[:, None].repeat(2, 1)
    chain = chain_at(cells, [0, 0, 1, 1, 0], [0, 0, 1, 1], (2, 2))
    chain = chain._replace(rows=chain.rows._replace(pulls=pulls))
    z = run(cells, prior_for(cells, chain), chain, 40_000, 2, rng()).rows.drawn

    def of_levels(z):
        return stats.multivariate_normal.logpdf(levels, cov=np.eye(5) + (z[:, None] == z) / VAGUE)

    pulled, free = (exact(COUNTS, np.ones((5, 4)), gamma, *more)[0] for more in ([of_levels], []))
    assert_allclose((z[:, :, None] == z[:, None]).mean(0), pulled, atol=0.02)
    assert np.abs(pulled - free).max() > 0.1


def rng():
    return np.random.default_rng(0)


@pytest.mark.parametrize("temperature", [1, 4])
def test_a_gaussian_block_has_students_law(temperature):
    x = rng().normal(50, 3, (4, 5))
    cells = cells_for(x, "gaussian")
    cells = replace(cells, scoring=Tempered(cells.scoring, temperature))
    chain = chain_at(cells, [0] * 4, [0] * 5, (1, 1))
    alpha = run(cells, prior_for(cells, chain), chain, 20_000, 0, rng()).alpha
    count = x.size / temperature + KAPPA
    law = stats.t(count, x.mean(), x.std() / np.sqrt(count))
    assert stats.kstest(cells.family.quantities(alpha)["mean"].ravel(), law.cdf).statistic < 0.012


@pytest.mark.parametrize("name", ["poisson", "gamma", "gaussian"])
def test_the_prior_leaves_a_block_far_from_the_rest_alone(name):
    z, w = np.arange(20) < 4, np.arange(12) < 4
    x = rng().poisson(np.where(np.outer(z, w), 8, 200 if name == "gaussian" else 5000)) + 1.0
    cells = cells_for(x, name)
    fit = Fit.at(cells, one_hot(z, 2), one_hot(w, 2))
    alpha = sample(cells, fit, rng())[0].alpha.reshape(-1, *fit.theta.alpha.shape)
    means = cells.family.quantities(alpha)["mean"][:, 1, 1]
    assert abs(np.median(means) - x[:4, :4].mean()) < 0.5 * means.std() < 1.2


def test_switched_labels_are_put_back():
    z, w, alpha = np.arange(9) // 3, np.arange(4) // 2, np.arange(6.0).reshape(3, 2, 1)
    fit = Fit(Parameters([1 / 3] * 3, [0.5] * 2, alpha[..., 0]), one_hot(z, 3), one_hot(w, 2), 0)
    cycle, strayed = np.array([1, 2, 0]), np.append(1, z[1:])
    rows = Labels(np.int8([z, cycle[strayed]]), np.full((3, 9), 1 / 3))
    columns = Labels(np.int8([w, 1 - w]), np.full((2, 4), 1 / 2))
    found = renumbered(Trace(np.array([alpha, alpha[cycle.argsort(), ::-1]]), rows, columns), fit)
    assert_allclose(found.alpha, [alpha, alpha])
    assert_allclose(found.rows.drawn, [z, strayed])
    assert_allclose(found.rows.chances, (one_hot(z, 3) + one_hot(strayed, 3)) / 2)
    assert_allclose(found.columns.chances, fit.columns)


def test_the_diagnostics_tell_sticky_and_parted_chains():
    noise = rng().normal(size=(4, 2500, 1))
    r_hat, effective = convergence(np.concatenate([noise, 0 * noise], -1))
    assert r_hat < 1.005 and effective > 5000
    assert convergence(noise[:, ::25].repeat(25, 1))[1] == pytest.approx(400, rel=0.5)
    assert convergence(noise + np.arange(4)[:, None, None] // 3 * 2)[0] > 1.3


def test_chains_run_on_until_they_agree(binary):
    runs = []
    for size in 25, 200:
        cells = Cells.of(simulate("bernoulli", binary, size, size, 3).x, get_family("bernoulli"))
        runs.append(sample(cells, fit_variational(cells, 3, 3, 0), rng())[1])
        assert runs[-1].r_hat <= 1.05
    assert runs[0].sweeps > 4 * runs[1].sweeps and runs[1].effective_draws >= 200

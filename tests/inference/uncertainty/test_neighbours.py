"""The wider models, against normal mixtures of the rows' means, to which they reduce."""

import numpy as np
import pytest
from scipy import optimize, stats

from lbmlib import get_family
from lbmlib.inference.cells import Cells
from lbmlib.inference.uncertainty import neighbours
from lbmlib.inference.uncertainty.covariance import uncertainty
from lbmlib.inference.uncertainty.information import Moments
from lbmlib.inference.uncertainty.neighbours import Clouds, Line, Rows, closest_pairs, rivals
from lbmlib.inference.uncertainty.tiers import tiers
from lbmlib.inference.uncertainty.wider import wider
from lbmlib.inference.variational.search import polish

D = 25  # columns, so that a row's mean has the standard error 1 / 5


def table(centres, widths, sizes, seed=0):
    """Cells whose rows stand in clouds, measured in standard errors, and a fit from the truth."""
    rng, z = np.random.default_rng(seed), np.repeat(np.arange(len(sizes)), sizes)
    places = rng.normal(np.array(centres)[z], np.array(widths)[z])
    x = rng.normal(places[:, None] / 5, 1, (z.size, D))
    cells, start = Cells.of(x, get_family("gaussian_known_variance")), np.eye(len(sizes))[:, z]
    return 5 * x.mean(1), cells, polish(cells, start, np.ones((1, D)))


def test_clouds_reach_the_likelihood_of_a_normal_mixture():
    y, cells, fit = table([0, 6], [2, 0], [100, 200])
    sums = cells.sums(fit.columns)
    line = Line.through(cells, fit.theta.alpha, sums.mean(2))
    rows, widths = Rows.on(line, cells.scoring, fit.rows, sums), np.array([[2, 0.5], [0.5, 1.5]])
    found = Clouds.fitted(line, rows, widths, np.eye(2))

    def best(widths):
        def loss(v):
            densities = stats.norm.pdf(y[:, None], v[:2], np.hypot(1, widths))
            return -np.log(densities @ [v[2], 1 - v[2]]).sum()

        return optimize.minimize(loss, [0, 6, 0.3], bounds=[(-9, 9), (-9, 9), (0.01, 0.99)])

    right, wrong = map(best, widths)
    gain = found.log_likelihoods[0] - found.log_likelihoods[1]
    assert gain == pytest.approx(wrong.fun - right.fun, rel=0.02)
    assert found.members[0, 0].sum() == pytest.approx(y.size * right.x[2], rel=0.01)


def test_the_gap_is_a_mixtures_likelihood_less_one_normals():
    y, cells, fit = table([0, 5], [0, 0], [40, 60])
    means = fit.rows @ y / fit.rows.sum(1)
    two = np.log(stats.norm.pdf(y[:, None], means) @ fit.theta.pi).sum()
    one = stats.norm.logpdf(y, y.mean(), y.std()).sum()
    assert rivals(cells, fit.rows, cells.sums(fit.columns))[1] == pytest.approx(two - one, abs=1.5)


@pytest.mark.parametrize("width", [2, 6, 20])
def test_one_cloud_seldom_shows_a_gap(width):
    gaps = []
    for seed in range(20):
        y, cells, _ = table([0], [width], [60], seed)
        fit = polish(cells, 1.0 * np.array([y < 0, y >= 0]), np.ones((1, D)))
        gaps.append(wider(cells, fit, Moments.at(cells, fit), uncertainty(cells, fit)).gaps[0][0])
    assert np.sort(gaps)[-3] < 1


def test_pooling_rows_changes_little(monkeypatch):
    _, cells, fit = table([0, 5], [1.5, 0], [1500, 3000])
    pooled, gap = rivals(cells, fit.rows, cells.sums(fit.columns))
    monkeypatch.setattr(neighbours, "ALIKE", 0.003)
    apart, exact = rivals(cells, fit.rows, cells.sums(fit.columns))
    assert gap == pytest.approx(exact, rel=0.01)
    assert pooled.chances == pytest.approx(apart.chances, abs=0.05)


def test_only_groups_that_might_trade_members_are_compared():
    _, cells, fit = table([0, 5, 40, 60], [0, 0, 0, 5], [50] * 4)
    scores = np.tensordot(cells.scoring.coefficients(fit.theta.alpha), cells.sums(fit.columns))
    assert sorted(closest_pairs(scores, fit.labels[0])) == [[0, 1], [2, 3]]


def test_the_drift_is_the_bias_of_a_cloud_that_reaches_its_neighbour():
    y, cells, fit = table([0, 6], [2.3, 0], [3000, 6000])
    moments, spread = Moments.at(cells, fit), uncertainty(cells, fit)
    found, bias = (
        rivals(cells, fit.rows, moments.row_sums)[0],
        fit.theta.alpha[0, 0] - y[:3000].mean() / 5,
    )
    assert bias < -0.03
    assert found.chances @ found.sums[:, 0, 0, 0] / D == pytest.approx(-bias, rel=0.25)
    error = np.sqrt(spread.robust[3, 3])
    drift = wider(cells, fit, moments, spread).drift
    assert drift == pytest.approx(-2 * bias / error, rel=0.25)


@pytest.mark.parametrize("seed", range(3))
def test_a_level_that_is_not_significant_still_widens(seed):
    y, cells, fit = table([0, 50], [0.5, 0.5], [30, 30], seed)
    found = wider(cells, fit, Moments.at(cells, fit), uncertainty(cells, fit))
    variances = found.spread.robust.diagonal()[3:] * D * 30
    seen = y.reshape(2, 30).var(1, ddof=1)
    assert (variances >= np.maximum(seen, 1) - 1e-9).all() and (
        variances < 1.2 * seen.max() + 0.1
    ).all()


def test_tiers_are_told_from_skewness_and_from_noise():
    rng = np.random.default_rng(0)
    two = np.concatenate([rng.normal(0, 1, 60), rng.normal(5, 1, 40)])
    mixture = np.log(stats.norm.pdf(two[:, None], [0, 5]) @ [0.6, 0.4]).sum()
    skewed = stats.skewnorm.logpdf(two, *stats.skewnorm.fit(two)).sum()
    assert tiers(two, 0.1) == pytest.approx(mixture - skewed, abs=4)
    assert tiers(two, 0.1) > 10 and tiers(two, 6) < 0
    for law in rng.normal, rng.exponential, rng.gumbel:
        assert np.mean([tiers(law(size=100), 0.01) > 2.5 for _ in range(30)]) < 0.11


def test_a_cloud_that_points_past_its_neighbour_gets_back_its_members(monkeypatch):
    monkeypatch.setattr("lbmlib.inference.uncertainty.wider.MOST_DRIFT", 100)
    rng, z, w = np.random.default_rng(0), np.repeat([0, 1], [3000, 6000]), np.repeat([0, 1], D)
    x = rng.normal(np.array([[0, 0], [1.1, 0.1]])[z][:, w])
    x[:3000] += rng.normal(0, 0.35, (3000, 1))
    cells = Cells.of(x, get_family("gaussian_known_variance"))
    fit = polish(cells, np.eye(2)[:, z], np.eye(2)[:, w])
    spread, bias = uncertainty(cells, fit), fit.theta.alpha[0, 1] - x[:3000, D:].mean()
    added = wider(cells, fit, Moments.at(cells, fit), spread).spread.robust - spread.robust
    # The pair's own line shows only the bias in the first block, where the groups differ.
    assert bias < -0.02 and np.sqrt(added[5, 5]) == pytest.approx(-bias, rel=0.35)


@pytest.mark.parametrize(("step", "may_hide"), [([1, 1], True), ([1, -1], False)])
def test_a_calm_small_group_may_be_the_tail_of_a_cloud_under_its_neighbour(step, may_hide):
    z, w, drifts = np.repeat([0, 1], [10, 150]), np.repeat([0, 1], D), []
    for seed in range(9):
        x = np.random.default_rng(seed).normal(
            np.add([0, 5], [[0, 0], 0.7 * np.array(step)])[z][:, w]
        )
        cells = Cells.of(x, get_family("gaussian_known_variance"))
        fit = polish(cells, np.eye(2)[:, z], np.eye(2)[:, w])
        drifts.append(wider(cells, fit, Moments.at(cells, fit), uncertainty(cells, fit)).drift)
    assert (np.median(drifts) > 2) == may_hide


@pytest.mark.parametrize(("step", "less"), [([0.7, 0.7], 2), ([0.7, -0.7], 0)])
def test_groups_that_differ_only_in_level_need_a_wider_gap(step, less):
    z, w = np.repeat([0, 1], 40), np.repeat([0, 1], D)
    x = np.random.default_rng(0).normal(np.add([0, 5], [[0, 0], step])[z][:, w])
    cells = Cells.of(x, get_family("gaussian_known_variance"))
    fit = polish(cells, np.eye(2)[:, z], np.eye(2)[:, w])
    moments = Moments.at(cells, fit)
    gap = wider(cells, fit, moments, uncertainty(cells, fit)).gaps[0]
    assert gap.evidence == pytest.approx(rivals(cells, fit.rows, moments.row_sums)[1] - less)

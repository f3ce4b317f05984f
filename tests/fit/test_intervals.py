"""The intervals of a user's fit, on the kinds of table where they used to be wrong."""

from pathlib import Path

import numpy as np
import pytest
import xarray as xr
from numpy.testing import assert_allclose
from scipy import stats
from scipy.special import expit, logit

from lbmlib import LatentBlockModel, align, get_family, read_table
from lbmlib.fit import dataset
from lbmlib.fit.draws import draws
from lbmlib.inference.cells import Cells
from lbmlib.inference.variational.search import Fit

DATA = Path(__file__).parents[3] / "shared" / "data"
MEANS = np.array([[0.2, 0.7, 0.5], [0.65, 0.3, 0.45], [0.5, 0.55, 0.8]])
SHARES = {"pi": [0.2, 0.3, 0.5], "rho": [0.25, 0.35, 0.4]}


@pytest.fixture(autouse=True)
def without_refits(monkeypatch):
    """The comparison with other models changes no interval, and takes most of the time."""
    monkeypatch.setattr(dataset, "misfit", lambda *_: "")
    monkeypatch.setattr(dataset, "stability", lambda *_: [1.0, 1.0])


def fitted(x, z, w, family, effects=False, **terms):
    """The dataset, numbered like the true labels."""
    g, m = z.max() + 1, w.max() + 1
    fit = LatentBlockModel(g, m, family, effects).fit(x, **terms).to_dataset()
    s, t = align(z, fit.row_labels, g)[0], align(w, fit.column_labels, m)[0]
    return fit.isel(row_group=s, column_group=t)


def covers(fit, truth, name="mean"):
    return (fit[f"{name}_low"].values <= truth) & (truth <= fit[f"{name}_high"].values)


def test_small_tables_are_covered_and_their_memberships_calibrated(planted):
    hits, given, right = [], [], []
    for seed in range(40):
        x, z, w = planted("bernoulli", MEANS, 36, 36, seed, **SHARES)
        fit = fitted(x, z, w, "bernoulli")
        assert fit.intervals == "sampler"
        hits.append(covers(fit, MEANS))
        given.append([fit.row_memberships.values, fit.working_row_memberships.values])
        right.append(z[:, None] == np.arange(3))
    assert 0.92 <= np.mean(hits) < 0.99
    errors = []
    for memberships in np.swapaxes(given, 0, 1):
        likely = memberships > 0.7
        errors.append(memberships[likely].mean() - np.array(right)[likely].mean())
    assert abs(errors[0]) < 0.04 and errors[1] > 0.1


@pytest.mark.parametrize("law", ["poisson", "normal"])
def test_asymptotic_intervals_are_kept_where_the_sampler_agrees(planted, monkeypatch, law):
    table = *planted(law, [[1, 4], [3, 1.5]], 400, 300), {"normal": "gaussian"}.get(law, law)
    normal = fitted(*table)
    monkeypatch.setattr(dataset, "needs_sampler", lambda *_: True)
    sampled = fitted(*table)
    assert (normal.intervals, sampled.intervals) == ("asymptotic", "sampler")
    for name in "pi", "rho", "mean":
        width = normal[f"{name}_high"] - normal[f"{name}_low"]
        for end in f"{name}_low", f"{name}_high":
            assert (abs(sampled[end] - normal[end]) < 0.08 * width).all()
    assert_allclose(np.diag(sampled.covariance), np.diag(normal.covariance), rtol=0.2)
    variance = normal["variance" if law == "normal" else "mean"][0, 0].item()
    k, l = normal.row_group[0].item(), normal.column_group[0].item()
    cells = (normal.row_labels == k).sum().item() * (normal.column_labels == l).sum().item()
    at = dict.fromkeys(normal.covariance.dims, f"mean[{k}, {l}]")
    assert normal.covariance.sel(at) == pytest.approx(variance / cells, rel=0.1)


def test_with_one_side_uncertain_the_draws_follow_the_corrected_covariance(planted):
    fit = fitted(*planted("bernoulli", [[0.3, 0.6], [0.55, 0.35]], 4000, 16), "bernoulli")
    widths = (fit.mean_high - fit.mean_low).values / 3.92
    assert fit.intervals == "asymptotic"
    assert_allclose(fit.mean_draws.std("draw"), widths, rtol=0.1)
    assert abs(fit.mean_draws.mean("draw") - fit["mean"]).max() < 0.2 * widths.min()
    assert draws(fit, 1000).pi.std(0) == pytest.approx((fit.pi_high - fit.pi_low) / 3.92, rel=0.1)


@pytest.mark.parametrize("turned", [False, True])
def test_one_restless_group_widens_its_own_intervals(planted, turned):
    means, hits, widths = np.array([[1.0, -1], [-1, 0], [0, 1.5]]), [], []
    for seed in range(50):
        x, z, w = planted("normal", means, 200, 80, seed, pi=[0.15, 0.4, 0.45])
        x += np.random.default_rng([seed, 1]).normal(0, 0.35, (200, 1)) * (z == 0)[:, None]
        fit = fitted(*((x.T, w, z) if turned else (x, z, w)), "gaussian")
        fit = fit.transpose("column_group", ...) if turned else fit
        hits.append(covers(fit, means))
        widths.append((fit.mean_high - fit.mean_low).values.mean(1) / 3.92)
    assert np.mean(hits, (0, 2)).min() >= 0.9
    rows = 200 * np.array([0.15, 0.4, 0.45])
    assert_allclose(np.mean(widths, 0), np.sqrt((1 / 40 + np.array([0.35**2, 0, 0])) / rows), 0.17)


def test_over_dispersed_counts_widen_the_samplers_intervals():
    rng, z, w = np.random.default_rng(0), np.arange(36) // 27, np.arange(40) // 20
    means = np.array([[4.0, 60], [60, 12]])
    x = rng.negative_binomial(5, 5 / (5 + means[z][:, w]))
    fit = fitted(x, z, w, "poisson")
    errors = np.sqrt((means + means**2 / 5) / np.outer([27, 9], [20, 20]))
    assert fit.intervals == "sampler"
    ratios = (fit.mean_high - fit.mean_low).values / 3.92 / errors
    assert ratios.min() > 0.85 and ratios[means == 60].max() < 1.2


@pytest.mark.parametrize("family", ["poisson", "gaussian", "bernoulli"])
def test_effects_give_the_tables_own_means_and_the_populations(family):
    eta, own, population, confused = np.array([[1.0, -1], [-0.8, 1.2]]), [], [], []
    link, mean = {
        "poisson": (np.log, np.exp),
        "gaussian": (np.array, np.array),
        "bernoulli": (logit, expit),
    }[family]
    average = (lambda a: link(mean(a).mean())) if family == "poisson" else np.mean
    for rng in map(np.random.default_rng, range(25)):
        z, w = np.arange(70) % 2, np.arange(60) % 2
        a, b = rng.normal(0, 0.7, 70), rng.normal(0, 0.7, 60)
        means = mean(eta[z][:, w] + a[:, None] + b)
        laws = {"poisson": rng.poisson, "gaussian": rng.normal}
        x = laws[family](means) if family in laws else rng.random(means.shape) < means
        fit = fitted(x, z, w, family, True)
        levels = [[average(values[k::2]) for k in range(2)] for values in (a, b)]
        own.append(covers(fit, mean(eta + np.add.outer(*levels))))
        truth = mean(eta + 0.7**2 * (family == "poisson"))
        population.append(covers(fit, truth, "population_mean"))
        confused.append(covers(fit, truth))
    assert 0.87 <= np.mean(own) < 1 and 0.87 <= np.mean(population) < 1
    assert np.mean(confused) < 0.7
    assert "this table" in fit.mean_low.about and "population" in fit.population_mean_low.about


def test_a_doubtful_row_does_not_lend_its_level_to_another_group():
    rng, z, w = np.random.default_rng(0), np.arange(600) % 2, np.arange(30) % 2
    means = np.array([[0.2, -0.2], [4.8, 5.2]])
    x = rng.normal(means[z][:, w] + rng.normal(0, 0.3, (600, 1)))
    fit = fitted(x, z, w, "gaussian", True)
    assert fit.mislabelled_rows > 40
    assert_allclose(fit["mean"], means, atol=0.1)


def test_a_covariate_far_from_its_reference_widens_the_blocks():
    rng, z, w = np.random.default_rng(0), np.arange(24) // 18, np.arange(20) // 10
    y = rng.normal(5, 1, (24, 20))
    x = rng.normal(np.array([[0, 4], [4, 0]])[z][:, w] + y)
    fit = fitted(x, z, w, "gaussian", covariates={"y": y})
    errors = np.sqrt(1 / np.outer([18, 6], [10, 10]) + 25 / 480)
    assert fit.intervals == "sampler"
    assert_allclose((fit.mean_high - fit.mean_low) / 3.92, errors, rtol=0.15)


@pytest.mark.parametrize("family", ["bernoulli", "poisson", "categorical"])
@pytest.mark.parametrize("n", [60, 3000])
def test_a_block_of_zeros_and_its_mirror(planted, family, n):
    x, z, w = planted("bernoulli", [[0, 0.7], [0.8, 0.2]], n, 40)
    cells = (z == 0).sum() * (w == 0).sum()
    for table in [x] if family == "poisson" else [x, 1 - x]:
        fit = fitted(table, z, w, family)
        assert fit.on_boundary.values.tolist() == [[True, False], [False, False]]
        block = fit.isel(row_group=0, column_group=0, level=1, missing_dims="ignore")
        ends = np.sort(abs(np.array([block.mean_low, block.mean_high]) - (table is not x)))
        assert ends == pytest.approx([0, stats.beta.ppf(0.975, 0.5, cells)], rel=0.25, abs=1e-7)
        assert fit.information_kept > 0.9 and fit.pooled_dispersion < 1.05
        assert max(fit.row_heterogeneity, fit.column_heterogeneity) < 1.5


@pytest.mark.skipif(not DATA.is_dir(), reason=f"the published tables are not in {DATA}")
@pytest.mark.parametrize("groups", [2, None])
def test_the_house_votes_that_are_all_one_way(groups):
    table = read_table(DATA / "housevotes.csv")
    fit = LatentBlockModel(groups, None, "bernoulli").fit(table).to_dataset()
    for k, l in np.ndindex(fit["mean"].shape):
        block = table.values[fit.row_labels == k][:, fit.column_labels == l]
        assert fit.on_boundary[k, l] == (np.nanmin(block) == np.nanmax(block))
    assert ((fit.mean_high - fit.mean_low).values[fit.on_boundary.values] < 0.15).all()
    assert fit.information_kept > 0.05 and fit.pooled_dispersion == pytest.approx(1)


@pytest.mark.parametrize(("shape", "groups"), [((150, 80), 5), ((60, 40), None), ((900, 70), 6)])
def test_ratings_that_are_nearly_all_missing(shape, groups):
    rng = np.random.default_rng(0)
    x = np.where(rng.random(shape) < 0.94, np.nan, np.round(rng.normal(3, 1.1, shape)).clip(1, 5))
    fit = LatentBlockModel(groups, groups, "gaussian").fit(x).to_dataset()
    assert fit.mean_low.min() > 1 - 1e-6 and fit.mean_high.max() < 5 + 1e-6
    assert fit.variance_high.max() <= 16.01 and fit.dispersion.min() >= 0


@pytest.mark.parametrize("size", [20, 100])
def test_a_loaded_fit_gives_the_same_draws(planted, tmp_path, size):
    x, *_ = planted("poisson", [[2, 4], [4, 2]], size, size)
    model = LatentBlockModel(2, 2, "poisson").fit(x)
    model.save(tmp_path / "fit.nc")
    fit, loaded = model.to_dataset(), LatentBlockModel.load(tmp_path / "fit.nc").to_dataset()
    xr.testing.assert_equal(fit, LatentBlockModel(2, 2, "poisson").fit(x).to_dataset())
    found = draws(fit, 1500)
    for own, other in zip(found, draws(loaded, 1500), strict=True):
        assert len(own) == 1500 and np.array_equal(own, other)
    assert_allclose((found.rows == 1).mean(0), fit.row_memberships[:, 1], atol=0.06)
    means = get_family("poisson").mean(found.alpha)
    assert_allclose(means.mean(0), fit.mean_draws.mean("draw"), rtol=0.01)


def test_a_fit_stored_without_draws_says_so():
    with pytest.raises(ValueError, match="fit it again"):
        draws(LatentBlockModel.load(Path(__file__).with_name("fit_v1.nc")).to_dataset(), 5)


def test_a_block_of_zeros_is_flagged_though_doubtful_rows_lend_it_a_little(planted):
    x, *_ = planted("bernoulli", [[0, 0.8], [0.7, 0.2]], pi=[0.7, 0.3], rho=[0.7, 0.3])
    result = LatentBlockModel(2, 2, "bernoulli").fit(x)._result
    doubtful = Fit.at(
        Cells.of(x, result.family), 0.9998 * result.fit.rows + 1e-4, result.fit.columns
    )
    fit = dataset.to_dataset(result._replace(fit=doubtful))
    assert fit.mean_low[0, 0] == 0 < fit.mean_low[1, 1] and fit.mean_high[0, 1] < 1
    assert 1e-6 < fit["mean"][0, 0] < fit.mean_high[0, 0] < 0.01 and fit.information_kept > 0.5
    assert fit.on_boundary.values.tolist() == [[True, False], [False, False]]


def test_effects_widen_a_logits_blocks_as_the_full_information_does():
    rng, z, w = np.random.default_rng(0), np.arange(80) // 44, np.arange(60) // 33
    a, b = rng.normal(size=80), rng.normal(size=60)
    p = expit(np.array([[1.5, -1.5], [-1.5, 1.5]])[z][:, w] + a[:, None] + b)
    fit = fitted(rng.random(p.shape) < p, z, w, "bernoulli", True)
    blocks = np.eye(4)[(2 * z[:, None] + w).ravel()]
    design = np.hstack([blocks, np.eye(80).repeat(60, 0), np.tile(np.eye(60), (80, 1))])
    information = design.T * (p * (1 - p)).ravel() @ design + np.diag([0] * 4 + [1] * 140)
    averages = blocks.T @ design / blocks.sum(0)[:, None]
    errors = np.sqrt(np.diag(averages @ np.linalg.solve(information, averages.T)))
    found = (logit(fit.mean_high) - logit(fit.mean_low)).values.ravel() / 3.92
    assert (found / errors).mean() == pytest.approx(1.02, abs=0.05)


def test_effects_with_few_events_have_errors_as_large_as_their_bias():
    family, errors, stated = get_family("negative_binomial", successes="estimate"), [], []
    for rng in map(np.random.default_rng, range(25)):
        means = np.exp(-4.3 + rng.normal(0, 1.5, (300, 1)) + rng.normal(0, 1, 90))
        x = rng.poisson(rng.gamma(0.12, means / 0.12))
        fit = LatentBlockModel(1, 1, family, True).fit(x).to_dataset()
        errors.append(np.log(fit["mean"].item() / means.mean()))
        stated.append(np.log(fit.mean_high.item() / fit.mean_low.item()) / 3.92)
    assert np.mean(stated) == pytest.approx(np.sqrt(np.mean(np.square(errors))), rel=0.3)

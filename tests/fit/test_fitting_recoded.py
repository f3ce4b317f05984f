"""Tables that no family suits as they stand."""

import numpy as np
import pytest
from scipy import sparse, special, stats
from sklearn.metrics import adjusted_rand_score

from lbmlib import LatentBlockModel
from lbmlib.inference.recoding.curves import LogCounts, RootCounts
from lbmlib.inference.recoding.scales import Logs, Sizes
from lbmlib.inference.recoding.spreads import Spreads
from lbmlib.inference.recoding.steps import ColumnSteps, RowSteps
from lbmlib.inference.regression.corroboration import corroboration, is_spurious

N, D = 90, 40
Z = np.arange(N) % 2
U = np.array([[1.2, -1.2], [-1.2, 1.2]])[Z][:, np.arange(D) % 2]


def ones(rng, u):
    return 1.0 * rng.binomial(1, special.expit(1.5 * u))


def shares(counts):
    return counts / counts.sum(1, keepdims=True)


def units(rng, *shape):
    return rng.lognormal(0, 1.5, shape)


def kept(rng):
    return rng.random((N, D)) < 0.6


# From a stream and the blocks' predictors: the table, and the end of the chosen model's name.
TABLES = {
    "weighted 0/1": (lambda r, u: ones(r, u) * units(r, D), "column's own step"),
    "standardised 0/1": (lambda r, u: stats.zscore(ones(r, u)), "column's own step"),
    "shares": (
        lambda r, u: shares(r.poisson(np.exp(u) * r.uniform(1, 4, (N, 1)))),
        "row's own step",
    ),
    "logs": (lambda r, u: np.log1p(r.negative_binomial(2, special.expit(-u))).round(3), "logs of"),
    "roots": (lambda r, u: np.sqrt(r.poisson(2 * np.exp(u))), "roots of"),
    "1 or 2": (lambda r, u: 1 + ones(r, u), "steps of the scale"),
    "rows' units": (
        lambda r, u: r.normal(u + r.normal(size=D)) * units(r, N, 1),
        "row's own units",
    ),
    "weights": (lambda r, u: r.gamma(4 * r.poisson(np.exp(u))) * units(r, D), None),
    "dropouts": (lambda r, u: r.poisson(30 * np.exp(u / 3)) * kept(r), "non-zero cells"),
    "signed": (lambda r, u: r.normal(u) * kept(r), "non-zero cells"),
    "signed, in places": (lambda r, u: r.normal(1.5, 1, u.shape) * ones(r, u), "the zeros are"),
}


@pytest.mark.parametrize("name", TABLES)
def test_no_groups_are_found_in_noise(name):
    model = LatentBlockModel().fit(TABLES[name][0](np.random.default_rng(0), 0 * U))
    assert model.n_row_clusters_ == 1


@pytest.mark.parametrize("name", TABLES)
def test_a_recoded_fit_answers_in_the_tables_own_terms(name, tmp_path):
    draw, ending = TABLES[name]
    rng = np.random.default_rng(1)
    whole, hidden = draw(rng, U).astype(float), rng.random((N, D)) < 0.05
    x = np.where(hidden, np.nan, whole)
    model = LatentBlockModel().fit(x)
    assert model.candidates_.model[0].endswith(ending or "column's own units")
    assert adjusted_rand_score(Z, model.row_labels_) > 0.95
    assert model.to_dataset().missing_cells == hidden.sum()

    filled, cells = model.impute(return_uncertainty=True)
    assert np.array_equal(filled[~hidden], x[~hidden])
    assert stats.spearmanr(filled[hidden], whole[hidden]).statistic > 0.2
    assert filled[hidden].mean() == pytest.approx(whole[hidden].mean(), abs=0.3 * whole.std())
    slack = 1e-9 * np.abs(whole[hidden]) + 5e-4 * (name == "logs")
    assert (
        (cells.low - slack <= whole[hidden]) & (whole[hidden] <= cells.high + slack)
    ).mean() > 0.88

    model.save(tmp_path / "fit.nc")
    loaded = LatentBlockModel.load(tmp_path / "fit.nc")
    assert np.array_equal(loaded.predict(x[::-1]), model.row_labels_[::-1])
    # ICL is the same log-likelihood, less the charges for what all rows share.
    assert 0 < N * loaded.score(x) - model.icl_ < 300
    assert model._result.data.recoding.meaning[:30] in model.report("a table", False).replace(
        "&#39;", "'"
    )


@pytest.mark.parametrize(
    ("name", "words"),
    [
        ("1 or 2", "% of the cells are 2"),
        ("signed, in places", "% of the cells are not 0"),
        ("standardised 0/1", "% of the cells are at their column&#39;s higher value"),
        ("logs", "the counts behind the cells average"),
        ("dropouts", "the non-zero cells average"),
        ("rows' units", "rescaled cells"),
    ],
)
def test_the_report_does_not_take_recoded_cells_for_the_tables(name, words):
    model = LatentBlockModel().fit(TABLES[name][0](np.random.default_rng(1), U))
    assert words in model.report("a table", False)


def test_categories_on_a_scale_keep_their_values(tmp_path):
    rng = np.random.default_rng(0)
    x = np.where(U > 0, rng.choice([0.5, 1.5, 2.5], U.shape), rng.choice([1, 2], U.shape))
    LatentBlockModel().fit(x).save(tmp_path / "fit.nc")
    model = LatentBlockModel.load(tmp_path / "fit.nc")
    assert model.to_dataset().level.values.tolist() == [0.5, 1, 1.5, 2, 2.5]
    assert adjusted_rand_score(Z, model.predict(x)) == 1


def test_the_steps_are_those_that_made_the_table():
    rng = np.random.default_rng(0)
    counts, steps = rng.poisson(rng.uniform(1, 9, D), (N, D)), units(rng, D)
    counts[1:, 0] += rng.integers(500, size=N - 1)
    counts[0, 0] = 1
    for form in np.asarray, sparse.csr_array:
        assert ColumnSteps.of(form(counts * steps)).column_unit == pytest.approx(steps)
        found = RowSteps.of(form(shares(counts).round(6)))
        assert (found.applied(form(shares(counts))) != form(counts)).sum() == 0


@pytest.mark.parametrize("means", [20, 20 + 10 * Z[:, None], 2000 + 1000 * Z[:, None]])
def test_shares_of_counts_that_are_never_small(means):
    counts = np.random.default_rng(0).poisson(means, (N, D))
    assert np.array_equal(RowSteps.of(shares(counts)).applied(shares(counts)), counts)


@pytest.mark.parametrize("digits", [2, 3, 4, 6])
def test_rows_that_are_rounded_each_in_its_own_way_have_no_steps(digits):
    rng = np.random.default_rng(0)
    x = rng.lognormal(rng.normal(0, 2, (N, 1)), 0.3, (N, D))
    assert RowSteps.of(np.char.mod(f"%.{digits}g", x).astype(float)) is None
    steps = rng.choice([1, 0.5, 0.25], (N, 1)) / 10**digits
    assert RowSteps.of(np.round(rng.uniform(1, 2, (N, D)) / steps) * steps) is None


@pytest.mark.parametrize("decimals", [0, 1, 2, 12])
def test_rounded_weights_have_no_steps_of_their_own(decimals):
    rng = np.random.default_rng(0)
    x = (rng.gamma(1, 5, (N, D)) * (rng.random((N, D)) < rng.uniform(0, 0.6, D))).round(decimals)
    for table in x, 1.0 * (x > 0):
        assert ColumnSteps.of(table) is None and RowSteps.of(table) is None


@pytest.mark.parametrize("base", [np.e, 2, 10])
@pytest.mark.parametrize("decimals", [3, 4, 15])
@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
def test_logs_give_back_their_counts(base, decimals, form):
    counts = np.random.default_rng(0).negative_binomial(1, 0.1, (N, D))
    x = form((np.log1p(counts) / np.log(base)).round(decimals))
    assert (LogCounts.of(x).applied(x) != form(counts)).sum() == 0


@pytest.mark.parametrize("decimals", [1, 2, 3, 15])
@pytest.mark.parametrize("origin", [0, 8, 1000])
def test_measurements_lie_on_no_curve(decimals, origin):
    x = (origin + np.random.default_rng(0).gamma(1, 2, (N, D))).round(decimals)
    assert LogCounts.of(x) is None and RootCounts.of(x) is None


def test_a_missing_log_is_the_mean_of_the_log():
    x = np.log1p(np.random.default_rng(0).negative_binomial(0.5, 0.1, (200, D)))
    x[0, 0] = np.nan
    assert LatentBlockModel().fit(x).impute()[0, 0] == pytest.approx(np.nanmean(x), rel=0.03)


def test_units_are_found_only_where_they_differ():
    rng = np.random.default_rng(0)
    noise, weights = rng.standard_t(4, (N, D)), rng.gamma(3, size=(N, D)) * kept(rng)
    assert Spreads.each_of(noise) == [] and Sizes.of(weights) is None
    rows, columns = units(rng, N), units(rng, D)
    sizes = Sizes.of(weights * np.outer(rows, columns))
    assert np.log(sizes.row_unit / rows).std() < 0.2 > np.log(sizes.column_unit / columns).std()
    *_, about_origin = Spreads.each_of(100 * columns + rows[:, None] * noise)
    assert np.log(about_origin.row_unit / rows).std() < 0.2


def test_the_charge_for_units_is_their_integral():
    logs, mean, variance = Logs(np.array([0.3, -1.0]), np.array([4.0, 30.0])), 0.2, 0.5
    errors = logs.precisions**-0.5
    at_modes = stats.norm.logpdf(logs.values, logs.shrunk(mean, variance), errors).sum()
    integral = stats.norm.logpdf(logs.values, mean, np.sqrt(variance + errors**2)).sum()
    assert at_modes - logs.charge(mean, variance) == pytest.approx(integral)


def test_measurements_keep_their_family_beside_zeros_that_are_no_heap():
    rng = np.random.default_rng(0)
    x = rng.lognormal(U) * units(rng, D)
    x[:2, :3] = 0
    assert LatentBlockModel().fit(x).family_.name == "lognormal"
    x = np.hstack([rng.normal(U + 9), ones(rng, U)[:, :10]]) * units(rng, D + 10)
    model = LatentBlockModel().fit(x)
    assert model.family_.name == "gaussian" and "recoding" not in model.to_dataset().attrs


def test_zeros_whose_places_form_groups_stay():
    rng = np.random.default_rng(0)
    model = LatentBlockModel().fit(ones(rng, U) * rng.uniform(5, 6, (N, D)))
    assert adjusted_rand_score(Z, model.row_labels_) == 1


@pytest.mark.parametrize("turn", [np.asarray, np.transpose])
def test_the_tails_of_dispersed_columns_are_no_groups(turn):
    rng = np.random.default_rng(0)
    sizes = 10 ** rng.uniform(-0.5, 1.5, D)
    x = turn(rng.negative_binomial(sizes, sizes / (sizes + 10), (150, D)))
    model = LatentBlockModel().fit(x)
    assert (model.n_row_clusters_, model.n_column_clusters_)[x.shape[0] == D] == 1


@pytest.mark.parametrize("width", [4, 12])
def test_the_modes_of_independent_columns_are_no_groups(width):
    rng = np.random.default_rng(0)
    x = rng.normal(0, 1, (400, width))
    x[:, :2] += 8 * rng.integers(2, size=(400, 2))
    model = LatentBlockModel().fit(x)
    assert model.n_row_clusters_ == 1
    assert "ICL would cut the rows" in model.report("a table", False)


def test_a_cell_does_not_vouch_for_itself_through_its_rows_effect():
    rng = np.random.default_rng(0)
    x = rng.poisson(1, (400, 12))
    x[:, 0] = rng.poisson(rng.choice([2, 60], 400) * rng.gamma(2, 0.5, 400))
    _, data, model, fit, *_ = LatentBlockModel(2, 2, "poisson", True).fit(x)._result
    assert corroboration(model, data, fit, 0) > 100
    assert is_spurious(model, data, fit, 0)


def test_modes_that_two_columns_share_are_groups():
    x = np.random.default_rng(0).normal(0, 1, (N, 12))
    x[:, :2] += 8 * Z[:, None]
    assert adjusted_rand_score(Z, LatentBlockModel().fit(x).row_labels_) == 1


def test_corroboration_against_its_definition():
    x = np.random.default_rng(0).poisson(np.exp(U[:12, :6] / 2)).astype(float)
    x[2, 3] = np.nan
    result = LatentBlockModel(2, 2, "poisson").fit(x)._result
    pi, means = result.fit.theta.pi, np.exp(result.fit.theta.alpha)[:, result.fit.labels[1]]
    expected = 0
    for i, j in np.argwhere(~np.isnan(x)):
        chances = np.nan_to_num(stats.poisson.pmf(x[i], means), nan=1)
        others = pi * np.delete(chances, j, 1).prod(1)
        expected += np.log(others @ chances[:, j] / others.sum() / (pi @ chances[:, j]))
    assert corroboration(result.model, result.data, result.fit, 0) == pytest.approx(expected)


def test_under_dispersed_counts_leave_the_size_computable():
    x = np.random.default_rng(0).binomial(6, 0.6, (140, 60))
    sizes = LatentBlockModel().fit(x).candidates_.model.str.extract(r"successes ([^)]+)")
    assert 1e3 < sizes.astype(float).max().item() < 1e9

"""Missing cells."""

import numpy as np
import pandas as pd
import pytest
from scipy import sparse, stats

from lbmlib import LatentBlockModel

RAYLEIGH = {
    "support": {"kind": "continuous", "low": 0},
    "natural_range": {"high": 0},
    "statistic": "x**2",
    "log_base": "log(x)",
    "log_partition": "-log(-2*alpha)",
}


def hide(x, share=0.2):
    hidden = np.random.default_rng(1).random(x.shape) < share
    return np.where(hidden, np.nan, x), hidden


def test_clear_groups_give_the_blocks_mean_and_quantiles(planted):
    x, hidden = hide(planted("poisson", [[2, 30], [20, 6]], 100, 60)[0])
    model = LatentBlockModel(2, 2, "poisson").fit(x)
    means = np.reshape([np.nanmean(model.get_submatrix(i, x)) for i in range(4)], (2, 2))
    means = means[model.row_labels_][:, model.column_labels_]
    filled, cells = model.impute(return_uncertainty=True)
    assert filled == pytest.approx(np.where(hidden, means, x), rel=1e-3)
    assert np.array_equal(cells[["row", "column"]], np.argwhere(hidden))
    for end, level in ("low", 0.025), ("high", 0.975):
        assert np.abs(cells[end] - stats.poisson.ppf(level, means[hidden])).mean() < 0.5
    assert np.array_equal(model.impute(), filled)


def test_a_wholly_missing_row_mixes_the_groups(planted):
    x, *_ = planted("normal", [[0], [10]])
    x[0] = np.nan
    cells = LatentBlockModel(2, 1, "gaussian").fit(x).impute(return_uncertainty=True)[1]
    assert cells.estimate.values == pytest.approx(np.nanmean(x), abs=0.4)
    assert (cells.low < -1).all() and (cells.high > 11).all()


@pytest.mark.parametrize(
    ("family", "draw", "mean"),
    [
        ("gaussian", lambda r, u: r.normal(u, 0.5), lambda u: u),
        ("lognormal", lambda r, u: r.lognormal(u, 0.5), lambda u: np.exp(u + 0.125)),
        ("poisson", lambda r, u: r.poisson(50 * np.exp(u)), lambda u: 50 * np.exp(u)),
    ],
)
@pytest.mark.parametrize("with_terms", [False, True])
def test_intervals_cover_with_effects_and_covariates(planted, family, draw, mean, with_terms):
    rng, (_, z, w) = np.random.default_rng(2), planted("normal", np.eye(2), 150, 24)
    y, offset = rng.normal(size=(150, 24)), rng.normal(size=(150, 1))
    u = 2 * np.eye(2)[z][:, w] + rng.normal(0, 0.5, (150, 1)) + rng.normal(0, 0.5, 24)
    u += (0.5 * y + offset) * with_terms
    whole = draw(rng, u)
    x, hidden = hide(whole, 0.4)
    terms = {"covariates": {"y": y}, "offset": offset} if with_terms else {}
    model = LatentBlockModel(2, 2, family, True).fit(x, **terms)
    for asked in {}, {"X": x, **terms}:
        cells = model.impute(**asked, return_uncertainty=True)[1]
        inside = (cells.low <= whole[hidden]) & (whole[hidden] <= cells.high)
        assert 0.93 < inside.mean() < 0.975
        inside = (cells.mean_low <= mean(u)[hidden]) & (mean(u)[hidden] <= cells.mean_high)
        assert 0.9 < inside.mean() < 0.99


def test_a_cell_with_an_extreme_covariate_has_the_doubt_of_its_coefficient():
    x, y = np.random.default_rng(0).normal(size=(2, 60, 40))
    x[0, 0], y[0, 0] = np.nan, 20
    model = LatentBlockModel(1, 1, "gaussian").fit(x, covariates={"y": y})
    cell = model.impute(return_uncertainty=True)[1].iloc[0]
    assert cell.mean_high - cell.mean_low == pytest.approx(2 * 1.96 * 20 / x.size**0.5, rel=0.15)


def test_the_estimate_is_of_the_cell_and_not_of_its_statistic(planted):
    x, hidden = hide(planted("rayleigh", [[3]])[0])
    filled = LatentBlockModel(1, 1, RAYLEIGH).fit(x).impute()
    assert filled[hidden] == pytest.approx(stats.rayleigh.mean(scale=3), rel=0.03)


def test_a_sparse_table_stays_sparse_and_a_loaded_fit_needs_it(planted, tmp_path):
    x, _ = hide(planted("poisson", [[0.1, 3], [2, 0.2]])[0], 0.05)
    model = LatentBlockModel(2, 2, "poisson").fit(sparse.csr_array(x))
    filled = model.impute()
    assert filled.nnz == np.count_nonzero(x)
    model.save(tmp_path / "fit.nc")
    loaded = LatentBlockModel.load(tmp_path / "fit.nc")
    assert loaded.impute(x) == pytest.approx(filled.toarray(), abs=0.01)
    with pytest.raises(ValueError, match=r"impute\(table\)"):
        loaded.impute()
    assert loaded.impute(np.ones((2, 40)), return_uncertainty=True)[1].empty


def test_words_and_names_come_back_in_the_users_order():
    rows = [["red", "red", "yes"], ["blue", "no", "red"]] * 20
    whole = pd.DataFrame(rows, [f"r{i}" for i in range(40)], list("abc"))
    gapped = whole.copy()
    gapped.loc["r0", "c"] = gapped.loc["r3", "a"] = None
    model = LatentBlockModel(2, 3, "categorical").fit(gapped)
    filled, cells = model.impute(return_uncertainty=True)
    assert filled.to_dict() == whole.to_dict()
    assert cells.iloc[:, :3].values.tolist() == [["r0", "c", "yes"], ["r3", "a", "blue"]]
    assert cells.probability.between(0.8, 1).all()
    turned = model.impute(gapped[["b", "c", "a"]][:4])
    assert turned.columns.tolist() == list("bca") and turned.to_dict() == whole[:4].to_dict()


def test_uncertain_effects_leave_the_filled_cells_unbiased():
    rng = np.random.default_rng(0)
    means = np.exp(rng.normal(0, 0.5, (4000, 1)) + rng.normal(0, 0.5, 8))
    x, hidden = hide(rng.exponential(means), 0.5)
    filled = LatentBlockModel(1, 1, "exponential", True).fit(x).impute()
    assert filled[hidden].mean() == pytest.approx(means[hidden].mean(), rel=0.04)

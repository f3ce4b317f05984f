import numpy as np
import pandas as pd
import pytest
import xarray as xr
from scipy import sparse, stats
from sklearn.metrics import adjusted_rand_score
from sklearn.utils.estimator_checks import check_estimator

from lbmlib import LatentBlockModel

COUNTS = [[1, 9], [7, 2], [15, 15]]
MODELS = [
    ("bernoulli", False),
    ("poisson", False),
    ("poisson", True),
    ("gaussian", False),
    ("categorical", False),
]


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.SkipTestWarning")
def test_scikit_learn_checks():
    check_estimator(LatentBlockModel())


@pytest.mark.parametrize("groups", [(3, 2), (None, 2), (3, None), (None, None)])
def test_recovers_the_groups_largest_first(planted, groups):
    x, z, w = planted("poisson", COUNTS)
    model = LatentBlockModel(*groups, "poisson").fit(x)
    assert adjusted_rand_score(z, model.row_labels_) == 1
    assert adjusted_rand_score(w, model.column_labels_) == 1
    assert np.all(np.diff(np.bincount(model.row_labels_)) <= 0)
    assert model.row_memberships_.shape == (60, 3)
    best = model.search_.loc[model.search_.icl.idxmax()]
    assert best.tolist() == [3, 2, model.elbo_, model.icl_]
    other = LatentBlockModel(*groups, "poisson", random_state=1).fit(x)
    assert np.array_equal(other.row_labels_, model.row_labels_)


def test_biclusters_and_criteria_match_the_naive_formulas(planted):
    x, *_ = planted("poisson", COUNTS)
    x[::7, ::5] = np.nan
    model = LatentBlockModel(3, 2, "poisson").fit(x)
    z, w = model.row_labels_, model.column_labels_
    means = np.reshape([np.nanmean(model.get_submatrix(i, x)) for i in range(6)], (3, 2))
    assert model.to_dataset()["mean"].values == pytest.approx(means)
    bound = np.nansum(stats.poisson.logpmf(x, means[z][:, w]))
    bound += sum(np.log(np.bincount(side)[side] / side.size).sum() for side in (z, w))
    penalty = 2 * np.log(60) + np.log(40) + 6 * np.log(np.isfinite(x).sum())
    assert (model.elbo_, model.icl_) == pytest.approx((bound, bound - penalty / 2))


@pytest.mark.parametrize(("family", "corrected"), MODELS)
def test_sparse_gives_what_dense_does(planted, family, corrected):
    x, *_ = planted("bernoulli", [[0.1, 0.8], [0.9, 0.2]])
    x[3, 4] = np.nan
    dense, thin = (
        LatentBlockModel(2, 2, family, corrected).fit(table) for table in (x, sparse.csr_array(x))
    )
    xr.testing.assert_allclose(dense.to_dataset(), thin.to_dataset(), atol=1e-4)
    assert np.array_equal(thin.predict(sparse.csr_array(x)), dense.row_labels_)


def test_intervals_ignore_later_changes_to_the_table(planted):
    x, *_ = planted("normal", [[0, 2], [3, 0]])
    expected = LatentBlockModel(2, 2).fit(x).to_dataset()
    model = LatentBlockModel(2, 2).fit(x)
    x *= 10
    xr.testing.assert_identical(model.to_dataset(), expected)
    assert model.fit(x).to_dataset()["mean"].values == pytest.approx(10 * expected["mean"].values)


def test_gaussian_results_follow_the_units(planted):
    x, *_ = planted("normal", [[0, 2], [3, 0]])
    plain, scaled = (LatentBlockModel().fit(table).to_dataset() for table in (x, 5e6 + 1e3 * x))
    assert plain.row_labels.equals(scaled.row_labels)
    assert scaled.variance_high.values == pytest.approx(1e6 * plain.variance_high.values)
    assert scaled.alpha[..., 0].values == pytest.approx(
        (scaled["mean"] / scaled["variance"]).values
    )


@pytest.mark.parametrize("corrected", [False, True])
def test_fitted_total_is_the_total(planted, corrected):
    # With effects, doubtful rows are reweighted by them, so the identity needs sure labels.
    x, *_ = planted("poisson", np.multiply([[0.3, 0.6], [0.7, 0.2]], 20 if corrected else 1))
    x[: 0 if corrected else 5] = 0
    fit = LatentBlockModel(2, 2, "poisson", corrected).fit(x).to_dataset()
    assert x.size * (fit.pi * fit.rho * fit["mean"]).sum() == pytest.approx(x.sum())
    assert np.exp(fit.alpha.values) == pytest.approx(fit["mean"].values)


def test_effects_average_one_and_give_the_margins(planted):
    x, *_ = planted("poisson", [[2, 20], [15, 3]])
    x *= np.arange(60)[:, None] % 3 + 1
    fit = LatentBlockModel(2, 2, "poisson", True).fit(x).to_dataset()
    assert fit.row_effect.groupby(fit.row_labels).mean().values == pytest.approx(1)
    means = fit["mean"].values[fit.row_labels][:, fit.column_labels]
    fitted = means * np.outer(fit.row_effect, fit.column_effect)
    assert fitted.sum(1) == pytest.approx(x.sum(1))


NOISE = (np.random.default_rng(0).random((30, 12)) < 0.4).astype(float)
AWKWARD = {
    "zeros": np.zeros((6, 5)),
    "zero rows": NOISE * (np.arange(30) > 7)[:, None],
    "perfect": np.kron(np.eye(2), np.ones((8, 6))),
    "one column": NOISE[:, :1],
    "empty row": np.vstack([NOISE, np.full(12, np.nan)]),
}


@pytest.mark.parametrize(("family", "corrected"), MODELS)
@pytest.mark.parametrize("name", AWKWARD)
def test_awkward_tables_give_finite_occupied_groups(family, corrected, name):
    model = LatentBlockModel(40, 3, family, corrected).fit(AWKWARD[name])
    fit = model.to_dataset()
    assert all(np.isfinite(values).all() for values in fit.values())
    assert ((fit.mean_low <= fit["mean"]) & (fit["mean"] <= fit.mean_high)).all()
    assert set(model.row_labels_) == set(range(model.n_row_clusters_))


def test_one_outlying_row_gets_its_own_group(planted):
    x, *_ = planted("poisson", [[3]])
    x[5] *= 1000
    assert np.flatnonzero(LatentBlockModel(2, 1, "poisson").fit(x).row_labels_).tolist() == [5]


def test_noise_has_one_block(planted):
    assert len(LatentBlockModel().fit(planted("normal", [[0]])[0]).rows_) == 1


@pytest.mark.parametrize(
    ("groups", "message"),
    [((0, 2), "whole number"), ((2.5, 2), "whole number"), ((10**6, 2), "100 on a side")],
)
def test_refused_requests(groups, message):
    with pytest.raises(ValueError, match=message):
        LatentBlockModel(*groups).fit(np.zeros((200, 3)))


def test_support_error_names_the_cell():
    frame = pd.DataFrame([[1, 2], [3, -4]], ["ant", "bee"], ["oak", "elm"])
    with pytest.raises(ValueError, match="row 'bee', column 'elm' holds -4"):
        LatentBlockModel(family="poisson").fit(frame)

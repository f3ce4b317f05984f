"""The default's choice of model, covariates, and what is said about them."""

import numpy as np
import pandas as pd
import pytest
from scipy import sparse, special
from sklearn.metrics import adjusted_rand_score

from lbmlib import LatentBlockModel, TableError
from lbmlib.cli import main

N, D = 90, 36
Z, W = np.arange(N) % 3, np.arange(D) % 2
U = np.array([[1.2, -1.2], [-1.2, 1.2], [0, 0]])[Z][:, W]


def effects(rng):
    return rng.normal(0, 0.7, (N, 1)) + rng.normal(0, 0.7, D)


def with_outliers(x):
    x[[3, 40], [5, 20]] = 999
    return x


# From a stream and the blocks' predictors: the table, and the family and effects to be chosen.
# Under heavy tails, effects may well gain a few nats by chance.
TABLES = {
    "0/1": (lambda r, u: r.binomial(1, special.expit(2.5 * u)), "bernoulli", False),
    "counts": (lambda r, u: r.poisson(np.exp(1 + u + effects(r))), "poisson", True),
    "wild counts": (lambda r, u: with_outliers(r.poisson(np.exp(1 + u))), "poisson", False),
    "dispersed": (
        lambda r, u: r.negative_binomial(1, 1 / (1 + 5 * np.exp(u))),
        "negative_binomial",
        False,
    ),
    "gamma": (lambda r, u: r.gamma(2, np.exp(u + effects(r))), "gamma", True),
    "lognormal": (lambda r, u: r.lognormal(u, 1.2), "lognormal", False),
    "proportions": (lambda r, u: special.expit(r.normal(u + effects(r))), "logitnormal", True),
    "weights": (lambda r, u: r.gamma(2 * r.poisson(np.exp(u))), "tweedie", False),
    "ratings": (lambda r, u: r.normal(3 + u + effects(r)).round().clip(1, 5), "ordinal", True),
    "heavy tails": (lambda r, u: u + r.standard_t(2, u.shape) / 2, "gaussian", None),
    "skewed": (lambda r, u: u + effects(r) + r.exponential(1, u.shape), "gaussian", True),
    "units": (lambda r, u: r.normal(u) * 10 ** r.uniform(-2, 3, D), "gaussian", False),
}


@pytest.mark.parametrize("grouped", [False, True])
@pytest.mark.parametrize("name", TABLES)
def test_the_default_finds_the_groups_or_none(name, grouped, tmp_path):
    draw, family, has_effects = TABLES[name]
    x = draw(np.random.default_rng(0), grouped * U)
    model = LatentBlockModel().fit(x)
    assert model.family_.name == family and has_effects in (None, model.degree_corrected_)
    assert adjusted_rand_score(grouped * Z, model.row_labels_) > 0.9
    assert model.candidates_.icl[0] == pytest.approx(model.icl_) == model.candidates_.icl.max()
    if grouped:
        model.save(tmp_path / "fit.nc")
        loaded = LatentBlockModel.load(tmp_path / "fit.nc")
        assert loaded.predict_proba(x) == pytest.approx(model.predict_proba(x))
        assert (loaded.predict(x) == model.row_labels_).mean() > 0.97
        assert loaded.candidates_.equals(model.candidates_)


def test_outliers_are_named_and_leave_the_means_alone():
    x = with_outliers(np.random.default_rng(0).normal(U))
    fit = LatentBlockModel(3, 2).fit(x).to_dataset()
    assert (fit.outlier_row.values.tolist(), fit.outlier_column.values.tolist()) == (
        [3, 40],
        [5, 20],
    )
    assert np.abs(fit["mean"]).max() < 1.4 and fit.missing_cells == 0


def test_a_small_hot_block_is_a_group_and_not_outliers():
    x = np.random.default_rng(0).normal(size=(N, D))
    x[:4, :6] += 30
    assert np.flatnonzero(LatentBlockModel().fit(x).row_labels_).tolist() == [0, 1, 2, 3]


@pytest.mark.parametrize("family", ["auto", "gaussian"])
def test_loud_columns_do_not_hide_the_rows(family):
    rng = np.random.default_rng(0)
    x = np.hstack([rng.normal(U), rng.normal(0, 1000, (N, 12))])
    assert adjusted_rand_score(Z, LatentBlockModel(family=family).fit(x).row_labels_) > 0.95


def test_a_table_without_noise():
    model = LatentBlockModel().fit(np.kron([[1.5, 9], [6, 2]], np.ones((8, 6))))
    assert (model.n_row_clusters_, model.n_column_clusters_) == (2, 2)


def test_values_over_fifty_decades():
    model = LatentBlockModel().fit(np.random.default_rng(0).lognormal(0, 20, (30, 12)))
    assert (model.family_.name, model.n_row_clusters_) == ("lognormal", 1)


def test_a_scale_whose_constants_run_to_their_limits():
    counts = np.random.default_rng(0).poisson(np.kron([[1, 5], [4, 2]], np.ones((8, 6))))
    assert np.isfinite(LatentBlockModel(2, 2).fit(sparse.csr_array(counts * (counts > 3))).icl_)


def test_words_are_categories_but_a_stray_word_is_refused():
    words = np.array(["low", "high"], object)[1 * (U > 0)]
    assert LatentBlockModel().fit(words).family_.name == "categorical"
    numbers = U.astype(object)
    numbers[2, 3] = "oops"
    with pytest.raises(TableError, match="oops"):
        LatentBlockModel().fit(numbers)


@pytest.mark.parametrize("family", ["auto", "bernoulli"])
def test_groups_that_differ_only_in_level_are_kept_beside_effects(family):
    rng = np.random.default_rng(0)
    z = np.arange(N) % 6 // 2  # each of U's three groups has rows of all these levels
    x = rng.binomial(1, special.expit(2 * U + 1.5 * (z[:, None] - 1)))
    model = LatentBlockModel(7, 2, family, True).fit(x)
    assert np.unique(model.row_labels_).size == model.n_row_clusters_ == 7
    assert model.candidates_.row_clusters[0] < 7 and "told apart" in model.report("x", False)
    assert model.row_memberships_.max(1).mean() < 0.9


def test_effects_pay_for_themselves():
    x = np.random.default_rng(0).poisson(np.exp(1 + U))
    plain, corrected = (LatentBlockModel(3, 2, "poisson", own).fit(x) for own in (False, True))
    assert corrected.elbo_ > plain.elbo_ + 40 and corrected.icl_ < plain.icl_


@pytest.mark.parametrize(
    ("x", "family", "corrected", "mend"),
    [
        (
            np.random.default_rng(0).negative_binomial(1, 1 / 6, (70, 35)),
            "poisson",
            True,
            "negative_b",
        ),
        (
            np.random.default_rng(0).binomial(1, 0.4, (40, 20)),
            "gaussian",
            False,
            "--family bernoulli",
        ),
        (
            np.random.default_rng(0).lognormal(0, 1, (60, 30)),
            "gaussian",
            False,
            "--family lognormal",
        ),
    ],
)
def test_a_family_that_plainly_does_not_fit_gets_no(x, family, corrected, mend):
    fit = LatentBlockModel(None, None, family, corrected, max_clusters=8).fit(x).to_dataset()
    assert fit.trust == "no" and mend in fit.misfit


def test_a_named_family_that_gives_one_wild_cell_a_group_is_told_the_mend():
    x = np.random.default_rng(0).normal(np.kron([[0, 1], [1, 0]], np.ones((150, 20))))
    x[3, 4] = 99
    fit = LatentBlockModel(2, 2, "gaussian").fit(x).to_dataset()
    assert fit.trust == "no" and "wild cells" in fit.misfit and "--family auto" in fit.misfit


def test_one_wild_cell_does_not_hide_groups_that_are_worth_more():
    z = np.arange(300) % 2
    x = np.random.default_rng(0).normal(2.0 * (z[:, None] == np.arange(40) % 2))
    x[3, 4] = 99
    assert adjusted_rand_score(z, LatentBlockModel(2, 2, "gaussian").fit(x).row_labels_) > 0.98


def test_a_right_family_with_many_groups_is_no_misfit():
    rng = np.random.default_rng(0)
    x = rng.poisson(rng.uniform(1, 20, (5, 4))[np.arange(N) % 5][:, np.arange(D) % 4])
    fit = LatentBlockModel(family="poisson").fit(x).to_dataset()
    assert fit["mean"].shape == (5, 4) and fit.misfit == ""
    assert (fit.row_stability, fit.column_stability) == (1, 1)


def test_groups_in_noise_are_unstable():
    x = np.random.default_rng(0).negative_binomial(1, 1 / 6, (70, 35))
    assert LatentBlockModel(8, 8, "poisson").fit(x).to_dataset().row_stability < 0.7


def test_coarsening_merges_the_nearest_groups():
    means = np.array([[2, 20], [4, 20], [20, 2], [20, 4], [9, 9]])
    z = np.arange(100) % 5
    fine = LatentBlockModel(family="poisson").fit(
        np.random.default_rng(0).poisson(means[z][:, np.arange(120) % 2])
    )
    coarse = fine.coarsen(3)
    assert (fine.n_row_clusters_, coarse.n_row_clusters_, coarse.n_column_clusters_) == (5, 3, 2)
    assert adjusted_rand_score(z // 2, coarse.row_labels_) == 1
    assert np.sort(coarse.to_dataset()["mean"].values[:, 0]) == pytest.approx([3, 9, 20], rel=0.05)


@pytest.fixture
def survey():
    rng = np.random.default_rng(0)
    names = [f"site {i}" for i in range(N)], [f"sp {j}" for j in range(D)]
    y, effort = pd.DataFrame(rng.normal(1, 1, (N, D)), *names), rng.uniform(2, 3, (N, 1))
    return pd.DataFrame(rng.poisson(np.exp(U + 0.4 * y + effort - 2)), *names), y, effort


def test_means_are_at_a_covariate_and_an_offset_of_zero(survey):
    x, y, effort = survey
    model = LatentBlockModel().fit(x, covariates={"y": y.iloc[::-1, ::-1]}, offset=effort)
    fit = model.to_dataset().sel(covariate="y")
    assert fit.coefficient_low < 0.4 < fit.coefficient_high < fit.coefficient_low + 0.06
    truth = np.exp(U[:3, :2] - 2)
    assert fit["mean"].values == pytest.approx(truth, rel=0.15)
    assert ((fit.mean_low < truth) & (truth < fit.mean_high)).sum() >= 5
    assert np.array_equal(model.predict(x, {"y": y}, effort), model.row_labels_)
    with pytest.raises(ValueError, match="covariates 'y' and an offset"):
        model.predict(x)


def test_a_row_covariate_of_sparse_counts(survey):
    x, _, effort = survey
    wide = sparse.csr_array(np.tile(np.random.default_rng(1).poisson(np.exp(U + effort - 5)), 8))
    fits = [
        LatentBlockModel(1, 1, "poisson").fit(table, covariates={"e": effort}).to_dataset()
        for table in (wide, wide.toarray() + 0)
    ]
    totals = wide.sum(1)
    slope = fits[0].coefficient.item()
    weights = special.softmax(slope * effort[:, 0])
    assert totals @ effort[:, 0] / totals.sum() == pytest.approx(weights @ effort[:, 0], abs=1e-3)
    assert fits[1].coefficient.item() == pytest.approx(slope, abs=1e-4)


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda y: y[:, :5], "shape"),
        (lambda y: y[:, 0], "shape"),
        (lambda y: np.where(y > 2, np.nan, y), "missing"),
        (lambda y: 0 * y + 3, "constant"),
        (lambda y: y[:, :1] + y[:1], "collinear with the row and column effects"),
        (lambda y: y[:1], "collinear with the row and column effects"),
        (lambda y: 2 * y + y[:, :1], "collinear with those before it"),
    ],
)
def test_a_bad_covariate_is_refused_by_name(survey, make, message):
    x, y = (frame.values for frame in survey[:2])
    with pytest.raises(ValueError, match=f"'depth'.*{message}"):
        LatentBlockModel(2, 2, "poisson", True).fit(x, covariates={"y": y, "depth": make(y)})


def test_the_command_with_covariates_and_at_its_limit(survey, tmp_path, capsys, monkeypatch):
    x, y, effort = survey
    monkeypatch.chdir(tmp_path)
    x.to_csv("x.csv")
    y.to_csv("y.csv")
    pd.DataFrame({"soil": "peat", "effort": effort[:, 0]}, x.index)[::-1].to_csv("sites.csv")
    options = "--covariate y=y.csv --covariate effort=sites.csv --max-clusters 2 --out out"
    assert main(["fit", "x.csv", *options.split()]) == 0
    said = capsys.readouterr().out
    assert "Runners-up" in said and "Each unit of effort adds" in said and "max_clusters" in said
    assert "max_clusters" in (tmp_path / "out/report.html").read_text(encoding="utf-8")
    fit = LatentBlockModel.load("out/fit.nc").to_dataset()
    assert fit.coefficient.values == pytest.approx([0.4, 1], abs=0.2)


def test_names_find_the_columns_of_a_frame_without_any():
    frame = pd.DataFrame(np.random.default_rng(0).normal(2 * U))
    model = LatentBlockModel(3, 2, "gaussian", random_state=None).fit(frame)
    assert np.array_equal(model.predict(frame.iloc[:, ::-1]), model.row_labels_)
    assert np.array_equal(
        model.get_submatrix(1, frame.iloc[::-1, ::-1]), model.get_submatrix(1, frame)
    )
    turned = LatentBlockModel(3, 2, "gaussian").fit(frame.iloc[:, ::-1])
    assert np.array_equal(turned.predict(frame), turned.row_labels_)


def test_no_seed_is_loaded_as_no_seed(tmp_path):
    LatentBlockModel(1, 1, random_state=None).fit(U).save(tmp_path / "fit.nc")
    assert LatentBlockModel.load(tmp_path / "fit.nc").random_state is None

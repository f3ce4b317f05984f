"""The table beside tables simulated from its fit."""

import tracemalloc

import numpy as np
import pytest
from scipy import sparse

from lbmlib import LatentBlockModel, get_family

MEANS = np.array([[1, 6], [5, 2]])


def missed(model):
    check = model.check_fit()
    return set(check.index[~check.agrees])


def test_the_statistics_are_those_of_the_observed_cells(planted, tmp_path):
    x, *_ = planted("poisson", MEANS)
    x[::3, ::4] = x[7] = np.nan
    model, seen = LatentBlockModel(2, 2, "poisson").fit(x), np.ma.masked_invalid(x)
    check, cells = model.check_fit(), np.sort(seen.compressed())
    largest = cells[-int(np.ceil(cells.size / 100)) :].mean() - cells.mean()
    expected = [np.mean(cells == 0), seen.mean(1).std(), seen.mean(0).std(), cells.var(), largest]
    assert check.observed.tolist() == pytest.approx(expected)
    assert ((check.low < check.observed) & (check.observed < check.high)).all()
    model.save(tmp_path / "fit.nc")
    assert LatentBlockModel.load(tmp_path / "fit.nc").check_fit().equals(check)


def test_over_dispersion_shows_until_the_family_allows_it(planted):
    _, z, w = planted("poisson", MEANS)
    x = np.random.default_rng(0).negative_binomial(1, 1 / (1 + MEANS[z][:, w]))
    assert missed(LatentBlockModel(2, 2, "poisson").fit(x)) >= {"zeros", "variance", "largest"}
    family = get_family("negative_binomial", successes="estimate")
    assert not missed(LatentBlockModel(2, 2, family).fit(x))


@pytest.mark.parametrize("side", ["row", "column"])
def test_unequal_margins_show_until_they_have_effects(side):
    rng = np.random.default_rng(0)
    x = rng.poisson(0.15 * rng.lognormal(0, 1, (150, 1)), (150, 30))
    x = x if side == "row" else x.T
    found = missed(LatentBlockModel(1, 1, "poisson").fit(x))
    assert found & {"row margins", "column margins"} == {f"{side} margins"}
    check = LatentBlockModel(1, 1, "poisson", True).fit(x).check_fit()
    assert check.agrees.all()
    assert check.simulated["zeros"] == pytest.approx(check.observed["zeros"], abs=0.008)
    own = check.loc[f"{side} margins"]
    assert own.simulated == pytest.approx(own.observed, rel=0.06)


def test_a_large_sparse_table_is_checked_on_a_part():
    x = sparse.random_array((20_000, 10_000), density=1e-3, rng=0).tocsr().ceil()
    model = LatentBlockModel(1, 1, "bernoulli").fit(x)
    model.to_dataset()
    tracemalloc.start()
    check, peak = model.check_fit(), tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 200e6  # a dense copy takes 1600e6
    assert check.simulated["zeros"] == pytest.approx(0.999, abs=2e-4)


def test_very_sparse_counts_with_effects_raise_no_alarm():
    rng = np.random.default_rng(0)
    means = np.exp(-3.8 + rng.normal(0, 1.2, (200, 1)) + rng.normal(0, 1, 80))
    x = rng.poisson(rng.gamma(0.15, means / 0.15))
    family = get_family("negative_binomial", successes="estimate")
    check = LatentBlockModel(1, 1, family, True).fit(x).check_fit()
    assert check.observed["zeros"] > 0.95 and check.agrees.all()
    assert 1 - check.simulated["zeros"] == pytest.approx(1 - check.observed["zeros"], rel=0.03)

"""Every way of holding a table gives the sums that the formulas define."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import sparse, stats

from lbmlib import get_family, simulate
from lbmlib.families.catalogue import EXTENSIONS, built_in
from lbmlib.inference import layers, storage
from lbmlib.inference.cells import Cells
from lbmlib.inference.degrees import degree_corrected
from lbmlib.inference.layers import Layers
from lbmlib.inference.support import SupportError
from lbmlib.inference.variational.search import Fit


@pytest.fixture(params=["dense", "streamed", "sparse"])
def held(request, monkeypatch):
    if request.param == "streamed":
        monkeypatch.setattr(layers, "KEPT", 20)
    if request.param != "dense":
        monkeypatch.setattr(storage, "BLOCK", 20)
    return sparse.csr_array if request.param == "sparse" else np.asarray


def assert_matches_formulas(cells, x, weights):
    rng, t = np.random.default_rng(1), np.where(np.isnan(x), 0, cells.family.statistics(x))
    v = weights * ~np.isnan(x)
    assert_has_layers(cells.layers, np.array([*(t - v * cells.scoring.centre[:, None, None]), v]))
    alpha = cells.scoring.best(cells.sums(rng.random(x.shape[1])).sum(1))
    expected = t.T @ np.atleast_1d(alpha) - v.T * cells.family.log_partition(alpha)
    scores = cells.scoring.coefficients(alpha) @ cells.sums(np.eye(x.shape[1]))
    assert_allclose(scores, expected, atol=1e-9)


def assert_has_layers(layers, matrices):
    rng = np.random.default_rng(1)
    for side, table in (layers, matrices), (layers.T, matrices.mT):
        rows, columns = rng.random((2, side.shape[0])), rng.random((3, side.shape[1]))
        assert_allclose(
            side.row_sums(columns), np.einsum("sij,lj->lsi", table, columns), atol=1e-10
        )
        of_rows, of_columns = side.both_sums(rows, columns)
        assert_allclose(of_rows, np.einsum("sij,lj->lsi", table, columns), atol=1e-10)
        assert_allclose(of_columns, np.einsum("sij,ki->ksj", table, rows), atol=1e-10)
        expected = np.einsum("ki,lj,sij,tij->klst", rows, columns, table, table)
        for found, wanted in zip(
            side.moments(rows, columns), (of_rows, of_columns, expected), strict=True
        ):
            assert_allclose(found, wanted, atol=1e-8)


def test_layers_of_low_rank_overlap_stored_ones(held):
    rng = np.random.default_rng(0)
    x, left, right = rng.poisson(1, (11, 7)), rng.normal(size=(3, 2, 11)), rng.normal(size=(2, 7))
    layers = Layers(storage.stored(held(x)), 4, lambda rows, v: [v, v**2], left, right)
    matrices = np.array([x, x**2, 0 * x, 0 * x], float)
    matrices[1:] += left.mT @ right
    assert_has_layers(layers, matrices)


@pytest.mark.parametrize("missing", [0, 0.2])
@pytest.mark.parametrize("name", [*built_in(), *EXTENSIONS])
def test_sums_and_scatter(name, missing, held, parameters_of):
    rng, theta = np.random.default_rng(0), parameters_of(name)
    x = simulate(name, theta, 11, 7, rng).x
    if name.startswith("gaussian"):
        x[rng.random(x.shape) < 0.3] = 0
    x[rng.random(x.shape) < missing] = np.nan
    seen = x[~np.isnan(x)]
    family = get_family(name).adapted_to(seen)
    cells = Cells.of(held(x), family)
    assert cells.observed == seen.size
    assert cells.log_base == pytest.approx(family.log_base(seen).sum())
    assert_matches_formulas(cells, x, 1)


@pytest.mark.parametrize("missing", [0, 0.2])
def test_degree_correction_reproduces_the_margins(missing, held):
    rng = np.random.default_rng(0)
    x = rng.poisson(np.outer(rng.gamma(2, size=11), rng.gamma(2, size=7))).astype(float)
    x[3] = 0
    x[rng.random(x.shape) < missing] = np.nan
    cells = degree_corrected(held(x), get_family("poisson"))
    assert_matches_formulas(cells, x, np.outer(*cells.effects))
    fit = Fit.at(cells, np.ones((1, 11)), np.ones((1, 7)))
    rates = np.outer(*cells.effects) * np.exp(fit.theta.alpha) * ~np.isnan(x)
    for axis in 0, 1:
        assert_allclose(rates.sum(axis), np.nansum(x, axis), atol=1e-8)
    assert fit.elbo == pytest.approx(np.nansum(stats.poisson.logpmf(x, rates)))


def test_a_table_larger_than_one_part():
    x = np.random.default_rng(0).poisson(2, (700, 400)).astype(float)
    x[-1, -1] = np.nan
    assert x.size > layers.KEPT
    assert_matches_formulas(Cells.of(x, get_family("poisson")), x, 1)


def test_sparse_entries_stored_twice_are_added_first():
    x = sparse.csr_array(([1.0, 2, 4], [0, 0, 1], [0, 2, 3]), shape=(2, 2))
    cells = Cells.of(x, get_family("poisson"))
    assert cells.log_base == pytest.approx(-np.log(6 * 24))
    assert x.nnz == 3


@pytest.mark.parametrize(
    ("name", "value"),
    [("bernoulli", 2), ("poisson", -1), ("poisson", 0.5), ("gamma", 0), ("gaussian", np.inf)],
)
def test_a_value_outside_the_support_is_located(name, value, held):
    x = np.ones((9, 6))
    x[0, 1], x[7, 4] = np.nan, value
    with pytest.raises(SupportError, match=f"row 7, column 4 holds {value}") as refusal:
        Cells.of(held(x), get_family(name))
    assert (refusal.value.row, refusal.value.column, refusal.value.value) == (7, 4, value)


@pytest.mark.parametrize(
    ("x", "message"),
    [
        (np.ones(3), "rows and columns"),
        (np.ones((0, 3)), "rows and columns"),
        (np.full((2, 2), np.nan), "every cell"),
        (np.full((2, 2), 1e308), "too large"),
    ],
)
def test_what_is_no_table_is_refused(x, message):
    with pytest.raises(ValueError, match=message):
        Cells.of(x, get_family("exponential"))


def test_degree_correction_needs_counts():
    with pytest.raises(ValueError, match="not bernoulli"):
        degree_corrected(np.eye(3), get_family("bernoulli"))

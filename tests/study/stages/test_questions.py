"""Sweeps, the user's estimators, other numbers of groups, and shares of missing cells."""

import json
import sys
from types import SimpleNamespace

import numpy as np
import pytest
import xarray as xr
from sklearn.metrics import adjusted_rand_score

import lbmlib
from lbmlib.io.netcdf import open_result, save_pieces
from lbmlib.model.labels import adjusted_rand
from lbmlib.study.claims.registry import at_largest_size, judge_scenario
from lbmlib.study.in_memory import evidence_of
from lbmlib.study.stages import stack
from lbmlib.study.stages.fit import fit_chunk
from lbmlib.study.stages.gather import Gathered, gather
from lbmlib.study.stages.simulate import simulate_chunk

SWEPT = {"mean": [["2 + gap", 2], [2, "2 + 2*gap"]], "estimators": ["complete"]}


def chunks_of(design, *ranges):
    return [
        fit_chunk(cell, simulate_chunk(cell, replicates))
        for cell in design.cells()
        for replicates in ranges or [range(design.replicates)]
    ]


def test_a_sweep_has_common_random_numbers_and_stacks_along_its_name(designs_of, tmp_path):
    sizes = [["10 * gap", "10 * gap"], [40, 40]]
    designs = designs_of(**SWEPT, sweep={"gap": [3, "1/2 + 1"]}, sizes=sizes)
    assert [design.name for design in designs] == ["s@gap=3", "s@gap=1.5"]
    np.testing.assert_allclose(np.exp(designs[1].theta().alpha), [[3.5, 2], [2, 5]])
    parts = [gather(design, chunks_of(design)) for design in designs]
    save_pieces(stack.frame(parts), stack.pieces(parts), tmp_path / "all.nc", "estimates")
    stacked = open_result(tmp_path / "all.nc")
    assert list(stacked.gap) == [3, 1.5] and list(stacked.n) == [15, 30, 40]
    for gap, part in zip((3, 1.5), parts, strict=True):
        xr.testing.assert_equal(stacked.sel(gap=gap, drop=True).sel(n=part.n, d=part.d), part)
    assert stacked.alpha.sel(gap=3, n=15).isnull().all()
    shares = stacked.pi.sel(estimator="complete", n=40, d=40).values
    np.testing.assert_allclose(shares[0], shares[1])


def test_two_swept_names_are_crossed_and_reach_the_constants(designs_of):
    sweep = {"gap": [-0.5, 1], "k": [2, 7]}
    designs = designs_of(**SWEPT, sweep=sweep, family="gamma", constants={"shape": "k"})
    assert [design.family.constants["shape"] for design in designs] == [2, 7, 2, 7]
    assert designs[1].family.mean(designs[1].theta().alpha)[1, 1] == pytest.approx(1)


def test_the_share_of_missing_cells_follows_its_formula(design_of):
    design = design_of(missing="1 - 10/n")
    for cell, share in zip(design.cells(), (0.5, 0.75), strict=True):
        x = simulate_chunk(cell, range(20))["x"][1]
        assert np.isnan(x).mean() == pytest.approx(share, abs=0.02)


@pytest.fixture
def with_function(design_of, monkeypatch):
    def design(function, **changes):
        monkeypatch.setitem(sys.modules, "my_module", SimpleNamespace(fit=function))
        top = {"estimators": {"mine": "my_module:fit"}}
        return design_of(top, estimators=["variational", "mine"], sizes=[[30, 20]], **changes)

    return design


def test_a_function_gets_the_same_matrices_and_its_failures_are_counted(with_function, tmp_path):
    seen = []

    def fit(x, family, g, m, rng):
        seen.append(x.copy())
        rows, columns = x.mean(1) > np.median(x.mean(1)), np.where(np.arange(20) < 9, "b", "a")
        x[:] = 0  # no harm must come of it
        if len(seen) == 2:
            raise ZeroDivisionError("no luck")
        return (np.arange(30) if len(seen) == 5 else rows), columns

    design = with_function(fit)
    gathered = Gathered(design, chunks_of(design, range(3), range(3, 20)))
    save_pieces(gathered.frame(), gathered.pieces(), tmp_path / "estimates.nc", "estimates")
    estimates = open_result(tmp_path / "estimates.nc").sel(n=30, d=20)
    np.testing.assert_array_equal(seen, simulate_chunk(design.at(30, 20), range(20))["x"][1])
    mine = estimates.sel(estimator="mine")
    assert list(np.flatnonzero(mine.failed)) == [1, 4]
    assert (
        mine.drop_vars(["failed", "plug_in_covariance"])
        .sel(replicate=[1, 4])
        .isnull()
        .all()
        .to_array()
        .all()
    )
    assert not estimates.failed.sel(estimator="variational").any()
    assert json.loads(estimates.failures)["mine"] == {
        "ZeroDivisionError: no luck": 1,
        "ValueError: the row labels name more than 2 groups": 1,
    }
    x, rows = seen[0], seen[0].mean(1) > np.median(seen[0].mean(1))
    means = [x[side][:, at].mean() for side in (rows, ~rows) for at in (slice(9), slice(9, 20))]
    np.testing.assert_allclose(np.sort(np.exp(mine.alpha[0]), None), np.sort(means), rtol=1e-6)
    variances = (mine.plug_in_se**2).mean("replicate")
    np.testing.assert_allclose(mine.plug_in_covariance.values.diagonal(), variances)


def test_the_spectral_baseline_finds_clear_groups_and_not_faint_ones(design_of):
    for mean, low, high in ([[6, 1], [2, 4]], 0.95, 1), ([[2.01, 2], [2, 2.01]], -0.1, 0.1):
        design = design_of(mean=mean, estimators=["spectral"], sizes=[[40, 40]], missing=0.1)
        found = gather(design, chunks_of(design)).sel(estimator="spectral")
        assert low <= found.row_ari.mean() <= high and low <= found.column_ari.mean() <= high


def test_too_few_or_too_many_groups_give_labels_and_their_own_theta(design_of):
    def fitted(groups):
        design = design_of(fit_groups=groups, sizes=[[40, 40]])
        return gather(design, chunks_of(design)).sel(n=40, d=40)

    few, many = fitted([1, 2]), fitted([3, 2])
    true = many.sel(estimator="complete")
    few, many = few.sel(estimator="variational"), many.sel(estimator="variational")
    assert true.alpha.notnull().all() and many.alpha.isnull().all() and few.alpha.isnull().all()
    assert (few.row_groups == 1).all() and (many.row_groups == 3).all()
    np.testing.assert_allclose(few.mislabelled_rows, 40 * true.pi.min("row_group"))
    assert many.fitted_alpha.shape == (20, 3, 2) and (few.fitted_pi == 1).all()
    assert (few.objective < true.objective).all() and (many.objective > true.objective - 0.01).all()


def test_icl_chooses_as_the_estimator_does_and_theta_is_kept_where_it_is_right(design_of):
    design = design_of(fit_groups="ICL", mean=[[4, 2], [2, 3]], sizes=[[16, 16], [80, 80]])
    found = gather(design, chunks_of(design)).sel(estimator="variational")
    small, large = found.sel(n=16, d=16), found.sel(n=80, d=80)
    assert (large.row_groups == 2).all() and (large.column_groups == 2).all()
    right = (small.row_groups == 2) & (small.column_groups == 2)
    assert 0 < right.sum() < 20 and (small.alpha[:, 0, 0].notnull() == right).all()
    tables = simulate_chunk(design.at(16, 16), range(20))["x"][1]
    models = [lbmlib.LatentBlockModel(family="poisson").fit(x) for x in tables]
    assert np.mean([model.n_row_clusters_ for model in models] == small.row_groups.values) >= 0.9


def test_the_adjusted_rand_index_is_scikit_learns():
    true, labels = np.random.default_rng(0).integers([[[2]], [[3]]], size=(2, 30, 9))
    true[0], labels[0], labels[1], labels[2] = 0, 1, 0, 1 - true[2]
    expected = list(map(adjusted_rand_score, true, labels))
    np.testing.assert_allclose(adjusted_rand(true, labels, 3), expected, atol=1e-12)


@pytest.mark.parametrize(
    ("changes", "reason"),
    [
        ({"sweep": {"gap": [1]}}, "no formula uses 'gap'"),
        ({"sweep": {"n": [1]}}, "'n' cannot name"),
        (SWEPT | {"sweep": {"gap": 1}}, "a list of numbers"),
        (SWEPT | {"sweep": {"gap": [1, 1.0]}}, "values that differ"),
        (SWEPT | {"sweep": {"gap": [1, 0]}}, r"s@gap=0\.mean: rows 1 and 2 are equal"),
        ({"degree_spread": "s", "sweep": {"s": [1, 9]}}, r"s@s=9\.degree_spread"),
        ({"missing": "n / 30"}, "missing: it is 1.333 at 40 x 40"),
        ({"fit_groups": [2]}, "fit_groups: give `icl`, or two numbers"),
        ({"fit_groups": [4, 2], "sizes": [[3, 9]]}, "fewer rows"),
        ({"estimators": ["spectrl"]}, "did you mean 'spectral'"),
    ],
)
def test_a_question_that_cannot_be_asked_is_refused(design_of, changes, reason):
    with pytest.raises(ValueError, match=reason):
        design_of(**changes)


def test_the_checks_of_normality_pass_a_good_function_and_not_a_poor_one(design_of, monkeypatch):
    def good(x, family, g, m, rng):
        if rng.random() < 0.3:
            raise RuntimeError
        return x.mean(1) > 3.8, x.mean(0) > 4.2

    def poor(x, family, g, m, rng):
        return (x.mean(1) > 3.8) ^ (rng.random(len(x)) < 0.1), x.mean(0) > 4.2

    monkeypatch.setitem(sys.modules, "mine", SimpleNamespace(good=good, poor=poor))
    design = design_of(
        {"estimators": {"good": "mine:good", "poor": "mine:poor"}},
        estimators=["good", "poor"],
        mean=[[12, 4], [4, 1]],
        sizes=[[60, 60], [90, 90]],
        replicates=1000,
        statements=["beyond-estimators"],
    )
    verdicts = at_largest_size(judge_scenario(evidence_of(design))).set_index("check").verdict
    assert verdicts["good: failures"] == verdicts["poor: bias"] == "contradicted"
    assert verdicts["poor: failures"] == verdicts["good: bias"] == "supported"
    assert verdicts["good: variances"] == "supported"

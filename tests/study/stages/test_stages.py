import numpy as np
import pytest
import xarray as xr

import lbmlib
from lbmlib.inference.likelihood import mle
from lbmlib.inference.likelihood.posterior import Labellings
from lbmlib.study.stages.fit import fit_chunk
from lbmlib.study.stages.gather import gather
from lbmlib.study.stages.simulate import draw, simulate_chunk


def test_numbers_do_not_depend_on_the_chunks(design_of):
    design = design_of(sizes=[[15, 12]], replicates=7)
    whole, pieces = (
        gather(design, [fit_chunk(design, simulate_chunk(design, chunk)) for chunk in chunks])
        for chunks in ([range(7)], [range(2), range(2, 3), range(3, 9)])
    )
    xr.testing.assert_identical(whole, pieces)


def test_one_permutation_pair_moves_every_parameter(design_of, evidence_of):
    means = [[9, 1, 4], [1, 5, 12], [14, 10, 1]]
    design = design_of(pi=[0.2, 0.3, 0.5], rho=[0.25, 0.35, 0.4], mean=means, sizes=[[60, 50]])
    found = evidence_of(design).estimates.sel(n=60, d=50)
    assert len(np.unique(found.row_permutation.sel(estimator="variational"), axis=0)) > 2
    for replicate in range(design.replicates):
        x, z, w = draw(design, replicate)
        naive = np.log([[x[z == k][:, w == l].mean() for l in range(3)] for k in range(3)])
        for estimator in design.estimators:
            one = found.sel(replicate=replicate, estimator=estimator)
            np.testing.assert_allclose(one.alpha, naive, atol=1e-6)
            np.testing.assert_allclose(one.pi, np.bincount(z) / 60, atol=1e-6)
            np.testing.assert_allclose(one.rho, np.bincount(w) / 50, atol=1e-6)
            se = (60 * 50 * np.outer(one.pi, one.rho) * np.exp(naive)) ** -0.5
            np.testing.assert_allclose(one.plug_in_se[6:], se.ravel(), rtol=1e-5)


def test_blind_estimators_do_not_change_with_the_true_labels(design_of):
    design = design_of(sizes=[[15, 12]])
    matrices = dict(simulate_chunk(design, range(3)))
    honest = fit_chunk(design, matrices)
    dimensions, labels = matrices["row_labels"]
    misled = fit_chunk(design, matrices | {"row_labels": (dimensions, labels[:, ::-1])})
    for estimator, same in ("variational", True), ("mle", True), ("complete", False):
        name = f"{estimator}.estimate"
        assert np.array_equal(honest[name][1], misled[name][1]) == same


def test_cells_that_were_not_run_are_nan(design_of, evidence_of):
    estimates = evidence_of(design_of(estimators=["variational"], replicates=3)).estimates
    ran = estimates.alpha.notnull().all(["replicate", "row_group", "column_group"])
    assert ran.sel(estimator="variational").values.tolist() == [[True, False], [False, True]]
    assert estimates.alpha.sel(estimator=["complete", "mle"]).isnull().all()


def test_matrices_are_compact_unless_that_would_change_them(design_of):
    assert draw(design_of().at(20, 20), 0).x.dtype == np.uint8
    gaussian = {"family": "gaussian_known_variance", "sizes": [[20, 20]]}
    assert draw(design_of(**gaussian), 0).x.dtype == np.float32
    assert draw(design_of(**gaussian, mean=[[1e5, 1], [2, 4]]), 0).x.dtype == np.float64


def test_the_covariance_stage_has_the_four_covariances(design_of, evidence_of):
    design = design_of(sizes=[[60, 60]], replicates=400, estimators=["variational"])
    measures = evidence_of(design).measures.sel(estimator="variational", n=60, d=60)
    cells = 3600 * np.outer([0.4, 0.6], [0.3, 0.7]) * [[6, 1], [2, 4]]
    theory = np.concatenate([[0.24 / 60] * 2, [0.21 / 60] * 2, 1 / cells.ravel()])
    for name, tolerance in (
        ("theoretical", 1e-9),
        ("plug_in", 0.1),
        ("corrected", 0.1),
        ("monte_carlo", 0.35),
    ):
        assert np.diag(measures[f"{name}_covariance"]) == pytest.approx(theory, rel=tolerance)


def test_a_drawn_replicate_follows_the_model(design_of):
    design = design_of(sizes=[[300, 300]], missing=0.25)
    x, z, w = draw(design, 0)
    assert np.isnan(x).mean() == pytest.approx(0.25, abs=0.01)
    theta = lbmlib.complete_estimate(x, "poisson", z, w, (2, 2))
    np.testing.assert_allclose(np.exp(theta.alpha), [[6, 1], [2, 4]], rtol=0.04)


def test_plug_in_errors_count_only_the_cells_that_are_there(design_of, evidence_of):
    design = design_of(missing=0.6, sizes=[[40, 40]], replicates=300, estimators=["complete"])
    evidence = evidence_of(design)
    z = evidence.errors("complete") / evidence.along("plug_in_se", "complete")
    assert np.allclose(z[0].std(0), 1, atol=0.15)  # the blocks' would be 1 / sqrt(0.4)


def test_the_mle_survives_a_guided_run_that_keeps_no_labelling(design_of, monkeypatch):
    design = design_of(sizes=[[20, 20]], estimators=["mle"])
    matrices = simulate_chunk(design, range(2))
    guided = fit_chunk(design, matrices)["mle.objective"][1]

    def nothing(cells, *_):
        return Labellings(cells, 2, np.empty((0, 20), np.int8), np.empty(0)), np.empty(0, int)

    monkeypatch.setattr(mle, "guided_runs", nothing)
    np.testing.assert_allclose(fit_chunk(design, matrices)["mle.objective"][1], guided, atol=0.05)

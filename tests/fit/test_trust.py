"""The verdict on a fit's intervals. `benchmarks/trust.py` measures what it is worth."""

import re

import numpy as np
import pytest
from scipy.special import expit

from lbmlib import LatentBlockModel
from lbmlib.fit import trust
from lbmlib.fit.signs import Signs
from lbmlib.fit.trust import judged, verdict

MEANS = [[0.2, 0.7, 0.5], [0.65, 0.3, 0.45], [0.5, 0.55, 0.8]]
SHARES = {"pi": [0.2, 0.3, 0.5], "rho": [0.25, 0.35, 0.4]}


@pytest.mark.parametrize(
    ("size", "groups", "answers"),
    [
        (25, 3, {"no"}),
        (25, None, {"no", "roughly"}),
        (40, None, {"no", "roughly"}),
        (200, 3, {"yes"}),
    ],
)
def test_the_verdict_follows_the_size(planted, size, groups, answers):
    for seed in range(3):
        x, *_ = planted("bernoulli", MEANS, size, size, seed, **SHARES)
        fit = LatentBlockModel(groups, groups, "bernoulli").fit(x).to_dataset()
        assert fit.trust in answers and verdict(fit).answer == fit.trust
    assert judged(fit.assign_attrs(converged=0)).answer == "no"


def test_a_small_table_with_clear_groups_is_trusted(planted):
    x, *_ = planted("poisson", [[1, 6], [5, 2]], 40, 40, pi=[0.15, 0.85])
    fit = LatentBlockModel(family="poisson").fit(x).to_dataset()
    assert (fit.intervals, fit.trust, verdict(fit).reasons) == ("sampler", "yes", [])


def restless(planted, gap, seed=0):
    """Of two row groups, the first has row effects of 2.7 times a row's standard error."""
    x, z, _ = planted("normal", [[0, 1], [gap, gap + 1]], 400, 60, seed, pi=[0.3, 0.7])
    return x + np.random.default_rng([seed, 1]).normal(0, 0.35, (400, 1)) * (z == 0)[:, None]


@pytest.mark.parametrize(("gap", "answer"), [(0.6, "no"), (4, "yes")])
def test_a_restless_group_is_distrusted_where_it_meets_another(planted, gap, answer):
    fit = LatentBlockModel(2, 2, "gaussian").fit(restless(planted, gap)).to_dataset()
    assert fit.trust == answer and not fit.misfit
    assert answer == "yes" or "with --degree-corrected." in verdict(fit).reasons[0]


@pytest.mark.parametrize("turned", [False, True])
def test_slices_of_a_gradient_are_named(planted, turned):
    x, side = restless(planted, 4), "column" if turned else "row"
    groups = (2, 3) if turned else (3, 2)
    fit = LatentBlockModel(*groups, "gaussian").fit(x.T if turned else x).to_dataset()
    assert fit.trust == "no"
    assert verdict(fit).reasons[0].startswith(f"No clear gap parts {side} groups 1 and 2")
    assert f"--{side}-clusters 2" in verdict(fit).reasons[0]


def test_a_search_needs_a_clearer_gap(planted):
    x, *_ = planted("poisson", [[1, 6], [5, 2]])
    for groups, answer in (2, "yes"), (None, "roughly"):
        fit = LatentBlockModel(groups, groups, "poisson").fit(x).to_dataset()
        assert judged(fit.assign_attrs(row_gap=2.5)).answer == answer


def test_groups_that_icl_merges_are_suspected(planted):
    x, *_ = planted("normal", [[0], [0.45]], 2000, 20)
    fit = LatentBlockModel(None, 1, "gaussian_known_variance").fit(x).to_dataset()
    assert (fit.sizes["row_group"], fit.trust) == (1, "no")
    assert "--row-clusters 2 --column-clusters 1" in verdict(fit).reasons[0]


@pytest.mark.parametrize(("step", "answer"), [(0, "yes"), (1.5, "no")])
def test_groups_that_effects_absorb_are_suspected(planted, step, answer):
    x, *_ = planted("normal", [[0], [step]], 150, 40)
    x += np.random.default_rng(1).normal(0, 0.25, (150, 1))
    fit = LatentBlockModel(1, 1, "gaussian", True).fit(x).to_dataset()
    assert fit.trust == answer
    assert answer == "yes" or verdict(fit).reasons[0].endswith("--no-degree-corrected.")


def test_groups_that_were_asked_for_and_not_found(planted):
    fit = (
        LatentBlockModel(2, 2, "poisson").fit(planted("poisson", [[1, 6], [5, 2]])[0]).to_dataset()
    )
    assert (list(fit.given_groups), fit.trust) == ([2, 2], "yes")
    assert judged(fit.assign_attrs(given_groups=[2, 3])).reasons[0].startswith("Fewer groups")


def test_rows_without_cells_are_not_mislabelled(planted):
    x, *_ = planted("poisson", [[1, 6], [5, 2]], 100, 40)
    x[:45] = np.nan
    fit = LatentBlockModel(2, 2, "poisson").fit(x).to_dataset()
    assert fit.mislabelled_rows < 0.01 and fit.trust == "yes"


def test_the_advice_is_never_for_both_more_groups_and_fewer(planted):
    x, *_ = planted("normal", [[0], [0.45]], 2000, 20)
    fit = LatentBlockModel(None, 1, "gaussian_known_variance").fit(x).to_dataset()
    reasons = " ".join(judged(fit.assign_attrs(fewest_cells=5)).reasons)
    assert "fewer groups" in reasons and "signs of more groups" in reasons
    assert "--row-clusters 2" not in reasons
    assert len(judged(fit.assign_attrs(fewest_cells=5, drift=9, r_hat=2)).reasons) == 2


@pytest.mark.parametrize(
    ("family", "effects"),
    [("bernoulli", False), ("bernoulli", True), ("categorical", False), ("auto", False)],
)
def test_each_reason_ends_in_a_step_that_the_fit_can_take(planted, family, effects):
    x, *_ = planted("bernoulli", [[0.1, 0.8], [0.8, 0.2]], 30, 30)
    fit = LatentBlockModel(2, 2, family, effects).fit(x).to_dataset()
    reasons = trust._reasons(fit, Signs.of(fit), is_too_fine=False)
    assert reasons.keys() == trust.grades(Signs.of(fit)).keys()
    named = set(re.findall(r"--[a-z-]+", " ".join(reasons.values())))
    assert ("--degree-corrected" in named) == (family == "bernoulli" and not effects)
    assert ("--family" in named) == (family != "auto")


def test_faint_groups_that_the_default_takes_for_effects_are_suspected(planted):
    fits = [
        LatentBlockModel().fit(planted("bernoulli", MEANS, 40, 40, seed, **SHARES)[0]).to_dataset()
        for seed in range(4)
    ]
    absorbed = [fit for fit in fits if "row_effect" in fit]
    assert absorbed and all("--no-degree-corrected" in fit.trust_reasons for fit in absorbed)


def test_a_search_needs_surer_labels(planted):
    x, *_ = planted("poisson", [[1, 6], [5, 2]])
    for groups, answer in (2, "yes"), (None, "roughly"):
        fit = LatentBlockModel(groups, groups, "poisson").fit(x).to_dataset()
        assert judged(fit.assign_attrs(column_doubt=0.1)).answer == answer


@pytest.mark.parametrize(
    ("size", "scatter", "answer"), [(50, 1.3, "yes"), (50, 1.5, "no"), (30, 1, "no")]
)
def test_a_side_without_groups_may_hide_some(planted, size, scatter, answer):
    fit = LatentBlockModel(family="poisson").fit(planted("poisson", [[2]], size, size)[0])
    assert judged(fit.to_dataset().assign_attrs(row_heterogeneity=scatter)).answer == answer


@pytest.mark.parametrize(("size", "answer"), [(60, "no"), (110, "yes")])
def test_effects_need_a_larger_table_to_show_that_there_are_no_groups(size, answer):
    rng = np.random.default_rng(0)
    x = rng.normal(rng.normal(size=(size, 1)) + rng.normal(size=size))
    assert LatentBlockModel(None, None, "gaussian", True).fit(x).to_dataset().trust == answer


@pytest.mark.parametrize(
    ("columns", "groups", "answer"), [(30, None, "no"), (30, 2, "yes"), (120, None, "yes")]
)
def test_beside_effects_a_search_needs_events_to_show_patterns(columns, groups, answer):
    rng, z, w = np.random.default_rng(0), np.arange(150) % 2, np.arange(columns) % 2
    u = (
        np.where(z[:, None] == w, 2, -2)
        + rng.normal(0, 0.5, (150, 1))
        + rng.normal(0, 0.5, columns)
    )
    x = rng.binomial(1, expit(u))
    fit = LatentBlockModel(groups, groups, "bernoulli", True).fit(x).to_dataset()
    information = (expit(u) * expit(-u)).sum(1).mean() / 2  # of a row, in one of its two blocks
    assert fit.row_pattern_information == pytest.approx(information, rel=0.2)
    assert fit.trust == answer

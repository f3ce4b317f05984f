"""The verdict on a fit's intervals. `benchmarks/trust.py` measures what it is worth."""

import re

import numpy as np
import pytest
from scipy.stats import norm

from lbmlib import LatentBlockModel
from lbmlib.fit import trust
from lbmlib.fit.signs import Signs
from lbmlib.fit.trust import verdict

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
    assert verdict(fit.assign_attrs(converged=0)).answer == "no"


def test_a_small_table_with_clear_groups_is_trusted(planted):
    x, *_ = planted("poisson", [[1, 6], [5, 2]], 40, 40, pi=[0.15, 0.85])
    fit = LatentBlockModel(family="poisson").fit(x).to_dataset()
    assert (fit.intervals, fit.trust, verdict(fit).reasons) == ("sampler", "yes", [])


@pytest.mark.parametrize(("gap", "answer"), [(0.7, "no"), (4, "yes")])
def test_a_restless_group_is_distrusted_where_it_meets_another(planted, gap, answer):
    x, z, _ = planted("normal", [[0, 1], [gap, gap + 1]], 400, 60, pi=[0.3, 0.7])
    x += np.random.default_rng(1).normal(0, 0.35, (400, 1)) * (z == 0)[:, None]
    fit = LatentBlockModel(2, 2, "gaussian").fit(x).to_dataset()
    assert fit.trust == answer and not fit.misfit
    assert answer == "yes" or verdict(fit).reasons[0].endswith("with --degree-corrected.")


def test_overlap_is_the_chance_of_a_wrong_label(planted):
    x, *_ = planted("normal", [[0], [1]], 6000, 25)
    fit = LatentBlockModel(2, 1, "gaussian_known_variance").fit(x).to_dataset()
    assert fit.row_overlap == pytest.approx(2 * norm.cdf(-2.5), rel=0.3)


@pytest.mark.parametrize(
    ("family", "effects"),
    [("bernoulli", False), ("bernoulli", True), ("categorical", False), ("auto", False)],
)
def test_each_reason_ends_in_a_step_that_the_fit_can_take(planted, family, effects):
    x, *_ = planted("bernoulli", [[0.1, 0.8], [0.8, 0.2]], 30, 30)
    fit = LatentBlockModel(2, 2, family, effects).fit(x).to_dataset()
    reasons = trust._reasons(fit, Signs.of(fit))
    assert reasons.keys() == trust.grades(Signs.of(fit)).keys()
    steps = [re.findall(r"--[a-z-]+", reason) for reason in reasons.values() if reason]
    assert all(steps)
    named = set().union(*steps)
    assert ("--degree-corrected" in named) == (family != "categorical" and not effects)
    assert ("--family" in named) == (family != "auto")

from itertools import product

import numpy as np
import pytest
from scipy import optimize, stats

import lbmlib
from lbmlib.study.claims import registry
from lbmlib.study.claims.probes import likelihood
from lbmlib.study.claims.statements import estimators, regularity
from lbmlib.study.stages.simulate import draw

PAPER = (
    "prop-3.1 prop-3.2 prop-4.2 prop-4.5 prop-4.6 prop-4.7 thm-5.1 cor-5.2 rem-5.3 prop-5.4 "
    "prop-5.5 prop-5.6 prop-5.7 prop-5.8 prop-5.9 cor-5.12 thm-6.1 thm-6.2 lem-C.1 prop-C.2 "
    "prop-C.3 prop-C.4 lem-D.1 lem-D.2 cor-D.3"
)
SYMMETRIC = {
    "family": "gaussian_known_variance",
    "pi": [0.5, 0.5],
    "rho": [0.5, 0.5],
    "mean": [[1, -1], [-1, 1]],
}


def test_the_statements_are_the_papers_in_its_order():
    assert [id for id in registry.statements() if not id.startswith("beyond")] == PAPER.split()


def test_a_family_from_yaml_gets_every_check(design_of, evidence_of):
    inverse_gaussian = {
        "support": {"kind": "continuous", "low": 0},
        "natural_range": {"high": 0},
        "log_base": "-1/(2*x) - log(2*pi*x**3)/2",
        "log_partition": "-sqrt(-2*alpha)",
    }
    top = {"families": {"own": inverse_gaussian}}
    design = design_of(top, family="own", mean=[[2, 0.4], [0.5, 1.2]])
    checks = registry.at_largest_size(registry.judge_scenario(evidence_of(design, probed=True)))
    assert set(PAPER.split()) - set(checks.statement) == {"rem-5.3", "cor-5.12"}
    assert np.isfinite(checks.estimate).all()
    assert set(checks.verdict[checks["size"] == ""]) == {"supported"}
    assert "contradicted" not in set(checks.verdict[checks.role != "control"])


@pytest.mark.parametrize(
    "changes",
    [
        {"pi": [1], "mean": [[6, 1]]},
        {"sizes": [[3, 2]]},
        {"sizes": [[20, 8], [60, 8]], "mean": [[2, 1], [1.5, 2]]},
        {"missing": 0.2},
        {"family": "gaussian", "variance": [[1, 2], [1, 1]]},
    ],
)
def test_unusual_scenarios_are_judged(design_of, evidence_of, changes):
    design = design_of(replicates=6, **changes)
    checks = registry.judge_scenario(evidence_of(design, probed=True))
    assert len(checks) and "contradicted" not in set(checks.verdict[checks.role != "control"])


def test_the_probability_of_irregular_labels_is_the_multinomials():
    shares, n = np.array([0.2, 0.3, 0.5]), 14
    counts = [(a, b, n - a - b) for a, b in product(range(n + 1), repeat=2) if a + b <= n]
    naive = sum(stats.multinomial.pmf(c, n, shares) for c in counts if min(c) < 2.5)
    assert regularity.irregular_probability(n, shares, 2.5) == pytest.approx(naive)


def test_the_limit_of_the_mle_solves_the_tanh_equation(design_of, evidence_of):
    evidence = evidence_of(design_of(**SYMMETRIC, replicates=2))
    complete, mle = (estimators.asymmetry(evidence, z) for z in estimators.limit_of_mle(evidence))
    assert stats.kstest(complete**2, "chi2", [4]).pvalue > 0.001
    for a, t in zip(complete[:200], mle, strict=False):
        root = optimize.brentq(lambda t, a=a: a * np.tanh(a * t) - t, 1e-9, 99) if a > 1 else 0
        assert t == pytest.approx(root, abs=0.1 if abs(a - 1) < 0.03 else 1e-3)


def test_the_likelihood_probe_matches_the_exact_sum(design_of):
    design = design_of(**SYMMETRIC, sizes=[[8, 6]])
    x, z, w = sample = draw(design, 0)
    found = likelihood.measure(design, sample, np.random.default_rng(0))
    theta, family = design.theta(), design.family
    complete = lbmlib.complete_log_likelihood(x, family, theta, z, w)
    exact = lbmlib.log_likelihood(x, family, theta, exact=True).value
    assert found["truth_observed"] == pytest.approx(exact - complete, abs=1e-4)
    assert (found["truth_symmetries"], found["local_symmetries"]) == (2, 1)
    assert found["symmetric_symmetries"] == 2


def test_a_path_with_d_fixed_leaves_the_theory_and_says_what_it_cannot_test(design_of):
    weak = {"mean": [[2, 1], [1.5, 2]]}
    fixed = design_of(**weak, sizes=[[50, 10], [200, 10]])
    growing = design_of(**weak, sizes=[[10, 10], [20, 20]])
    assert "H4" in registry.untested(fixed)["prop-3.1"]
    assert registry.why_not("prop-3.1", growing) is None

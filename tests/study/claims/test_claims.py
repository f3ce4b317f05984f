import numpy as np
import pandas as pd
import pytest
from scipy import optimize, stats

from lbmlib.study.claims import registry
from lbmlib.study.claims.gaps import closing, gaps
from lbmlib.study.claims.statements import estimators
from lbmlib.study.claims.summary import headline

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
        {"mean": [[1e9, 1.0001e9], [1.0002e9, 1e9]], "sizes": [[30, 30], [40, 40]]},
        {"family": "exponential", "mean": [[1e-6, 1e6], [3, 1]]},
        {"family": "gaussian_known_variance", "mean": [[1e6, 1e6 + 1], [1e6 + 2, 1e6]]},
        {"missing": 0.2},
        {"family": "gaussian", "variance": [[1, 2], [1, 1]]},
    ],
)
def test_unusual_scenarios_are_judged(design_of, evidence_of, changes):
    design = design_of(replicates=6, **changes)
    checks = registry.judge_scenario(evidence_of(design, probed=True))
    assert len(checks) and "contradicted" not in set(checks.verdict[checks.role != "control"])


def test_the_limit_of_the_mle_solves_the_tanh_equation(design_of, evidence_of):
    evidence = evidence_of(design_of(**SYMMETRIC, replicates=2))
    complete, mle = (estimators.asymmetry(evidence, z) for z in estimators.limit_of_mle(evidence))
    assert stats.kstest(complete**2, "chi2", [4]).pvalue > 0.001
    for a, t in zip(complete[:200], mle, strict=False):
        root = optimize.brentq(lambda t, a=a: a * np.tanh(a * t) - t, 1e-9, 99) if a > 1 else 0
        assert t == pytest.approx(root, abs=0.1 if abs(a - 1) < 0.03 else 1e-3)


def test_a_path_with_d_fixed_leaves_the_theory_and_says_what_it_cannot_test(design_of):
    weak = {"mean": [[2, 1], [1.5, 2]]}
    fixed = design_of(**weak, sizes=[[50, 10], [200, 10]])
    growing = design_of(**weak, sizes=[[10, 10], [20, 20]])
    assert "H4" in registry.untested(fixed)["prop-3.1"]
    assert registry.why_not("prop-3.1", growing) is None


def judged(evidence):
    return registry.at_largest_size(registry.judge_scenario(evidence))


@pytest.mark.parametrize("groups", [(5, 4), (7, 3)])
def test_no_statement_drops_out_with_many_groups(design_of, evidence_of, groups):
    g, m = groups
    means = np.random.default_rng(0).permutation(g * m).reshape(g, m) + 1.0
    shares = {"pi": [f"1/{g}"] * g, "rho": [f"1/{m}"] * m}
    design = design_of(**shares, mean=means.tolist(), sizes=[[50, 40], [80, 60]], replicates=8)
    checks = judged(evidence := evidence_of(design, probed=True))
    assert set(PAPER.split()) - set(checks.statement) == {"rem-5.3", "cor-5.12"}
    assert "contradicted" not in set(checks.verdict[checks.role != "control"])
    observed, largest = (evidence.probed(f"permuted_{x}")[-1] for x in ("observed", "complete_max"))
    assert np.median(np.abs(observed - largest)) < 0.01


def test_near_symmetry_is_too_small_a_size_and_the_sum_form_holds(design_of, evidence_of):
    near = SYMMETRIC | {"pi": [0.49, 0.51], "rho": [0.48, 0.52], "sizes": [[50, 50], [100, 100]]}
    asked = ["thm-5.1", "cor-5.2", "prop-5.9", "thm-6.1"]
    checks = judged(evidence_of(design_of(**near, replicates=100, statements=asked), probed=True))
    assert "contradicted" not in set(checks.verdict[checks.role != "control"])
    assert set(checks.verdict[checks.role == "corrected"]) == {"supported"}
    for row in checks[checks.check == "max form"].itertuples():
        assert row.estimate > 0.9 and "a mirror image is 0.89 standard errors away" in row.reason
        assert 10_000 < int(row.needed_size.split()[0]) < 30_000


def test_a_rare_group_is_too_small_a_size_and_the_size_given_decides(design_of, evidence_of):
    rare = {"pi": [0.02, 0.98], "replicates": 1000, "estimators": ["complete"]}
    rare |= {"statements": ["prop-3.1"]}
    checks = judged(evidence_of(design_of(**rare, sizes=[[50, 20], [100, 40]])))
    undecided = checks[checks.verdict != "supported"]
    assert set(undecided.verdict) == {"inconclusive"}
    assert undecided.reason.str.contains("the smallest group expects 2 members").all()
    needed = max(tuple(map(int, size.split(" × "))) for size in undecided.needed_size)
    checks = judged(evidence_of(design_of(**rare, sizes=[needed])))
    assert set(checks.verdict) == {"supported"}


def test_the_replicates_given_decide(design_of, evidence_of):
    asked = {"estimators": ["complete"], "statements": ["prop-3.1"], "sizes": [[80, 80]]}
    checks = judged(evidence_of(design_of(**asked, replicates=50)))
    assert set(checks.verdict) == {"inconclusive"}
    needed = int(checks.needed_replicates.max())
    assert 500 < needed < 3000
    assert set(judged(evidence_of(design_of(**asked, replicates=needed))).verdict) == {"supported"}


def test_the_headline_counts_sharp_tests_bounds_and_stand_ins_apart(design_of, evidence_of):
    asked = ["prop-4.5", "prop-4.7", "prop-5.4", "thm-6.2"]
    drifting = {"mean": [["6 + 1/n", 1], [2, 4]], "sizes": [[40, 40], [80, 80]], "replicates": 60}
    designs = design_of(statements=asked), design_of(**drifting, statements=["cor-5.12"])
    found = headline(pd.concat([judged(evidence_of(each, probed=True)) for each in designs]))
    ids = [[each.statement.id for each in part] for part in found]
    assert ids == [["prop-4.5", "prop-5.4"], ["prop-4.7"], ["cor-5.12"], [], ["thm-6.2"]]
    assert found.bounds[0].wording == "not violated, slack × 2.0"


def test_the_gaps_close_as_the_labels_are_recovered(design_of, evidence_of):
    path = {"mean": [[4.4, 2.2], [2.3, 3.6]], "sizes": [[15, 15], [30, 30], [120, 120]]}
    evidence = evidence_of(design_of(**path, replicates=100))
    table = gaps(evidence).set_index(["pair", "n"])
    mle, between = table.loc["MLE − complete"], table.loc["MLE − variational"]
    assert mle["mean"].is_monotonic_decreasing and mle["mean"][120] < 1e-3 < mle["mean"][30]
    assert 0 < between["mean"][15] < mle["mean"][15]
    assert mle.all_right[15] < 0.7 and mle.all_right[120] == 1
    seen, predicted = closing(evidence)["MLE − complete"]
    assert 0.3 < seen / predicted < 3

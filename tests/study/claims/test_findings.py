"""The findings outside the paper: their predictions against brute force, and their checks."""

import numpy as np
import pytest
from scipy import stats

import lbmlib
from lbmlib.study.claims import registry
from lbmlib.study.claims.statements import group_numbers, sparse, speed, wilks
from lbmlib.study.evidence import Evidence

GAUSSIAN = {"family": "gaussian_known_variance", "estimators": ["variational"]}


def judged(evidence):
    return registry.at_largest_size(registry.judge_scenario(evidence)).set_index("check")


def spoiled(evidence, **variables):
    return Evidence(evidence.estimates.assign(variables), evidence.measures, evidence.probes)


def test_the_lead_in_icl_is_that_of_simulated_tables_with_their_labels():
    family, (n, d), rng = lbmlib.get_family("poisson"), (120, 20), np.random.default_rng(0)
    theta = lbmlib.Parameters([0.35, 0.65], [1], family.natural([[3.0], [2.0]]))

    def icl(x, z, g):
        w = np.zeros(d, int)
        fit = lbmlib.complete_estimate(x, family, z, w, (g, 1))
        penalty = (g - 1) * np.log(n) + g * np.log(n * d)
        return lbmlib.complete_log_likelihood(x, family, fit, z, w) - penalty / 2

    samples = (lbmlib.simulate(family, theta, n, d, rng) for _ in range(1500))
    leads = [icl(x, z, 2) - icl(x, 0 * z, 1) for x, z, _ in samples]
    predicted = group_numbers.predicted_lead(family, theta, n, d)
    assert predicted == pytest.approx(np.mean(leads) / np.std(leads), abs=0.13)  # 3 SE


def test_icl_is_judged_on_both_sides_of_its_threshold(design_of, evidence_of):
    blocks = {"mean": [[0.25, -0.25], [-0.25, 0.25]], "sizes": [[300, 10], [150, 90]]}
    evidence = evidence_of(design_of(**GAUSSIAN, **blocks, fit_groups="icl", replicates=60))
    found = judged(evidence)
    assert found.verdict["control: labels cost nothing: true numbers"] == "contradicted"
    assert found.estimate[["true numbers", "not before the threshold"]].max() < 0.05
    generous = judged(spoiled(evidence, row_groups=evidence.estimates.row_groups + 1))
    assert generous.verdict["not too many"] == "contradicted"


def test_wilks_ratios_are_the_complete_one_once_labels_are_sure(design_of, evidence_of):
    asked = {"statements": ["beyond-wilks"], "replicates": 400, "probe_replicates": 400}
    evidence = evidence_of(design_of(**asked), probed=True)
    for values in wilks.ratios(evidence).values():
        assert stats.kstest(values[-1], stats.chi2(6).cdf).pvalue > 0.001
    complete = evidence.along("objective", "complete")[-1]
    assert np.allclose(evidence.along("objective", "mle")[-1], complete, atol=1e-3)
    found = judged(evidence)
    assert set(found.verdict[found.role == "as stated"]) == {"supported"}
    shifted = judged(spoiled(evidence, objective=evidence.estimates.objective + 2))
    assert set(shifted.verdict[shifted.role == "as stated"]) == {"contradicted"}
    assert "wilks" not in registry.probes_of(design_of())


def test_the_sparse_regime_is_recognised_and_has_its_own_rate(design_of, evidence_of):
    def design(scale):
        mean = [[f"10*{scale}", scale], [scale, f"8*{scale}"]]
        sizes = [[40, 40], [80, 80], [160, 160]]
        return design_of(
            mean=mean,
            sizes=sizes,
            estimators=["variational"],
            replicates=150,
            statements=["beyond-sparse"] * (scale == "log(n)/n"),
        )

    assert [sparse.is_sparse(design(s)) for s in ("log(n)/n", "1/n", "n**-0.5", "1")] == [
        1,
        0,
        0,
        0,
    ]
    for family, is_sparse in ("bernoulli", True), ("gaussian_known_variance", False):
        asked = design("log(n)/n").config["scenario"] | {"family": family, "statements": None}
        assert sparse.is_sparse(design_of(**asked)) == is_sparse
    evidence = evidence_of(design("log(n)/n"))
    # Abbe and Sandon's divergence, which is what the Chernoff exponent is for Poisson cells.
    t, a = np.linspace(0, 1, 999)[:, None], np.array([[10, 1], [1, 8]])
    divergences = t * a[0] + (1 - t) * a[1] - a[0] ** t * a[1] ** (1 - t)
    least = min((divergences @ shares).max() for shares in ([0.3, 0.7], [0.4, 0.6]))
    assert sparse.signal(evidence) == pytest.approx(least, rel=1e-3)
    found = judged(evidence)
    assert found.estimate["rate of α"] < 0.1
    assert found.verdict["control: the dense rate: rate of α"] == "contradicted"


@pytest.fixture(scope="module")
def approach(design_of, evidence_of):
    blocks = {"mean": [[0.5, -0.42], [-0.42, 0.42]], "sizes": [[56, 14], [200, 50]]}
    return evidence_of(design_of(**GAUSSIAN, **blocks, replicates=400))


def test_esseens_constant_is_the_binomials_distance_from_normal(approach):
    count, share = 50, 0.3  # the short side, and its rarer group
    seen = np.arange(count + 1)
    normal = stats.norm.cdf(seen, count * share, np.sqrt(count * share * (1 - share)))
    exact = max(
        np.abs(stats.binom.cdf(seen - step, count, share) - normal).max() for step in (0, 1)
    )
    assert speed.predicted_distance(approach)[-1] == pytest.approx(exact, rel=0.03)


def test_the_information_that_doubtful_rows_lose_is_that_of_a_mixture():
    # Two equal groups and one column group: a row's standardised sum is N(±s/2, 1).
    d, gap = 200, 0.4
    theta = lbmlib.Parameters([0.5, 0.5], [1], [[gap / 2], [-gap / 2]])
    s, y = gap * np.sqrt(d), np.linspace(-12, 12, 4001)
    density = (stats.norm.pdf(y - s / 2) + stats.norm.pdf(y + s / 2)) / 2
    tau = 1 / (1 + np.exp(-s * y))
    lost = np.trapezoid(density * tau * (1 - tau) * (y - s / 2) ** 2, y) / 0.5
    rows, _ = speed.sides("gaussian_known_variance", theta)
    assert speed.inflation(rows, d, 1) == pytest.approx(lost, rel=0.15)


def test_a_crossing_is_read_between_sizes_and_not_beyond(approach):
    assert speed.crossing(approach, np.array([3, 1]), 2) == pytest.approx(np.sqrt(56 * 200))
    assert [speed.crossing(approach, np.array([3, 1]), at) for at in (4, 0)] == [0, np.inf]

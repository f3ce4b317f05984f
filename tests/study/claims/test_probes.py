import numpy as np
import pytest
from scipy import optimize, special

import lbmlib
from lbmlib.model.symmetry import permutation_pairs
from lbmlib.study.claims.probes import likelihood
from lbmlib.study.claims.probes.complete import Complete
from lbmlib.study.stages.simulate import draw

SYMMETRIC = {
    "family": "gaussian_known_variance",
    "pi": [0.5, 0.5],
    "rho": [0.5, 0.5],
    "mean": [[1, -1], [-1, 1]],
}


def test_the_likelihoods_are_the_exact_sums(design_of):
    three = {"pi": [0.2, 0.3, 0.5], "mean": [[2, 1], [1.5, 2], [1, 1.2]]}
    design = design_of(**three, sizes=[[12, 6]])
    x, z, w = sample = draw(design, 0)
    found = likelihood.measure(design, sample, np.random.default_rng(0))
    estimate = lbmlib.complete_estimate(x, "poisson", z, w, (3, 2))
    origin = lbmlib.complete_log_likelihood(x, "poisson", design.theta(), z, w)
    for kind, theta in ("truth", design.theta()), ("local", estimate):
        images = [
            lbmlib.complete_log_likelihood(x, "poisson", theta.permuted(s, t), z, w) - origin
            for s, t in zip(*permutation_pairs(3, 2), strict=True)
        ]
        observed = lbmlib.log_likelihood(x, "poisson", theta, exact=True).value - origin
        assert found[f"{kind}_observed"] == pytest.approx(observed, abs=1e-3)
        assert found[f"{kind}_complete_sum"] == pytest.approx(special.logsumexp(images))
        assert found[f"{kind}_complete_max"] == pytest.approx(max(images), abs=1e-9)


@pytest.mark.parametrize("changes", [SYMMETRIC, {}])
def test_each_kind_of_theta_has_its_symmetries(design_of, changes):
    design = design_of(**changes, sizes=[[30, 30]])
    found = likelihood.measure(design, draw(design, 0), np.random.default_rng(0))
    kinds = ("truth", "local", "symmetric", "nearly_symmetric", "twin")
    assert [found[f"{kind}_symmetries"] for kind in kinds] == [2 if changes else 1, 1, 2, 1, 2]
    gap = found["nearly_symmetric_complete_sum"] - found["nearly_symmetric_complete_max"]
    assert gap == pytest.approx(np.log(2), abs=0.01)


@pytest.mark.parametrize("replicate", range(3))
def test_no_theta_doubts_a_label_much_more_than_the_one_found(design_of, replicate):
    design = design_of(mean=[[3, 1.5], [2, 3]], sizes=[[40, 40]])
    truth = design.theta()
    complete = Complete(draw(design, replicate), design.family, truth)
    rivals = complete.likeliest_rivals(0)

    def share(pi, rho, alpha):
        true = np.logaddexp(0, complete.at(pi, rho, alpha, complete.tally))
        return max(complete.at(pi, rho, alpha, rival) for rival in rivals) - true

    def loss(free):
        pi, rho = (special.softmax([value, 0]) for value in free[:2])
        return -share(pi, rho, free[2:].reshape(2, 2))

    best = -optimize.minimize(loss, [0, 0, *truth.alpha.ravel()]).fun
    found = complete.most_doubting(rivals)
    assert share(found.pi, found.rho, found.alpha) > best - 0.3

import numpy as np
import pytest

from lbmlib import LatentBlockModel
from lbmlib.fit.trust import verdict

MEANS = [[0.2, 0.7, 0.5], [0.65, 0.3, 0.45], [0.5, 0.55, 0.8]]
SHARES = {"pi": [0.2, 0.3, 0.5], "rho": [0.25, 0.35, 0.4]}


@pytest.mark.parametrize(
    ("size", "groups", "answer"), [(25, 3, "no"), (25, None, "no"), (200, 3, "yes")]
)
def test_verdict_follows_the_size(planted, size, groups, answer):
    for seed in range(5):
        x, *_ = planted("bernoulli", MEANS, size, size, seed, **SHARES)
        fit = LatentBlockModel(groups, groups, "bernoulli").fit(x).to_dataset()
        assert fit.trust == answer
    assert verdict(fit.assign_attrs(converged=0)).answer == "no"


def test_over_dispersion_shows(planted):
    x, *_ = planted("poisson", [[1, 9], [7, 2]])
    plain, wide = (LatentBlockModel(2, 2, "poisson").fit(k * x).to_dataset() for k in (1, 20))
    assert (plain.trust, wide.trust) == ("yes", "no")
    assert np.polyfit(plain.normal_score, plain.row_residuals, 1)[0] == pytest.approx(1, rel=0.2)
    assert wide.row_residuals.values == pytest.approx(20**0.5 * plain.row_residuals.values)

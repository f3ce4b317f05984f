import numpy as np
import pytest

from lbmlib import LatentBlockModel


def test_over_dispersion_shows(planted):
    x, *_ = planted("poisson", [[1, 9], [7, 2]])
    plain, wide = (LatentBlockModel(2, 2, "poisson").fit(k * x).to_dataset() for k in (1, 20))
    assert (plain.trust, wide.trust) == ("yes", "no")
    assert np.polyfit(plain.normal_score, plain.row_residuals, 1)[0] == pytest.approx(1, rel=0.2)
    assert wide.row_residuals.values == pytest.approx(20**0.5 * plain.row_residuals.values)

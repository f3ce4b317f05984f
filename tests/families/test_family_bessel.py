import json

import numpy as np
import pytest
from scipy import stats

from lbmlib.families import get_family
from lbmlib.families.catalogue import family_from_data, family_to_data
from lbmlib.families.check import check_sampler

VON_MISES = {
    "support": {"kind": "continuous", "low": "-pi", "high": "pi"},
    "statistic": "cos(x)",
    "log_partition": "log(2*pi*besseli(0, alpha))",
}
INVERSE_GAUSSIAN = {  # the generalised one, of order 1/4
    "support": {"kind": "continuous", "low": 0},
    "natural_range": {"high": 0},
    "statistic": "(x + 1/x) / 2",
    "log_base": "-0.75 * log(x)",
    "log_partition": "log(2*besselk(0.25, -alpha))",
}


@pytest.mark.parametrize(
    ("description", "alphas", "law"),
    [
        (VON_MISES, [0.01, 2, 40, 900], stats.vonmises),
        (INVERSE_GAUSSIAN, [-0.5, -3], lambda alpha: stats.geninvgauss(0.25, -alpha)),
    ],
)
def test_a_family_with_a_bessel_function_is_the_law_in_scipy(description, alphas, law):
    family, x = get_family(description), np.array([0.1, 0.7, 2])
    check_sampler(family)
    for alpha in alphas:
        np.testing.assert_allclose(family.log_density(x, np.array(alpha)), law(alpha).logpdf(x))
        np.testing.assert_allclose(family.natural(family.mean(alpha)), alpha, rtol=1e-7)


@pytest.mark.parametrize(
    ("formula", "reason"),
    [("besseli(alpha)", r"besseli\(order, x\)"), ("log(besselk(alpha, 1))", "depend on alpha")],
)
def test_a_misused_bessel_function_is_refused(formula, reason):
    with pytest.raises(ValueError, match=reason):
        get_family(VON_MISES | {"log_partition": formula})


def test_infinite_ends_survive_strict_json():
    text = json.dumps(family_to_data(get_family("exponential")), allow_nan=False)
    family = family_from_data(json.loads(text))
    assert (family.support, family.natural_range) == ((0, np.inf), (-np.inf, 0))

import copy

import numpy as np
import pytest

from lbmlib import get_family
from lbmlib.families.catalogue import built_in, family_from_data, family_to_data
from lbmlib.families.check import check_sampler
from lbmlib.families.formula import FormulaError, number


def exponential(**changes):
    return get_family(built_in()["exponential"] | changes)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"log_base": "log(2)"}, "sums to 2, not 1"),
        ({"support": {"kind": "continuous", "low": 1}}, "not 1"),
        ({"log_partition": "log(-alpha)"}, "convex"),
        ({"log_partition": "alpha"}, "convex"),
        ({"natural_range": {}}, "natural_range"),
        ({"natural_range": {"low": 1, "high": 0}}, "must be below"),
        ({"log_partition": "-log(-beta)"}, "'beta' is unknown"),
        ({"log_partition": "-log(-alpha"}, "not a formula"),
        ({"constants": {"exp": 1}}, "cannot name a constant"),
        ({"sampler": {"scale": "-1/alpha"}}, "add `distribution`"),
        ({"statistics": "x"}, "statistics"),
    ],
)
def test_a_wrong_description_is_refused(changes, message):
    with pytest.raises(ValueError, match=message):
        exponential(**changes)


def test_a_rate_written_for_a_scale_is_refused_with_both_means():
    family = exponential(sampler={"distribution": "expon", "scale": "-alpha"})
    with pytest.raises(ValueError, match=r"mean of the statistic is (3\.9|4\.0).*gives 0\.25"):
        check_sampler(family, [-4])


@pytest.mark.parametrize(
    ("sampler", "message"),
    [
        ({"distribution": "gamma", "a": 2, "scale": "-0.5/alpha"}, "the variance of"),
        ({"distribution": "norm", "loc": "-1/alpha", "scale": "-1/alpha"}, "draws values"),
        ({"distribution": "expon", "rate": "-alpha"}, "rate"),
        ({"distribution": "describe"}, "not a distribution"),
    ],
)
def test_a_wrong_sampler_is_refused(sampler, message):
    with pytest.raises(ValueError, match=message):
        check_sampler(exponential(sampler=sampler))


@pytest.mark.parametrize("key", ["log_partition", "log_base", "statistic"])
def test_code_in_a_formula_is_never_run(key, tmp_path):
    marker = tmp_path / "marker"
    with pytest.raises(ValueError, match="not mathematics"):
        exponential(**{key: f"open({str(marker)!r}, 'w').write('1')"})
    assert not marker.exists()


@pytest.mark.parametrize("text", ["pi.real", "[1][0]", "(lambda: 1)()", "'1'", "1 < 2", "True"])
def test_only_arithmetic_is_a_formula(text):
    with pytest.raises(FormulaError, match="not mathematics"):
        number(text)


def test_a_stored_family_is_checked_again():
    data = copy.deepcopy(family_to_data(get_family("poisson")))
    data["curves"]["mean"]["fast"] = "alpha.sum()"
    with pytest.raises(FormulaError):
        family_from_data(data)


@pytest.mark.parametrize(
    "formula",
    [
        "9**9**9",
        "9**(9**9 + alpha - alpha)",
        "factorial(10**6)",
        "1" * 400,
        "1+" * 5000 + "alpha",
        "((((alpha - 1)**99)**99)**99)**99",
        "(alpha + 1)**100 + exp(alpha)**99",
        "exp(exp(exp(exp(exp(-alpha)))))",
        "polygamma(10**9, alpha)",
        "2**(-alpha * 10**99)",
    ],
    ids=lambda formula: formula[:30],
)
def test_a_huge_expression_is_refused_and_not_worked_out(formula):
    with pytest.raises(ValueError):
        exponential(log_partition=formula)


@pytest.mark.parametrize(("text", "value"), [("1e-6", 1e-6), ("1/3", 1 / 3), ("2^3", 8)])
def test_numbers_may_be_formulas(text, value):
    assert number(text) == value


def test_unknown_names_are_refused_with_the_known_ones():
    with pytest.raises(ValueError, match="unknown family 'poison'.*poisson"):
        get_family("poison")
    with pytest.raises(ValueError, match="no constant 'n'.*trials"):
        get_family("binomial", n=3)


def test_a_constant_moves_the_support_and_the_mean():
    family = get_family("binomial", trials=20)
    assert family.support == (0, 20) and family.mean(0.0) == 10
    with pytest.raises(ValueError, match="between 0 and 20"):
        family.from_moments(np.array([[21.0]]))

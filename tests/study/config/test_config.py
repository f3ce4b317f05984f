import numpy as np
import pytest

from lbmlib.cli import main
from lbmlib.study.config.loading import ConfigError

WAITING = {
    "support": {"kind": "continuous", "low": 0},
    "natural_range": {"high": 0},
    "log_partition": "-log(-alpha)",
}


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        (
            {"replicats": 5},
            "scenarios.s.replicats: unknown key 'replicats'; did you mean 'replicates'",
        ),
        (
            {"family": "poison"},
            "scenarios.s.family: unknown family 'poison'; did you mean 'poisson'",
        ),
        ({"pi": [0.5, 0.6]}, r"scenarios.s.pi: the proportions sum to 1.1; make them sum to 1"),
        ({"rho": [0, 1]}, "scenarios.s.rho: .* all positive"),
        ({"mean": [[1, 2, 3], [3, 2, 1]]}, r"scenarios.s.mean: .* its shape is \(2, 3\)"),
        ({"mean": [[1, 2], [3]]}, "scenarios.s.mean: its rows have different lengths"),
        ({"mean": [[1, -2], [3, 4]]}, "scenarios.s.mean: .* strictly between 0 and inf"),
        ({"mean": [[1, 2], [1, 2]]}, r"scenarios.s.mean: rows 1 and 2 are equal.*\(H3\)"),
        ({"mean": [[1, 1], [2, 2]]}, r"columns 1 and 2 are equal.*\(H3\)"),
        ({"alpha": [[1, 2], [3, 4]]}, "give either `alpha` or `mean`"),
        (
            {"family": "exponential", "mean": None, "alpha": [[-1, 2], [-3, -4]]},
            r"scenarios.s.alpha: alpha\[0\]\[1\] = 2.0 is outside the natural range",
        ),
        ({"mean": [["open('f')", 2], [3, 4]]}, "scenarios.s.mean: .* is not mathematics"),
        ({"mean": [["9**9**9", 2], [3, 4]]}, "scenarios.s.mean: .* too large"),
        ({"sizes": [[20, 1]]}, "scenarios.s.sizes.0.1: .* greater than or equal to 2"),
        ({"statements": ["thm-5.2"]}, "scenarios.s.statements: unknown id 'thm-5.2'; did you mean"),
        ({"constants": {"trials": 3}}, "has no constant 'trials'"),
        (
            {"family": "bernoulli", "mean": [[0.1, 0.5], [0.4, 0.2]], "degree_spread": 1},
            "estimators",
        ),
        ({"top": {"run": ["t"]}}, "run: unknown scenario 't'"),
        ({"top": {"study": "../up"}}, "study: '../up' cannot be a name"),
        ({"top": {"study": "reference"}}, "study: the name 'reference' is reserved"),
        ({"top": {"families": {"poisson": WAITING}}}, "families.poisson: a built-in family"),
        (
            {"top": {"families": {"w": WAITING | {"log_base": "1"}}}},
            "families.w: the density sums to 2.71828",
        ),
        (
            {
                "top": {
                    "families": {
                        "w": WAITING | {"sampler": {"distribution": "expon", "scale": "-alpha"}}
                    }
                }
            },
            r"families.w: sampler: .* mean of the statistic is 2\.4\d+, but psi' gives 0.4066",
        ),
    ],
)
def test_a_bad_config_names_the_key_and_the_mend(design_of, changes, message):
    with pytest.raises(ConfigError, match=message):
        design_of(**changes)


def test_fractions_and_exponents_are_numbers(design_of):
    design = design_of(pi=["1/3", "2/3"], mean=[["1e-6", 2], [3, 4]], replicates="1e2")
    assert design.replicates == 100
    assert design.theta().pi[0] == 1 / 3
    assert design.theta().alpha[0, 0] == pytest.approx(np.log(1e-6))


def test_parameters_drift_with_the_size(design_of):
    design = design_of(mean=[["1 + 20/n", 1], [2, "d"]])
    means = [np.exp(design.at(*size).theta().alpha) for size in design.sizes]
    np.testing.assert_allclose(means, [[[2, 1], [2, 20]], [[1.5, 1], [2, 40]]])
    assert design.drifts and not design_of().drifts


def test_a_grid_crosses_the_sides(design_of):
    assert design_of(grid=True).sizes == [(20, 20), (20, 40), (40, 20), (40, 40)]


def test_the_families_command_lists_and_checks(tmp_path, capsys):
    config = tmp_path / "mine.yaml"
    family = "families: {w: {support: {kind: continuous, low: 0}, natural_range: {high: 0}, %s}}"
    config.write_text(family % "log_partition: -log(-alpha)")
    assert main(["families", "--configfile", str(config)]) == 0
    assert len(capsys.readouterr().out.splitlines()) == 16
    config.write_text(family % "log_partition: log(-alpha)")
    assert main(["families", "--configfile", str(config)]) == 1
    assert "strictly convex" in capsys.readouterr().err

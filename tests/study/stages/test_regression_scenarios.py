"""Scenarios with effects under a link, a covariate or estimated constants."""

from pathlib import Path

import numpy as np
import pytest

from lbmlib.io.yaml import read_yaml
from lbmlib.study.claims.registry import statements
from lbmlib.study.claims.statements.beyond import extensions
from lbmlib.study.config import loading
from lbmlib.study.in_memory import evidence_of

MODELS = read_yaml(Path(__file__).parents[3] / "config/models.yaml")


@pytest.mark.parametrize(
    "name", ["gamma-effects", "gaussian-effects", "poisson-covariate", "poisson-outliers"]
)
def test_errors_are_of_the_size_that_is_reported(name):
    config = loading.validated(MODELS | {"run": [name], "replicates": 12, "smaller_replicates": 2})
    [design] = loading.designs(config, statements())
    evidence = evidence_of(design)
    errors = evidence.errors("variational") / evidence.along("robust_se", "variational")
    assert 0.65 < np.sqrt(np.mean(errors[-1][:, evidence.parts["alpha"]] ** 2)) < 1.4
    names = [check.name for check in extensions(evidence)]
    assert ("coefficient's interval" in names) == (design.coefficient is not None)
    if design.coefficient:
        assert evidence.along("coefficient", "variational")[-1] == pytest.approx(0.5, abs=0.03)


def test_a_bounded_family_has_no_outliers():
    scenario = MODELS["scenarios"]["bernoulli-effects"] | {"outliers": 0.01}
    with pytest.raises(ValueError, match=r"bounded\.outliers: .* no upper bound"):
        loading.designs(loading.validated({"scenarios": {"bounded": scenario}}), statements())

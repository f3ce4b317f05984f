"""The observed likelihood and its mean-field bound at the truth: where Wilks's ratios start."""

import numpy as np

from lbmlib.arrays import one_hot
from lbmlib.inference.cells import Cells
from lbmlib.inference.likelihood.posterior import Labellings
from lbmlib.model.simulation import Sample
from lbmlib.study.claims.probes.likelihood import PARTICLES, mean_field_bound
from lbmlib.study.config.design import Design


def measure(design: Design, sample: Sample, rng: np.random.Generator) -> dict[str, float]:
    """Both include log b, as the estimators' objectives do."""
    cells, truth = Cells.of(sample.x, design.family), design.theta()
    posterior = Labellings.draw(cells, truth, PARTICLES, rng)
    columns = one_hot(sample.column_labels, truth.rho.size)
    return {
        "null_likelihood": posterior.given(truth)[0],
        "null_elbo": mean_field_bound(cells, truth, columns),
    }

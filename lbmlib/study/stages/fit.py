"""The fit stage: every estimator, on the same matrices."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from lbmlib.arrays import Array, one_hot
from lbmlib.inference.cells import Cells, degree_corrected, mean_effects
from lbmlib.inference.likelihood.mle import fit_mle
from lbmlib.inference.uncertainty.covariance import theoretical_covariance, uncertainty
from lbmlib.inference.variational.search import Fit, fit_variational
from lbmlib.io.netcdf import Variables
from lbmlib.model.parameters import Parameters
from lbmlib.model.simulation import Sample
from lbmlib.study.config.design import MATRIX, Design
from lbmlib.study.stages.simulate import naming

PARTICLES = 128
Record = dict[str, Any]
DIMENSIONS = {
    "estimate": ("parameter",),
    "row_labels": ("row",),
    "column_labels": ("column",),
    "plug_in": MATRIX,
    "corrected": MATRIX,
    "robust": MATRIX,
}


@dataclass
class Problem:
    """All that an estimator may see: no true label and no true parameter."""

    cells: Cells
    groups: tuple[int, int]
    rng: Callable[[str], np.random.Generator]

    @cached_property
    def variational(self) -> Fit:
        return fit_variational(self.cells, *self.groups, self.rng("variational"))

    def record(self, fit: Fit, **more: Any) -> Record:
        """What is stored of any estimator. `fit.elbo` is the objective that it maximised."""
        theta, family = fit.theta, self.cells.family
        if self.cells.effects:
            scale = np.outer(*mean_effects(self.cells.effects, fit.rows, fit.columns))
            theta = Parameters(theta.pi, theta.rho, theta.alpha + np.log(scale))
        if "plug_in" not in more:
            more["plug_in"] = theoretical_covariance(family, theta, *self.cells.shape)
        return more | {
            "estimate": theta.vector(),
            "row_labels": fit.labels[0].astype(np.int8),
            "column_labels": fit.labels[1].astype(np.int8),
            "objective": fit.elbo,
            "iterations": fit.iterations,
            "converged": fit.converged,
            "empty_group": fit.has_empty_group,
            "boundary": bool(family.on_boundary(fit.theta.alpha).any()),
        }


def variational(problem: Problem) -> Record:
    plug_in, corrected, robust, *_ = uncertainty(problem.cells, problem.variational)
    return problem.record(problem.variational, plug_in=plug_in, corrected=corrected, robust=robust)


def mle(problem: Problem) -> Record:
    found = fit_mle(problem.cells, problem.variational.theta, problem.rng("mle"), PARTICLES)
    fit = Fit(
        found.theta,
        found.rows,
        found.columns,
        found.log_likelihood,
        found.iterations,
        found.converged,
    )
    return problem.record(fit, likelihood_at_variational=found.log_likelihood_at_start)


BLIND: dict[str, Callable[[Problem], Record]] = {"variational": variational, "mle": mle}


def estimate(design: Design, sample: Sample, replicate: int) -> dict[str, Record]:
    """Each of the design's estimators on one replicate, before alignment."""
    [size], (g, m) = design.sizes, design.groups
    cells = (degree_corrected if design.degree_spread else Cells)(sample.x, design.fit_family)
    problem = Problem(cells, (g, m), lambda purpose: design.rng(purpose, *size, replicate))
    records = {name: BLIND[name](problem) for name in design.estimators if name in BLIND}
    if "complete" in design.estimators:
        truth = one_hot(sample.row_labels, g), one_hot(sample.column_labels, m)
        records["complete"] = problem.record(Fit.at(cells, *truth))
    return records


def fit_chunk(design: Design, matrices: Variables) -> Variables:
    """Variables named <estimator>.<quantity>, with the true labels passed on for alignment."""
    columns: dict[str, list[Array]] = {}
    samples = zip(*(matrices[name][1] for name in Sample._fields), strict=True)
    for replicate, sample in zip(matrices["replicate"][1].tolist(), samples, strict=True):
        with naming(design, replicate):
            for estimator, record in estimate(design, Sample(*sample), replicate).items():
                for name, value in record.items():
                    stored = value.astype(np.float32) if DIMENSIONS.get(name) == MATRIX else value
                    columns.setdefault(f"{estimator}.{name}", []).append(stored)
    return {name: value for name, value in matrices.items() if name != "x"} | {
        name: (("replicate", *DIMENSIONS.get(name.split(".")[1], ())), np.array(values))
        for name, values in columns.items()
    }

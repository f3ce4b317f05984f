"""The maximum-likelihood estimator, from the variational estimate."""

from collections.abc import Sequence

import numpy as np

from lbmlib.inference.likelihood.mle import fit_mle
from lbmlib.inference.variational.search import Fit
from lbmlib.study.estimators.problem import Problem, Record, record

PARTICLES = 128


def estimate(problems: Sequence[Problem]) -> Record:
    found = [
        fit_mle(problem.cells, problem.variational, problem.fitting_rng, PARTICLES)
        for problem in problems
    ]
    fits = [
        Fit(mle.theta, mle.rows, mle.columns, mle.log_likelihood, mle.iterations, mle.converged)
        for mle in found
    ]
    at_start = np.array([mle.log_likelihood_at_start for mle in found])
    return record(problems, fits, likelihood_at_variational=at_start)

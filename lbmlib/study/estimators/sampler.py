"""The Gibbs sampler's intervals, about the variational estimate. It is no estimator of its own."""

from collections.abc import Sequence

import numpy as np

from lbmlib.inference.uncertainty.covariance import uncertainty
from lbmlib.inference.uncertainty.intervals import intervals_from_draws
from lbmlib.inference.uncertainty.posterior import sampled
from lbmlib.study.estimators.problem import Problem, Record

WORK = 2e7  # a fiftieth of what a user's table may get: one round of 400 to 1,000 draws


def intervals(problems: Sequence[Problem], wanted: Sequence[bool]) -> Record:
    """The ends of each block mean's interval, and R-hat. A problem that is not wanted has NaN."""
    family, first = problems[0].cells.family, problems[0].variational.theta
    low, high = np.full((2, len(problems), *family.quantities(first.alpha)["mean"].shape), np.nan)
    r_hat = np.full(len(problems), np.nan)
    for index in np.flatnonzero(wanted).tolist():
        problem = problems[index]
        cells, fit = problem.cells, problem.variational
        found = sampled(cells, fit, uncertainty(cells, fit), problem.rng("sampler"), WORK)
        ends = intervals_from_draws(family, problem.groups, fit.theta.vector(), found.vectors)
        assert found.diagnostics
        _, low[index], high[index] = ends["mean"]
        r_hat[index] = found.diagnostics.r_hat
    return {"sampler_low": low, "sampler_high": high, "sampler_r_hat": r_hat}

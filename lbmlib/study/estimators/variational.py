"""Variational EM, with the covariances that allow for uncertain labels."""

from collections.abc import Sequence

from lbmlib.inference.uncertainty.covariance import uncertainties
from lbmlib.study.estimators.problem import Problem, Record, record


def estimate(problems: Sequence[Problem]) -> Record:
    fits = [problem.variational for problem in problems]
    found = uncertainties([problem.cells for problem in problems], fits)
    return record(
        problems, fits, plug_in=found.plug_in, corrected=found.corrected, robust=found.robust
    )

"""The complete-data estimator: the M step at the true labels."""

from collections.abc import Sequence

from lbmlib.arrays import Array, one_hot
from lbmlib.inference.variational.search import Fit
from lbmlib.study.estimators.problem import Problem, Record, record


def estimate(problems: Sequence[Problem], row_labels: Array, column_labels: Array) -> Record:
    g, m = problems[0].groups
    tables = [problem.cells for problem in problems]
    fits = map(Fit.at, tables, one_hot(row_labels, g), one_hot(column_labels, m))
    return record(problems, list(fits))

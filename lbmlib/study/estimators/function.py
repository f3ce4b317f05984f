"""An estimator of the user's: a function that labels the rows and columns.

Its estimate of theta is the M step at those labels.
"""

import sys
import traceback
from collections.abc import Callable, Sequence
from importlib import import_module
from pathlib import Path
from typing import Any

import numpy as np

from lbmlib.arrays import Array, one_hot
from lbmlib.inference.variational.search import Fit
from lbmlib.study.estimators import Source
from lbmlib.study.estimators.problem import Problem, Record, record

LONGEST_MESSAGE = 200
_shown: set[tuple[str, type]] = set()  # the kinds of failure whose traceback is in a log


def load(source: Source) -> Callable[..., Any]:
    if (folder := str(Path(source.folder).absolute())) not in sys.path:
        sys.path.insert(0, folder)
    return getattr(import_module(source.module), source.function)


def estimate(problems: Sequence[Problem], name: str, source: str) -> Record:
    """A call that raises, or returns no labelling, is a `failure`, and its estimates are NaN."""
    function, (g, m) = load(Source.parse(source)), problems[0].groups
    fits, failures = [], []
    for problem in problems:
        n, d = problem.x.shape
        try:
            x, family = np.array(problem.x, float), problem.cells.family
            rows, columns = function(x, family, g, m, problem.rng(f"function {name}"))
            z, w = _numbered(rows, n, g, "row"), _numbered(columns, d, m, "column")
            failures.append("")
        except (Exception, SystemExit) as error:
            z, w = np.arange(n) % g, np.arange(d) % m  # they hold the replicate's place
            failures.append(f"{type(error).__name__}: {error}"[:LONGEST_MESSAGE])
            if (source, type(error)) not in _shown:
                _shown.add((source, type(error)))
                traceback.print_exc()
        fits.append(Fit.at(problem.cells, one_hot(z, g), one_hot(w, m)))
    found, failed = record(problems, fits), np.array(failures) != ""
    for values in found.values():
        if values.dtype.kind == "f":
            values[failed] = np.nan
    return found | {"failure": np.array(failures)}


def _numbered(labels: Any, length: int, groups: int, side: str) -> Array:
    """Labels of any kind, as numbers from 0."""
    labels = np.asarray(labels)
    if labels.shape != (length,) or (labels != labels).any():
        raise ValueError(f"the {side} labels should be {length} values, none of them NaN")
    distinct, numbers = np.unique(labels, return_inverse=True)
    if distinct.size > groups:
        raise ValueError(f"the {side} labels name more than {groups} groups")
    return numbers

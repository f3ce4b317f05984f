"""What an estimator is given, and what is stored of its answer."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from lbmlib.arrays import Array
from lbmlib.inference.cells import Cells
from lbmlib.inference.degrees import per_cell
from lbmlib.inference.uncertainty.covariance import theoretical_covariances
from lbmlib.inference.variational.search import Fit, fit_variational

Record = dict[str, Array]  # by quantity, with the problems on the first axis


@dataclass
class Problem:
    """All that an estimator may see of one matrix: no true label and no true parameter."""

    x: Array  # (n, d), NaN where missing
    cells: Cells
    groups: tuple[int, int]
    rng: Callable[[str], np.random.Generator]  # a stream of its own for each purpose

    @cached_property
    def fitting_rng(self) -> np.random.Generator:
        """The variational fit's. The MLE, which starts from that fit, goes on with it."""
        return self.rng("variational")

    @cached_property
    def variational(self) -> Fit:
        return fit_variational(self.cells, *self.groups, self.fitting_rng)


def record(problems: Sequence[Problem], fits: Sequence[Fit], **more: Array) -> Record:
    """What is stored of any estimator. A fit's `elbo` is the objective that it maximised."""
    family, shape, layout = problems[0].cells.family, problems[0].cells.shape, fits[0].theta.layout
    estimates = np.array([
        per_cell(problem.cells, fit.theta, fit.rows, fit.columns).vector()
        for problem, fit in zip(problems, fits, strict=True)
    ])  # fmt: skip
    if "plug_in" not in more:
        more["plug_in"] = theoretical_covariances(family, layout, estimates, *shape)
        # Proposition 3.1 counts every cell, but a missing one says nothing of its block.
        observed = np.array([problem.cells.observed for problem in problems]) / np.prod(shape)
        more["plug_in"][:, layout.alpha, layout.alpha] /= observed[:, None, None]
    rows = np.array([fit.rows for fit in fits]).argmax(1)
    columns = np.array([fit.columns for fit in fits]).argmax(1)
    return more | {
        "estimate": estimates,
        "row_labels": rows.astype(np.int8),
        "column_labels": columns.astype(np.int8),
        "objective": np.array([fit.elbo for fit in fits]),
        "iterations": np.array([fit.iterations for fit in fits]),
        "converged": np.array([fit.converged for fit in fits]),
        "empty_group": _lacks_a_group(rows, layout.g) | _lacks_a_group(columns, layout.m),
        "boundary": family.on_boundary(layout.split(estimates)[2]).any((1, 2)),
    }


def _lacks_a_group(labels: Array, groups: int) -> Array:
    return np.any([(labels != k).all(1) for k in range(groups)], 0)

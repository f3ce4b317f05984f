"""Running an estimator with numbers of groups that need not be the true ones."""

from collections.abc import Callable, Sequence

import numpy as np

from lbmlib.model.layout import Layout
from lbmlib.study.config.design import Design
from lbmlib.study.estimators.problem import Problem, Record

AXES_OF_THETA = {"estimate": 1, "plug_in": 2, "corrected": 2, "robust": 2}


def with_any_groups(
    estimate: Callable[[Sequence[Problem]], Record], problems: Sequence[Problem], design: Design
) -> Record:
    """One record, whose theta and covariances are NaN where the numbers are not the true ones.

    If the numbers are fixed, the theta that was fitted is kept under other names.
    """
    true, groups = design.theta().layout, np.array([problem.groups for problem in problems])
    places, records = [], []
    for g, m in np.unique(groups, axis=0).tolist():
        at = np.flatnonzero((groups == (g, m)).all(1))
        found = estimate([problems[index] for index in at.tolist()])
        if design.fit_groups != "icl":
            fitted = Layout(g, m, true.shape).split(found["estimate"])
            found |= dict(zip(("fitted_pi", "fitted_rho", "fitted_alpha"), fitted, strict=True))
        if (g, m) != design.groups:
            for name in AXES_OF_THETA.keys() & found.keys():
                found[name] = np.full((len(at), *[true.size] * AXES_OF_THETA[name]), np.nan)
        places.append(at)
        records.append(found)
    order = np.argsort(np.concatenate(places))
    whole = {name: np.concatenate([part[name] for part in records])[order] for name in records[0]}
    return whole | {"row_groups": groups[:, 0], "column_groups": groups[:, 1]}

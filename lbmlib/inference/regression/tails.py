"""Skewed or heavy-tailed noise makes a Gaussian's block variances differ by chance.

ICL would take that for groups. As in quasi-likelihood, it therefore counts what the variances gain
at 1 / dispersion of its face value. What the means gain counts in full.
"""

import numpy as np

from lbmlib.arrays import Array
from lbmlib.families.gaussian import Gaussian
from lbmlib.inference.cells import Cells
from lbmlib.inference.regression.layering import residual_parts
from lbmlib.inference.regression.model import Data, Model
from lbmlib.inference.variational.search import Fit

HARMLESS = 1.25  # a dispersion that ICL's own charges withstand


def dispersion(model: Model, data: Data, fit: Fit) -> float:
    """The largest eigenvalue of the covariance of (r, (r^2 - 1) / sqrt 2): 1 if r is normal.

    Only a model that is meant to withstand outliers has one above 1.
    """
    if not (model.outliers and isinstance(model.family, Gaussian)):
        return 1.0
    z, w = fit.labels
    means, variances = model.family.quantities(fit.theta.alpha).values()
    products, count = np.zeros((2, 2)), 0
    for rows, values, _ in residual_parts(model, data):
        r = (values - means[z[rows]][:, w]) / np.sqrt(variances)[z[rows]][:, w]
        r = r[~np.isnan(r)]
        scores = np.array([r, (r**2 - 1) / np.sqrt(2)])
        products, count = products + scores @ scores.T, count + r.size
    largest = float(np.linalg.eigvalsh(products / count)[-1])
    return largest if largest > HARMLESS else 1.0


def discount(model: Model, cells: Cells, rows: Array, columns: Array) -> float:
    """(1 - 1 / dispersion) N / 2 (log of the pooled variance - the blocks' mean log variance)."""
    if model.tails == 1:
        return 0.0
    theta = Fit.at(cells, rows, columns).theta
    variances = cells.family.quantities(theta.alpha)["variance"]
    spread = np.log(theta.pi @ variances @ theta.rho) - theta.pi @ np.log(variances) @ theta.rho
    return float((1 - 1 / model.tails) * cells.observed / 2 * spread)

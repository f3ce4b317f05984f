"""One cell under any model: its log-density, its mean, and a draw of it.

In each function, rows i, columns j and their blocks' `alpha` broadcast against each other. For a
whole table at labels z and w, they are `*grid(shape)` and `alpha[z][:, w]`.
"""

from dataclasses import asdict
from typing import Any

import numpy as np

from lbmlib.arrays import Array, one_hot
from lbmlib.families.gaussian import Gaussian
from lbmlib.families.sampling import sample_each
from lbmlib.inference.cells import Cells
from lbmlib.inference.regression.expansion import Tabulated
from lbmlib.inference.regression.layering import beside_blocks, common_scale, kept_values
from lbmlib.inference.regression.model import Data, Model, Shift
from lbmlib.inference.steps import block_totals
from lbmlib.inference.storage import stored
from lbmlib.inference.variational.search import Fit


def shifted(family: Any, alpha: Array, o: Array) -> Array:
    """h(eta + o), where alpha = h(eta). In a Gaussian, the mean moves and the variance stays."""
    if isinstance(family, Gaussian):
        first = alpha[..., 0] - 2 * alpha[..., 1] * o / family.scale
        return np.stack(np.broadcast_arrays(first, alpha[..., 1]), -1)
    link = family.link
    return link.alpha(np.clip(link.of_mean(family.mean(alpha)), *link.ends) + o)


def own_log_density(
    model: Model, shift: Shift, alpha: Array, i: Array, j: Array, x: Array
) -> Array:
    """log phi(x_ij), were the cell no outlier."""
    family: Any = model.family
    if isinstance(family, Gaussian):
        y, jacobian = common_scale(model, x, j)
        return Gaussian(**asdict(family)).log_density(y - shift.at(i, j), alpha) + jacobian
    if not model.has_predictor:
        return family.log_density(x, alpha)
    alpha = shifted(family, alpha, shift.at(i, j))
    return family.log_base(x) + alpha * family.statistics(x)[0] - family.quick_log_partition(alpha)


def outlier_log_density(model: Model, width: float, j: Array, x: Array) -> Array:
    """The outliers' law, under which a distance exceeds r with probability width / (width + r)."""
    family = model.family
    if isinstance(family, Gaussian):
        y, jacobian = common_scale(model, x, j)
        return np.log(width / 2) - 2 * np.log(width + np.abs(y - family.location)) + jacobian
    return np.log(width) - np.log(width + x) - np.log(width + x + getattr(family, "discrete", 0))


def log_density(model: Model, shift: Shift, alpha: Array, i: Array, j: Array, x: Array) -> Array:
    """log((1 - share) phi(x_ij) + share wide(x_ij)), with the model's share of outliers."""
    own, outliers = own_log_density(model, shift, alpha, i, j, x), model.outliers
    if not (outliers and outliers.share):
        return own
    wide = outlier_log_density(model, outliers.width, j, x)
    return np.logaddexp(own + np.log1p(-outliers.share), wide + np.log(outliers.share))


def mean(model: Model, shift: Shift, alpha: Array, i: Array, j: Array) -> Array:
    """E t(x_ij), outliers aside. In a Gaussian or log-normal family it is E x_ij."""
    family: Any = model.family
    if isinstance(family, Gaussian):
        return family.expected(*_moments(model, family, shift.at(i, j), alpha, j))
    return family.mean(shifted(family, alpha, shift.at(i, j)) if model.has_predictor else alpha)


def draw(
    model: Model, shift: Shift, alpha: Array, i: Array, j: Array, rng: np.random.Generator
) -> Array:
    """Cells without outliers."""
    family: Any = model.family
    o = shift.at(i, j)
    if isinstance(family, Gaussian):
        centre, variance = _moments(model, family, o, alpha, j)
        return family.from_linear(rng.normal(centre, np.sqrt(variance)))
    if model.has_predictor:
        alpha = shifted(family, alpha, o)
    return sample_each(family, np.broadcast_to(alpha, o.shape + family.shape), rng)


def _moments(
    model: Model, family: Gaussian, o: Array, alpha: Array, j: Array
) -> tuple[Array, Array]:
    """The mean and variance of `family.linear(x)`."""
    centre, variance = family.quantities(alpha).values()
    if not model.units:
        return centre + o, variance
    scales = model.units.scales[j]
    return model.units.centres[j] + scales * (centre + o), scales**2 * variance


def flattery(model: Model, data: Data, cells: Cells, fit: Fit) -> float:
    """How far an expansion overstates the log-likelihood at the fit's labels, if by over a nat.

    That takes a model that is absurd for the table, but such a model must not win by it.
    """
    if not isinstance(cells.scoring, Tabulated) or hasattr(data.x, "toarray"):
        return 0.0
    (z, w), (g, m), alpha = fit.labels, fit.theta.groups, fit.theta.alpha
    totals = block_totals(one_hot(z, g), cells.sums(one_hot(w, m)))
    excess = cells.log_base + (cells.scoring.coefficients(alpha) * totals).sum()
    excess -= beside_blocks(model, data)
    table, shift = stored(kept_values(model, data.x)), Shift.of(model, data)
    for rows, values in table.parts():
        i, j = np.nonzero(~np.isnan(values))
        x, i = values[i, j], i + rows.start
        excess -= own_log_density(model, shift, alpha[z[i], w[j]], i, j, x).sum()
    return float(excess) if excess > 1 else 0.0

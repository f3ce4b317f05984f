"""Cells that no block explains: the table is a mixture of the model and a wide law.

A cell is set aside when the wide law is the likelier source. Where such cells crowd together they
are a block that has not been found yet, so they stay.
"""

from dataclasses import replace
from typing import Any

import numpy as np
from scipy.special import gammainc

from lbmlib.arrays import Array, x_log_y
from lbmlib.families.gaussian import Gaussian
from lbmlib.inference.regression import density
from lbmlib.inference.regression.layering import common_scale, indices, unrounded
from lbmlib.inference.regression.model import Data, Model, Outliers, Shift
from lbmlib.inference.storage import Storage, stored
from lbmlib.inference.variational.search import Fit

FENCE = 1.5  # times the span of the middle 80%, beyond it: 5 standard deviations if normal
MOST_SHARE = 0.15  # past this, cells are not outliers
ODDS = 20  # that the wide law needs over a family whose own tail is fitted, and so can stretch
CHANCE = 1e-3  # that scattered outliers look crowded anywhere in a table
SAMPLE = 20_000  # values from which quantiles are taken


def beyond_fences(model: Model, data: Data) -> Model:
    """A first guess, from the values alone: a single wild cell would ruin the first fit."""
    table = _table(model, data)
    if isinstance(model.family, Gaussian):
        y = common_scale(model, table.values)[0]
        low, high = _middle(y)
        width = (high - low) / 2 or 1.0
        far = np.abs(y - (low + high) / 2) > (1 + 2 * FENCE) * width
    else:
        positive = table.values[table.values > 0]
        low, high = _middle(positive) if positive.size else (1.0, 1.0)
        width, far = high, table.values > high * max(high / low, 3) ** FENCE
    i, j = table.positions(slice(0, None), far)
    return _setting_aside(
        replace(model, outliers=Outliers(width=width)), table, i, j, table.values[far]
    )


def unexplained(model: Model, data: Data, fit: Fit) -> Model:
    """The model with the outliers that the fit leaves. Counts and weights have only high ones."""
    assert model.outliers
    table, shift, (z, w) = _table(model, data), Shift.of(model, data), fit.labels
    found = []
    for rows, values in table.parts():
        i, j = np.broadcast_arrays(*indices(table, rows, values))
        # Only a cell that is far from its block's mean can be one, and most are not.
        suspect = _far(model, shift, fit.theta.alpha, z, w, *indices(table, rows, values), values)
        i, j, x = i[suspect], j[suspect], values[suspect]
        own = density.own_log_density(model, shift, fit.theta.alpha[z[i], w[j]], i, j, x)
        wide = density.outlier_log_density(model, model.outliers.width, j, x)
        found.append((i, j, x, wide - own))
    i, j, x, excess = map(np.concatenate, zip(*found, strict=True))
    excess -= np.log(ODDS) if model.family.estimated else 0
    cells = table.shape[0] * table.shape[1]
    count = max(model.outliers.rows.size, 1)
    for _ in range(5):  # the more there are, the less it takes to be one
        chosen = np.flatnonzero(excess > np.log(cells / count))
        count = int(np.clip(chosen.size, 1, MOST_SHARE * cells + 1))
    chosen = np.sort(chosen[np.argsort(-excess[chosen])[:count]])
    return _setting_aside(model, table, i[chosen], j[chosen], x[chosen])


def _far(
    model: Model, shift: Shift, alpha: Array, z: Array, w: Array, i: Array, j: Array, x: Array
) -> Array:
    """Over two standard deviations from a Gaussian mean, or simply above another."""
    family: Any = model.family
    if isinstance(family, Gaussian):
        means, variances = (part[z[i], w[j]] for part in family.quantities(alpha).values())
        return (common_scale(model, x, j)[0] - shift.at(i, j) - means) ** 2 > 4 * variances
    means = family.mean(alpha)[z[i], w[j]]
    return x > (means * np.exp(shift.at(i, j)) if model.has_predictor else means)


def _table(model: Model, data: Data) -> Storage:
    return stored(unrounded(data.x, model.steps) if isinstance(model.family, Gaussian) else data.x)


def _middle(values: Array) -> Array:
    sample = values.ravel()
    if sample.size > SAMPLE:
        sample = np.random.default_rng(0).choice(sample, SAMPLE)
    return np.quantile(sample[~np.isnan(sample)], [0.1, 0.9])


def _setting_aside(model: Model, table: Storage, i: Array, j: Array, x: Array) -> Model:
    assert model.outliers
    alone = ~_crowded(i, j, table.shape)
    i, j, x, width = i[alone], j[alone], x[alone], model.outliers.width
    observed = np.count_nonzero(~np.isnan(table.values)) + table.zeros
    counts = np.array([i.size, observed - i.size])
    total = x_log_y(counts, counts / observed).sum()
    total += density.outlier_log_density(model, width, j, x).sum()
    return replace(model, outliers=Outliers(i, j, i.size / observed, width, float(total)))


def _crowded(i: Array, j: Array, shape: tuple[int, int]) -> Array:
    """Whether each cell's row and column both hold too many others, or either is mostly such."""
    (n, d), count = shape, max(i.size, 1)
    in_row, in_column = np.bincount(i, minlength=n)[i], np.bincount(j, minlength=d)[j]
    # gammainc(k, mean) is the chance that a Poisson count reaches k.
    chance = gammainc(np.maximum(in_row - 1, 1), count / n) * gammainc(
        np.maximum(in_column - 1, 1), count / d
    )
    together = (in_row > 1) & (in_column > 1) & (chance < CHANCE / count)
    return together | (in_row > max(d / 2, 2)) | (in_column > max(n / 2, 2))

"""The align stage: estimates renumbered to match the true labels."""

from typing import NamedTuple

import numpy as np

from lbmlib.arrays import Array
from lbmlib.families import Family
from lbmlib.inference.uncertainty.intervals import intervals, quantities
from lbmlib.model.labels import adjusted_rand, align_each
from lbmlib.model.parameters import Parameters
from lbmlib.study.config.design import MATRIX

METHODS = ("plug_in", "corrected", "robust")
ENDS = "sampler_low", "sampler_high"
OF_THETA = ("estimate", "row_labels", "column_labels", *METHODS, *ENDS)  # what `aligned` reads


class Variable(NamedTuple):
    dimensions: tuple[str, ...]  # after `replicate`, which is the first axis of the values
    values: Array


def compared(
    stored: dict[str, Variable], z: Array, w: Array, family: Family, truth: Parameters
) -> dict[str, Variable]:
    """One estimator's quantities beside the true labels z (replicates, n) and w (replicates, d).

    A failed replicate has NaN for each. One fitted with other numbers of groups has it for theta.
    """
    fit, count = {name: variable.values for name, variable in stored.items()}, len(z)
    failed = fit.get("failure", np.full(count, "")) != ""
    found = {name: stored[name] for name in fit if name not in (*OF_THETA, "failure")}
    comparable = ~failed
    for side, true, groups in zip(("row", "column"), (z, w), truth.groups, strict=True):
        fitted = fit.get(f"{side}_groups", np.full(count, groups))
        labels, most = fit[f"{side}_labels"], max(groups, int(fitted.max()))
        found[f"{side}_groups"] = Variable((), fitted)
        found[f"mislabelled_{side}s"] = Variable((), align_each(true, labels, most)[1])
        found[f"{side}_ari"] = Variable((), adjusted_rand(true, labels, most))
        comparable &= fitted == groups
    found = {
        name: _only_at(~failed, Variable(dims, x[~failed])) for name, (dims, x) in found.items()
    }
    part = {name: fit[name][comparable] for name in OF_THETA if name in fit}
    for name, variable in aligned(part, z[comparable], w[comparable], family, truth).items():
        found[name] = _only_at(comparable, variable)
    return found | {"failed": Variable((), failed.astype(float))}


def _only_at(where: Array, part: Variable) -> Variable:
    values = np.full((len(where), *part.values.shape[1:]), np.nan)
    values[where] = part.values
    return Variable(part.dimensions, values)


def aligned(
    fit: dict[str, Array], z: Array, w: Array, family: Family, truth: Parameters
) -> dict[str, Variable]:
    """Theta and its covariances, numbered like the true labels.

    One pair of permutations, chosen by the labels, moves them all.
    """
    layout = truth.layout
    s = align_each(z, fit["row_labels"], layout.g)[0]
    t = align_each(w, fit["column_labels"], layout.m)[0]
    order = layout.order(s, t) if len(s) else np.zeros((0, layout.size), int)
    estimates = np.take_along_axis(fit["estimate"], order, 1)
    pi, rho, alpha = layout.split(estimates)
    found = {
        "row_permutation": Variable(("row_group",), s),
        "column_permutation": Variable(("column_group",), t),
        "pi": Variable(("row_group",), pi),
        "rho": Variable(("column_group",), rho),
        "alpha": Variable(("row_group", "column_group", "statistic")[: truth.alpha.ndim], alpha),
    }
    replicate = np.arange(len(order))[:, None, None]
    for method in [method for method in METHODS if method in fit]:
        covariances = fit[method][replicate, order[:, :, None], order[:, None, :]].astype(float)
        found[f"{method}_se"] = Variable(("parameter",), np.sqrt(covariances.diagonal(0, 1, 2)))
        found[f"{method}_covariance"] = Variable(MATRIX, covariances)
        if method == "robust":
            found |= shares_covered(estimates, covariances, family, truth)
    if ENDS[0] in fit:
        low, high = (fit[end][replicate, s[:, :, None], t[:, None, :]] for end in ENDS)
        shares = _holds(low, family.quantities(truth.alpha)["mean"], high).mean(1)
        found["sampler_covered"] = Variable((), shares)
    return found


def _holds(low: Array, true: Array, high: Array) -> Array:
    """1 or 0 for each interval of each replicate, or NaN where there is none: (replicates, -1)."""
    holds = np.where(np.isnan(low + high), np.nan, (low <= true) & (true <= high))
    return holds.reshape(len(low), true.size)


def shares_covered(
    estimates: Array, covariances: Array, family: Family, truth: Parameters
) -> dict[str, Variable]:
    """In each replicate, the share of lbmlib's intervals that hold the true value."""
    if not len(estimates):
        return dict.fromkeys(("proportions_covered", "blocks_covered"), Variable((), np.zeros(0)))
    true = quantities(family, truth.groups, truth.vector())
    hits = {}
    for name, (_, low, high) in intervals(family, truth.groups, estimates, covariances).items():
        hits[name] = _holds(low, true[name], high)
    proportions = np.hstack([hits.pop("pi"), hits.pop("rho")])
    return {
        "proportions_covered": Variable((), proportions.mean(1)),
        "blocks_covered": Variable((), np.hstack(list(hits.values())).mean(1)),
    }

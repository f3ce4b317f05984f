"""The align stage: estimates renumbered to match the true labels, as one labelled dataset."""

import json
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np
import xarray as xr

from lbmlib.arrays import Array
from lbmlib.families import Family
from lbmlib.inference.uncertainty.intervals import intervals, quantities
from lbmlib.io.netcdf import Variables
from lbmlib.model.labels import align_each
from lbmlib.model.parameters import Parameters
from lbmlib.study.config.design import MATRIX, Design
from lbmlib.study.estimators import ESTIMATORS

METHODS = ("plug_in", "corrected", "robust")
CELL = ("estimator", "n", "d")


class Variable(NamedTuple):
    dimensions: tuple[str, ...]  # after `replicate`, which is the first axis of the values
    values: Array


def aligned(
    fit: dict[str, Array], z: Array, w: Array, family: Family, truth: Parameters
) -> dict[str, Variable]:
    """One estimator's quantities, numbered like the true labels z (replicates, n) and w.

    One pair of permutations, chosen by the labels, moves all of theta and its covariances.
    """
    layout, fit = truth.layout, dict(fit)
    s, wrong_rows = align_each(z, fit.pop("row_labels"), layout.g)
    t, wrong_columns = align_each(w, fit.pop("column_labels"), layout.m)
    order = layout.order(s, t)
    estimates = np.take_along_axis(fit.pop("estimate"), order, 1)
    pi, rho, alpha = layout.split(estimates)
    found = {
        "row_permutation": Variable(("row_group",), s),
        "mislabelled_rows": Variable((), wrong_rows),
        "column_permutation": Variable(("column_group",), t),
        "mislabelled_columns": Variable((), wrong_columns),
        "pi": Variable(("row_group",), pi),
        "rho": Variable(("column_group",), rho),
        "alpha": Variable(("row_group", "column_group", "statistic")[: truth.alpha.ndim], alpha),
    }
    replicate = np.arange(len(order))[:, None, None]
    for method in [method for method in METHODS if method in fit]:
        covariances = fit.pop(method)[replicate, order[:, :, None], order[:, None, :]].astype(float)
        found[f"{method}_se"] = Variable(("parameter",), np.sqrt(covariances.diagonal(0, 1, 2)))
        found[f"{method}_covariance"] = Variable(MATRIX, covariances)
        if method == "robust":
            found |= shares_covered(estimates, covariances, family, truth)
    return found | {name: Variable((), values) for name, values in fit.items()}


def shares_covered(
    estimates: Array, covariances: Array, family: Family, truth: Parameters
) -> dict[str, Variable]:
    """In each replicate, the share of lbmlib's intervals that hold the true value."""
    true = quantities(family, truth.groups, truth.vector())
    hits = {}
    for name, (_, low, high) in intervals(family, truth.groups, estimates, covariances).items():
        holds = np.where(np.isnan(low + high), np.nan, (low <= true[name]) & (true[name] <= high))
        hits[name] = holds.reshape(len(estimates), -1)
    proportions = np.hstack([hits.pop("pi"), hits.pop("rho")])
    return {
        "proportions_covered": Variable((), proportions.mean(1)),
        "blocks_covered": Variable((), np.hstack(list(hits.values())).mean(1)),
    }


def gather(design: Design, chunks: Iterable[Variables]) -> xr.Dataset:
    """A scenario's estimates on (estimator, n, d, replicate), NaN where nothing was run.

    Covariance matrices are averaged over the replicates.
    """
    dataset = _empty(design)
    for stored in chunks:
        n, d = (stored[f"{side}_labels"][1].shape[1] for side in ("row", "column"))
        count = design.replicates_at(n, d)
        wanted = stored["replicate"][1] < count
        chunk = {name: values[wanted] for name, (_, values) in stored.items()}
        truth = (
            chunk["row_labels"],
            chunk["column_labels"],
            design.fit_family,
            design.target((n, d)),
        )
        for estimator in design.estimators:
            prefix = f"{estimator}."
            fit = {key.removeprefix(prefix): chunk[key] for key in chunk if key.startswith(prefix)}
            labels = zip(CELL, (estimator, n, d), strict=True)
            cell = tuple(dataset.indexes[name].get_loc(label) for name, label in labels)
            for name, variable in aligned(fit, *truth).items():
                target = _values(dataset, name, variable)[cell]
                if variable.dimensions == MATRIX:
                    # Summed one by one, so that the rounding does not depend on the chunks.
                    terms = np.concatenate([np.nan_to_num(target)[None], variable.values / count])
                    target[:] = terms.cumsum(0)[-1]
                else:
                    target[chunk["replicate"]] = variable.values
    return dataset


def _empty(design: Design) -> xr.Dataset:
    layout = design.theta().layout
    ns, ds = (sorted(set(side)) for side in zip(*design.sizes, strict=True))
    coordinates = {
        "estimator": list(dict.fromkeys([*ESTIMATORS, *design.estimators])),
        "n": ns,
        "d": ds,
        "replicate": np.arange(design.replicates),
        "row_group": np.arange(layout.g),
        "column_group": np.arange(layout.m),
        **dict.fromkeys(MATRIX, layout.names),
    }
    attributes = {
        "config": json.dumps(design.config),
        "seed": design.seed,
        "design": design.to_json(),
    }
    return xr.Dataset(coords=coordinates, attrs=attributes)


def _values(dataset: xr.Dataset, name: str, like: Variable) -> Array:
    """The array of the dataset's variable, which is added, full of NaN, if it is new."""
    if name not in dataset:
        leading = CELL if like.dimensions == MATRIX else (*CELL, "replicate")
        shape = (*(dataset.sizes[dimension] for dimension in leading), *like.values.shape[1:])
        # Most (n, d) cells of a path are empty, and compress to nothing.
        encoding = {"zlib": True, "complevel": 1, "chunksizes": (1, 1, 1, *shape[len(CELL) :])}
        dimensions = (*leading, *like.dimensions)
        dataset[name] = xr.Variable(dimensions, np.full(shape, np.nan), encoding=encoding)
    return dataset.variables[name].values

"""The align stage: estimates renumbered to match the true labels, as one labelled dataset."""

import json
from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np
import xarray as xr

from lbmlib.arrays import Array
from lbmlib.inference.uncertainty.intervals import intervals
from lbmlib.io.netcdf import Variables
from lbmlib.model.labels import align
from lbmlib.model.parameters import vector_order
from lbmlib.study.config.design import ESTIMATORS, MATRIX, Design, Size

METHODS = ("plug_in", "corrected", "robust")
Entry = tuple[str, tuple[str, ...], Array]


def parameter_names(design: Design) -> list[str]:
    theta = design.theta()
    parts = {"pi": theta.pi, "rho": theta.rho, "alpha": theta.alpha}
    return [f"{name}{list(at)}" for name, part in parts.items() for at in np.ndindex(part.shape)]


def _aligned(
    design: Design, size: Size, chunk: dict[str, Array], estimator: str
) -> Iterator[Entry]:
    """One estimator's variables, replicates first. One permutation pair moves all of theta."""
    fit = {name.split(".")[1]: chunk[name] for name in chunk if name.startswith(f"{estimator}.")}
    (g, m), family, theta = design.groups, design.fit_family, design.target(size)
    permutations = []
    for side, groups in ("row", g), ("column", m):
        pairs = zip(chunk[f"{side}_labels"], fit.pop(f"{side}_labels"), strict=True)
        matches, wrong = map(np.array, zip(*(align(*pair, groups) for pair in pairs), strict=True))
        permutations.append(matches)
        yield f"{side}_permutation", (f"{side}_group",), matches
        yield f"mislabelled_{side}s", (), wrong
    order = vector_order(permutations[0], permutations[1], family.size)
    each = np.arange(len(order))[:, None]
    estimate = fit.pop("estimate")[each, order]
    yield "pi", ("row_group",), estimate[:, :g]
    yield "rho", ("column_group",), estimate[:, g : g + m]
    blocks = ("row_group", "column_group", "statistic")[: theta.alpha.ndim]
    yield "alpha", blocks, estimate[:, g + m :].reshape(-1, *theta.alpha.shape)
    for method in (method for method in METHODS if method in fit):
        covariance = fit.pop(method)[each[..., None], order[:, :, None], order[:, None]].astype(
            float
        )
        yield f"{method}_se", ("parameter",), np.sqrt(covariance.diagonal(0, 1, 2))
        yield f"{method}_covariance", MATRIX, covariance
        if method == "robust":
            found = intervals(family, (g, m), estimate, covariance)
            truth = intervals(family, (g, m), theta.vector(), covariance[0])
            hits = {
                name: ((low <= truth[name].estimate) & (truth[name].estimate <= high)).reshape(
                    len(low), -1
                )
                for name, (_, low, high) in found.items()
            }
            yield "proportions_covered", (), np.hstack([hits.pop("pi"), hits.pop("rho")]).mean(1)
            yield "blocks_covered", (), np.hstack(list(hits.values())).mean(1)
    for name, values in fit.items():
        yield name, (), values


def gather(design: Design, chunks: Iterable[Variables]) -> xr.Dataset:
    """A scenario's estimates on (estimator, n, d, replicate), NaN where nothing was run."""
    estimators = list(dict.fromkeys([*ESTIMATORS, *design.estimators]))
    ns, ds = (sorted(set(side)) for side in zip(*design.sizes, strict=True))
    variables: dict[str, Any] = {}
    for variables_of_chunk in chunks:
        wanted = variables_of_chunk["replicate"][1] < design.replicates
        chunk = {name: values[wanted] for name, (_, values) in variables_of_chunk.items()}
        n, d = chunk["row_labels"].shape[1], chunk["column_labels"].shape[1]
        for estimator in design.estimators:
            cell = estimators.index(estimator), ns.index(n), ds.index(d)
            for name, dimensions, values in _aligned(design, (n, d), chunk, estimator):
                averaged = dimensions == MATRIX
                if name not in variables:
                    leading = ("estimator", "n", "d", "replicate")[: 4 - averaged]
                    shape = (len(estimators), len(ns), len(ds), design.replicates)[: len(leading)]
                    variables[name] = (
                        (*leading, *dimensions),
                        np.full((*shape, *values.shape[1:]), np.nan),
                    )
                array = variables[name][1]
                if averaged:
                    # Summed one by one, so that the rounding does not depend on the chunks.
                    terms = [np.nan_to_num(array[cell])[None], values / design.replicates]
                    array[cell] = np.concatenate(terms).cumsum(0)[-1]
                else:
                    array[cell][chunk["replicate"]] = values
    (g, m), names = design.groups, parameter_names(design)
    coordinates = {
        "estimator": estimators,
        "n": ns,
        "d": ds,
        "replicate": np.arange(design.replicates),
        "row_group": np.arange(g),
        "column_group": np.arange(m),
        "parameter": names,
        "other_parameter": names,
    }
    attributes = {
        "config": json.dumps(design.config),
        "seed": design.seed,
        "design": design.to_json(),
    }
    dataset = xr.Dataset(variables, coordinates, attributes)
    for variable in dataset.data_vars.values():
        # Most (n, d) cells of a path are empty, and compress to nothing.
        variable.encoding = {
            "zlib": True,
            "complevel": 1,
            "chunksizes": (1, 1, 1, *variable.shape[3:]),
        }
    return dataset

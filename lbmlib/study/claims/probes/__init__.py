"""Measurements that need a replicate's matrix together with the truth. They are not estimators.

Each module has `measure(design, sample, rng)`, which returns named numbers.
"""

from collections.abc import Iterable
from importlib import import_module

import numpy as np
import xarray as xr

from lbmlib.study.config.design import Design
from lbmlib.study.stages.simulate import draw, naming


def probe(design: Design, names: Iterable[str]) -> xr.Dataset:
    """The named probes on (size, replicate), on the same matrices as the estimators."""
    modules = {name: import_module(f"{__name__}.{name}") for name in names}
    variables: dict[str, tuple[tuple[str, str], np.ndarray]] = {}
    shape = len(design.sizes), design.probe_replicates
    for index, size in enumerate(design.sizes):
        cell = design.at(*size)
        for replicate in range(shape[1]):
            with naming(cell, replicate):
                sample = draw(cell, replicate)
                for name, module in modules.items():
                    rng = design.rng(name, *size, replicate)
                    for key, value in module.measure(cell, sample, rng).items():
                        if key not in variables:
                            variables[key] = ("size", "replicate"), np.full(shape, np.nan)
                        variables[key][1][index, replicate] = value
    n, d = np.transpose(design.sizes)
    coordinates = {"n": ("size", n), "d": ("size", d), "replicate": np.arange(shape[1])}
    return xr.Dataset(variables, coordinates, {"design": design.to_json(), "seed": design.seed})

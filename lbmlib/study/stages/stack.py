"""A sweep's results as one dataset, with a dimension for each swept number."""

import json
from collections.abc import Iterator, Sequence

import xarray as xr

from lbmlib.io.netcdf import Piece
from lbmlib.study.config.design import Design
from lbmlib.study.stages.gather import CELL


def frame(parts: Sequence[xr.Dataset]) -> xr.Dataset:
    """The coordinates of all the parts, whose sizes and replicates may differ."""
    designs = [Design.from_json(part.attrs["design"]) for part in parts]
    coordinates = {name: parts[0].indexes[name] for name in parts[0].indexes}
    for name in {"n", "d", "replicate"} & coordinates.keys():
        coordinates[name] = sorted({value for part in parts for value in part[name].values})
    for name in designs[0].point:
        if name in parts[0].variables or name in parts[0].dims:
            raise ValueError(f"the results already have a '{name}': give the sweep another name")
        coordinates[name] = list(dict.fromkeys(design.point[name] for design in designs))
    every = json.dumps([json.loads(design.to_json()) for design in designs])
    attributes = {"seed": designs[0].seed, "config": parts[0].attrs["config"], "designs": every}
    return xr.Dataset(coords=coordinates, attrs=attributes)


def pieces(parts: Sequence[xr.Dataset]) -> Iterator[Piece]:
    for part in parts:
        design = Design.from_json(part.attrs["design"])
        for name, variable in part.data_vars.items():
            for estimator in design.estimators:
                for size in design.sizes:
                    labels = dict(zip(CELL, (estimator, *size), strict=True))
                    cell = variable.sel(labels)
                    dimensions = tuple(map(str, cell.dims))
                    yield Piece(str(name), design.point | labels, dimensions, cell.values)

"""A scenario's aligned estimates as one labelled dataset, on (estimator, n, d, replicate).

Most of those cells are not on the path, so a job writes the file a cell at a time.
"""

import json
from collections import Counter
from collections.abc import Iterable, Iterator

import numpy as np
import xarray as xr

from lbmlib.arrays import Array
from lbmlib.io.netcdf import Piece, Variables
from lbmlib.study.config.design import MATRIX, Design, Size
from lbmlib.study.estimators import ESTIMATORS
from lbmlib.study.stages.align import Variable, compared

CELL = ("estimator", "n", "d")
MOST_MESSAGES = 5  # of one estimator's failures
Cell = tuple[str, Size]


class Gathered:
    """The cells that were run. Covariance matrices are averaged over the replicates."""

    def __init__(self, design: Design, chunks: Iterable[Variables]) -> None:
        self.design = design
        self._cells: dict[Cell, dict[str, Variable]] = {}
        self._terms: dict[tuple[Cell, str], Array] = {}  # how many each mean has
        self._failures: dict[str, Counter[str]] = {}
        for chunk in chunks:
            self._add(chunk)

    def _add(self, chunk: Variables) -> None:
        n, d = (chunk[f"{side}_labels"][1].shape[1] for side in ("row", "column"))
        wanted = chunk["replicate"][1] < self.design.replicates_at(n, d)
        stored = {
            name: Variable(dims[1:], values[wanted]) for name, (dims, values) in chunk.items()
        }
        z, w, replicates = (
            stored[key].values for key in ("row_labels", "column_labels", "replicate")
        )
        for estimator in self.design.estimators:
            prefix = f"{estimator}."
            fit = {
                key.removeprefix(prefix): stored[key] for key in stored if key.startswith(prefix)
            }
            if "failure" in fit:
                messages = filter(None, fit["failure"].values.tolist())
                self._failures.setdefault(estimator, Counter()).update(messages)
            if fit:
                found = compared(fit, z, w, self.design.fit_family, self.design.target((n, d)))
                for name, variable in found.items():
                    self._place((estimator, (n, d)), name, variable, replicates)

    def _place(self, cell: Cell, name: str, part: Variable, replicates: Array) -> None:
        variables, shape = self._cells.setdefault(cell, {}), part.values.shape[1:]
        if part.dimensions == MATRIX:
            total = variables.setdefault(name, Variable(MATRIX, np.zeros(shape))).values
            known = ~np.isnan(part.values)
            # Summed one by one, so that the rounding does not depend on the chunks.
            total[:] = np.concatenate([total[None], np.where(known, part.values, 0)]).cumsum(0)[-1]
            self._terms[cell, name] = self._terms.get((cell, name), 0) + known.sum(0)
        else:
            if name not in variables:
                empty = np.full((self.design.replicates, *shape), np.nan)
                variables[name] = Variable(("replicate", *part.dimensions), empty)
            variables[name].values[replicates] = part.values

    def frame(self) -> xr.Dataset:
        """The coordinates and the attributes."""
        design, layout = self.design, self.design.theta().layout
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
        failures = {
            name: dict(seen.most_common(MOST_MESSAGES)) for name, seen in self._failures.items()
        }
        attributes = {
            "config": json.dumps(design.config, allow_nan=False),
            "seed": design.seed,
            "design": design.to_json(),
            "failures": json.dumps(failures),
        }
        return xr.Dataset(coords=coordinates, attrs=attributes)

    def pieces(self) -> Iterator[Piece]:
        for cell, variables in self._cells.items():
            labels = dict(zip(CELL, (cell[0], *cell[1]), strict=True))
            for name, (dimensions, values) in variables.items():
                if dimensions == MATRIX:
                    terms = self._terms[cell, name]
                    values = values / np.where(terms > 0, terms, np.nan)
                yield Piece(name, labels, dimensions, values)


def gather(design: Design, chunks: Iterable[Variables]) -> xr.Dataset:
    """In memory, the dataset that `estimates.nc` holds."""
    gathered = Gathered(design, chunks)
    dataset = gathered.frame()
    for name, labels, dimensions, values in gathered.pieces():
        if name not in dataset:
            shape = (*(dataset.sizes[dimension] for dimension in CELL), *values.shape)
            dataset[name] = (*CELL, *dimensions), np.full(shape, np.nan)
        dataset[name].loc[labels] = values
    return dataset

"""The fit stage: every estimator, on the same matrices."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from importlib import import_module
from types import ModuleType

import numpy as np

from lbmlib.inference.cells import Cells
from lbmlib.inference.degrees import degree_corrected
from lbmlib.io.netcdf import Variables
from lbmlib.model.simulation import Sample
from lbmlib.study.config.design import MATRIX, Design
from lbmlib.study.estimators.groups import with_any_groups
from lbmlib.study.estimators.problem import Problem, Record
from lbmlib.study.stages.simulate import naming

# Matrices share each NumPy call, as many at a time as still fit the processor's cache.
BATCH_CELLS, BATCH_MATRICES = 1_000_000, 100
DIMENSIONS = {
    "estimate": ("parameter",),
    "row_labels": ("row",),
    "column_labels": ("column",),
    "plug_in": MATRIX,
    "corrected": MATRIX,
    "robust": MATRIX,
    "sampler_low": ("row_group", "column_group", "level"),
    "sampler_high": ("row_group", "column_group", "level"),
    "fitted_pi": ("fitted_row_group",),
    "fitted_rho": ("fitted_column_group",),
    "fitted_alpha": ("fitted_row_group", "fitted_column_group", "statistic"),
}


def estimate(design: Design, samples: Sample, replicates: Sequence[int]) -> dict[str, Record]:
    """Each of the design's estimators, before alignment, on samples stacked by replicate."""
    [size] = design.sizes
    cells_of = degree_corrected if design.degree_spread and not design.is_regression else Cells.of

    def rng(replicate: int, purpose: str) -> np.random.Generator:
        return design.rng(purpose, *size, replicate)

    problems = [
        Problem(x, cells_of(x, design.fit_family), design.groups, partial(rng, replicate))
        for x, replicate in zip(samples.x, replicates, strict=True)
    ]
    blind = problems
    if design.fit_groups == "icl":
        blind = [_module("choice").with_chosen_groups(problem) for problem in problems]
    elif design.fit_groups:
        g, m = map(int, design.fit_groups)
        blind = [replace(problem, groups=(g, m)) for problem in problems]

    records = {}
    for name in design.estimators:
        if name in design.functions:
            run = partial(_module("function").estimate, name=name, source=design.functions[name])
        elif design.is_regression:
            run = partial(_module("regression").estimate, design=design)
        else:
            run = _module(name).estimate
        if name == "complete":
            records[name] = run(problems, samples.row_labels, samples.column_labels)
        else:
            records[name] = with_any_groups(run, blind, design) if design.fit_groups else run(blind)
    if design.sampler_replicates:
        wanted = [replicate < design.sampler_replicates for replicate in replicates]
        records["variational"] |= _module("sampler").intervals(problems, wanted)
    return records


def _module(name: str) -> ModuleType:
    """Imported by name, so that a fit's recipe holds only the `modules` that it runs."""
    return import_module(f"lbmlib.study.estimators.{name}")


def fit_chunk(design: Design, matrices: Variables) -> Variables:
    """Variables named <estimator>.<quantity>, with the true labels passed on for alignment."""
    [(n, d)], replicates = design.sizes, matrices["replicate"][1].tolist()

    def batch(first: int, count: int) -> dict[str, Record]:
        at = slice(first, first + count)
        samples = Sample(*(matrices[name][1][at] for name in Sample._fields))
        try:
            return estimate(design, samples, replicates[at])
        except Exception:
            for index in range(len(replicates))[at] if count > 1 else ():
                with naming(design, replicates[index]):
                    batch(index, 1)
            raise

    count = int(np.clip(BATCH_CELLS // (n * d), 2, BATCH_MATRICES))
    batches = [batch(first, count) for first in range(0, len(replicates), count)]
    fits = {name: variable for name, variable in matrices.items() if name != "x"}
    for estimator, quantities in batches[0].items():
        for name in quantities:
            values = np.concatenate([records[estimator][name] for records in batches])
            dimensions = DIMENSIONS.get(name, ())[: values.ndim - 1]
            stored = values.astype(np.float32) if dimensions == MATRIX else values
            fits[f"{estimator}.{name}"] = ("replicate", *dimensions), stored
    return fits

"""The simulate stage: each replicate's matrix, from its own seed."""

import os
import shlex
import sys
from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np

from lbmlib.arrays import Array
from lbmlib.io.netcdf import Variables
from lbmlib.model.simulation import Sample, draw_labels, simulate
from lbmlib.study.config.design import Design


@contextmanager
def naming(design: Design, replicate: int) -> Iterator[None]:
    """Makes a failure say which replicate it was, and how to meet it again."""
    try:
        yield
    except Exception as error:
        (n, d), name = design.sizes[-1], design.name
        error.add_note(f"This was scenario {name}, size {n} x {d}, replicate {replicate}.")
        if results := os.environ.get("LBMLIB_RESULTS"):  # the workflow sets it for its jobs
            call = f'lbmlib.regenerate("{results}", "{name}", {n}, {d}, {replicate}, stored=False)'
            command = shlex.join([sys.executable, "-c", f"import lbmlib; {call}"])
            error.add_note(f"Rerun it alone with: {command}")
        raise


def draw(design: Design, replicate: int) -> Sample:
    """A replicate of a design that has one size, in the smallest type that holds it."""
    [(n, d)], theta = design.sizes, design.theta()
    rng = design.rng("simulate", n, d, replicate)
    if design.degree_spread:
        z, w = draw_labels(theta.pi, n, rng), draw_labels(theta.rho, d, rng)
        effects = np.outer(*(_effects(labels, design.degree_spread, rng) for labels in (z, w)))
        x = rng.poisson(effects * design.family.mean(theta.alpha)[z][:, w]).astype(float)
    else:
        x, z, w = simulate(design.family, theta, n, d, rng)
    x = _compact(x, design)
    if design.missing:
        x = np.where(rng.random((n, d)) < design.missing, np.float32(np.nan), x)
    return Sample(x, z.astype(np.int8), w.astype(np.int8))


def _effects(labels: Array, spread: float, rng: np.random.Generator) -> Array:
    """Log-normal effects that average 1 in each group, so that alpha keeps its meaning."""
    effects = rng.lognormal(0, spread, labels.size)
    return effects * np.bincount(labels)[labels] / np.bincount(labels, effects)[labels]


def _compact(x: Array, design: Design) -> Array:
    family = design.family
    if getattr(family, "discrete", False):
        return x.astype(np.result_type(*map(np.min_scalar_type, (int(x.min()), int(x.max())))))
    # Single precision is kept only if it moves no value by a noticeable share of the spread.
    with np.errstate(over="ignore", invalid="ignore"):
        single = x.astype(np.float32)
        exact, rounded = family.statistics(x)[0], family.statistics(single.astype(float))[0]
        shift = np.abs(np.subtract(exact, rounded, dtype=float)).max()
    ends = np.array([single.min(), single.max()], float)
    spread = np.sqrt(np.abs(family.variance(design.theta().alpha)).max())
    harmless = shift < 1e-4 * spread and np.isfinite(family.log_base(ends)).all()
    return single if harmless else x


def simulate_chunk(design: Design, replicates: range) -> Variables:
    samples = []
    for replicate in replicates:
        with naming(design, replicate):
            samples.append(draw(design, replicate))
    x, rows, columns = map(np.array, zip(*samples, strict=True))
    return {
        "replicate": (("replicate",), np.array(replicates)),
        "x": (("replicate", "row", "column"), x),
        "row_labels": (("replicate", "row"), rows),
        "column_labels": (("replicate", "column"), columns),
    }

"""The simulate stage: each replicate's matrix, from its own seed."""

import os
import shlex
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from functools import lru_cache
from typing import Any

import numpy as np

from lbmlib.arrays import Array
from lbmlib.families import Family, OneParameterFamily
from lbmlib.families.sampling import sample_each
from lbmlib.io.netcdf import Variables
from lbmlib.model.inversion import Inversion
from lbmlib.model.simulation import Sample, draw_cells, draw_labels
from lbmlib.study.config.design import Design

WILD = 20, 200  # an outlier, over the largest of the other cells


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
    z, w = draw_labels(theta.pi, n, rng), draw_labels(theta.rho, d, rng)
    if design.is_regression:
        x = _with_predictor(design, z, w, rng, replicate)
        if design.outliers:
            wild = np.ceil(np.abs(x).max() * rng.uniform(*WILD, x.shape))
            x = np.where(rng.random(x.shape) < design.outliers, wild, x)
    elif design.degree_spread:
        effects = np.outer(*(_effects(labels, design.degree_spread, rng) for labels in (z, w)))
        x = rng.poisson(effects * design.family.mean(theta.alpha)[z][:, w])
        x = x.astype(np.min_scalar_type(x.max()))
    elif isinstance(design.family, OneParameterFamily):
        inversion, dtype = _inversion(design.family, theta.groups, theta.alpha.tobytes())
        x = inversion.cells(z, w, rng.random((n, d))).astype(dtype)
    else:
        x = draw_cells(design.family, theta.alpha, z, w, rng)
        x = x.astype(_least_type(x, design.family, theta.alpha))
    if design.missing:
        x = np.where(rng.random((n, d)) < design.missing, np.float32(np.nan), x)
    return Sample(x, z.astype(np.int8), w.astype(np.int8))


@lru_cache(maxsize=4)
def _inversion(
    family: OneParameterFamily, groups: tuple[int, int], alpha_bytes: bytes
) -> tuple[Inversion, np.dtype]:
    alpha = np.frombuffer(alpha_bytes).reshape(groups)
    inversion = Inversion(family, alpha)
    return inversion, _least_type(inversion.values, family, alpha)


def _with_predictor(
    design: Design, z: Array, w: Array, rng: np.random.Generator, replicate: int
) -> Array:
    """Cells whose link is eta_kl + a_i + b_j + beta y_ij. Effects average nothing in each group."""
    family: Any = design.family
    alpha, shift = design.theta().alpha, np.zeros((z.size, w.size))
    for labels, axis in (z, 1), (w, 0):
        effects = np.log(_effects(labels, design.degree_spread, rng))
        if family.link_name != "log" or family.shape:
            effects -= np.bincount(labels, effects)[labels] / np.bincount(labels)[labels]
        shift += np.expand_dims(effects, axis)
    if design.coefficient:
        shift += design.coefficient * design.covariate(
            lambda name: design.rng(name, *shift.shape, replicate)
        )
    if family.shape:
        means, variances = (part[z][:, w] for part in family.quantities(alpha).values())
        return family.from_linear(rng.normal(means + shift, np.sqrt(variances)))
    if not shift.any():
        return draw_cells(family, alpha, z, w, rng)
    u = family.link.of_mean(family.mean(alpha))[z][:, w] + shift
    return sample_each(family, family.link.alpha(u), rng)


def _effects(labels: Array, spread: float, rng: np.random.Generator) -> Array:
    """Log-normal effects that average 1 in each group, so that alpha keeps its meaning."""
    effects = rng.lognormal(0, spread, labels.size)
    return effects * np.bincount(labels)[labels] / np.bincount(labels, effects)[labels]


def _least_type(x: Array, family: Family, alpha: Array) -> np.dtype:
    if getattr(family, "discrete", False):
        return np.result_type(*map(np.min_scalar_type, (int(x.min()), int(x.max()))))
    # Single precision is kept only if it moves no value by a noticeable share of the spread.
    with np.errstate(all="ignore"):
        single = x.astype(np.float32)
        exact, rounded = family.statistics(x)[0], family.statistics(single.astype(float))[0]
        shift = np.abs(np.subtract(exact, rounded, dtype=float)).max()
    ends = np.array([single.min(), single.max()], float)
    spread = np.sqrt(np.abs(family.variance(alpha)).max())
    harmless = shift < 1e-4 * spread and np.isfinite(family.log_base(ends)).all()
    return single.dtype if harmless else x.dtype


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

"""One replicate of a study, made again without the workflow."""

import json
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import xarray as xr

from lbmlib.io.files import PathLike
from lbmlib.io.netcdf import open_result
from lbmlib.model.simulation import Sample
from lbmlib.study.config.design import Design
from lbmlib.study.plan import Plan
from lbmlib.study.stages.fit import estimate
from lbmlib.study.stages.simulate import draw

ROUNDING = 1e-6  # between processors, and within the tolerance at which a fit stops


class Replicate(NamedTuple):
    sample: Sample
    fits: dict[str, dict[str, Any]]  # by estimator; `estimate` is theta before alignment


def regenerate(
    results: PathLike, scenario: str, n: int, d: int, replicate: int, stored: bool = True
) -> Replicate:
    """The matrix and the fits of one replicate of a study, made again from its seed.

    It is the replicate behind the scenario's `estimates.nc`, whatever has been run since. If
    today's code does not give those estimates, a ValueError says so.

    Parameters
    ----------
    results : path
        The study's folder, `results/<study>`.
    scenario : str
        The name of one of its scenarios. In a sweep, with the value: `faint@gap=0.2`.
    n, d : int
        One of that scenario's sizes.
    replicate : int
        Counted from 0.
    stored : bool
        If false, or if the scenario has no estimates yet, follows the latest run's config and
        compares with nothing. That is how to meet again a replicate on which a run failed.

    Returns
    -------
    sample : Sample
        The matrix `x` (n, d), and its true `row_labels` (n,) and `column_labels` (d,).
    fits : dict
        A record for each estimator. Its `estimate` is pi, rho and alpha, before alignment.

    Examples
    --------
    >>> sample, fits = lbmlib.regenerate("results/quick", "bernoulli", n=100, d=100, replicate=7)
    >>> sample.x.shape, fits["variational"]["estimate"].shape
    ((100, 100), (8,))
    """
    file = Path(results, scenario, "estimates.nc")
    estimates = open_result(file, "estimates") if stored and file.exists() else None
    if estimates is None:
        designs = Plan.read(Path(results, "study.json")).designs
        if scenario not in designs:
            raise ValueError(f"{results} has no scenario '{scenario}'; it has {', '.join(designs)}")
        design = designs[scenario]
    elif "designs" in estimates.attrs:
        names = [design["name"] for design in json.loads(estimates.attrs["designs"])]
        raise ValueError(f"'{scenario}' is a sweep: name one of {', '.join(names)}")
    else:
        design = Design.from_json(estimates.attrs["design"])
    if (n, d) not in design.sizes:
        raise ValueError(f"the scenario '{scenario}' has no size {(n, d)}; it has {design.sizes}")
    if replicate not in range(count := design.replicates_at(n, d)):
        raise ValueError(f"at that size '{scenario}' has the replicates 0 to {count - 1}")

    cell = design.at(n, d)
    sample = draw(cell, replicate)
    records = estimate(cell, Sample(*(part[None] for part in sample)), [replicate])
    fits = {name: {key: stack[0] for key, stack in one.items()} for name, one in records.items()}
    if estimates is not None:
        there = estimates.sel(n=n, d=d, replicate=replicate)
        if others := [name for name in fits if not _agree(fits[name], there.sel(estimator=name))]:
            raise ValueError(
                f"this replicate cannot be made again: the {others[0]} estimate now differs from "
                f"the one in {file}. The code that simulates or fits has changed since that was "
                f"written, with {estimates.attrs['versions']}. Go back to that code, or run the "
                "study again."
            )
    return Replicate(sample, fits)


def _agree(fit: dict[str, Any], stored: xr.Dataset) -> bool:
    """Whether a fit is the stored one, but for the numbering of its groups."""
    theta = np.concatenate([stored[name].values.ravel() for name in ("pi", "rho", "alpha")])
    pairs = [(fit["objective"], stored.objective.values)]
    if not np.isnan(theta).any():
        pairs.append((np.sort(fit["estimate"]), np.sort(theta)))
    return all(np.allclose(*pair, ROUNDING, ROUNDING, equal_nan=True) for pair in pairs)

"""The numbers of a fit that bear on whether its intervals hold."""

import math
from typing import NamedTuple, Self

import numpy as np
import xarray as xr

from lbmlib.fit.draws import SIDES
from lbmlib.fit.explanation import at_limit


class Signs(NamedTuple):
    surer_side: float  # the expected share of wrong labels, on the side that has fewer
    worst_group: float  # the largest share of one group's members that belong elsewhere
    overlap: float  # the like, from the scatter that is seen and not from the model's
    r_hat: float  # 1 if nothing was sampled
    dispersion: float
    tails: float  # the dispersion if each block fits its own variance, and else 1
    heterogeneity: float  # in the most restless group; 1 unless it is significant
    restlessness: float  # the evidence of it, which chance seldom takes above 0
    fewest_cells: float  # in a block
    cells: int
    finer: float  # the ICL of more groups less the fit's, but for its charge on uncertain labels
    is_searched: bool
    is_undivided: bool  # one side has a single group
    has_effects: bool
    misfit: bool
    at_limit: bool
    converged: bool

    @classmethod
    def of(cls, fit: xr.Dataset) -> Self:
        attrs, (n, d) = fit.attrs, (fit.sizes[side] for side in SIDES)
        cells = n * d - int(attrs["missing_cells"])
        return cls(
            surer_side=min(attrs["mislabelled_rows"] / n, attrs["mislabelled_columns"] / d),
            worst_group=max(_worst_group(fit, side) for side in SIDES),
            overlap=max(attrs[f"{side}_overlap"] for side in SIDES),
            r_hat=attrs.get("r_hat", 1),
            dispersion=attrs["pooled_dispersion"],
            tails=attrs["pooled_dispersion"] if "variance" in fit else 1,
            heterogeneity=max(attrs[f"worst_{side}_heterogeneity"] for side in SIDES),
            restlessness=attrs["restlessness"],
            fewest_cells=attrs["fewest_cells"],
            cells=cells,
            finer=_finer(fit, cells),
            is_searched=fit.sizes["trial"] > 1,
            is_undivided=1 in fit["mean"].shape[:2],
            has_effects="row_effect" in fit,
            misfit=bool(attrs["misfit"]),
            at_limit=bool(at_limit(fit)),
            converged=bool(attrs["converged"]),
        )


def _worst_group(fit: xr.Dataset, side: str) -> float:
    labels, memberships = fit[f"{side}_labels"].values, fit[f"{side}_memberships"].values
    doubts = np.bincount(labels, 1 - memberships[np.arange(labels.size), labels])
    return float((doubts / np.maximum(np.bincount(labels), 1)).max())


def _finer(fit: xr.Dataset, cells: int) -> float:
    """ICL merges groups that overlap. This is ELBO - (g log n + m log d + K log cells) / 2."""
    names = "row_clusters", "column_clusters", "elbo", "icl"
    g, m, elbo, icl = (fit[f"search_{name}"].values for name in names)
    own, parameters = icl.argmax(), g * m * fit["working_alpha"][0, 0].size
    charge = g * math.log(fit.sizes["row"]) + m * math.log(fit.sizes["column"])
    values = elbo - (charge + parameters * math.log(cells)) / 2
    is_finer = (g >= g[own]) & (m >= m[own]) & (g + m > g[own] + m[own])
    return float(values[is_finer].max(initial=-math.inf) - values[own])

"""The numbers of a fit that bear on whether its intervals hold."""

import math
from typing import NamedTuple, Self

import numpy as np
import xarray as xr

from lbmlib.fit.draws import SIDES
from lbmlib.fit.explanation import at_limit


class Signs(NamedTuple):
    surer_side: float  # the expected share of wrong labels, on the side that has fewer
    other_side: float
    worst_group: float  # the largest share of one group's members that belong elsewhere
    overlap: float  # the like, from the scatter that is seen and not from the model
    r_hat: float  # 1 if nothing was sampled
    is_sampled: bool
    dispersion: float
    has_variance: bool  # of its own in each block, so that dispersion is a matter of tails
    pooled_heterogeneity: float
    heterogeneity: float  # in the most restless group of rows or of columns
    restlessness: float
    smallest_group: int
    fewest_cells: float  # in a block
    cells: int
    rival: float  # the ICL of the next best numbers of groups, less the fit's
    finer: float  # the same for more groups, without ICL's charge for uncertain labels
    is_undivided: bool  # a search left one side whole
    cells_per_effect: float
    stability: float
    misfit: bool
    at_limit: bool
    converged: bool

    @classmethod
    def of(cls, fit: xr.Dataset) -> Self:
        """A fit stored by version 0.1.0 lacks some attributes, which then raise no doubt."""
        attrs, (n, d) = fit.attrs, (fit.sizes[side] for side in SIDES)
        groups, cells = fit["working_alpha"].shape[:2], n * d - int(attrs["missing_cells"])
        sizes, doubts = [], []
        for side in SIDES:
            labels, memberships = fit[f"{side}_labels"].values, fit[f"{side}_memberships"].values
            if memberships.shape[1] > 1:
                sizes.append(np.bincount(labels))
                own = np.bincount(labels, memberships[np.arange(labels.size), labels])
                doubts.append((1 - own / np.maximum(sizes[-1], 1)).max())
        g, m, elbo, icl = (
            fit[f"search_{name}"].values
            for name in ("row_clusters", "column_clusters", "elbo", "icl")
        )
        size, is_own = fit["working_alpha"][0, 0].size, (g == groups[0]) & (m == groups[1])
        bic = elbo - (g * math.log(n) + m * math.log(d) + g * m * size * math.log(cells)) / 2
        is_finer = (g >= groups[0]) & (m >= groups[1]) & ~is_own
        surer, other = sorted([attrs["mislabelled_rows"] / n, attrs["mislabelled_columns"] / d])
        return cls(
            surer_side=surer,
            other_side=other,
            worst_group=max(doubts, default=0),
            overlap=max(attrs.get(f"{side}_overlap", 0) for side in SIDES),
            r_hat=attrs.get("r_hat", 1),
            is_sampled=attrs.get("intervals") == "sampler",
            dispersion=attrs["pooled_dispersion"],
            has_variance="variance" in fit,
            pooled_heterogeneity=max(attrs[f"{side}_heterogeneity"] for side in SIDES),
            heterogeneity=max(
                attrs.get(f"worst_{side}_heterogeneity", attrs[f"{side}_heterogeneity"])
                for side in SIDES
            ),
            restlessness=attrs.get("restlessness", -math.inf),
            smallest_group=min((side.min() for side in sizes), default=max(n, d)),
            fewest_cells=attrs.get("fewest_cells", math.inf),
            cells=cells,
            rival=icl[~is_own].max(initial=-math.inf) - icl.max(),
            finer=bic[is_finer].max(initial=-math.inf) - bic[icl.argmax()],
            is_undivided=1 in groups,
            cells_per_effect=cells / max(n, d) if "row_effect" in fit else math.inf,
            stability=min(attrs.get(f"{side}_stability", 1) for side in SIDES),
            misfit=bool(attrs.get("misfit")),
            at_limit=bool(at_limit(fit)),
            converged=bool(attrs["converged"]),
        )

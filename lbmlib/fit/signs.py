"""The numbers of a fit that bear on whether its intervals hold."""

import json
import math
from typing import NamedTuple, Self

import numpy as np
import xarray as xr

from lbmlib.fit.draws import SIDES
from lbmlib.fit.explanation import at_limit

FEW_CELLS = 1500  # under which a search often misses even plain groups
FEW_WITH_EFFECTS = 10_000  # which take up the groups' levels, and leave only their patterns
DIFFER = 2.0  # standard errors, by which members scatter more than the model says
SELECTED = 1.0  # nats of a gap that are put down to the search, which keeps a split that looks good
HIDING = 2.0  # times a doubt counts after a search: where groups barely show, fainter ones do not
CLOSE = 20.0  # nats of ICL, about what it charges faint groups for their uncertain labels


class Signs(NamedTuple):
    doubt: float  # the largest share of one group's members that belong elsewhere
    gap: float  # nats: the least evidence that two groups are not slices of one
    drift: float  # standard errors by which a block may move if its members differ
    finer: float  # nats: the evidence of more groups
    tiers: float  # nats: the evidence that one group's effects are two groups'
    pattern: float  # the least information on a member's pattern, where groups were searched for
    r_hat: float  # 1 if nothing was sampled
    dispersion: float
    fewest_cells: float  # in a block
    undivided: bool  # a search left whole a side that may hide groups
    absorbed: bool  # effects were chosen, but groups in their place fit nearly as well
    emptied: bool  # there are fewer groups than were asked for
    misfit: bool
    at_limit: bool
    converged: bool

    @classmethod
    def of(cls, fit: xr.Dataset) -> Self:
        attrs, sizes = fit.attrs, fit.sizes
        groups = np.array([sizes[f"{side}_group"] for side in SIDES])
        return cls(
            doubt=max(doubts(fit).values()),
            gap=min(gaps(fit).values()),
            drift=attrs["drift"],
            finer=finer(fit).evidence,
            tiers=max(attrs[f"{side}_tiers"] for side in SIDES),
            pattern=min(patterns(fit).values()),
            r_hat=attrs.get("r_hat", 1),
            dispersion=attrs["pooled_dispersion"],
            fewest_cells=attrs["fewest_cells"],
            undivided=any(_may_hide_groups(fit, index) for index in range(2)),
            absorbed=_is_absorbed(fit),
            emptied=bool((groups < attrs["given_groups"]).any()),
            misfit=bool(attrs["misfit"]),
            at_limit=bool(at_limit(fit)),
            converged=bool(attrs["converged"]),
        )


def gaps(fit: xr.Dataset) -> dict[str, float]:
    """The weakest gap on each side."""
    return {
        side: fit.attrs[f"{side}_gap"] - SELECTED * (most > 1)
        for side, most in zip(SIDES, fit.attrs["most_groups"], strict=True)
    }


def doubts(fit: xr.Dataset) -> dict[str, float]:
    """The doubt of the least sure group on each side."""
    return {
        side: fit.attrs[f"{side}_doubt"] * (HIDING if most > 1 else 1)
        for side, most in zip(SIDES, fit.attrs["most_groups"], strict=True)
    }


def patterns(fit: xr.Dataset) -> dict[str, float]:
    """Beside effects, a search tells groups apart by that information alone."""
    return {
        side: fit.attrs[f"{side}_pattern_information"] if most > 1 else math.inf
        for side, most in zip(SIDES, fit.attrs["most_groups"], strict=True)
    }


def _may_hide_groups(fit: xr.Dataset, index: int) -> bool:
    """Whether a search left this side whole, though the table is small or its members differ."""
    side, other, sizes = SIDES[index], SIDES[1 - index], fit.sizes
    if not sizes[f"{side}_group"] == 1 < fit.attrs["most_groups"][index]:
        return False
    cells = sizes["row"] * sizes["column"] - fit.attrs["missing_cells"]
    error = math.sqrt(2 / (sizes[side] * sizes[f"{other}_group"]))
    few = FEW_WITH_EFFECTS if "row_effect" in fit else FEW_CELLS
    return bool(cells < few or fit.attrs[f"{side}_heterogeneity"] > 1 + DIFFER * error)


def _is_absorbed(fit: xr.Dataset) -> bool:
    """Faint groups that differ mostly in level look like effects, which ICL charges less for."""
    own, *rivals = json.loads(fit.attrs["candidates"])
    blocks = fit.sizes["row_group"] * fit.sizes["column_group"]
    return own["effects"] and any(
        blocks == 1 or rival["row_clusters"] * rival["column_clusters"] > blocks
        for rival in rivals
        if not rival["effects"] and rival["icl"] > own["icl"] - CLOSE
    )


class Finer(NamedTuple):
    evidence: float
    groups: tuple[int, int]


def finer(fit: xr.Dataset) -> Finer:
    """Of the search's fits with more groups, the one that gains the most by a mild criterion.

    ICL merges groups that overlap, or that differ only in a few blocks. With K block parameters,
    this is ELBO - K - (g log n + m log d) / 2: Akaike's charge for blocks, and none for entropy.
    """
    names = "row_clusters", "column_clusters", "elbo", "icl"
    g, m, elbo, icl = (fit.variables[f"search_{name}"].values for name in names)
    own, parameters = icl.argmax(), g * m * fit.sizes.get("statistic", 1)
    shares = g * math.log(fit.sizes["row"]) + m * math.log(fit.sizes["column"])
    values = elbo - parameters - shares / 2
    is_finer = (g >= g[own]) & (m >= m[own]) & (g + m > g[own] + m[own])
    gains = np.where(is_finer, values - values[own], -math.inf)
    best = gains.argmax()
    return Finer(float(gains[best]), (int(g[best]), int(m[best])))

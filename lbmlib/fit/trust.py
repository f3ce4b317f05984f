"""Whether a fit's intervals can be trusted, in plain words, and what to do if not.

The limits were chosen on `benchmarks/trust.py`, for 95% intervals to cover at least 0.92 under
"yes" and 0.85 under "roughly". docs/intervals.md has the figures, and says where they fall short.
"""

import json
from typing import NamedTuple

import xarray as xr

from lbmlib.families.catalogue import family_from_data
from lbmlib.fit.explanation import at_limit
from lbmlib.fit.signs import Signs

HEADLINES = {
    "yes": "Yes: this table is large enough, and no grouping is in much doubt.",
    "roughly": "Only roughly: the true ranges may be somewhat wider.",
    "no": "No: read the groups and the intervals as a description only.",
}
YES, ROUGHLY, NO = range(3)
# Each pair is where "roughly" begins, and where "no" does.
SURER_SIDE = 0.04, 0.08
WORST_GROUP = 0.15, 0.3
WORST_GROUP_WITH_EFFECTS = 0.07, 0.15  # the sampler holds the effects fixed
R_HAT = 1.1, 1.5
DISPERSION = 2.4, 10.0
HETEROGENEITY = 8.0, 20.0
FINER = -6.0, -1.0
BLOCK_CELLS = 10, 3
UNDIVIDED_CELLS = 10_000, 2_000
FEW_CELLS = 1_000
# A wrong law misplaces rows, which no widening mends. So these count as far as groups overlap.
OVERLAP = 0.02, 0.04
TAILS = 1.3, 2.0
RESTLESS = 0.5


class Verdict(NamedTuple):
    answer: str  # a key of HEADLINES
    headline: str
    reasons: list[str]  # the gravest first, each ending in a next step


def grades(signs: Signs) -> dict[str, int]:
    """YES, ROUGHLY or NO, for each doubt that one may have."""
    overlap = _grade(signs.overlap, OVERLAP)
    restless = NO if signs.heterogeneity > 1 else ROUGHLY * (signs.restlessness > RESTLESS)
    limits = WORST_GROUP_WITH_EFFECTS if signs.has_effects else WORST_GROUP
    small = ROUGHLY * (signs.cells < FEW_CELLS and (signs.is_searched or signs.is_undivided))
    undivided = signs.is_undivided * signs.is_searched * _grade_below(signs.cells, UNDIVIDED_CELLS)
    return {
        "misfit": NO * signs.misfit,
        "limit": ROUGHLY * signs.at_limit,
        "convergence": NO * (not signs.converged),
        "labels": max(_grade(signs.surer_side, SURER_SIDE), _grade(signs.worst_group, limits)),
        "chains": _grade(signs.r_hat, R_HAT),
        "dispersion": _grade(signs.dispersion, DISPERSION),
        "tails": min(_grade(signs.tails, TAILS), overlap),
        "heterogeneity": max(_grade(signs.heterogeneity, HETEROGENEITY), min(restless, overlap)),
        "thin": _grade_below(signs.fewest_cells, BLOCK_CELLS),
        "finer": _grade(signs.finer, FINER),
        "small": max(small, undivided),
    }


def _grade_below(value: float, limits: tuple[float, float]) -> int:
    return sum(bool(value < limit) for limit in limits)


def _grade(value: float, limits: tuple[float, float]) -> int:
    return sum(bool(value > limit) for limit in limits)


def answer(signs: Signs) -> str:
    return list(HEADLINES)[max(grades(signs).values())]


def verdict(fit: xr.Dataset) -> Verdict:
    if "intervals" not in fit.attrs:
        old = "That is the rule of thumb of version 0.1.0. For a measured answer, fit it again."
        return Verdict(fit.trust, HEADLINES[fit.trust], [old])
    signs = Signs.of(fit)
    found, graded, reasons = answer(signs), grades(signs), _reasons(fit, signs)
    gravest = sorted(graded, key=lambda doubt: -graded[doubt])
    return Verdict(found, HEADLINES[found], [reasons[doubt] for doubt in gravest if graded[doubt]])


def _reasons(fit: xr.Dataset, signs: Signs) -> dict[str, str]:
    n, d = fit.sizes["row"], fit.sizes["column"]
    fewer, more = (
        f"Ask for {which} groups with --row-clusters and --column-clusters"
        for which in ("fewer", "more")
    )
    # A next step is one that this fit has not taken, and that its family accepts.
    family = family_from_data(json.loads(fit.family_definition))
    takes_effects = family.link_name and not signs.has_effects
    for_cells = more if fit.attrs.get("values_are") else "Fit it again with --family auto"
    for_items = "Give each row and column its own level with --degree-corrected"
    return {
        "misfit": fit.attrs["misfit"],
        "limit": at_limit(fit),
        "convergence": f"The fit did not converge. {fewer}, or try another --seed.",
        "labels": f"About {fit.mislabelled_rows:.1f} of {n} rows and {fit.mislabelled_columns:.1f} "
        f"of {d} columns are in the wrong group, and up to {signs.worst_group:.0%} of one group. "
        f"{fewer}, or gather more data: more columns make the rows surer, and more rows the "
        "columns.",
        "chains": "The table can be grouped in more than one way, and the runs of the sampler did "
        f"not agree (R-hat {signs.r_hat:.2f}, where 1 is agreement). {fewer}.",
        "dispersion": f"The cells vary {signs.dispersion:.1f} times as much as the model allows. "
        f"The intervals are widened for that, but some groups may only reflect it. {for_cells}.",
        "tails": "Extreme values are commoner than the model allows, and may have put some rows or "
        f"columns in the wrong group. {for_cells}.",
        "heterogeneity": "The members of a group seem to differ more than the model allows, so "
        "some may be in the wrong group, or the groups may be slices of a gradient. "
        f"{for_items if takes_effects else more}.",
        "thin": f"One block rests on about {signs.fewest_cells:.0f} cells. {fewer}.",
        "finer": "More groups fit nearly as well, so a block may be the average of two that "
        f"differ. {more}, and see whether your conclusions stand.",
        "small": "A table this small can hide more groups than it shows. "
        f"{more}, and see whether their intervals overlap.",
    }

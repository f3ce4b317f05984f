"""Whether a fit's intervals can be trusted, in plain words, and what to do if not.

The limits were chosen on `benchmarks/trust.py`, so that 95% intervals cover at least 0.92 under
"yes" and 0.85 under "roughly". docs/intervals.md has the figures.
"""

import json
from typing import NamedTuple

import xarray as xr

from lbmlib.families.catalogue import family_from_data
from lbmlib.fit.explanation import at_limit
from lbmlib.fit.signs import Signs

HEADLINES = {
    "yes": "Yes: this table is large enough, and its groups are clear.",
    "roughly": "Only roughly: the true ranges may be somewhat wider.",
    "no": "No: read the groups and the intervals as a description only.",
}
YES, ROUGHLY, NO = range(3)
# Each pair is where "roughly" begins, and where "no" does.
SURER_SIDE = 0.03, 0.1
WORST_GROUP = 0.2, 0.4
R_HAT = 1.1, 1.5
DISPERSION = 2.4, 10.0
HETEROGENEITY = 8.0, 20.0
FINER = -3.0, 0.0


class Verdict(NamedTuple):
    answer: str  # a key of HEADLINES
    headline: str
    reasons: list[str]  # the gravest first, each ending in a next step


def grades(signs: Signs) -> dict[str, int]:
    """YES, ROUGHLY or NO, for each doubt that one may have."""
    return {
        "misfit": NO * signs.misfit,
        "limit": ROUGHLY * signs.at_limit,
        "convergence": NO * (not signs.converged),
        "labels": max(_grade(signs.surer_side, SURER_SIDE), _grade(signs.worst_group, WORST_GROUP)),
        "chains": _grade(signs.r_hat, R_HAT),
        "dispersion": _grade(signs.dispersion, DISPERSION),
        "heterogeneity": _grade(signs.heterogeneity, HETEROGENEITY),
        "finer": _grade(signs.finer, FINER),
        "undivided": NO * (signs.rival > -1e300 and signs.cells < 1000),
    }


def _grade(value: float, limits: tuple[float, float]) -> int:
    return sum(bool(value > limit) for limit in limits)


def answer(signs: Signs) -> str:
    return list(HEADLINES)[max(grades(signs).values())]


def verdict(fit: xr.Dataset) -> Verdict:
    signs = Signs.of(fit)
    found, graded, reasons = answer(signs), grades(signs), _reasons(fit, signs)
    gravest = sorted(graded, key=lambda doubt: -graded[doubt])
    return Verdict(found, HEADLINES[found], [reasons[doubt] for doubt in gravest if graded[doubt]])


def _reasons(fit: xr.Dataset, signs: Signs) -> dict[str, str]:
    n, d = fit.sizes["row"], fit.sizes["column"]
    fewer = "Ask for fewer groups with --row-clusters and --column-clusters"
    more = "Ask for more groups with --row-clusters and --column-clusters"
    # Only what this fit has not tried, and what its family accepts.
    family = family_from_data(json.loads(fit.family_definition))
    takes_effects = (family.link_name or family.takes_degree_correction) and "row_effect" not in fit
    for_cells = more if fit.attrs.get("values_are") else "Fit it again with --family auto"
    for_items = more
    if takes_effects:
        for_items = "Give each row and column a level of its own with --degree-corrected"
    return {
        "misfit": fit.attrs.get("misfit", ""),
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
        "heterogeneity": "The members of a group are not alike: in one, they differ "
        f"{signs.heterogeneity:.1f} times as much as the model allows. The intervals are widened "
        f"for that, but the groups may only be slices of a gradient. {for_items}.",
        "finer": "More groups fit about as well, so a block may be the average of two that "
        f"differ. {more}, and see whether your conclusions stand.",
        "undivided": "One side has a single group, but a table this small can hide more. "
        f"{more}, and see whether their intervals overlap.",
    }

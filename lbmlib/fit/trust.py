"""Whether a fit's intervals can be trusted, in plain words, and what to do if not.

The limits were chosen on `benchmarks/trust.py`, for 95% intervals to cover at least 0.92 under
"yes" and 0.85 under "roughly". docs/intervals.md has the figures, and says where they fall short.
"""

import json
from typing import NamedTuple

import xarray as xr

from lbmlib.families.catalogue import family_from_data
from lbmlib.fit.draws import SIDES
from lbmlib.fit.explanation import at_limit
from lbmlib.fit.signs import Signs, doubts, finer, gaps, patterns
from lbmlib.inference.uncertainty.wider import MOST_DRIFT

HEADLINES = {
    "yes": "Yes, each for its block's average: the table is large enough, and no grouping is in "
    "much doubt.",
    "roughly": "Only roughly: the true ranges may be somewhat wider.",
    "no": "No: read the groups and the intervals as a description only.",
}
YES, ROUGHLY, NO = range(3)
# For each sign, where "roughly" begins and where "no" does. A falling pair is passed from above.
LIMITS = {
    "gap": (2.0, 1.0),
    "drift": (2.0, MOST_DRIFT),
    "doubt": (0.15, 0.3),
    "r_hat": (1.1, 1.5),
    "fewest_cells": (10, 3),
    "dispersion": (2.4, 10.0),
    "finer": (1.0, 2.5),
    "tiers": (2.5, 3.5),
    "pattern": (5.0, 3.0),
}
# These all call for fewer groups, so only the gravest of them is given as a reason.
TOO_FINE = {"gap", "drift", "doubt", "r_hat", "fewest_cells"}


class Verdict(NamedTuple):
    answer: str  # a key of HEADLINES
    headline: str
    reasons: list[str]  # the gravest first, each ending in a next step


def grades(signs: Signs) -> dict[str, int]:
    """YES, ROUGHLY or NO, for each sign."""
    return {
        "misfit": NO * signs.misfit,
        "at_limit": ROUGHLY * signs.at_limit,
        "converged": NO * (not signs.converged),
        "emptied": NO * signs.emptied,
        "absorbed": NO * signs.absorbed,
        "undivided": NO * signs.undivided,
        **{name: _grade(getattr(signs, name), limits) for name, limits in LIMITS.items()},
    }


def _grade(value: float, limits: tuple[float, float]) -> int:
    worse = limits[1] - limits[0]
    return sum(bool((value - limit) * worse > 0) for limit in limits)


def answer(signs: Signs) -> str:
    return list(HEADLINES)[max(grades(signs).values())]


def judged(fit: xr.Dataset) -> Verdict:
    signs = Signs.of(fit)
    found, graded = answer(signs), grades(signs)
    failed = sorted(filter(graded.get, graded), key=lambda name: -graded[name])
    too_fine = [name for name in failed if name in TOO_FINE]
    reasons = _reasons(fit, signs, bool(too_fine)) if failed else {}
    repeated = too_fine[1:] + ["undivided"] * (graded["finer"] == NO)
    given = [reasons[name] for name in failed if name not in repeated]
    return Verdict(found, HEADLINES[found], given)


def verdict(fit: xr.Dataset) -> Verdict:
    """The one that the dataset holds."""
    old = "That is the rule of thumb of version 0.1.0. For a measured answer, fit it again."
    found, reasons = fit.attrs["trust"], fit.attrs.get("trust_reasons", old)
    return Verdict(found, HEADLINES[found], reasons.splitlines())


def _reasons(fit: xr.Dataset, signs: Signs, is_too_fine: bool) -> dict[str, str]:
    """A next step is one that this fit has not taken, that its family accepts, and that no other
    reason contradicts."""
    attrs, sizes = fit.attrs, fit.sizes
    gap_side = min(SIDES, key=gaps(fit).__getitem__)
    doubt_side = max(SIDES, key=doubts(fit).__getitem__)
    tiers_side = max(SIDES, key=lambda side: attrs[f"{side}_tiers"])
    faint_side = min(SIDES, key=patterns(fit).__getitem__)
    other_side = SIDES[doubt_side == "row"]
    pair = " and ".join(map(str, attrs[f"{gap_side}_gap_groups"]))

    def one_fewer(side: str) -> str:
        return f"--{side}-clusters {max(sizes[f'{side}_group'] - 1, 1)}"

    fewer = "Ask for fewer groups with --row-clusters and --column-clusters"
    more = "Fit it again with --row-clusters {} --column-clusters {}".format(*finer(fit).groups)
    more += ", and see whether your conclusions stand"
    if is_too_fine:
        more = "The table cannot place more groups surely, so quote each block as an average"
    # The default has tried other families and effects already.
    is_named, family = not attrs["values_are"], family_from_data(json.loads(fit.family_definition))
    takes_effects = is_named and family.link_name and "row_effect" not in fit
    with_effects = ""
    if takes_effects:
        with_effects = ", or give each row and column its own level with --degree-corrected"
    for_cells = "Fit it again with --family auto"
    if not is_named:
        for_cells = "If you know what else moves the cells, give it as --covariate or --offset"
    return {
        "misfit": attrs["misfit"],
        "at_limit": at_limit(fit),
        "converged": f"The fit did not converge. {fewer}, or try another --seed.",
        "emptied": "Fewer groups were found than you asked for. If there are that many, a block "
        "may be the average of two. To have the numbers chosen, leave out --row-clusters and "
        "--column-clusters.",
        "gap": f"No clear gap parts {gap_side} groups {pair}: they may be slices of one gradient. "
        f"Try {one_fewer(gap_side)}{with_effects}. If no gap shows then either, take the groups "
        "for convenient cuts.",
        "drift": "Members of a group differ more than the model allows, and some may be in its "
        "neighbour. The intervals are widened for that, but only by a rough estimate. "
        f"{fewer}{with_effects}.",
        "doubt": f"About {attrs[f'{doubt_side}_doubt']:.0%} of one {doubt_side} group may belong "
        f"in another. Ask for {one_fewer(doubt_side)}, or gather more {other_side}s.",
        "r_hat": "The table can be grouped in more than one way, and the runs of the sampler did "
        f"not agree (R-hat {signs.r_hat:.2f}, where 1 is agreement). {fewer}.",
        "fewest_cells": f"One block rests on about {signs.fewest_cells:.0f} cells. {fewer}.",
        "dispersion": f"The cells vary {signs.dispersion:.1f} times as much as the model allows. "
        f"The intervals are widened for that, but some groups may only reflect it. {for_cells}.",
        "finer": "There are signs of more groups. A block may be the average of two that differ, "
        f"and its interval is then for neither. {more}.",
        "tiers": f"The {tiers_side}s of one group fall into a high and a low tier, which its "
        "blocks average. To have levels make groups too, fit it with --no-degree-corrected.",
        "pattern": f"Beside its own level, a {faint_side}'s cells are too few or too noisy to show "
        "much of a pattern, so a group may be two that the search could not part. Quote a block "
        "only as an average, or give the numbers of groups with --row-clusters and "
        "--column-clusters.",
        "absorbed": "Groups that differ in level fit nearly as well as a level for each row and "
        "column, so a block may be the average of such groups. To see them, fit it with "
        "--no-degree-corrected.",
        "undivided": "One side shows no groups, but it may have some too faint for this table. "
        "Quote a block only as an average, or gather more rows and columns.",
    }

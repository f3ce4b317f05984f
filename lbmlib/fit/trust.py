"""Whether a fit's intervals can be trusted, in plain words."""

from typing import NamedTuple

import numpy as np
import xarray as xr

from lbmlib.fit.explanation import at_limit
from lbmlib.inference.uncertainty.covariance import OVERDISPERSED

HEADLINES = {
    "yes": "Yes: this table is large enough, and its groups are clear.",
    "roughly": "Only roughly: the true ranges may be somewhat wider.",
    "no": "No: read the groups and the intervals as a description only.",
}
# Each pair is where "roughly" begins, and where "no" does.
MISLABELLED_ON_BOTH_SIDES = 0.01, 0.04
MISLABELLED_ON_ONE_SIDE = 0.1, 0.3
INFORMATION_LOST = 0.6, 0.9
DISPERSION = 2 * OVERDISPERSED, 10.0
FEW_MEMBERS = 10
FEW_CELLS = 1000
CLOSE_ICL = 3.0


class Verdict(NamedTuple):
    answer: str  # a key of HEADLINES
    headline: str
    reasons: list[str]


def verdict(fit: xr.Dataset) -> Verdict:
    n, d = fit.sizes["row"], fit.sizes["column"]
    low, high = sorted([fit.mislabelled_rows / n, fit.mislabelled_columns / d])
    lost, cells = 1 - max(fit.information_kept, 0), n * d - fit.missing_cells
    scatter = max(fit.pooled_dispersion, fit.row_heterogeneity, fit.column_heterogeneity)
    sizes = [np.bincount(fit[f"{side}_labels"]) for side in ("row", "column")]
    smallest = min((side.min() for side in sizes if side.size > 1), default=FEW_MEMBERS)
    rivals = int((fit["search_icl"] > fit.icl - CLOSE_ICL).sum()) - 1
    undivided, searched = min(side.size for side in sizes) == 1, fit.sizes["trial"] > 1
    small = int(cells < FEW_CELLS)
    misfit, limit = fit.attrs.get("misfit", ""), at_limit(fit)
    findings = [
        (2 * bool(misfit), misfit),
        (int(bool(limit)), limit),
        (2 * (not fit.converged), "The fit did not converge. Try fewer groups, or another seed."),
        (
            max(_grade(low, MISLABELLED_ON_BOTH_SIDES), _grade(high, MISLABELLED_ON_ONE_SIDE)),
            f"About {fit.mislabelled_rows:.1f} of {n} rows and {fit.mislabelled_columns:.1f} of "
            f"{d} columns are in the wrong group. More columns make the rows surer, and more rows "
            "the columns; fewer groups help both.",
        ),
        (
            _grade(lost, INFORMATION_LOST),
            f"Uncertain labels take away up to {lost:.0%} of the information in the table.",
        ),
        (
            _grade(scatter, DISPERSION),
            f"The table varies {scatter:.1f} times as much as the model allows. The intervals are "
            "widened for that, but some groups may only reflect it. Try another family, or "
            + ("more groups." if "row_effect" in fit else "degree correction for counts."),
        ),
        (
            (smallest < FEW_MEMBERS) * (1 + small),
            f"The smallest group has a size of {smallest}, and the intervals assume large groups.",
        ),
        (
            (rivals > 0) * (1 + small),
            "Other numbers of groups fit about as well, and the intervals take these as given.",
        ),
        (
            undivided * ((searched and cells < 10 * FEW_CELLS) + small),
            "One side has a single group, but a table this small can hide more.",
        ),
    ]
    worst = int(max(grade for grade, _ in findings))
    answer = list(HEADLINES)[worst]
    ranked = sorted(findings, key=lambda finding: -finding[0])
    return Verdict(answer, HEADLINES[answer], [reason for grade, reason in ranked if grade])


def _grade(value: float, limits: tuple[float, float]) -> int:
    return sum(value > limit for limit in limits)

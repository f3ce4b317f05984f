"""The check of fit, in words."""

from typing import Any, NamedTuple

import numpy as np
import xarray as xr

from lbmlib.display.html import number
from lbmlib.fit.questions.check import Check, Comparison
from lbmlib.fit.report.words import level_name, listing


class Feature(NamedTuple):
    title: str
    measured_as: str
    too_high: str  # the table has...
    too_low: str


FEATURES = {
    "zeros": Feature("Zeros", "share of the cells", "more zeros", "fewer zeros"),
    "share": Feature(
        "Commonest value",
        "share of the cells",
        "more of its commonest value",
        "less of its commonest value",
    ),
    "row margins": Feature(
        "Differences between rows",
        "standard deviation of their means",
        "rows that differ more",
        "rows that differ less",
    ),
    "column margins": Feature(
        "Differences between columns",
        "standard deviation of their means",
        "columns that differ more",
        "columns that differ less",
    ),
    "variance": Feature("Variance", "of all the cells", "more variance", "less variance"),
    "largest": Feature(
        "Largest cells",
        "how far the top 1% are above the mean",
        "more extreme cells",
        "less extreme cells",
    ),
}


def about_check(check: Check, fit: xr.Dataset) -> str:
    """The finding and, where the model misses something, what to do next."""
    missed = [one for one in check.comparisons if not one.agrees]
    if not missed:
        return "Tables simulated from the model look like this one."
    features = [FEATURES[one.statistic] for one in missed]
    differences = listing(
        feature.too_high if one.observed > one.simulated else feature.too_low
        for one, feature in zip(missed, features, strict=True)
    )
    if "level" in fit.dims:
        step = "Look in the sorted table for rows or columns that are unlike their group."
    elif fit.attrs.get("values_are"):
        step = (
            "No other model that was tried did better. If you know what else moves the cells, "
            "such as effort, give it as --covariate or --offset."
        )
    else:
        step = 'To have other models tried, fit it again with --family auto (family="auto").'
    return f"Compared with tables simulated from the model, this one has {differences}. {step}"


def lines(check: Check, fit: xr.Dataset) -> list[dict[str, Any]]:
    """A line of the report for each comparison that is not nil on both sides."""
    return [_line(one, check, fit) for one in check.comparisons if one.observed or one.high]


def _line(one: Comparison, check: Check, fit: xr.Dataset) -> dict[str, Any]:
    feature, values = FEATURES[one.statistic], np.array([one.observed, one.low, one.high])
    is_share = one.statistic in ("zeros", "share")
    observed, low, high = (f"{number(100 * v)}%" if is_share else number(v) for v in values)
    title = feature.title
    if one.statistic == "share":
        title += f", {level_name(fit['level'].values[check.level or 0])}"
    is_inside = one.low <= one.observed <= one.high
    wrong = "too low" if one.observed > one.simulated else "too high"
    at, start, end = 4 + 92 * (values - values.min()) / (np.ptp(values) or 1)
    return {
        "title": title,
        "measured_as": feature.measured_as,
        "observed": observed,
        "range": f"{low} to {high}",
        "agrees": one.agrees,
        "verdict": "in line" if is_inside else "close" if one.agrees else wrong,
        "bar": {"at": round(at), "start": round(start), "width": round(end - start)},
    }

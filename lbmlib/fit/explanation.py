"""What model a fit used, and why, in plain words: for the terminal and for the report."""

import json

import xarray as xr

from lbmlib.families.catalogue import family_from_data
from lbmlib.families.gaussian import Transformed
from lbmlib.fit.draws import SIDES
from lbmlib.fit.stored_model import recoding_of

RUNNERS_UP = 3
STABLE = 0.9  # an adjusted Rand index
EFFECTS = {"log": "log of the mean", "logit": "log-odds", "identity": "mean"}


def at_limit(fit: xr.Dataset) -> str:
    """The warning for a search that ended at the most groups that it could try, or nothing."""
    sides = [
        side
        for side, most in zip(SIDES, fit.attrs.get("most_groups", (0, 0)), strict=True)
        if fit.sizes[f"{side}_group"] == most < fit.sizes[side]
    ]
    if not sides:
        return ""
    return (
        f"The search ended at its limit for {' and '.join(sides)} groups (max_clusters), so ICL "
        "may prefer more. Raise --max-clusters, or merge groups with coarsen in Python."
    )


def about_model(fit: xr.Dataset) -> list[str]:
    """Sentences on the model, its rivals, and what it did to the table."""
    name, rivals = fit.attrs.get("model", fit.family), json.loads(fit.attrs.get("candidates", "[]"))
    lines = [f"Model: {name}."]
    if values := fit.attrs.get("values_are"):
        why = f"it has the highest ICL of {len(rivals)} models" if rivals[1:] else "it is the one"
        lines[0] += f" The cells are {values}, and {why} for such values."
    if others := rivals[1 : 1 + RUNNERS_UP]:
        behind = (f"{one['model']}, {rivals[0]['icl'] - one['icl']:.1f} lower" for one in others)
        lines.append(f"Runners-up: {'; '.join(behind)}.")
    groups = fit.sizes["row_group"], fit.sizes["column_group"]
    if rivals and (found := (rivals[0]["row_clusters"], rivals[0]["column_clusters"])) != groups:
        lines.append(
            f"Only {found[0]} x {found[1]} groups can be told apart. The others that were asked "
            "for merely split those into their higher and lower members."
        )
    for side, dropped in zip(SIDES, fit.attrs.get("spurious_groups", (0, 0)), strict=True):
        if dropped:
            other = SIDES[side == "row"]
            lines.append(
                f"ICL would cut the {side}s into {dropped} groups, but those hardly let a {side}'s "
                f"cells predict each other: they follow the peaks or tails of single {other}s. "
                f"To see them all the same, give --{side}-clusters {dropped}."
            )
    if count := fit.sizes.get("outlier"):
        row, column = (fit[side].values[fit[f"outlier_{side}"][0]] for side in ("row", "column"))
        lines.append(
            f"Outlying cells, which count for no block: {count}. The first is in row {row}, "
            f"column {column}; outlier_row and outlier_column in fit.nc give them all."
        )
    if recoding := recoding_of(fit):
        lines.append(recoding.meaning)
    if "column_scale" in fit:
        lines.append("Block means are in standard deviations from each column's own mean.")
    if isinstance(family := family_from_data(json.loads(fit.family_definition)), Transformed):
        lines.append(f"Block means and variances are those of the {family.link_name} of the cells.")
    if "column_step" in fit:
        lines.append("Rounded values were spread over their step, which adds to the variances.")
    if "row_stability" in fit.attrs and groups != (1, 1):
        rows, columns = fit.row_stability, fit.column_stability
        same = "the same groups" if min(rows, columns) > STABLE else "partly different groups"
        lines.append(
            f"Stability: other random starts find {same} (adjusted Rand index {rows:.2f} for rows "
            f"and {columns:.2f} for columns, where 1 is the same and 0 is chance)."
        )
    return lines


def about_coefficients(fit: xr.Dataset) -> list[str]:
    if "coefficient" not in fit:
        return []
    ends = (fit[f"coefficient{end}"].values for end in ("", "_low", "_high"))
    return [
        f"Each unit of {name} adds {value:.4g} to the {EFFECTS[fit.link]} "
        f"(95% interval {low:.4g} to {high:.4g})."
        for name, value, low, high in zip(fit["covariate"].values, *ends, strict=True)
    ]

"""The report of one fitted table, and the tables that it shares with the CSV files."""

import json
from base64 import b64encode
from io import BytesIO
from typing import Any

import pandas as pd
import xarray as xr

from lbmlib.display.html import render
from lbmlib.display.style import styled
from lbmlib.fit.explanation import about_coefficients, about_model, at_limit
from lbmlib.fit.report.figures import CHARTS, PICTURES, SIDES, draw
from lbmlib.fit.trust import verdict

EXAMPLES = 5


def item_table(fit: xr.Dataset, side: str) -> pd.DataFrame:
    """A line for each row, or for each column, in the table's order."""
    columns = {
        "name": fit[side].values,
        "cluster": fit[f"{side}_labels"].values,
        "probability": fit[f"{side}_memberships"].values.max(1),
    }
    return pd.DataFrame(columns)


def block_table(fit: xr.Dataset) -> pd.DataFrame:
    """A line for each block, and in a categorical table for each of its levels."""
    estimates = [name for name in ("mean", "variance", "alpha") if f"{name}_low" in fit]
    names = [name + end for name in estimates for end in ("", "_low", "_high")]
    blocks = fit[[*names, "dispersion", "on_boundary"]].to_dataframe(fit["mean"].dims)
    return blocks.reset_index().rename(columns=lambda name: name.replace("_group", "_cluster"))


def page(fit: xr.Dataset, values: Any, title: str) -> str:
    kinds = [*CHARTS] if values is None else [*PICTURES, *CHARTS]
    items = {side: item_table(fit, side) for side in SIDES}
    return render(
        __package__,
        "table.html",
        title=title,
        fit=fit.attrs,
        sizes=fit.sizes,
        corrected="row_effect" in fit,
        verdict=verdict(fit),
        at_limit=at_limit(fit),
        model={
            "sentences": about_model(fit),
            "coefficients": about_coefficients(fit),
            "candidates": json.loads(fit.attrs.get("candidates", "[]")),
        },
        images={kind: _png(kind, fit, values) for kind in kinds},
        blocks=block_table(fit).to_dict("records"),
        groups={
            side: _groups(fit, share, items[side])
            for side, share in zip(SIDES, ("pi", "rho"), strict=True)
        },
        least_sure={
            side: frame.nsmallest(EXAMPLES, "probability").to_dict("records")
            for side, frame in items.items()
        },
    )


def _groups(fit: xr.Dataset, share: str, items: pd.DataFrame) -> list[dict[str, Any]]:
    return [
        {
            "size": len(members),
            "share": [fit[share + end].values[group] for end in ("", "_low", "_high")],
            "examples": members.nlargest(EXAMPLES, "probability")["name"].tolist(),
        }
        for group, members in items.groupby("cluster")
    ]


@styled
def _png(kind: str, fit: xr.Dataset, values: Any) -> str:
    file = BytesIO()
    draw(kind, fit, values).savefig(file, format="png", metadata={"Software": None})
    return b64encode(file.getvalue()).decode()

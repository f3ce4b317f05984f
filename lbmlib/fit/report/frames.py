"""The tables that the report shares with the CSV files."""

import numpy as np
import pandas as pd
import xarray as xr

ESTIMATES = "mean", "variance", "alpha"


def item_table(fit: xr.Dataset, side: str) -> pd.DataFrame:
    """A line for each row, or for each column, in the table's order."""
    labels = fit[f"{side}_labels"].values
    chances = fit[f"{side}_memberships"].values[np.arange(labels.size), labels]
    return pd.DataFrame({"name": fit[side].values, "cluster": labels, "probability": chances})


def block_table(fit: xr.Dataset) -> pd.DataFrame:
    """A line for each block, and in a categorical table for each of its levels."""
    estimates = [name for name in ESTIMATES if f"{name}_low" in fit]
    names = [name + end for name in estimates for end in ("", "_low", "_high")]
    names += ["dispersion", "on_boundary"]
    names += [name for name in ("population_mean_low", "population_mean_high") if name in fit]
    blocks = fit[names].to_dataframe(fit["mean"].dims)
    return blocks.reset_index().rename(columns=lambda name: name.replace("_group", "_cluster"))


def csv_files(fit: xr.Dataset) -> dict[str, bytes]:
    frames = {
        "rows.csv": item_table(fit, "row"),
        "columns.csv": item_table(fit, "column"),
        "blocks.csv": block_table(fit),
    }
    # A spreadsheet would run such a name as a formula, in quotes or not.
    return {
        name: frame.replace(r"^([=+\-@\t\r])", r"'\1", regex=True).to_csv(index=False).encode()
        for name, frame in frames.items()
    }

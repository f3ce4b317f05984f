"""The report of one fitted table: one page of HTML, whose only pictures are the blocks' pixels."""

import json
from base64 import b64encode
from io import BytesIO
from itertools import pairwise
from typing import Any

import numpy as np
import xarray as xr
from PIL import Image

from lbmlib.arrays import Array
from lbmlib.display.html import render
from lbmlib.fit.explanation import about_coefficients, about_model, at_limit
from lbmlib.fit.fitting import Result
from lbmlib.fit.questions.check import Check
from lbmlib.fit.report import agreement, words
from lbmlib.fit.report.colours import Scale, coloured, css, key, level_colours
from lbmlib.fit.report.frames import block_table, csv_files, item_table
from lbmlib.fit.report.picture import SIDES, Picture
from lbmlib.fit.trust import verdict

MOST_TABULATED = 2000  # members of a side: a browser is slow with more, so they become plain lines
MOST_LISTED = 100_000  # and past these, about 3 MB, the rest are only in the CSV file
MOST_EMBEDDED = 5000  # rows and columns up to which a page with no folder holds its CSV files
MOST_DETAILED = 400  # lines of the table of all blocks
CLOSEST = 6  # numbers of groups that are shown
FILES = "rows.csv", "columns.csv", "blocks.csv"


def page(
    result: Result, fit: xr.Dataset, check: Check | None, title: str, beside_files: bool
) -> str:
    """`beside_files`: the CSV files are in the page's folder, so that it may link to them."""
    wording, blocks = words.Wording.of(result), block_table(fit)
    links = {name: name for name in FILES} if beside_files else {}
    if not beside_files and fit.sizes["row"] + fit.sizes["column"] <= MOST_EMBEDDED:
        links = {name: _address("text/csv", text) for name, text in csv_files(fit).items()}
    return render(
        __package__,
        "table.html",
        title=title,
        fit=fit.attrs,
        sizes=fit.sizes,
        corrected="row_effect" in fit,
        has_terms=result.data.has_terms,
        wording=wording,
        sentences=words.about_groups(fit, wording) + about_coefficients(fit),
        verdict=verdict(fit),
        at_limit=at_limit(fit),
        links=links,
        check=check and check._asdict() | _agreement(check, fit),
        picture=result.table.values is not None and _picture(Picture.of(result, fit), fit),
        grids={name: _grid(fit, wording, name) for name in _intervals(fit)},
        blocks=blocks.to_dict("records") if len(blocks) <= MOST_DETAILED else [],
        groups={side: _groups(fit, side) for side in SIDES},
        members={side: _members(fit, side) for side in SIDES},
        model={
            "sentences": about_model(fit),
            "candidates": json.loads(fit.attrs.get("candidates", "[]")),
            "closest": sorted(result.trials, key=lambda trial: -trial.icl)[:CLOSEST],
        },
    )


def _address(kind: str, content: bytes) -> str:
    return f"data:{kind};base64,{b64encode(content).decode()}"


def _agreement(check: Check, fit: xr.Dataset) -> dict[str, Any]:
    return {
        "finding": agreement.about_check(check, fit),
        "agrees": all(one.agrees for one in check.comparisons),
        "lines": agreement.lines(check, fit),
    }


def _picture(picture: Picture, fit: xr.Dataset) -> dict[str, Any]:
    image, levels = picture.image, fit.sizes.get("level", 0)
    pixels = coloured(image, levels)
    spans = [[slice(*ends) for ends in pairwise(side.edges)] for side in picture.sides]
    shown: dict[str, Any] = {
        "images": [[_png(pixels[rows, columns]) for columns in spans[1]] for rows in spans[0]],
        "key": [(name, css(colour)) for name, colour in key(image, fit)],
        "quantity": picture.quantity,
        "is_binned": image.shape != (fit.sizes["row"], fit.sizes["column"]),
    }
    for name, side, own in zip(SIDES, picture.sides, spans, strict=True):
        has_names = side.is_named and fit[name].dtype.kind != "i"
        shown[name] = {
            "widths": np.diff(side.edges).tolist(),
            "names": [fit[name].values[side.order[span]] for span in own] if has_names else None,
        }
    return shown


def _png(pixels: Array) -> str:
    file = BytesIO()
    Image.fromarray(pixels).save(file, "png")
    return _address("image/png", file.getvalue())


def _intervals(fit: xr.Dataset) -> list[str]:
    return [name for name in ("mean", "population_mean") if f"{name}_low" in fit]


def _grid(fit: xr.Dataset, wording: words.Wording, name: str) -> list[list[dict[str, Any]]]:
    """Each block's mean and interval; for categories, those of its commonest level."""
    ends = np.stack([fit[own].values for own in ("mean", f"{name}_low", f"{name}_high")], -1)
    if "level" in fit.dims:
        commonest = ends[..., 0].argmax(-1)
        ends = np.take_along_axis(ends, commonest[..., None, None], 2)[:, :, 0]
        colours = level_colours(fit.sizes["level"])[commonest]
    else:
        colours = Scale.of(ends[..., 0]).colours(ends[..., 0])

    def cell(at: tuple[int, int]) -> dict[str, Any]:
        mean, low, high = ends[at]
        mean *= abs(mean) > 1e-9 * (high - low)  # a rounding error is no figure
        # As many digits as it takes to tell the ends apart.
        digits = next((k for k in range(3, 12) if (high - low) * 10 ** (k - 1) >= abs(mean)), 3)
        level = words.level_name(fit["level"].values[commonest[at]]) if "level" in fit.dims else ""
        figures = [wording.figure(value, digits) for value in (mean, low, high)]
        return {"level": level, "figures": figures, "style": css(colours[at])}

    return [[cell((k, l)) for l in range(ends.shape[1])] for k in range(len(ends))]


def _groups(fit: xr.Dataset, side: str) -> list[dict[str, Any]]:
    shares = [fit[words.SHARES[side] + end].values for end in ("", "_low", "_high")]
    return [
        {
            "size": names.size,
            "share": [share[group] for share in shares],
            "examples": words.some(names) if names.size else "",
            "profile": words.profile(fit, side, group),
        }
        for group, names in enumerate(words.surest(fit, side))
    ]


def _members(fit: xr.Dataset, side: str) -> dict[str, Any]:
    items = item_table(fit, side).round({"probability": 2})
    unsure = int((items["probability"] < 0.9).sum())
    items = items[:MOST_LISTED].sort_values(["cluster", "probability"], ascending=[True, False])
    listed = list(items.itertuples(index=False))
    if len(listed) <= MOST_TABULATED:
        return {"rows": listed, "lines": "", "unsure": unsure, "count": len(listed)}
    lines = (f"{k:5} {chance:5.2f}  {' '.join(str(name).split())}" for name, k, chance in listed)
    return {"rows": [], "lines": "\n".join(lines), "unsure": unsure, "count": len(listed)}

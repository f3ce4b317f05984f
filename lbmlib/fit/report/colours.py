"""From values to colours, alike in the report and in the Matplotlib figures."""

import colorsys
from typing import NamedTuple, Self

import numpy as np
import xarray as xr

from lbmlib.arrays import Array
from lbmlib.display.html import number
from lbmlib.fit.report.words import level_name

# Ever darker, and the first is not white, so that the least count stands out from a zero.
RAMP = np.array([(250, 221, 130), (140, 200, 140), (40, 150, 170), (30, 80, 150), (15, 25, 75)])
# Okabe and Ito's colours, which stay apart under colour blindness.
DISTINCT = np.array([
    (0, 114, 178), (230, 159, 0), (0, 158, 115), (204, 121, 167),
    (86, 180, 233), (213, 94, 0), (240, 228, 66), (30, 30, 30),
])  # fmt: skip
ZERO, MISSING = (255, 255, 255), (200, 196, 204)
SKEWED = 4  # positive values that reach this many times their median get a log scale
CLIPPED = 0.005  # at each end, so that a few wild cells do not leave all the rest one colour


class Scale(NamedTuple):
    low: float
    high: float
    is_log: bool
    has_zeros: bool  # and nothing below: they are white, and off the scale

    @classmethod
    def of(cls, values: Array) -> Self:
        known = values[~np.isnan(values)]
        has_zeros = bool(known.size and known.min() == 0)
        known = known[known > 0] if has_zeros else known
        if not known.size:
            return cls(1.0, 1.0, False, True)
        levels = [CLIPPED, 0.5, 1 - CLIPPED]
        low, median, high = np.quantile(known, levels, method="inverted_cdf").tolist()
        return cls(low, high, low > 0 and high > SKEWED * median, has_zeros)

    def positions(self, values: Array) -> Array:
        """From 0 to 1 along the ramp."""
        if self.high == self.low:
            return np.full(np.shape(values), 0.75)
        stretch = np.log if self.is_log else np.asarray
        low, high = stretch([self.low, self.high])
        return (stretch(np.clip(values, self.low, self.high)) - low) / (high - low)

    def colours(self, values: Array) -> Array:
        """Red, green and blue from 0 to 255, on a last axis."""
        at, stops = self.positions(np.nan_to_num(values)), np.linspace(0, 1, len(RAMP))
        colours = np.stack([np.interp(at, stops, channel) for channel in RAMP.T], -1)
        colours[(values == 0) & self.has_zeros] = ZERO
        colours[np.isnan(values)] = MISSING
        return colours.astype(np.uint8)

    def landmarks(self, whole: bool) -> Array:
        """A few round values that span the scale."""
        steps = (np.geomspace if self.is_log else np.linspace)(self.low, self.high, 6)
        gaps = steps if self.is_log else np.full(6, (self.high - self.low) / 2 or self.high or 1)
        units = np.maximum(10 ** np.floor(np.log10(np.abs(gaps)) - 0.5), float(whole))
        return np.union1d(np.round(steps / units) * units, [0.0] * self.has_zeros)


def level_colours(count: int) -> Array:
    """(count + 1, 3): a colour for each category, and last that of a missing cell."""
    turns = [colorsys.hsv_to_rgb(k * 0.382 % 1, 0.75, 255 - 50 * (k % 3)) for k in range(count)]
    return np.array([*(DISTINCT[:count] if count <= len(DISTINCT) else turns), MISSING], np.uint8)


def coloured(image: Array, levels: int) -> Array:
    """A picture's pixels, which are values or, if there are `levels`, their indices."""
    if levels:
        return level_colours(levels)[np.nan_to_num(image, nan=levels).astype(int)]
    return Scale.of(image).colours(image)


def key(image: Array, fit: xr.Dataset) -> list[tuple[str, Array]]:
    """A picture's legend: some values, each with its colour."""
    if "level" in fit.dims:
        names, colours = map(level_name, fit["level"].values), level_colours(fit.sizes["level"])
    else:
        scale = Scale.of(image)
        values = scale.landmarks(whole=not np.nansum(image % 1))
        names, colours = map(number, values), scale.colours(values)
    entries = list(zip(names, colours, strict=False))
    return entries + [("missing", np.array(MISSING, np.uint8))] * bool(np.isnan(image).any())


def css(colour: Array) -> str:
    """A background, and text that can be read on it."""
    is_dark = colour @ [0.3, 0.59, 0.11] < 125
    return f"background:#{bytes(colour).hex()}" + ";color:#fff" * bool(is_dark)

"""What the groups are, in sentences and in the table's own names."""

from typing import Any, NamedTuple, Self

import numpy as np
import xarray as xr

from lbmlib.arrays import Array
from lbmlib.display.html import number
from lbmlib.families.gaussian import Gaussian, LogitNormal, LogNormal
from lbmlib.fit.fitting import Result
from lbmlib.fit.questions.prediction import is_own_statistic
from lbmlib.fit.report.frames import item_table
from lbmlib.inference.regression.model import Model

EXAMPLES = 3
LONGEST_NAME = 40
SHARES = {"row": "pi", "column": "rho"}


class Wording(NamedTuple):
    """How a block's mean is spoken of."""

    is_adjusted: bool  # for effects or covariates, so that it is not the cells' own mean
    is_share: bool = False
    is_logged: bool = False
    is_standardised: bool = False
    statistic: str = ""  # what a mean is the mean of, if not of the cells
    cells: str = "cells"  # what was fitted
    one: str = "1"  # what a share is the share of, in a table of two values

    @classmethod
    def of(cls, result: Result) -> Self:
        wording, recoding = cls._of_model(result.model), result.data.recoding
        if recoding is None:
            return wording
        if wording.is_share and not result.family.shape:
            return wording._replace(one=recoding.one)
        return wording._replace(cells=recoding.cells)

    @classmethod
    def _of_model(cls, model: Model) -> Self:
        family: Any = model.family
        if isinstance(family, LogitNormal) and not model.units:
            return cls(model.has_predictor, statistic="logit(x)")
        if isinstance(family, Gaussian):
            is_logged = isinstance(family, LogNormal)
            return cls(model.has_predictor, False, is_logged, model.units is not None)
        if family.shape or (family.discrete and family.support == (0, 1)):
            return cls(model.has_predictor, is_share=True)
        statistic = "" if is_own_statistic(family) else family.definition["statistic"]
        return cls(model.has_predictor, statistic=statistic)

    @property
    def measure(self) -> str:
        if self.statistic:
            return f"values of {self.statistic}"
        return "standardised " * self.is_standardised + "logs of the " * self.is_logged + self.cells

    def figure(self, value: float, digits: int = 3) -> str:
        if self.is_share:
            return f"{number(100 * round(value, 6), digits - (value < 0.995))}%"
        return number(value, digits)

    def clause(self, value: float, level: str = "", overall: float | None = None) -> str:
        """What a block of this mean holds, and what all blocks together do."""
        shown = np.exp if self.is_logged and not self.is_standardised else float
        if self.is_standardised:
            side, scale = "above" if value > 0 else "below", ", on a log scale" * self.is_logged
            size = f"{abs(value):.2f} standard deviations"
            return f"the {self.cells} are on average {size} {side} their column's mean{scale}"
        if self.is_share:
            text = f"{self.figure(value)} of the {self.cells} are {level or self.one}"
        elif self.is_logged:
            text = f"the {self.cells} have a geometric mean of {self.figure(shown(value))}"
        else:
            text = f"the {self.measure} average {self.figure(value)}"
        text += " for a typical row and column" * self.is_adjusted
        if overall is None:
            return text
        return f"{text}, against {self.figure(shown(overall))} over all blocks"


def listing(words: Any) -> str:
    *first, last = map(str, words)
    return f"{', '.join(first)} and {last}" if first else last


def level_name(level: Any) -> str:
    return f"{level:g}" if isinstance(level, float) else f"“{level}”"


def surest(fit: xr.Dataset, side: str) -> list[Array]:
    """For each group, its members' names: the surest first, and of those the highest in effect."""
    items = item_table(fit, side)
    effects = fit[f"{side}_effect"].values if f"{side}_effect" in fit else np.zeros(len(items))
    order = np.lexsort([-effects, -items["probability"].round(2), items["cluster"]])
    sizes = np.bincount(items["cluster"], minlength=fit.sizes[f"{side}_group"])
    return np.split(fit[side].values[order], sizes.cumsum()[:-1])


def some(names: Array) -> str:
    """The first few names, passing over one or two that are too long to quote whole."""
    distinct = dict.fromkeys(map(str, names[: EXAMPLES + 2]))
    texts = sorted(distinct, key=lambda text: len(text) > LONGEST_NAME)
    return listing(
        text if len(text) <= LONGEST_NAME else f"{text[: LONGEST_NAME - 1]}…"
        for text in texts[:EXAMPLES]
    )


def about_groups(fit: xr.Dataset, wording: Wording) -> list[str]:
    means = fit["mean"].values
    overall = np.einsum("k,l,kl...->...", fit["pi"].values, fit["rho"].values, means)
    if means.shape[:2] == (1, 1):
        return _about_one_block(fit, wording)
    members = {side: surest(fit, side) for side in SHARES}
    introduced = {  # each is described only where it is first named
        (side, k): _group(side, k, names)
        for side in SHARES
        for k, names in enumerate(members[side])
    }

    def block(at: tuple[Any, ...]) -> str:
        parts = [
            introduced.pop((side, k), f"{side} group {k}")
            for side, k in zip(SHARES, at, strict=False)
            if len(members[side]) > 1
        ]
        return f"where {' meets '.join(parts)}" if parts[1:] else f"in {parts[0]}"

    def against(at: tuple[Any, ...]) -> str:
        level = level_name(fit["level"].values[at[2]]) if at[2:] else ""
        return wording.clause(means[at], level, overall[at[2:]])

    if "level" in fit.dims:
        # The levels that some block most surely has in excess.
        excess = fit["mean_low"].values - overall
        levels = np.argsort(-excess.max((0, 1)))[:2]
        places = [(*np.unravel_index(excess[..., v].argmax(), means.shape[:2]), v) for v in levels]
        return [
            f"The value {level_name(fit['level'].values[at[2]])} stands out {block(at)}: "
            f"there {against(at)}."
            for at in places
        ]
    # Of blocks with one mean, as blocks of zeros are, the surest is named.
    highest = np.lexsort([fit["mean_low"].values.ravel(), means.ravel()])[-1]
    lowest = np.lexsort([fit["mean_high"].values.ravel(), means.ravel()])[0]
    top, bottom = (np.unravel_index(at, means.shape) for at in (highest, lowest))
    return [
        f"The table is highest {block(top)}: there {against(top)}.",
        f"It is lowest {block(bottom)}: there {wording.clause(means.min())}.",
    ]


def _group(side: str, index: int, names: Array) -> str:
    about = f"{names.size:,} {side}{'s' * (names.size != 1)}"
    if names.dtype.kind != "i" and names.size:  # the table has names
        about += (", such as " if names.size > EXAMPLES else ": ") + some(names)
    return f"{side} group {index} ({about})"


def _about_one_block(fit: xr.Dataset, wording: Wording) -> list[str]:
    means = fit["mean"].values[0, 0]
    level = level_name(fit["level"].values[means.argmax()]) if means.ndim else ""
    sentences = [f"Over the whole table, {wording.clause(means.max(), level)}."]
    if wording.is_standardised:
        sentences = ["Each column has a mean and a spread of its own."]
    if "row_effect" in fit:
        sentences.append(
            "Some rows and columns are higher than others throughout, and the model allows for "
            "that. Beyond it, no set of rows goes with a particular set of columns."
        )
        for side in SHARES:
            if fit[side].dtype.kind != "i":
                sentences.append(f"The highest {side}s are {some(surest(fit, side)[0])}.")
    return [" ".join(sentences)]


def profile(fit: xr.Dataset, side: str, group: int) -> tuple[list[str], list[str]]:
    """The other side's groups in which this one is clearly above its own side's others, and below.

    Clearly: its interval leaves out their average. In a categorical table, the levels so above.
    """
    shares = fit[SHARES[side]].values * (np.arange(fit.sizes[f"{side}_group"]) != group)
    if not shares.any():
        return [], []
    means, low, high = (
        fit[name].transpose(f"{side}_group", ...).values
        for name in ("mean", "mean_low", "mean_high")
    )
    others = np.tensordot(shares / shares.sum(), means, 1)
    if "level" in fit.dims:
        excess = low[group] - others
        names = fit["level"].values[excess.argmax(1)]
        return [f"{l} ({level_name(names[l])})" for l in np.flatnonzero(excess.max(1) > 0)], []
    above, below = np.flatnonzero(low[group] > others), np.flatnonzero(high[group] < others)
    return list(map(str, above)), list(map(str, below))

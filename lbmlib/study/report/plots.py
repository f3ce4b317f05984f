"""What the topics of `figures` share: where a chart belongs, and series along a path of sizes."""

from collections.abc import Callable, Iterable, Sequence
from typing import NamedTuple

import numpy as np
from scipy.special import ndtri

from lbmlib.arrays import Array
from lbmlib.display.charts import Axis, Chart, Series
from lbmlib.study.evidence import Evidence
from lbmlib.study.verdicts import RISK, share

BAR = float(ndtri(1 - RISK / 2))  # Monte Carlo errors on each side of a point
AGREEMENT = "mean ARI with the true labels"
PROBABILITY = (-0.03, 1.03)  # limits that leave room for a marker at 0 or 1


class Plot(NamedTuple):
    chart: Callable[[Evidence], Chart]
    statements: tuple[str, ...]  # whose pages show it
    suits: Callable[[Evidence], bool]


class Placed(NamedTuple):
    name: str  # of its files
    chart: Chart
    statements: list[str]
    scenario: str = ""
    check: str = ""


def named_axis(quantity: str, names: Iterable[str]) -> Axis:
    """Names at 0, 1, 2 and so on."""
    ticks = {float(place): name for place, name in enumerate(names)}
    return Axis(quantity, ticks=ticks, limits=(-0.4, len(ticks) - 0.6))


def size_names(evidence: Evidence) -> list[str]:
    return [f"{n} × {d}" for n, d in evidence.sizes]


def size_axis(evidence: Evidence) -> Axis:
    return named_axis("size, n × d", size_names(evidence))


def log_axis(quantity: str, values: Array) -> Axis:
    """With a tick at each of these whole numbers."""
    return Axis(quantity, "log", {float(value): f"{value:,}" for value in sorted(values)})


def blind(evidence: Evidence) -> list[str]:
    """The estimators that have to find the labels."""
    return [name for name in evidence.design.estimators if name != "complete"]


def foremost(evidence: Evidence) -> str:
    """The estimator to show where there is room for only one."""
    names = blind(evidence) or ["complete"]
    return "variational" if "variational" in names else names[0]


def agreement(evidence: Evidence, estimator: str) -> Array:
    """The adjusted Rand index with the truth, averaged over the two sides: (size, replicate)."""
    return (evidence.along("row_ari", estimator) + evidence.along("column_ari", estimator)) / 2


def has_errors(evidence: Evidence) -> bool:
    """Whether estimates can be set against the truth, along a path."""
    return evidence.design.fit_groups is None and not evidence.design.grid


def level(label: str, value: float | Array, places: int) -> Series:
    """What theory says at each place of a named axis."""
    x = np.arange(places) if np.ndim(value) else [-0.4, places - 0.6]
    return Series(label, x, value, mark="guide")


def chance(label: str, events: Sequence[Array]) -> Series:
    """The probability of events at each place, with its exact interval."""
    estimate, low, high = np.hstack([share(seen[None]) for seen in events])
    return Series(label, np.arange(len(events)), estimate, low, high)


def average(label: str, draws: Sequence[Array]) -> Series:
    """The mean of the finite draws at each place, with its normal interval."""
    means, errors = np.full((2, len(draws)), np.nan)
    for place, values in enumerate(draws):
        if (kept := values[np.isfinite(values)]).size > 1:
            means[place], errors[place] = kept.mean(), kept.std(ddof=1) / np.sqrt(kept.size)
    return Series(label, np.arange(len(draws)), means, means - BAR * errors, means + BAR * errors)


def root(squares: Series) -> Series:
    """The root of a mean square. By the delta method, its interval is symmetric in the log."""
    _, mean, _, high = squares.columns()
    value, factor = np.sqrt(mean), np.exp((high - mean) / (2 * mean + 1e-300))
    return squares._replace(y=value, low=value / factor, high=value * factor)

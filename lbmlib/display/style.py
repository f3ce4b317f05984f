"""One look for every figure."""

from typing import Any

import matplotlib as mpl
import seaborn as sns
from matplotlib.figure import Figure
from matplotlib.rcsetup import cycler

COLOURS = sns.color_palette("colorblind")
GREY = "0.45"
STYLE: Any = {
    **sns.axes_style("ticks"),
    **sns.plotting_context("paper", font_scale=1.1),
    "axes.labelsize": 9,
    "axes.titlesize": 9.5,
    "axes.prop_cycle": cycler(color=COLOURS),
    "axes.spines.right": False,
    "axes.spines.top": False,
    "figure.titlesize": 10.5,
    "figure.titleweight": "bold",
    "font.sans-serif": ["DejaVu Sans"],
    "legend.edgecolor": "none",
    "legend.framealpha": 0.7,
    "legend.fontsize": 8.5,
    "savefig.dpi": 130,
    "text.parse_math": False,  # names are users' text, dollars and all
    "xtick.labelsize": 8,
    "xtick.major.size": 3,
    "ytick.labelsize": 8,
    "ytick.major.size": 3,
}
# Decorates a function that draws and saves, and leaves the user's own settings alone.
styled = mpl.rc_context(STYLE)


def panels(columns: int = 1, width: float = 5.2, height: float = 3.4, **shared: Any) -> Any:
    """A figure that pyplot does not track, and its axes."""
    figure = Figure((width, height), layout="constrained")
    return figure, figure.subplots(1, columns, **shared)

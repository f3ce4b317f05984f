"""Do the intervals cover, and are the labels found?"""

from itertools import combinations

import numpy as np
import seaborn as sns
from matplotlib.figure import Figure

from lbmlib.display.style import COLOURS, GREY, panels
from lbmlib.inference.uncertainty.intervals import LEVEL, Z
from lbmlib.model.separation import chernoff_exponents, expected_mislabelled
from lbmlib.study.claims.normality import wald_covered
from lbmlib.study.evidence import Evidence
from lbmlib.study.report.figures import Plot, bars, size_axis
from lbmlib.study.verdicts import Band, share, shortfall

STATEMENTS = ("thm-6.2", "beyond-intervals", "beyond-extensions")


def _coverages(evidence: Evidence) -> dict[str, np.ndarray]:
    def wald(method: str) -> np.ndarray:
        return wald_covered(evidence, "variational", method)[..., evidence.parts["alpha"]].mean(2)

    default = evidence.along("blocks_covered", "variational")
    return {"plug-in": wald("plug_in"), "label-corrected": wald("corrected"), "lbmlib's": default}


def coverage(evidence: Evidence) -> Figure:
    figure, (curves, zipper) = panels(2, 5.6, 2.9, width_ratios=(3, 2))
    positions = size_axis(curves, evidence)
    curves.axhline(LEVEL, color=GREY, linestyle="--", linewidth=1)
    for index, (name, covered) in enumerate(_coverages(evidence).items()):
        bars(
            curves,
            positions,
            Band(*(LEVEL - end for end in shortfall(covered, LEVEL))),
            name,
            index,
        )
    curves.set_ylabel("coverage for the blocks")
    curves.tick_params("x", labelsize=7.5)
    curves.legend(fontsize=8)

    first = evidence.parts["alpha"].start
    errors, se = (
        evidence.errors("variational")[-1, :, first],
        evidence.along("plug_in_se", "variational")[-1, :, first],
    )
    order = np.argsort(np.abs(errors) / se)[:: max(errors.size // 400, 1)]
    errors, half = errors[order], Z * se[order]
    colours = np.array(COLOURS)[np.where(np.abs(errors) <= half, 0, 3)]
    zipper.hlines(
        np.linspace(0, 100, order.size), errors - half, errors + half, colors=colours, linewidth=0.5
    )
    zipper.axhline(100 * LEVEL, color="black", linestyle="--", linewidth=1)
    zipper.axvline(0, color="black", linewidth=0.6)
    reach = 2.8 * np.median(half)
    zipper.set(xlabel="interval − truth", ylabel="centile of |z|", xlim=(-reach, reach))
    zipper.locator_params("x", nbins=3)
    return figure


def recovery(evidence: Evidence) -> Figure:
    figure, (labels, gaps) = panels(2, 5.6, 3.3)
    positions = size_axis(labels, evidence)
    labels.plot(
        positions, np.exp(-evidence.predicted_mislabelled), "--", color=GREY, label="predicted"
    )
    bars(labels, positions, share(evidence.mislabelled() == 0), "variational", 0)
    labels.set(ylabel="P(every label right)", ylim=(-0.03, 1.03))
    size_axis(gaps, evidence)
    others = [name for name in evidence.design.estimators if name != "complete"]
    for index, pair in enumerate(combinations([*others, "complete"], 2)):
        bars(gaps, positions, share(evidence.gap(*pair) > 0.1), " − ".join(pair), index % 5)
    gaps.set(ylabel="P(scaled gap > 0.1)", ylim=(-0.03, 1.03))
    for axes in labels, gaps:
        axes.tick_params("x", labelsize=7)
        axes.legend(fontsize=8, loc="lower left", bbox_to_anchor=(0, 1))
    return figure


def phase_diagram(evidence: Evidence) -> Figure:
    ns, ds = (np.unique(side) for side in evidence.sizes.T)
    covered = _coverages(evidence)
    maps = {"P(every label right)": evidence.mislabelled() == 0}
    maps |= {f"{name} coverage": covered[name] for name in ("plug-in", "label-corrected")}
    figure = Figure((5.6, 5.4), layout="constrained")
    *grid, key = figure.subplots(2, 2).flat
    # Heat map cell i spans (i, i + 1); the curves are drawn in those coordinates.
    x, y = (np.linspace(0, side.size, 40) for side in (ns, ds))
    n, d = (np.exp(_extended(at - 0.5, np.log(side))) for at, side in ((x, ns), (y, ds)))
    theta, n, d = evidence.thetas[-1], np.maximum(n, 2), np.maximum(d, 2)[:, None]
    rows, columns = chernoff_exponents(evidence.family, theta)
    margin = np.minimum(d * rows / np.log(n), n * columns / np.log(d))
    predicted = np.add(*expected_mislabelled(evidence.family, theta, n, d))
    for axes, (title, values) in zip(grid, maps.items(), strict=True):
        table = np.empty((ds.size, ns.size))
        table[ds.searchsorted(evidence.sizes[:, 1]), ns.searchsorted(evidence.sizes[:, 0])] = (
            values.mean(1)
        )
        low = 0.6 * ("coverage" in title)
        sns.heatmap(
            table,
            vmin=low,
            vmax=1,
            cmap="cividis",
            annot=True,
            fmt=".2f",
            cbar=False,
            ax=axes,
            xticklabels=ns,
            yticklabels=ds,
            annot_kws={"size": 7},
        )
        for surface, level, dashes in (margin, 1, "dashed"), (predicted, np.log(2), "solid"):
            if surface.min() < level < surface.max():
                axes.contour(x, y, surface, [level], colors=[COLOURS[3]], linestyles=dashes)
        axes.set(title=title, xlabel="n", ylabel="d", ylim=(0, ds.size))
    key.plot([], "--", color=COLOURS[3], label="Chernoff boundary,\nd C = log n")
    key.plot([], color=COLOURS[3], label="with its prefactor:\nP(every label right) = 1/2")
    key.legend(loc="center", title=f"Monte Carlo SE ≤ {0.5 / evidence.design.replicates**0.5:.3f}")
    key.set_axis_off()
    return figure


def _extended(at: np.ndarray, values: np.ndarray) -> np.ndarray:
    """Linear interpolation between entries, carried on past both ends."""
    return np.interp(
        at, np.arange(-1, values.size + 1), np.pad(values, 1, "reflect", reflect_type="odd")
    )


PLOTS = [
    Plot(
        coverage,
        STATEMENTS,
        "Left: coverage of the variational estimator's 95% intervals, with 99% Monte Carlo "
        "intervals; it should reach the dashed line. Right: zip plot of the first block's plug-in "
        "intervals at the largest size; those that miss (orange) should start at the dashed line.",
    ),
    Plot(
        recovery,
        ("thm-6.1", "thm-6.2", "beyond-recovery"),
        "Left: exact recovery of the labels, beside the Chernoff prediction; it should rise to 1. "
        "Right: how often two estimators are over 0.1 standard errors apart; "
        "it should fall to 0. Bars are 99% intervals.",
        lambda evidence: (
            not evidence.design.grid
            and {"complete", "variational"} <= {*evidence.design.estimators}
        ),
    ),
    Plot(
        phase_diagram,
        ("beyond-recovery",),
        "Phase diagram. Labels should be recovered above and to the right of the solid curve, and "
        "coverage should be 0.95 there. The first-order boundary, dashed, is more cautious.",
        lambda evidence: evidence.design.grid,
    ),
]

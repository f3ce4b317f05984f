"""The observed likelihood, and the MLE at a symmetric parameter."""

import numpy as np
import seaborn as sns
from matplotlib.figure import Figure

from lbmlib.display.style import COLOURS, GREY, panels
from lbmlib.study.claims.probes.likelihood import KINDS
from lbmlib.study.claims.statements.estimators import MOST_SYMMETRIES, asymmetry, limit_of_mle
from lbmlib.study.claims.statements.main_theorem import relative_error, sides
from lbmlib.study.evidence import Evidence
from lbmlib.study.report.figures import Plot, bars, size_axis
from lbmlib.study.verdicts import share, worst_mean


def ratios(evidence: Evidence) -> Figure:
    figure, (scatter, errors) = panels(2, 5.6, 3.0)
    scatter.axline((0, 0), slope=1, color=GREY, linestyle="--", linewidth=1)
    for kind, marker in zip(KINDS, "os^D", strict=True):
        left, right = (side[-1] for side in sides(evidence, kind))
        sns.scatterplot(x=right, y=left, s=9, marker=marker, linewidth=0, label=kind, ax=scatter)
    for scale in scatter.set_xscale, scatter.set_yscale:
        scale("asinh", linear_width=2)
    ticks = [tick for tick in (-1000, -100, -10, 0, 3) if tick > 2 * min(scatter.dataLim.min) - 1]
    scatter.set_xticks(ticks, map(str, ticks))
    scatter.set_yticks(ticks, map(str, ticks))
    scatter.minorticks_off()
    scatter.set(xlabel="log right side (max form)", ylabel="log observed ratio")
    positions = size_axis(errors, evidence)
    for index, form in enumerate(("max", "sum")):
        worst = np.max([relative_error(*sides(evidence, kind, form)) for kind in KINDS], 0)
        bars(errors, positions, share(worst > 0.05), f"{form} form", index)
    errors.set(ylabel="P(worst error > 0.05)", ylim=(-0.03, 1.03))
    errors.tick_params("x", labelsize=7)
    for axes in scatter, errors:
        axes.legend(fontsize=8, handletextpad=0.2)
    return figure


def shares(evidence: Evidence) -> Figure:
    figure, (mass, factor) = panels(2, 5.6, 2.9)
    far, near = (evidence.probed(f"truth_{where}_share") for where in ("far", "near"))
    positions = size_axis(mass, evidence)
    for index, (name, values) in enumerate(
        {"equivalent": 1 - far - near, "near": near, "far": far}.items()
    ):
        bars(mass, positions, worst_mean(values[..., None]), name, index)
    mass.set(ylabel="mean share of p(x; θ*)", ylim=(-0.03, 1.03))
    mass.legend(fontsize=8)
    observed = evidence.probed("truth_observed")
    for index, (name, values) in enumerate(
        {
            "log p − log p_c": observed,
            "log p − ELBO": observed - evidence.probed("truth_elbo"),
        }.items()
    ):
        bars(factor, size_axis(factor, evidence), worst_mean(values[..., None]), name, index)
    factor.axhline(
        np.log(evidence.symmetries), color=GREY, linestyle="--", linewidth=1, label="log #Sym"
    )
    factor.set(ylabel="mean at θ*, nats")
    factor.set_ylim(-0.1, max(factor.get_ylim()[1], 1.3 * np.log(evidence.symmetries)))
    factor.legend(fontsize=8)
    for axes in mass, factor:
        axes.tick_params("x", labelsize=7)
    return figure


def law_of_mle(evidence: Evidence) -> Figure:
    figure, (shrinkage, law) = panels(2, 5.6, 3.0)
    seen = [evidence.whiten(evidence.errors(name))[-1] for name in ("complete", "mle")]
    shrinkage.axline((0, 0), slope=1, color=GREY, linestyle="--", linewidth=1)
    for name, (complete, mle), colour in (
        ("predicted limit", limit_of_mle(evidence), COLOURS[1]),
        ("simulated", seen, COLOURS[0]),
    ):
        x, y = (asymmetry(evidence, points[:1500]) for points in (complete, mle))
        sns.scatterplot(
            x=x, y=y, s=9 if colour == COLOURS[1] else 3, linewidth=0, color=colour, ax=shrinkage
        )
        sns.ecdfplot(np.linalg.norm(mle - complete, axis=1), color=colour, label=name, ax=law)
    law.axhline(1, color=GREY, linestyle="--", linewidth=1, label="Theorem 6.1")
    shrinkage.set(xlabel="asymmetry, complete-data", ylabel="asymmetry, MLE")
    law.set(xlabel="scaled gap", ylabel="cumulative probability", ylim=(0.3, 1.02))
    law.legend(
        fontsize=8,
        loc="lower right",
        title=f"Monte Carlo SE ≤ {0.5 / len(seen[0]) ** 0.5:.3f}",
        title_fontsize=7,
    )
    return figure


PLOTS = [
    Plot(
        ratios,
        ("thm-5.1", "cor-5.2", "cor-5.12"),
        "Left: the two sides of Theorem 5.1 at the largest size, a point for each matrix and θ; "
        "where the ratios are not negligible they should lie on the diagonal. Right: how often the "
        "worst error passes 0.05, with 99% intervals; it should fall to 0.",
    ),
    Plot(
        shares,
        ("thm-5.1", "prop-5.6", "prop-5.8", "prop-5.9"),
        "Left: the share of the likelihood in each kind of labelling; the equivalent ones should "
        "take it all. Right: the likelihood's excess over the complete one and over the ELBO; "
        "both should tend to log #Sym. Bars are 99% intervals.",
    ),
    Plot(
        law_of_mle,
        ("thm-6.1",),
        "The MLE at a symmetric parameter, at the largest size, in standard errors. If Theorem 6.1 "
        "held, both panels would follow the dashed lines. If the sum form holds, the simulation "
        "(blue) follows the predicted limit (orange).",
        lambda evidence: 1 < evidence.symmetries <= MOST_SYMMETRIES,
    ),
]

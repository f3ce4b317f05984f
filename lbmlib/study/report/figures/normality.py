"""Is the estimator normal, with the right covariance and rates?"""

import numpy as np
import seaborn as sns
from matplotlib.figure import Figure
from scipy.special import betaincinv, ndtri

from lbmlib.display.style import COLOURS, GREY, panels
from lbmlib.study.claims.normality import off_lattice
from lbmlib.study.evidence import Evidence
from lbmlib.study.report.figures import Plot
from lbmlib.study.stages.covariance import mean, monte_carlo_covariance

STATEMENTS = ("prop-3.1", "thm-6.1", "thm-6.2", "beyond-extensions")
GREEK = {"pi": "π", "rho": "ρ", "alpha": "α"}
RATES = {"pi": "n", "rho": "d", "alpha": "nd"}


def quantiles(evidence: Evidence) -> Figure:
    estimators, count = evidence.design.estimators, evidence.design.replicates
    figure, row = panels(len(estimators), 5.6, 2.7, sharey=True, squeeze=False)
    ranks = np.unique(
        np.rint(count * (1 - np.cos(np.linspace(0, np.pi, 80))) / 2).clip(1, count)
    ).astype(int)
    expected = ndtri((ranks - 0.5) / count)
    envelope = [ndtri(betaincinv(ranks, count + 1 - ranks, tail)) for tail in (0.005, 0.995)]
    for axes, estimator in zip(row[0], estimators, strict=True):
        errors = off_lattice(evidence, evidence.errors(estimator))
        if evidence.design.is_in_paper:
            z = evidence.whiten(errors)
        else:
            z = (
                errors
                / evidence.along(
                    "robust_se" if estimator == "variational" else "plug_in_se", estimator
                )
            )[..., evidence.free]
        axes.fill_between(expected, *envelope, color="0.85", linewidth=0)
        for index, colour, width in (0, COLOURS[1], 0.5), (-1, COLOURS[0], 0.8):
            lines = axes.plot(
                expected, np.sort(z[index], 0)[ranks - 1], color=colour, linewidth=width
            )
            lines[0].set_label("{}×{}".format(*evidence.sizes[index]))
        axes.set(title=estimator, xlabel="normal quantile", ylim=(-5, 5))
    row[0, 0].set_ylabel("standardised error")
    row[0, 0].legend(loc="upper left", fontsize=7, handlelength=1)
    return figure


def rates(evidence: Evidence) -> Figure:
    figure, row = panels(len(evidence.parts), 5.6, 2.7, squeeze=False)
    errors = {estimator: evidence.errors(estimator) for estimator in evidence.design.estimators}
    for axes, (part, at) in zip(row[0], evidence.parts.items(), strict=True):
        x, variances = evidence.rates[part], evidence.theory.diagonal(0, 1, 2)[:, at]
        axes.plot(np.log10(x), np.log10(variances.mean(1)) / 2, "--", color=GREY, label="theory")
        for marker, (estimator, error) in zip("os^D", errors.items(), strict=False):
            mse, mcse = mean((error[..., at] ** 2).mean(2).T)
            bar = 2.576 * mcse / mse / (2 * np.log(10))
            axes.errorbar(
                np.log10(x), np.log10(mse) / 2, bar, fmt=marker, markersize=3.5, label=estimator
            )
        axes.set(title=GREEK[part], xlabel=f"log₁₀ {RATES[part]}")
        axes.locator_params(nbins=4)
    row[0, 0].set_ylabel("log₁₀ RMSE")
    figure.legend(
        *row[0, 0].get_legend_handles_labels(), loc="outside upper center", ncols=4, fontsize=8
    )
    return figure


def covariance(evidence: Evidence) -> Figure:
    figure, axes = panels(1, 5.6, 3.0)
    scales = np.sqrt(evidence.theory[-1].diagonal()[evidence.free])
    upper = np.triu_indices(scales.size)
    theory = (evidence.theory[-1][np.ix_(evidence.free, evidence.free)] / np.outer(scales, scales))[
        upper
    ]
    order = np.argsort(-theory, kind="stable")[:100]
    place = np.arange(order.size)
    sns.lineplot(
        x=place, y=theory[order], drawstyle="steps-mid", color=GREY, label="theory", ax=axes
    )
    for index, estimator in enumerate(evidence.design.estimators):
        values, errors = monte_carlo_covariance(
            evidence.errors(estimator)[-1][:, evidence.free] / scales
        )
        axes.errorbar(
            place + 0.22 * (index - 1),
            values[upper][order],
            2.576 * errors[upper][order],
            fmt="os^D"[index],
            markersize=2.5,
            linewidth=0.7,
            label=estimator,
        )
    axes.set(
        xlabel="entry of the covariance matrix, variances first",
        ylabel="covariance / theoretical SEs",
        xticks=[],
    )
    axes.legend(fontsize=8)
    return figure


def _has_theory(evidence: Evidence) -> bool:
    return evidence.design.is_in_paper and not evidence.design.grid


PLOTS = [
    Plot(
        quantiles,
        STATEMENTS,
        "Q-Q plot, a line for each parameter, at the smallest and the largest size. In the limit "
        "the lines keep to the grey band, the pointwise 99% envelope of a normal sample.",
    ),
    Plot(
        rates,
        STATEMENTS,
        "Root mean squared error on log-log axes, with 99% intervals. The points should reach the "
        "dashed line, whose slope is −1/2.",
        _has_theory,
    ),
    Plot(
        covariance,
        STATEMENTS,
        "Monte Carlo covariances at the largest size, with 99% intervals, scaled so that each "
        "theoretical variance is 1. They should follow the grey line.",
        _has_theory,
    ),
]

"""Outside the paper: tables whose means are of order log n / n."""

import math
from collections.abc import Callable, Iterator

import numpy as np

from lbmlib.arrays import Array
from lbmlib.model.separation import chernoff_exponents
from lbmlib.model.size import Obstacles
from lbmlib.study import verdicts
from lbmlib.study.claims import allowances
from lbmlib.study.claims.statement import (
    ON_A_PATH,
    PAPERS_MODEL,
    WITH_GROUPS,
    Check,
    Need,
    Page,
    Statement,
    vanishes,
    with_estimators,
)
from lbmlib.study.config.design import Design
from lbmlib.study.evidence import Evidence
from lbmlib.study.stages.covariance import SLOPE_SIZES, log_trimmed_rmse, slope_weights

STEADY = 1.25  # the most that the mean times d / log n may vary by, along a sparse path
COUNTABLE = 100  # wrong labels over all replicates, which give their mean to 10%
FACTOR = 1.5  # within which a first-order prediction should be
CHANCE_TOLERANCE = 0.15  # the most that this factor moves exp(-wrong)
RATE_TOLERANCE = 0.1  # half the distance to the dense rate


def _total(design: Design, of_a_cell: Callable[[Array], Array]) -> Array:
    """At each size, the sum over the table's cells of a function of their alpha."""
    thetas = map(design.theta, design.sizes)
    return np.prod(design.sizes, 1) * [at.pi @ of_a_cell(at.alpha) @ at.rho for at in thetas]


def information(design: Design) -> Array:
    return _total(design, design.family.variance)


def is_sparse(design: Design) -> bool:
    """Whether the cells add up to order n log n, and are like counts: variances near the means."""
    longer, total = np.max(design.sizes, 1), _total(design, design.family.mean)
    scaled = total / (longer * np.log(longer))
    is_steady = len(scaled) >= SLOPE_SIZES and scaled.max() < STEADY * scaled.min()
    return design.drifts and is_steady and total[-1] / 2 < information(design)[-1] < 2 * total[-1]


def signal(evidence: Evidence) -> float:
    """gamma = d C / log n at the largest size, for the side where it is less."""
    n, d = evidence.sizes[-1]
    rows, columns = chernoff_exponents(evidence.family, evidence.thetas[-1])
    return min(d * rows / math.log(n), n * columns / math.log(d))


def _few_wrong(size: Obstacles) -> float:
    """The allowance of a first-order prediction: it holds while under 2% of labels are wrong."""
    return 0 if max(size.shares_wrong) < 0.02 else math.inf


def slope(evidence: Evidence, rates: Array) -> tuple[float, float]:
    """Of the log RMSE of alpha on log `rates`, over the last sizes; and its Monte Carlo error."""
    squares = (evidence.errors("variational")[..., evidence.layout.alpha] ** 2).mean(2)
    log_rmse, errors = np.transpose([log_trimmed_rmse(at) for at in evidence.cut(squares)])
    weights = slope_weights(rates[-SLOPE_SIZES:])
    error = float(np.linalg.norm(weights * errors[-SLOPE_SIZES:]))
    return weights @ log_rmse[-SLOPE_SIZES:], error


def _rate(evidence: Evidence, rates: Array, name: str) -> Check:
    found, error = slope(evidence, rates)
    band = verdicts.largest(np.array([found + 0.5]), np.array([error]), evidence.counts.min())
    return Check(
        "rate of α",
        f"The distance from −0.5 of the slope of log trimmed RMSE of α on {name}. It tends to 0.",
        verdicts.Band(*np.transpose([band])),
        RATE_TOLERANCE,
        "fact",
        quantity="error of the rate's power",
        allowance=_few_wrong,
        read_from=len(rates) - SLOPE_SIZES,
        catches="a power wrong by {:.2g}".format,
    )


def checks(evidence: Evidence) -> Iterator[Check]:
    wrong, predicted = evidence.cut(evidence.mislabelled()), evidence.predicted_mislabelled
    what = "the number of wrong labels"
    if signal(evidence) > 1:
        yield vanishes("exact recovery", what, wrong, 0, 0.05, allowances.labels(FACTOR))
    elif predicted[-1] > 1:
        check = vanishes("exact recovery", what, wrong, 0, 0.05, allowances.nothing)
        yield check.as_control("below the threshold")
    right = verdicts.share([at_size == 0 for at_size in wrong])
    estimate, low, high = np.array(right) - np.exp(-predicted)
    yield Check(
        "chance of exact recovery",
        "How far the probability that every label is right is from exp(−predicted wrong labels). "
        "It is small.",
        verdicts.Band(np.abs(estimate), np.maximum(low, -high).clip(0), np.maximum(-low, high)),
        CHANCE_TOLERANCE,
        quantity="error of the predicted probability",
        allowance=_few_wrong,
        catches="a probability wrong by {:.2g}".format,
    )
    if predicted[-1] * evidence.counts[-1] > COUNTABLE:
        excess = [seen[:, None] / mean - 1 for seen, mean in zip(wrong, predicted, strict=True)]
        yield Check(
            "wrong labels",
            "The relative error of the predicted mean number of wrong labels. It is small.",
            verdicts.worst_mean(excess),
            FACTOR - 1,
            quantity="relative error of the prediction",
            allowance=_few_wrong,
            catches="a prediction wrong by {:.0%}".format,
        )
    if signal(evidence) > 0.5:
        yield _rate(evidence, information(evidence.design), "the log of n log n")
        yield _rate(evidence, evidence.rates["alpha"], "log nd").as_control("the dense rate")


def finding(evidence: Evidence) -> str:
    right = np.mean(evidence.mislabelled()[-1] == 0)
    power = slope(evidence, information(evidence.design))[0]
    return (
        f"At {signal(evidence):.1f} times the threshold every label is right in {right:.0%} of "
        f"tables, and α converges as (n log n)^−{-power:.2f}."
    )


PAGE = Page(
    "The sparse regime",
    (
        Statement(
            "beyond-sparse",
            "Sparse tables have a sharp threshold, and a slower rate",
            r"""Let $d$ grow like $n$, and let the block means be $a_{kl}\log n/n$, which breaks
            H1. The Chernoff exponent $C$ is then of order $\log n/n$ too, so $\gamma=dC/\log n$ is
            a constant, and about $n^{1-\gamma}/\sqrt{\log n}$ labels are wrong. Every label is
            recovered if $\gamma>1$, and not if $\gamma<1$. A block's information is
            $nd\,\pi_k\rho_l\psi''(\alpha_{kl})$, so $$\hat\alpha-\alpha=O_P((n\log n)^{-1/2}),$$
            where a dense table has $1/n$. Wrong labels move $\hat\alpha$ by at most the order of
            their share, $n^{-\gamma}$, so that rate holds below the threshold too, while
            $\gamma>1/2$.""",
            """The variational estimator, on a path where the means are formulas in n. The number
            of wrong labels is predicted with the saddlepoint's prefactor. The controls claim exact
            recovery below the threshold, and the dense rate.""",
            checks,
            (
                *PAPERS_MODEL,
                *ON_A_PATH,
                *WITH_GROUPS,
                *with_estimators("variational"),
                Need(is_sparse, "it needs means of order log(n)/n, at three sizes or more"),
            ),
            finding=finding,
        ),
    ),
)

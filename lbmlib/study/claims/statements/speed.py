"""Outside the paper: how fast the law becomes normal, and from what size intervals cover."""

import math
from collections.abc import Iterator
from typing import Literal

import numpy as np

from lbmlib.arrays import Array
from lbmlib.inference.uncertainty.intervals import LEVEL, Z
from lbmlib.model.separation import Side, sides
from lbmlib.study import verdicts
from lbmlib.study.claims import allowances
from lbmlib.study.claims.normality import wald_covered
from lbmlib.study.claims.statement import (
    IN_PAPER,
    KEEPS_H4,
    WITH_GROUPS,
    Check,
    Page,
    Statement,
    with_estimators,
)
from lbmlib.study.evidence import Evidence
from lbmlib.study.verdicts import Band

Kind = Literal["limit", "fact"]
WITHIN = 0.01  # of the nominal coverage
RECOVERED = 0.05  # expected wrong labels, as in `required_size`
SIZE_FACTOR, DISTANCE_FACTOR = 1.5, 2  # within which the first-order predictions should be


def predicted_distance(evidence: Evidence) -> Array:
    """Esseen's constant for the worst proportion: (3 + |1 - 2p|) / (6 sqrt(2 pi n p (1 - p)))."""
    theta, (n, d) = evidence.thetas[-1], evidence.sizes.T
    constants = [
        np.max((3 + np.abs(1 - 2 * p)) / (6 * np.sqrt(2 * np.pi * p * (1 - p))))
        for p in (theta.pi, theta.rho)
    ]
    return np.maximum(constants[0] / np.sqrt(n), constants[1] / np.sqrt(d))


def distance(evidence: Evidence, at: slice) -> Band:
    """The largest Kolmogorov distance from N(0, 1) of those errors, each over its limiting SE."""
    from scipy.special import ndtr

    scales = np.sqrt(evidence.theory.diagonal(0, 1, 2))[:, None]
    free = np.intersect1d(evidence.free, np.arange(evidence.layout.size)[at])
    z = (evidence.errors("variational") / scales)[..., free]
    return verdicts.distance_from_uniform(evidence.cut(ndtr(z)))


def inflation(side: Side, d: float, other_groups: int) -> float:
    """What doubtful rows add to the variance of a block's estimate, as a share, on average.

    For the closest two groups, the mean of tau (1 - tau) is pi / 4 times the error rate. A row
    midway between them has a score of squared length 2 d C + m - 1, and that much is lost.
    """
    closest, g = side.exponents.argmin(), side.pi.size
    weight = 1 / side.pi[side.true[closest]] + 1 / side.pi[side.other[closest]]
    lost = math.pi / 4 * side.error_rate(d) * (2 * d * side.exponents[closest] + other_groups - 1)
    return lost * weight / (g * other_groups)


def predicted_shortfall(evidence: Evidence) -> Array:
    """0.95 less the coverage of an interval that leaves those shares out of its variance."""
    from scipy.special import ndtr

    (rows, columns), (g, m) = sides(evidence.family, evidence.thetas[-1]), evidence.design.groups
    more = [inflation(rows, d, m) + inflation(columns, n, g) for n, d in evidence.sizes]
    return LEVEL - (2 * ndtr(Z / np.sqrt(1 + np.array(more))) - 1)


def shortfall(evidence: Evidence) -> Band:
    covered = wald_covered(evidence, "variational", "plug_in")[..., evidence.layout.alpha]
    # The shortfall falls with size, so where pointwise bands cross a level is itself an interval.
    return verdicts.shortfall(evidence.cut(covered.mean(2)), LEVEL)


def crossing(evidence: Evidence, values: Array, level: float) -> float:
    """The n from which `values` stay under `level`; 0 or infinity if that is off the path."""
    above = np.flatnonzero(~(values <= level))
    if not above.size or above[-1] == len(values) - 1:
        return math.inf if above.size else 0
    around = [above[-1] + 1, above[-1]]
    return math.exp(np.interp(level, values[around], np.log(evidence.sizes[around, 0])))


def _factor(
    name: str, what: str, seen: Band, predicted: Array | float, factor: float, kind: Kind
) -> Check:
    """By what factor, at least 1, a measurement and its prediction differ."""
    with np.errstate(divide="ignore", invalid="ignore"):
        estimate, low, high = np.log(np.array(seen) / predicted)
    least, most = np.maximum(np.maximum(low, -high), 0), np.maximum(-low, high)
    return Check(
        name,
        f"The factor between {what} and its prediction. It is near 1.",
        Band(*np.exp([np.where(np.isfinite(estimate), np.abs(estimate), np.nan), least, most])),
        factor,
        kind,
        quantity="factor between measured and predicted",
        catches=lambda error: f"a {name} wrong by × {error:.2g}",
    )


def checks(evidence: Evidence) -> Iterator[Check]:
    predicted, layout = predicted_distance(evidence), evidence.layout
    seen = distance(evidence, layout.proportions)
    what = "the largest Kolmogorov distance of a proportion from its normal limit"
    of_cells = predicted / np.sqrt(evidence.sizes.max(1))
    law, control = (
        _factor("distance from normal", what, seen, guess, DISTANCE_FACTOR, "limit")
        for guess in (predicted, of_cells)
    )
    yield law.allowing(allowances.labels(5))
    yield control.as_control("at the rate of the cells")

    reached = Band(*np.array([[crossing(evidence, end, WITHIN)] for end in shortfall(evidence)]))
    what = "the size from which plug-in intervals for the blocks cover within 0.01"
    size = crossing(evidence, predicted_shortfall(evidence), WITHIN)
    yield _factor("size for coverage", what, reached, size, SIZE_FACTOR, "fact")
    wrong = np.log(evidence.predicted_mislabelled + 1e-300)
    recovered = crossing(evidence, wrong, math.log(RECOVERED))
    if 0 < SIZE_FACTOR * size < recovered < math.inf:
        check = _factor("size for coverage", what, reached, recovered, SIZE_FACTOR, "fact")
        yield check.as_control("exact recovery is needed")


def finding(evidence: Evidence) -> str:
    seen, predicted = (
        crossing(evidence, values, WITHIN)
        for values in (shortfall(evidence).estimate, predicted_shortfall(evidence))
    )
    last = distance(evidence, evidence.layout.proportions).estimate[-1]
    n, d = evidence.sizes.T
    text = (
        f"At {n[-1]} × {d[-1]} the proportions are {last:.3f} from normal, where a rate of 1/√n "
        f"predicts {predicted_distance(evidence)[-1]:.3f}."
    )
    if 0 < seen * predicted < math.inf:
        first, second = (f"{at:.0f} × {np.interp(at, n, d):.0f}" for at in (seen, predicted))
        text += f" Coverage is within 0.01 from {first}; the prediction was {second}."
    return text


PAGE = Page(
    "The speed of the normal limit",
    (
        Statement(
            "beyond-speed",
            "The law is normal at the rate 1/√n, and intervals cover before the labels are sure",
            r"""The proportions are the last to become normal, because each is a binomial count.
            By Esseen's expansion the Kolmogorov distance of one with mean $p$ is about
            $$\frac{3+|1-2p|}{15.04\sqrt{np(1-p)}},$$ which falls with $n$ and not with $nd$.
            Plug-in intervals for $\alpha$ fall short by the information that doubtful labels
            lose. If a share $e$ of the rows is wrong, mostly between groups $k$ and $k'$, a block's
            variance is too small on average by the share $$v=0.79\,e\,\frac{2dC+m-1}{gm}
            \left(\frac{1}{\pi_k}+\frac{1}{\pi_{k'}}\right),$$ plus the like for the columns, and
            coverage is $2\Phi(1.96/\sqrt{1+v})-1$. That is within 0.01 of 0.95 once about 1% of the
            labels are wrong, well before all are right.""",
            """The variational estimator, on a path that passes that size. The size is read between
            those of the path, from the coverage and from the two ends of its interval. Both
            predictions are of first order, so they are held to factors of 2 and 1.5. The controls
            claim the rate of the cells, and the size at which every label is right.""",
            checks,
            IN_PAPER + KEEPS_H4 + WITH_GROUPS + with_estimators("variational"),
            on_request=True,
            finding=finding,
        ),
    ),
)

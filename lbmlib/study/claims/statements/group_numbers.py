"""Outside the paper: whether ICL chooses the true numbers of groups, and from what size."""

import math
from collections.abc import Iterator
from dataclasses import replace
from itertools import combinations, compress, product

import numpy as np

from lbmlib.arrays import Array, one_hot
from lbmlib.families import Family
from lbmlib.model.parameters import Parameters
from lbmlib.model.size import Obstacles
from lbmlib.study.claims import allowances
from lbmlib.study.claims.statement import (
    ON_A_PATH,
    Check,
    Need,
    Page,
    Statement,
    vanishes,
    with_estimators,
)
from lbmlib.study.config.design import Design
from lbmlib.study.evidence import Evidence

CLEAR = 2.0  # standard deviations of a lead: it has the other sign 2% of the time
FEW_WRONG = 0.005  # a share of the labels
EARLY = 0.15  # the most that the truth may be chosen before the threshold


def _merges(groups: int) -> list[Array]:
    """The new group of each old one: when none merge, when two do, and when all do."""
    old = np.arange(groups)
    pairs = [np.where(old == second, first, old) for first, second in combinations(old, 2)]
    return [np.unique(new, return_inverse=True)[1] for new in (old, *pairs, 0 * old)]


def _lead(
    family: Family, theta: Parameters, rows: Array, columns: Array, n: float, d: float, labels: bool
) -> float:
    """The mean of ICL(truth) - ICL(merged), over its standard deviation.

    The truth gains KL(alpha_kl, alpha of the merged block) on each cell. On each row it pays
    log(pi of the merged group / pi_k) for the finer label, if `labels`; likewise on each column.
    """
    pi, rho = theta.pi, theta.rho
    to_rows, to_columns = one_hot(rows, rows.max() + 1), one_hot(columns, columns.max() + 1)
    weights = np.outer(pi, rho)
    pooled = to_rows @ (weights * family.mean(theta.alpha)) @ to_columns.T
    merged = family.natural(pooled / (to_rows @ weights @ to_columns.T))
    merged_alpha = merged[rows][:, columns]
    gain = family.kl(theta.alpha, merged_alpha)
    row_price = labels * np.log((to_rows @ pi)[rows] / pi)
    column_price = labels * np.log((to_columns @ rho)[columns] / rho)
    # Each parameter pays half the log of its sample size, and gains 1/2 by being fitted.
    extra = np.subtract([*theta.groups, gain.size], [*merged.shape, merged.size])
    penalty = extra @ (np.log([n, d, n * d]) - 1) / 2
    mean = n * d * pi @ gain @ rho - n * pi @ row_price - d * rho @ column_price - penalty

    cells = n * d * pi @ ((theta.alpha - merged_alpha) ** 2 * family.variance(theta.alpha)) @ rho
    of_rows = n * np.cov(d * gain @ rho - row_price, aweights=pi, ddof=0)
    of_columns = d * np.cov(n * pi @ gain - column_price, aweights=rho, ddof=0)
    return float(mean / math.sqrt(cells + of_rows + of_columns))


def predicted_lead(
    family: Family, theta: Parameters, n: float, d: float, labels: bool = True
) -> float:
    """In standard deviations, the truth's lead in ICL over the best merge of its groups."""
    g, m = theta.groups
    leads = [
        _lead(family, theta, rows, columns, n, d, labels)
        for rows, columns in product(_merges(g), _merges(m))
        if rows.max() + columns.max() + 2 < g + m
    ]
    return min(leads, default=math.inf)


def leads(evidence: Evidence, labels: bool = True) -> Array:
    pairs = zip(evidence.thetas, evidence.design.sizes, strict=True)
    return np.array([predicted_lead(evidence.family, at, *size, labels) for at, size in pairs])


def choices(evidence: Evidence) -> dict[str, Array]:
    """Whether ICL chose the truth, more groups on some side, or fewer: (size, replicate)."""
    g, m = evidence.design.groups
    rows, columns = (evidence.along(f"{side}_groups", "variational") for side in ("row", "column"))
    right, more = (rows == g) & (columns == m), (rows > g) | (columns > m)
    return {"the true numbers": right, "too few": ~right & ~more, "too many": more}


def _seldom(name: str, event: str, seen: list[Array]) -> Check:
    check = vanishes(name, "", seen, 0, allowance=allowances.nothing)
    return replace(
        check,
        meaning=f"The probability that ICL chooses {event}. It is near 0.",
        quantity="probability of that choice",
        catches=lambda share: f"ICL choosing {event.partition(',')[0]} in {share:.0%} of tables",
    )


def checks(evidence: Evidence) -> Iterator[Check]:
    chosen, lead = choices(evidence), leads(evidence)
    right = chosen["the true numbers"]

    def pooled(name: str, event: str, events: Array, sizes: Array) -> Iterator[Check]:
        """Over those of the path's sizes, if there are any."""
        if seen := list(compress(evidence.cut(events), sizes)):
            yield replace(_seldom(name, event, [np.concatenate(seen)]), kind="fact")

    def too_small(size: Obstacles) -> float:
        """While labels are in doubt, a rival gains by moving some, and the lead is less."""
        at = predicted_lead(evidence.family, evidence.thetas[-1], size.n, size.d)
        return 0 if at > 2 * CLEAR and max(size.shares_wrong) < FEW_WRONG else math.inf

    yield _seldom("true numbers", "other numbers", evidence.cut(~right)).allowing(too_small)
    everywhere, early = np.full(lead.size, True), lead < -CLEAR
    yield from pooled(
        "not too many", "too many groups, at any size", chosen["too many"], everywhere
    )
    event = "the true numbers before the threshold"
    for check in pooled("not before the threshold", event, right, early):
        yield replace(check, tolerance=EARLY)
    event = "other numbers where only the price of the labels is against the truth"
    for check in pooled("true numbers", event, ~right, early & (leads(evidence, False) > CLEAR)):
        yield check.as_control("labels cost nothing")


def finding(evidence: Evidence) -> str:
    chosen = choices(evidence)
    right = chosen["the true numbers"].sum(1) / evidence.counts
    too_many = chosen["too many"].sum() / evidence.counts.sum()
    ends = [
        f"{right[at]:.0%} of tables at {evidence.sizes[at, 0]} × {evidence.sizes[at, 1]}"
        for at in sorted({0, len(right) - 1})
    ]
    return f"ICL chooses the true numbers in {' and '.join(ends)}, and too many in {too_many:.1%}."


def _has_papers_model(design: Design) -> bool:
    return replace(design, fit_groups=None).is_in_paper


PAGE = Page(
    "Choosing the numbers of groups",
    (
        Statement(
            "beyond-icl",
            "ICL chooses the true numbers of groups",
            r"""The probability that ICL chooses the true $(g,m)$ tends to 1, and it errs by
            choosing too few. Merging row groups $k$ and $k'$ loses $nd\,J$ in log-likelihood, with
            $$J=\sum_l\rho_l\left(\pi_kKL(\alpha_{kl},\bar\alpha_l)+\pi_{k'}KL(\alpha_{k'l},
            \bar\alpha_l)\right),$$ where $\bar\alpha$ has the merged means. It saves the price of
            telling those rows apart, $n(\pi_k+\pi_{k'})H$, where $H$ is the entropy of the split,
            and a penalty of order $\log nd$. So ICL cannot part them before
            $dJ=(\pi_k+\pi_{k'})H$, however many rows there are. Halving a true group by its noise
            gains $0.32$ a row and costs $\log 2$, so too many groups do not pay.""",
            """The truth's lead over each merge, of two groups or of all, on either side or both,
            gets a mean and a variance from these terms. A size is before the threshold when the
            least lead is two standard deviations below 0. A rival with fewer groups can also move
            its doubtful rows, so ICL needs somewhat more than that threshold. The control leaves
            out the price of the labels, as BIC would.""",
            checks,
            (
                Need(lambda design: design.fit_groups == "icl", "it needs `fit_groups: icl`"),
                Need(_has_papers_model, "it needs the paper's model, apart from `fit_groups`"),
                *ON_A_PATH,
                *with_estimators("variational"),
            ),
            finding=finding,
        ),
    ),
)

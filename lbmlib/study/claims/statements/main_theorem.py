"""Theorem 5.1 and its corollaries: the observed likelihood ratio against the complete one."""

import math
from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from lbmlib.arrays import Array, labellings, log_sum_exp
from lbmlib.model.mirrors import MOST_SYMMETRIES
from lbmlib.model.symmetry import count_symmetries
from lbmlib.study.claims import allowances
from lbmlib.study.claims.probes.likelihood import KINDS
from lbmlib.study.claims.statement import (
    IN_PAPER,
    KEEPS_H4,
    ON_A_PATH,
    PAPERS_MODEL,
    PRECISE,
    WITH_GROUPS,
    Check,
    Need,
    Page,
    Statement,
    vanishes,
    with_symmetries,
)
from lbmlib.study.evidence import Evidence
from lbmlib.study.verdicts import CONTRADICTED

GRAPHS = 200
WITHIN, BETWEEN = 0.95, 0.05
NOTICEABLE = 0.05  # an error of either side
CAN_BE_PROBED = WITH_GROUPS + with_symmetries(MOST_SYMMETRIES) + PRECISE


def equivalents(evidence: Evidence, kind: str, form: str = "max") -> Array:
    """What stands for log p(x; theta) - log p_c(theta*): the `max`, `sum` or `no factor` form."""
    if form == "sum":
        return evidence.probed(f"{kind}_complete_sum")
    symmetries = evidence.probed(f"{kind}_symmetries") if form == "max" else 1
    return evidence.probed(f"{kind}_complete_max") + np.log(symmetries)


def sides(evidence: Evidence, kind: str, form: str = "max") -> tuple[Array, Array]:
    """The logs of the theorem's two sides."""
    left = evidence.probed(f"{kind}_observed") - evidence.probed("truth_observed")
    denominators = {
        "max": np.log(evidence.probed("truth_symmetries")),
        "sum": evidence.probed("truth_complete_sum"),
        "no factor": 0,
    }
    return left, equivalents(evidence, kind, form) - denominators[form]


def relative_error(log_left: Array, log_right: Array) -> Array:
    """|left - right| / (1 + right): small just when left = right (1 + small) + small."""
    scale = np.logaddexp(0, log_right)
    return np.abs(np.exp(np.minimum(log_left - scale, 50)) - np.exp(log_right - scale))


def _agreement(evidence: Evidence, name: str, form: str, kinds: tuple[str, ...] = KINDS) -> Check:
    worst = np.max([relative_error(*sides(evidence, kind, form)) for kind in kinds], 0)
    what = "the worst |left − right| / (1 + right) that the search over θ finds"
    check = vanishes(name, what, worst, NOTICEABLE, allowance=allowances.doubtful_labels)
    return check if form == "sum" else check.allowing(allowances.mirror)


def as_expected(evidence: Evidence, check: Check) -> Check:
    """The max form fails at a symmetric truth."""
    return replace(check, expected=CONTRADICTED) if evidence.symmetries > 1 else check


def main_result(evidence: Evidence) -> Iterator[Check]:
    stated = _agreement(evidence, "max form", "max")
    if evidence.leaves_theory:
        yield stated.as_control("H4 broken")
        return
    yield as_expected(evidence, stated)
    ratio = evidence.probed("truth_observed")
    what = "|log p(x; θ*) − log p_c(θ*) − log #Sym(θ*)|"
    excess = ratio - np.log(evidence.probed("truth_symmetries"))
    yield vanishes("#Sym factor", what, excess, 0.1).allowing(allowances.mirror)
    what = "|log p(x; θ) − log #Sym(θ) − log max p_c(θ′)|, on a matrix from a symmetric θ,"
    excess = evidence.probed("twin_observed") - equivalents(evidence, "twin")
    yield vanishes("#Sym factor at a symmetric θ", what, excess, 0.1)
    yield replace(_agreement(evidence, "sum form", "sum"), role="corrected")
    if evidence.symmetries > 1:
        what = "|log p(x; θ*) − log p_c(θ*)|"
        yield vanishes("likelihood at θ*", what, ratio, 0.1).as_control("no #Sym factor")


def without_symmetry(evidence: Evidence) -> Iterator[Check]:
    kinds = tuple(kind for kind in KINDS if "symmetric" not in kind)
    yield _agreement(evidence, "no factor needed", "no factor", kinds)


def drifting(evidence: Evidence) -> Iterator[Check]:
    check = _agreement(evidence, "max form", "max")
    if evidence.leaves_theory:
        yield check.as_control("separation shrinks too fast")
    else:
        yield as_expected(evidence, check)


def affiliation_graphs(seed: int) -> Iterator[tuple[str, list[str], Check]]:
    rng = np.random.default_rng(seed)
    for groups, sizes in (2, (8, 12)), (3, (6, 9)):
        ratios = np.array([_graph_log_ratios(groups, n, rng) for n in sizes])
        what = "|log p(x) − log p(x, z*){}|"
        with_factor = ratios - math.lgamma(groups + 1)
        problem = f"graph-{groups}-groups", [f"{n} nodes" for n in sizes]
        yield *problem, vanishes("factor g!", what.format(" − log g!"), with_factor, 0.1)
        control = vanishes("likelihood", what.format(""), ratios, 0.1)
        yield *problem, control.as_control("no #Sym factor")


def _graph_log_ratios(groups: int, n: int, rng: np.random.Generator) -> Array:
    """log p(x) - log p(x, z*) for directed graphs without loops, summed over every labelling."""
    every, (first, second) = labellings(np.arange(groups**n), n, groups), np.nonzero(1 - np.eye(n))
    chances = np.where(every[:, first] == every[:, second], WITHIN, BETWEEN)
    true = rng.integers(len(every), size=GRAPHS)
    edges = rng.random(chances[true].shape) < chances[true]
    complete = edges @ np.log(chances).T + ~edges @ np.log1p(-chances).T
    return log_sum_exp(complete, 1) - complete[np.arange(GRAPHS), true]


PROBED = r"""For each matrix the likelihood is computed at $\theta^*$, and where
    the two sides are most likely to differ: at the complete-data estimate (local); at the $\theta$
    that most favours the likeliest wrong label (doubting); at the estimate made symmetric under
    the nearest mirror, and a hair away from that; at a local $\theta$ with its groups permuted;
    and with $\alpha$ shrunk by a quarter (far). The worst error is kept."""
ASYMMETRIC = Need(
    lambda design: count_symmetries(design.theta()) == 1, "it needs a truth that is not symmetric"
)
DRIFTING = Need(lambda design: design.drifts, "it needs a parameter that is a formula in n or d")

PAGE = Page(
    "The main theorem",
    (
        Statement(
            "thm-5.1",
            "The observed likelihood ratio behaves like the complete one",
            r"""Write $p_c(\theta)=p(x,z^*,w^*;\theta)$. Under H1 to H4, uniformly in $\theta$,
            $$\frac{p(x;\theta)}{p(x;\theta^*)}=\frac{\#\mathrm{Sym}(\theta)}{\#\mathrm{Sym}
            (\theta^*)}\max_{\theta'\sim\theta}\frac{p_c(\theta')}{p_c(\theta^*)}(1+o_P(1))
            +o_P(1).$$""",
            PROBED
            + r""" At an asymmetric $\theta^*$ both sides vanish wherever $\theta$ is symmetric,
            so the theorem holds there with any $\#\mathrm{Sym}(\theta)$. That factor is tested
            on a second matrix, from a symmetric $2\times 2$ parameter of the same family.""",
            main_result,
            IN_PAPER + CAN_BE_PROBED,
            "likelihood",
            restated=True,
            remark=r"""This max form is not uniform when $\theta^*$ is symmetric. The left side
            is continuous in $\theta$, but $\#\mathrm{Sym}(\theta)$ drops to 1 off the symmetric
            set. Within a standard error of $\theta^*$, the mirror images of $\theta$ are as close
            to $\theta^*$ as $\theta$ is, so several terms are of one order and the largest is not
            their sum. What holds at, near and far from symmetry is the sum form,
            $$\frac{p(x;\theta)}{p(x;\theta^*)}=\frac{\sum_{s,t}p_c(\theta^{s,t})}
            {\sum_{s,t}p_c(\theta^{*s,t})}(1+o_P(1))+o_P(1).$$ Symmetric parameters have measure
            zero. At any other $\theta^*$ the two forms agree, though only once its nearest mirror
            image is many standard errors away. The paper's point that the $\#\mathrm{Sym}$ factor
            is needed stands.""",
        ),
        Statement(
            "cor-5.2",
            "Without symmetry there is no factor",
            r"""If no parameter is symmetric then, uniformly in $\theta$,
            $$\frac{p(x;\theta)}{p(x;\theta^*)}=\max_{\theta'\sim\theta}\frac{p_c(\theta')}
            {p_c(\theta^*)}(1+o_P(1))+o_P(1).$$""",
            r"As for Theorem 5.1, at asymmetric $\theta^*$ and without the symmetric $\theta$.",
            without_symmetry,
            IN_PAPER + CAN_BE_PROBED + KEEPS_H4 + (ASYMMETRIC,),
            "likelihood",
            restated=True,
        ),
        Statement(
            "rem-5.3",
            "The stochastic block model needs the factor too",
            r"""In the affiliation model, with equal proportions and two edge probabilities, every
            permutation is a symmetry, so $p(x;\theta)=g!\,p(x,z^*;\theta)(1+o_P(1))$.""",
            "200 directed graphs with edge probabilities 0.95 within groups and 0.05 between, "
            "summed over every labelling: 8 and 12 nodes in two groups, 6 and 9 nodes in three.",
            applies=(Need(lambda design: False, "it is about graphs, and is tested on its own"),),
            restated=True,
            standalone=affiliation_graphs,
        ),
        Statement(
            "cor-5.12",
            "The parameters may drift with n and d",
            r"""Theorem 5.1 still holds when $c$, $\delta(\alpha^*)$, $g$ and $m$ change slowly
            enough with $n$ and $d$. The paper's rate condition is illegible in our copy. In its
            place stands the condition for recovering every label, $dC>\log n$, where $C$ is the
            Chernoff exponent: a separation that shrinks as $n^{-\gamma}$ meets it, on $n=d$,
            when $\gamma<1/2$.""",
            r"As for Theorem 5.1, with $\theta^*$ written as formulas in $n$ and $d$.",
            drifting,
            PAPERS_MODEL + ON_A_PATH + (DRIFTING,) + CAN_BE_PROBED,
            "likelihood",
            restated=True,
            stand_in="The condition for recovering every label stands in for the paper's.",
        ),
    ),
)

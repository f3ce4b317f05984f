"""The share of the likelihood in far, near and equivalent labellings."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from lbmlib.arrays import Array
from lbmlib.study.claims import allowances
from lbmlib.study.claims.probes.likelihood import KINDS
from lbmlib.study.claims.statement import IN_PAPER, KEEPS_H4, Check, Page, Statement, vanishes
from lbmlib.study.claims.statements.main_theorem import (
    CAN_BE_PROBED,
    NOTICEABLE,
    as_expected,
    equivalents,
    relative_error,
)
from lbmlib.study.evidence import Evidence

HUGE = 50  # a log past which a ratio need not be told from infinity


def contribution(evidence: Evidence, where: str) -> Iterator[Check]:
    probed = evidence.probed
    masses = [
        probed(f"{kind}_{where}_share") * np.exp(np.minimum(probed(f"{kind}_observed"), HUGE))
        for kind in ("truth", "local")
    ]
    largest = np.max([*masses, np.exp(np.minimum(probed(f"{where}_peak"), HUGE))], 0)
    what = f"the likelihood of the {where} labellings, over p_c(θ*),"
    yield vanishes(f"{where} labellings", what, largest, 0.1, allowance=allowances.doubtful_labels)


def equivalent_labellings(evidence: Evidence) -> Iterator[Check]:
    stated, multiplicative, corrected = [], [], []
    for kind in ("truth", *KINDS):
        left, right = (equivalents(evidence, kind, form) for form in ("sum", "max"))
        stated.append(relative_error(left, right))
        multiplicative.append(np.abs(left - right))
        corrected.append(relative_error(evidence.probed(f"{kind}_observed"), left))

    def check(name: str, what: str, errors: list[Array], allowance: allowances.Allowance) -> Check:
        return vanishes(name, what, np.max(errors, 0), NOTICEABLE, allowance=allowance)

    allowance = allowances.summed(allowances.enough_cells, allowances.mirror)
    what = "the worst |left − right| / (1 + right)"
    yield as_expected(evidence, check("max form", what, stated, allowance))
    what = "the worst error of the equivalent labellings' sum as the whole likelihood"
    yield replace(check("sum form", what, corrected, allowances.doubtful_labels), role="corrected")
    what = "the worst |log left − log right|"
    yield check("max form", what, multiplicative, allowances.nothing).as_control("no + o_P(1)")


DRAWN = r"""A labelling is far when more than a share $c/4$ of its rows or of its columns is wrong
    under the best permutation. Fifty are drawn from each matrix's exact posterior, at $\theta^*$
    and at the complete-data estimate. The likeliest one with only rows wrong, and the likeliest
    with only columns wrong, are each also taken at their best $\theta$. The largest is kept."""
NEEDS = IN_PAPER + KEEPS_H4 + CAN_BE_PROBED

PAGE = Page(
    "Where the likelihood's mass is",
    (
        Statement(
            "prop-5.6",
            "Far labellings contribute nothing",
            r"""Uniformly in $\theta$, $$\sum_{(z,w)\text{ far}}p(x,z,w;\theta)=
            o_P(p_c(\theta^*)).$$ The paper lets the radius shrink slowly; together with
            Proposition 5.8 any radius gives the same result.""",
            DRAWN,
            lambda evidence: contribution(evidence, "far"),
            NEEDS,
            "likelihood",
            restated=True,
        ),
        Statement(
            "prop-5.8",
            "Near labellings contribute nothing",
            r"""Uniformly in $\theta$, over the labellings within $c/4$ of the truth that are not
            equivalent to it,
            $$\sum_{(z,w)\text{ near}}p(x,z,w;\theta)=o_P(p_c(\theta^*)).$$""",
            DRAWN,
            lambda evidence: contribution(evidence, "near"),
            NEEDS,
            "likelihood",
            restated=True,
        ),
        Statement(
            "prop-5.9",
            "Equivalent labellings give the complete likelihood",
            r"""Uniformly in $\theta$, $$\sum_{(z,w)\sim(z^*,w^*)}\frac{p(x,z,w;\theta)}
            {p_c(\theta^*)}=\#\mathrm{Sym}(\theta)\max_{\theta'\sim\theta}\frac{p_c(\theta')}
            {p_c(\theta^*)}(1+o_P(1))+o_P(1).$$""",
            r"""The sum over all $g!\,m!$ permutations is exact, at the parameters used for
            Theorem 5.1. Past six groups a side it is over those that give the nearest images. The
            last term is needed: without it the statement is false at every $\theta^*$, since a
            hair away from a symmetric $\theta$ the left side is a multiple of the right. That form
            is the control.""",
            equivalent_labellings,
            NEEDS,
            "likelihood",
            restated=True,
            remark=r"""The proof takes every other $\theta'\sim\theta$ to be far from $\theta^*$
            whenever $\theta$ is close to it. That is true unless $\theta^*$ is symmetric. The
            left side is exactly $\sum_{s,t}p_c(\theta^{s,t})/p_c(\theta^*)$; kept as a sum, it
            accounts for the whole likelihood at every $\theta^*$.""",
        ),
    ),
)

"""The share of the likelihood in far, near and equivalent labellings."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from lbmlib.study.claims.probes.likelihood import KINDS
from lbmlib.study.claims.statement import Check, Page, Statement, vanishes, with_groups
from lbmlib.study.claims.statements.main_theorem import relative_error
from lbmlib.study.evidence import Evidence
from lbmlib.study.verdicts import CONTRADICTED


def contribution(evidence: Evidence, where: str) -> Iterator[Check]:
    probed = evidence.probed
    masses = [
        probed(f"{kind}_{where}_share") * np.exp(np.minimum(probed(f"{kind}_observed"), 50))
        for kind in ("truth", "local")
    ]
    what = f"the likelihood of the {where} labellings, over p_c(θ*),"
    if not evidence.leaves_theory:
        yield vanishes(f"{where} labellings", what, np.max(masses, 0), 0.1)


def equivalent_labellings(evidence: Evidence) -> Iterator[Check]:
    if evidence.leaves_theory:
        return
    probed = evidence.probed
    stated, corrected = [], []
    for kind in ("truth", *KINDS):
        equivalent = probed(f"{kind}_complete_sum")
        largest = probed(f"{kind}_complete_max") + np.log(probed(f"{kind}_symmetries"))
        stated.append(relative_error(equivalent, largest))
        corrected.append(relative_error(probed(f"{kind}_observed"), equivalent))
    check = vanishes("max form", "the worst |left − right| / (1 + right)", np.max(stated, 0), 0.05)
    yield replace(check, expected=CONTRADICTED) if evidence.symmetries > 1 else check
    what = "the worst error of the equivalent labellings' sum as the whole likelihood"
    yield replace(vanishes("sum form", what, np.max(corrected, 0), 0.05), role="corrected")


DRAWN = r"""Fifty labellings are drawn from each matrix's exact posterior, at $\theta^*$ and at a
    local $\theta$. One is far when more than a share $c/4$ of its rows or of its columns is
    wrong under the best permutation."""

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
            with_groups(4),
            "likelihood",
            restated=True,
        ),
        Statement(
            "prop-5.8",
            "Near labellings contribute nothing",
            r"""Over the labellings within $c/4$ of the truth that are not equivalent to it,
            $$\sum_{(z,w)\text{ near}}p(x,z,w;\theta)=o_P(p_c(\theta^*)).$$""",
            DRAWN,
            lambda evidence: contribution(evidence, "near"),
            with_groups(4),
            "likelihood",
            restated=True,
        ),
        Statement(
            "prop-5.9",
            "Equivalent labellings give the complete likelihood",
            r"""Uniformly in $\theta$, $$\sum_{(z,w)\sim(z^*,w^*)}\frac{p(x,z,w;\theta)}
            {p_c(\theta^*)}=\#\mathrm{Sym}(\theta)\max_{\theta'\sim\theta}\frac{p_c(\theta')}
            {p_c(\theta^*)}(1+o_P(1)).$$""",
            r"""The sum over all $g!\,m!$ permutations is exact, at the parameters used for
            Theorem 5.1. Errors are relative to 1 plus the right side, as they are there.""",
            equivalent_labellings,
            with_groups(4),
            "likelihood",
            restated=True,
            remark=r"""The proof takes every other $\theta'\sim\theta$ to be far from $\theta^*$
            whenever $\theta$ is close to it. That is true unless $\theta^*$ is symmetric. The
            left side is exactly $\sum_{s,t}p_c(\theta^{s,t})/p_c(\theta^*)$; kept as a sum, it
            accounts for the whole likelihood at every $\theta^*$.""",
        ),
    ),
)

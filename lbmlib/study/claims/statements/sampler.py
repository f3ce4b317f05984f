"""Outside the paper: the sampler's intervals, at sizes where asymptotic ones are not promised."""

from collections.abc import Iterator

import numpy as np

from lbmlib.arrays import Array
from lbmlib.inference.uncertainty.intervals import LEVEL
from lbmlib.study import verdicts
from lbmlib.study.claims.statement import ONE_THETA, PAPERS_MODEL, Check, Need, Page, Statement
from lbmlib.study.claims.statements.beyond import SHORTFALL, is_promised
from lbmlib.study.evidence import Evidence

WITH_SAMPLER = Need(lambda design: design.sampler_replicates > 0, "it needs `sampler_replicates`")


def _pooled(evidence: Evidence, name: str, sizes: Array) -> Array:
    """The shares of blocks covered, in the tables of those sizes that the sampler was run on."""
    was_sampled = ~np.isnan(evidence.along("sampler_covered", "variational"))
    return evidence.along(name, "variational")[was_sampled & sizes[:, None]]


def checks(evidence: Evidence) -> Iterator[Check]:
    uncertain = ~np.array([is_promised(found) for found in evidence.obstacles])
    covered = _pooled(evidence, "sampler_covered", uncertain | ~uncertain.any())
    yield Check(
        "the sampler's intervals",
        "0.95 minus the coverage of the sampler's 95% intervals for the block means. It is near 0 "
        "or below if they hold.",
        verdicts.shortfall([covered], LEVEL),
        SHORTFALL,
        "fact",
        quantity="0.95 − coverage",
        replicates=covered.size,
        catches=lambda error: f"a coverage of {LEVEL - error:.3f}",
    )


def finding(evidence: Evidence) -> str:
    smallest = np.arange(len(evidence.sizes)) == 0
    sampler, robust = (
        _pooled(evidence, name, smallest).mean() for name in ("sampler_covered", "blocks_covered")
    )
    n, d = evidence.sizes[0]
    return f"At {n} × {d} they cover {sampler:.2f}, and asymptotic ones {robust:.2f}."


PAGE = Page(
    "The sampler's intervals",
    (
        Statement(
            "beyond-sampler",
            "A Gibbs sampler's intervals hold while both sides are uncertain",
            r"""A sampler over $(z,w,\pi,\rho,\alpha)$ carries the uncertainty that rows and columns
            share, which Louis's identity leaves out. Its equal-tailed 95% intervals for the block
            means have a mean coverage of 0.92 or more, over the sizes at which label-corrected
            intervals are promised nothing (or over all, if there are none such).""",
            """The sampler runs on a few of the tables of each size, in shorter chains than a user's
            table gets. The sizes are pooled, so this says nothing of any one of them: the phase
            diagram shows each.""",
            checks,
            (WITH_SAMPLER, *PAPERS_MODEL, *ONE_THETA),
            on_request=True,
            finding=finding,
        ),
    ),
)

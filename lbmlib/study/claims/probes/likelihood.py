"""The observed likelihood against the complete one, at the parameters where they may differ most.

Every likelihood is a log, less that of p_c(theta*) = p(x, z*, w*; theta*).
"""

from functools import lru_cache
from typing import NamedTuple

import numpy as np

from lbmlib.arrays import Array, finite_log, log_sum_exp
from lbmlib.inference import steps
from lbmlib.inference.cells import Cells
from lbmlib.inference.likelihood.posterior import Labellings
from lbmlib.model.labels import align_each
from lbmlib.model.mirrors import Mirrors
from lbmlib.model.parameters import Parameters
from lbmlib.model.simulation import Sample, simulate
from lbmlib.study.claims.probes.complete import Complete, Tally
from lbmlib.study.config.design import Design

KINDS = ("local", "doubting", "permuted", "symmetric", "nearly_symmetric", "far")
PARTICLES = 128
PARTICLES_PER_SYMMETRY = 16  # the posterior has a peak for each
NUDGE = 1e-6  # of the way to the estimate: breaks a symmetry, and changes no likelihood
LOST = 0.01  # nats under an exact lower bound, past which the filter has dropped the true labels
DRAWS = 50  # of (z, w) from the posterior
MEAN_FIELD_STEPS = 5


class Likelihoods(NamedTuple):
    """At one theta."""

    observed: float  # p(x; theta)
    complete_max: float  # the largest p_c(theta^{s,t})
    complete_sum: float  # their sum
    symmetries: int  # #Sym(theta)


def measure(design: Design, sample: Sample, rng: np.random.Generator) -> dict[str, float]:
    """The `Likelihoods` at the truth and at each kind of theta, and where their mass lies."""
    truth, mirrors, twin, twin_mirrors = _setting(design.to_json())
    complete = Complete(sample, design.family, truth)
    radius = truth.smallest_proportion / 4
    near = complete.likeliest_rivals(share=0)
    found = {
        "near_peak": max(map(complete.peak, near)),
        "far_peak": max(map(complete.peak, complete.likeliest_rivals(share=radius))),
        "truth_elbo": mean_field_bound(complete.cells, truth, complete.columns) - complete.origin,
    }
    thetas = {"truth": truth, **_candidates(complete, near, mirrors, rng)}
    for kind, theta in thetas.items():
        likelihoods, posterior = _likelihoods(complete, theta, mirrors, rng)
        found |= {f"{kind}_{name}": value for name, value in likelihoods._asdict().items()}
        if kind in ("truth", "local"):
            wrong = _shares_wrong(sample, posterior, theta, rng)
            found[f"{kind}_far_share"] = (wrong > radius).mean()
            found[f"{kind}_near_share"] = ((wrong > 0) & (wrong <= radius)).mean()
    n, d = sample.x.shape
    own_matrix = Complete(simulate(design.family, twin, n, d, rng), design.family, twin)
    likelihoods, _ = _likelihoods(own_matrix, twin, twin_mirrors, rng)
    return found | {f"twin_{name}": value for name, value in likelihoods._asdict().items()}


@lru_cache(1)
def _setting(design_text: str) -> tuple[Parameters, Mirrors, Parameters, Mirrors]:
    """The truth, and a symmetric twin in the same family, each with its mirror images."""
    design = Design.from_json(design_text)
    truth = design.theta()
    alpha = np.where(np.eye(2), truth.alpha.max(), truth.alpha.min())
    twin = Parameters([0.5, 0.5], [0.5, 0.5], alpha)
    return truth, Mirrors(design.family, truth), twin, Mirrors(design.family, twin)


def _likelihoods(
    complete: Complete, theta: Parameters, mirrors: Mirrors, rng: np.random.Generator
) -> tuple[Likelihoods, Labellings]:
    """The observed one comes from the particle filter, which does not see the true labels."""
    images = complete.of_images(theta, mirrors.pairs)
    total, symmetries = float(log_sum_exp(images)), int(mirrors.pairs.fix(theta).sum())
    particles = max(PARTICLES, PARTICLES_PER_SYMMETRY * int(mirrors.is_symmetry.sum()))
    for budget in particles, 8 * particles:
        posterior = Labellings.draw(complete.cells, theta, budget, rng)
        observed = posterior.given(theta)[0] - complete.origin
        # p(x; theta) is at least the sum over the images. It matters only where that is not tiny.
        if observed > total - LOST or total < np.log(LOST):
            break
    return Likelihoods(observed, float(images.max()), total, symmetries), posterior


def _candidates(
    complete: Complete, rivals: list[Tally], mirrors: Mirrors, rng: np.random.Generator
) -> dict[str, Parameters]:
    """One theta of each of `KINDS`."""
    truth, estimate = complete.truth, complete.estimate(complete.tally)
    s, t = (np.argsort(side[rng.integers(len(side))]) for side in mirrors.pairs)
    symmetric = _symmetrised(estimate, mirrors, complete.cells.shape)
    return {
        "local": estimate,
        "doubting": complete.most_doubting(rivals),
        "permuted": _between(truth, estimate, 0.5).permuted(s, t),
        "symmetric": symmetric,
        "nearly_symmetric": _between(symmetric, estimate, NUDGE),
        "far": Parameters(truth.pi, truth.rho, 0.75 * truth.alpha + 0.25 * truth.alpha.mean()),
    }


def _between(start: Parameters, end: Parameters, share: float) -> Parameters:
    return start.from_vector((1 - share) * start.vector() + share * end.vector())


def _symmetrised(theta: Parameters, mirrors: Mirrors, size: tuple[int, int]) -> Parameters:
    """The mean of theta's images under Sym(theta*), or else under the nearest mirror's powers."""
    rows, columns = np.nonzero(mirrors.is_symmetry)
    orders = list(theta.layout.order(mirrors.pairs.rows[rows], mirrors.pairs.columns[columns]))
    if len(orders) == 1:
        nearest = theta.layout.order(*mirrors.nearest(*size))
        while (orders[-1][nearest] != orders[0]).any():
            orders.append(orders[-1][nearest])
    return theta.from_vector(theta.vector()[np.array(orders)].mean(0))


def _shares_wrong(
    sample: Sample, posterior: Labellings, theta: Parameters, rng: np.random.Generator
) -> Array:
    """For draws from the posterior, the larger of the shares of wrong rows and wrong columns."""
    _, weights, row_posteriors = posterior.given(theta)
    chosen = rng.choice(weights.size, DRAWS, p=weights / weights.sum())
    uniforms = rng.random((DRAWS, 1, sample.row_labels.size))
    rows = (row_posteriors[chosen].cumsum(1)[:, :-1] < uniforms).sum(1)
    sides = zip(sample[1:], (rows, posterior.labels[chosen]), theta.groups, strict=True)
    shares = [
        align_each(np.broadcast_to(true, drawn.shape), drawn, groups)[1] / true.size
        for true, drawn, groups in sides
    ]
    return np.maximum(*shares)


def mean_field_bound(cells: Cells, theta: Parameters, columns: Array) -> float:
    """The ELBO at theta, ascending from the true column labels."""
    terms = cells.scoring.coefficients(theta.alpha)
    log_pi, log_rho = finite_log(theta.pi), finite_log(theta.rho)
    for _ in range(MEAN_FIELD_STEPS):
        rows, _ = steps.posterior(steps.row_scores(terms, log_pi, cells.sums(columns)))
        scores = steps.row_scores(terms.swapaxes(0, 1), log_rho, cells.T.sums(rows))
        columns, column_terms = steps.posterior(scores)
    row_terms = rows.sum(1) @ log_pi + steps.entropy(rows)
    return float(cells.log_base + column_terms + row_terms)

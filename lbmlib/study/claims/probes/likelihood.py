"""The observed likelihood against the complete one, at parameters near and far from the truth."""

from functools import cache
from typing import Any

import numpy as np

from lbmlib.arrays import Array, log_sum_exp, one_hot
from lbmlib.families import Family
from lbmlib.inference import steps
from lbmlib.inference.cells import Cells
from lbmlib.inference.likelihood.posterior import Labellings
from lbmlib.inference.uncertainty.covariance import theoretical_covariance
from lbmlib.model.parameters import Parameters
from lbmlib.model.simulation import Sample
from lbmlib.model.symmetry import TOLERANCE, permutation_pairs
from lbmlib.study.config.design import Design

KINDS = ("local", "permuted", "symmetric", "far")
PARTICLES = 128
DRAWS = 50  # of (z, w) from the posterior
MEAN_FIELD_STEPS = 5

_pairs = cache(permutation_pairs)


def measure(design: Design, sample: Sample, rng: np.random.Generator) -> dict[str, float]:
    """Log-likelihoods at the truth and at one random theta of each kind, relative to p_c(truth)."""
    cells, truth = Cells.of(sample.x, design.family), design.theta()
    z, w = one_hot(sample.row_labels, truth.pi.size), one_hot(sample.column_labels, truth.rho.size)
    totals, (s, t) = steps.block_totals(z, cells.sums(w)), _pairs(*truth.groups)
    found: dict[str, Any] = {}
    origin = 0.0  # log p_c(truth), once the first turn has set it
    for kind, theta in {"truth": truth, **_alternatives(cells, truth, rng)}.items():
        terms = cells.scoring.coefficients(theta.alpha)[s[:, :, None], t[:, None]]
        labels = np.log(theta.pi)[s] @ z.sum(1) + np.log(theta.rho)[t] @ w.sum(1)
        complete = (terms * totals).sum((1, 2, 3)) + labels + cells.log_base
        origin = origin or complete[0]
        [posterior] = Labellings.draw(cells, theta, PARTICLES, 1, rng)
        observed, weights, rows = posterior.given(theta)
        found |= {
            f"{kind}_observed": observed - origin,
            f"{kind}_complete_max": complete.max() - origin,
            f"{kind}_complete_sum": log_sum_exp(complete) - origin,
            f"{kind}_symmetries": _fixes(theta).sum(),
        }
        if kind in ("truth", "local"):
            chosen = rng.choice(weights.size, DRAWS, p=weights)
            drawn = (rows[chosen].cumsum(1)[:, :-1] < rng.random((DRAWS, 1, cells.shape[0]))).sum(1)
            wrong = np.maximum(_wrong_share(z, drawn), _wrong_share(w, posterior.labels[chosen]))
            is_far = wrong > truth.smallest_proportion / 4
            found[f"{kind}_far_share"] = is_far.mean()
            found[f"{kind}_near_share"] = np.mean(~is_far & (wrong > 0))
        if kind == "truth":
            found["truth_elbo"] = _mean_field_bound(cells, theta, w) - origin
    return found


def _wrong_share(true: Array, drawn: Array) -> Array:
    """The share mislabelled in each labelling, under its best permutation."""
    groups, count = true.shape
    confusion, orders = true @ one_hot(drawn, groups).mT, _pairs(groups, 1)[0]
    return 1 - confusion[:, np.arange(groups), orders].sum(2).max(1) / count


def _orbit(theta: Parameters) -> Array:
    """theta^{s,t} as vectors, for every pair of permutations."""
    return theta.vector()[theta.layout.order(*_pairs(*theta.groups))]


def _fixes(theta: Parameters) -> Array:
    return np.all(np.isclose(_orbit(theta), theta.vector(), TOLERANCE, 1e-14), axis=1)


def _alternatives(
    cells: Cells, truth: Parameters, rng: np.random.Generator
) -> dict[str, Parameters]:
    local, other = (_nearby(cells.family, truth, cells.shape, rng) for _ in range(2))
    orbit, group = _orbit(local), _fixes(truth)
    if group.sum() == 1:
        group[-1] = True  # reverses both orders, and is its own inverse
    shrunk = 0.75 * truth.alpha + 0.25 * truth.alpha.mean()
    return {
        "local": local,
        "permuted": other.permuted(*map(rng.permutation, truth.groups)),
        "symmetric": truth.from_vector(orbit[group].mean(0)),
        "far": Parameters(truth.pi, truth.rho, shrunk),
    }


def _nearby(
    family: Family, truth: Parameters, size: tuple[int, int], rng: np.random.Generator
) -> Parameters:
    """A parameter one standard error from the truth, in a random direction."""
    covariance, g, m = theoretical_covariance(family, truth, *size), *truth.groups
    scales = np.sqrt(covariance.diagonal())
    direction = rng.standard_normal(scales.size)
    step = scales * direction / np.linalg.norm(direction)
    step[:g] -= truth.pi * step[:g].sum()
    step[g : g + m] -= truth.rho * step[g : g + m].sum()
    while (vector := truth.vector() + step)[: g + m].min() <= 0 or not family.admits(
        vector[g + m :]
    ).all():
        step /= 2
    return truth.from_vector(vector)


def _mean_field_bound(cells: Cells, theta: Parameters, columns: Array) -> float:
    """The ELBO at theta, ascending from the true column labels."""
    terms = cells.scoring.coefficients(theta.alpha)
    for _ in range(MEAN_FIELD_STEPS):
        rows = steps.posterior(steps.row_scores(terms, np.log(theta.pi), cells.sums(columns)))[0]
        scores = steps.row_scores(terms.swapaxes(0, 1), np.log(theta.rho), cells.T.sums(rows))
        columns, evidence = steps.posterior(scores)
    return float(cells.log_base + evidence + rows.sum(1) @ np.log(theta.pi) + steps.entropy(rows))

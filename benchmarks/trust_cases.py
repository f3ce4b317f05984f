"""The settings of `trust.py`. Each draws its parameters once, and then any number of tables."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from scipy.special import expit

from lbmlib import LatentBlockModel, get_family, read_table
from lbmlib.arrays import Array, one_hot
from lbmlib.inference.regression import density
from lbmlib.inference.regression.layering import grid
from lbmlib.inference.regression.model import Shift
from lbmlib.inference.regression.reporting import group_levels
from lbmlib.model.labels import drawn_labels

Rng = np.random.Generator
DATA = Path(__file__).parents[2] / "shared" / "data"


class Table(NamedTuple):
    x: Array
    labels: tuple[Array, Array]
    truths: dict[str, Array]  # (g, m): for a plain fit, and for the two means of one with effects
    covariates: dict[str, Array] | None = None
    units: Array | None = None  # (d,): what each column was multiplied by, after its draw


class Law(NamedTuple):
    """Cells at predictors u, which have about `information` each."""

    family: Any  # that is fitted
    mean: Callable[[Array], Array]
    draw: Callable[[Rng, Array], Array]  # from the means
    information: float


def counts(level: float, size: float = 1e9, family: Any = "poisson") -> Law:
    def draw(rng: Rng, means: Array) -> Array:
        return rng.poisson(rng.gamma(size, means / size))

    return Law(family, lambda u: level * np.exp(u), draw, 1 / (1 / level + 1 / size))


def levels(u: Array) -> Array:
    odds = np.exp(np.multiply.outer(u, [-1, 0, 1]))
    return odds / odds.sum(-1, keepdims=True)


def choose_level(rng: Rng, chances: Array) -> Array:
    return (rng.random(chances.shape[:-1])[..., None] > chances.cumsum(-1)).sum(-1)


BERNOULLI = Law("bernoulli", expit, lambda rng, p: rng.random(p.shape) < p, 0.2)
GAUSSIAN = Law("gaussian", lambda u: u, lambda rng, mean: rng.normal(mean), 1)
GAMMA = Law("gamma", np.exp, lambda rng, mean: rng.gamma(2, mean / 2), 2)
CATEGORICAL = Law("categorical", levels, choose_level, 0.5)
NEGATIVE_BINOMIAL = counts(5, 2, get_family("negative_binomial", successes="estimate"))
LINKED = [BERNOULLI, counts(3), GAUSSIAN, GAMMA, NEGATIVE_BINOMIAL]
RIGHT = [*LINKED, CATEGORICAL, counts(0.7)]
RARE = [counts(0.08), BERNOULLI._replace(mean=lambda u: expit(u - 2.5), information=0.08)]
OVER_DISPERSED = [
    counts(3, 3),
    counts(8, 2),
    counts(5, 0.7),
    Law(
        "binomial",
        lambda u: 10 * expit(u),
        lambda rng, mean: rng.binomial(10, rng.beta(mean / 2, 5 - mean / 2)),
        0.8,
    ),
]
WRONG = [
    GAUSSIAN._replace(draw=lambda rng, mean: mean + rng.standard_t(3, mean.shape), information=0.4),
    GAMMA._replace(draw=lambda rng, mean: mean * rng.lognormal(-0.4, 0.8**0.5, mean.shape)),
    counts(4)._replace(
        draw=lambda rng, mean: rng.poisson(mean / 0.7) * (rng.random(mean.shape) < 0.7),
        information=1.5,
    ),
    GAMMA._replace(family="gaussian"),
    counts(3)._replace(family="gaussian"),
]


@dataclass(frozen=True)
class Kind:
    laws: list[Law]
    rows: tuple[int, int] = 40, 160
    columns: tuple[int, int] = 40, 100
    is_right: bool = True  # whether the fitted model is the true one
    has_groups: bool = True
    first_share: float = 0.0  # of the first row group, if it is to be small
    missing: float = 0.0
    spread: float = 0.0  # the effects' standard deviation, in those of a cell
    only_first: bool = False  # only the first row group has effects
    in_pattern: bool = False  # a row has an effect in each column group, and columns have none
    with_effects: bool = False  # in the fit
    with_covariate: bool = False
    outliers: float = 0.0  # the share of cells that are wild
    has_units: bool = False


KINDS = {
    "ordinary": Kind(RIGHT),
    "small": Kind(RIGHT, (15, 40), (12, 40)),
    "thin": Kind(RIGHT, (200, 800), (6, 20)),
    "rare group": Kind(RIGHT, first_share=0.05),
    "rare events": Kind(RARE),
    "mostly missing": Kind(RIGHT, (80, 200), (60, 120), missing=0.85),
    "no groups": Kind(RIGHT, has_groups=False),
    "effects": Kind(LINKED, spread=0.7, with_effects=True),
    "covariate": Kind(LINKED, with_covariate=True),
    "over-dispersed": Kind(OVER_DISPERSED, (30, 160), (25, 100), is_right=False),
    "heterogeneous": Kind(LINKED, is_right=False, spread=0.2),
    "one restless group": Kind(
        LINKED, (100, 250), is_right=False, first_share=0.15, spread=0.35, only_first=True
    ),
    "restless patterns": Kind(LINKED, is_right=False, spread=0.25, in_pattern=True),
    "misspecified": Kind(WRONG, (30, 160), (25, 100), is_right=False),
    "outliers": Kind([law._replace(family="auto") for law in LINKED[1:]], outliers=0.01),
    "columns' units": Kind([GAUSSIAN._replace(family="auto")], has_units=True),
}


class Setting(NamedTuple):
    draw: Callable[[Rng], Table]
    family: Any
    with_effects: bool
    is_right: bool


def invented(kind: Kind, law: Law, rng: Rng) -> Setting:
    """The two closest groups have a Chernoff exponent of 1.5 to 30: from hopeless to certain."""
    n, d = (round(np.exp(rng.uniform(*np.log(ends)))) for ends in (kind.rows, kind.columns))
    g, m = rng.integers(2, [5 if n > 60 else 4, 4 if d > 12 else 3]).tolist()
    g, m = (g, m) if kind.has_groups else (1, 1)
    pi, rho = rng.dirichlet([12] * g), rng.dirichlet([12] * m)
    if kind.first_share:
        pi = np.append(kind.first_share, (1 - kind.first_share) * pi[1:] / pi[1:].sum())

    def separation(eta: Array) -> float:
        if kind.with_effects:  # which take up a group's level
            eta = eta - (eta @ rho)[:, None] - pi @ eta + pi @ eta @ rho
        of_rows = d * ((eta[:, None] - eta) ** 2 @ rho)[np.triu_indices(g, 1)]
        of_columns = n * ((eta.T[:, None] - eta.T) ** 2 @ pi)[np.triu_indices(m, 1)]
        closest = min([*of_rows, *of_columns], default=1e6)
        return closest * law.information * (1 - kind.missing) / 8

    eta = max(rng.uniform(-1, 1, (5, g, m)), key=separation)
    eta *= min(np.sqrt(np.exp(rng.uniform(np.log(1.5), np.log(30))) / separation(eta)), 3)
    spread = kind.spread / np.sqrt(max(law.information, 0.5))
    spreads = np.full(g, spread), np.zeros(m)
    spreads[0][1:] *= not kind.only_first
    spreads[1][:] = spread * (not (kind.only_first or kind.in_pattern))
    is_factor = np.isclose(law.mean(np.array(2.0)) / law.mean(np.array(1.0)), np.e).all()

    def level(effects: Array, labels: Array, groups: int) -> Array:
        values = np.exp(effects) if is_factor else effects
        means = np.bincount(labels, values, groups) / np.bincount(labels, None, groups)
        return np.log(means) if is_factor else means

    def draw(rng: Rng) -> Table:
        z, w = _labels(pi, n, rng), _labels(rho, d, rng)
        a, b = rng.normal(0, spreads[0][z]), rng.normal(0, spreads[1][w])
        y = rng.normal(size=(n, d)) + rng.normal(size=(n, 1)) / 2
        of_rows = rng.normal(0, spread, (n, m))[:, w] if kind.in_pattern else a[:, None]
        u = eta[z][:, w] + of_rows + b + 0.4 * y * kind.with_covariate
        x = np.where(rng.random((n, d)) < kind.missing, np.nan, law.draw(rng, law.mean(u)))
        nodes, weights = np.polynomial.hermite_e.hermegauss(20)
        widths = np.hypot(spreads[0][:, None], spreads[1])
        population = np.average(law.mean(eta + np.multiply.outer(nodes, widths)), 0, weights)
        # A fit with effects reports the population's mean apart: under a logit, an average row's.
        is_averaged = is_factor or kind.in_pattern
        truths = {"mean": population}
        truths["population_mean"] = population if is_averaged else law.mean(eta)
        if kind.with_effects:
            truths["own_mean"] = law.mean(eta + level(a, z, g)[:, None] + level(b, w, m))
        if kind.outliers:
            wild = np.ceil(np.abs(x).max() * rng.uniform(20, 200, x.shape))
            x = np.where(rng.random(x.shape) < kind.outliers, wild, x)
        units = 10 ** rng.uniform(-2, 2, d) if kind.has_units else None
        x = x if units is None else x * units
        return Table(x, (z, w), truths, {"y": y} if kind.with_covariate else None, units)

    return Setting(draw, law.family, kind.with_effects, kind.is_right)


def _labels(shares: Array, count: int, rng: Rng) -> Array:
    """Every group has a member: one without has no block to cover."""
    labels = rng.choice(len(shares), count, p=shares)
    return labels if np.unique(labels).size == len(shares) else _labels(shares, count, rng)


REAL = {
    "fungus_tree": ("bernoulli", True),
    "housevotes": ("bernoulli", False),
    "zoo": ("bernoulli", False),
    "mite": (NEGATIVE_BINOMIAL.family, True),
    "tree_tree": ("poisson", True),
    "memmott1999": (NEGATIVE_BINOMIAL.family, True),
}


@cache
def fitted(name: str) -> Setting:
    """Tables from the fit to a published one, with its memberships, effects and missing cells."""
    (family, with_effects), table = REAL[name], read_table(DATA / f"{name}.csv")
    if family == "bernoulli":
        table = replace(table, values=np.minimum(table.values, 1))
    _, data, model, fit, *_ = LatentBlockModel(None, None, family, with_effects).fit(table)._result
    shift, missing = Shift.of(model, data), np.isnan(table.values)

    def draw(rng: Rng) -> Table:
        z, w = (drawn_labels(side.T, 1, rng)[0] for side in (fit.rows, fit.columns))
        rows, columns = map(one_hot, (z, w), fit.theta.groups)
        sizes, alpha = np.outer(rows.sum(1), columns.sum(1)), fit.theta.alpha
        if not sizes.all():
            return draw(rng)
        cells = alpha[z][:, w], *grid(missing.shape)
        truths = {"mean": rows @ density.mean(model, shift, *cells) @ columns.T / sizes}
        if with_effects:
            a, b = group_levels(model, replace(fit, rows=rows, columns=columns))
            alpha = density.shifted(model.family, alpha, a[:, None] + b + model.intercept)
        truths["own_mean"] = model.family.mean(alpha)
        x = density.draw(model, shift, *cells, rng)
        return Table(np.where(missing, np.nan, x), (z, w), truths)

    return Setting(draw, family, with_effects, True)

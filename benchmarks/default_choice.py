"""Does the default find one group where there is none, and the planted groups where there are?

    python benchmarks/default_choice.py [--tables 400] [--seed 0]

Each table draws its kind of values, its size, and whether it has effects, outliers and units.
One in five has missing cells.
"The right model" is the named family with the true effects, given the table before it was spoilt.
"""

import argparse
import time
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy.special import expit
from sklearn.metrics import adjusted_rand_score

from lbmlib import LatentBlockModel, get_family

Rng = np.random.Generator


class Kind(NamedTuple):
    draw: Callable[[Rng, np.ndarray, float], np.ndarray]  # from predictors and a spread in (0, 1)
    family: Any
    open_ended: bool = True  # it can have outliers
    has_units: bool = False
    # What befalls the table after the right model has seen it.
    spoil: Callable[[Rng, np.ndarray], np.ndarray] = lambda rng, x: x


def _counts(rng: Rng, u: np.ndarray, spread: float) -> np.ndarray:
    size = 10 ** (0.7 - 1.2 * spread)
    return rng.negative_binomial(size, size / (size + 4 * np.exp(u)))


def _weights(rng: Rng, u: np.ndarray, spread: float) -> np.ndarray:
    return rng.poisson(0.4 * np.exp(u)) * rng.lognormal(0, 0.2 + spread, u.shape)


def _own_dispersions(rng: Rng, u: np.ndarray, spread: float) -> np.ndarray:
    size = rng.lognormal(1, 0.3 + spread, u.shape[1])
    return rng.negative_binomial(size, size / (size + 10 * np.exp(u)))


def _dropped(rng: Rng, u: np.ndarray, x: np.ndarray) -> np.ndarray:
    """Zeros in place of cells, by chances that may differ between rows and between columns."""
    odds = rng.normal(0, rng.choice([0, 1]), u.shape[1]) + rng.normal(
        0, rng.choice([0, 0.5]), (len(u), 1)
    )
    return x * (rng.random(u.shape) < expit(odds + rng.uniform(-0.5, 2)))


def _row_units(rng: Rng, x: np.ndarray) -> np.ndarray:
    return x * rng.lognormal(0, rng.uniform(0.3, 3), (len(x), 1))


def _ones(rng: Rng, u: np.ndarray, spread: float) -> np.ndarray:
    return rng.random(u.shape) < expit(1.5 * u - 2 * spread)


def _poisson(rng: Rng, u: np.ndarray, spread: float) -> np.ndarray:
    return rng.poisson(10 ** (2 * spread - 0.5) * np.exp(u))


def _normal(rng: Rng, u: np.ndarray, spread: float) -> np.ndarray:
    return rng.normal(u, 0.5 + spread)


def _ratings(rng: Rng, u: np.ndarray, spread: float) -> np.ndarray:
    return np.clip(np.round(rng.normal(3 + u, 0.7 + spread)), 1, 5)


def _beta_binomial(rng: Rng, u: np.ndarray, spread: float) -> np.ndarray:
    total = 10 ** (1.5 - 1.2 * spread)
    return rng.binomial(20, rng.beta(total * expit(u), total * expit(-u)))


def _mixed(rng: Rng, u: np.ndarray, spread: float) -> np.ndarray:
    kinds = [_ones(rng, u, spread), _ratings(rng, u, spread), _normal(rng, u + 5, spread)]
    return np.choose(rng.integers(3, size=u.shape[1]), kinds)


NEGATIVE_BINOMIAL = get_family("negative_binomial", successes="estimate")
KINDS = {
    "0/1": Kind(_ones, "bernoulli", False, True),
    "binomial": Kind(lambda r, u, s: r.binomial(10, expit(u - s)), "binomial", False),
    "ratings": Kind(_ratings, "gaussian", False),
    "poisson": Kind(_poisson, "poisson", has_units=True),
    "over-dispersed": Kind(_counts, NEGATIVE_BINOMIAL),
    "poisson-lognormal": Kind(
        lambda r, u, s: r.poisson(r.lognormal(1 + u, 0.3 + s)), NEGATIVE_BINOMIAL
    ),
    "zero-inflated": Kind(
        lambda r, u, s: r.poisson(5 * np.exp(u)) * (r.random(u.shape) > 0.6 * s), NEGATIVE_BINOMIAL
    ),
    "gaussian": Kind(_normal, "gaussian", has_units=True),
    "student": Kind(
        lambda r, u, s: u + 0.7 * r.standard_t(5 - 4 * s, u.shape), "gaussian", has_units=True
    ),
    "skewed": Kind(
        lambda r, u, s: u + r.gamma(1 + 2 * s, 0.7, u.shape) - 2, "gaussian", has_units=True
    ),
    "gamma": Kind(
        lambda r, u, s: r.gamma(10 ** (1 - 1.3 * s), np.exp(u)),
        get_family("gamma", shape="estimate"),
        has_units=True,
    ),
    "lognormal": Kind(lambda r, u, s: r.lognormal(u, 0.4 + 1.5 * s), "lognormal", has_units=True),
    "weights": Kind(_weights, "tweedie", has_units=True),
    "own dispersions": Kind(_own_dispersions, NEGATIVE_BINOMIAL),
    "dropouts": Kind(lambda r, u, s: _dropped(r, u, _counts(r, u + 2, s / 2)), NEGATIVE_BINOMIAL),
    "signed, with zeros": Kind(
        lambda r, u, s: _dropped(r, u, _normal(r, u, s)), "gaussian", has_units=True
    ),
    "hurdle": Kind(
        lambda r, u, s: _ones(r, u, s) * r.lognormal(0, 0.2 + s, u.shape), "tweedie", has_units=True
    ),
    "rows' units": Kind(_normal, "gaussian", has_units=True, spoil=_row_units),
    "rows' own noise": Kind(
        lambda r, u, s: u + _row_units(r, r.normal(0, 0.7, u.shape)), "gaussian"
    ),
    "shares": Kind(
        _poisson, "poisson", False, spoil=lambda r, x: x / x.sum(1, keepdims=True).clip(1)
    ),
    "standardised 0/1": Kind(
        _ones, "bernoulli", False, spoil=lambda r, x: (x - x.mean(0)) / (x.std(0) + 1e-9)
    ),
    "half stars": Kind(_ratings, "gaussian", False, spoil=lambda r, x: x / 2),
    "proportions": Kind(
        lambda r, u, s: r.beta((2 + 20 * s) * expit(u), (2 + 20 * s) * expit(-u)).clip(
            1e-9, 1 - 1e-9
        ),
        "logitnormal",
        False,
    ),
    "log counts": Kind(_counts, NEGATIVE_BINOMIAL, False, spoil=lambda r, x: np.log1p(x)),
    "censored": Kind(lambda r, u, s: _normal(r, u + s, s).clip(0), "tweedie", has_units=True),
    "rounded": Kind(lambda r, u, s: np.round(_normal(r, u, s) * (1 + 4 * s)), "gaussian"),
    "beta-binomial": Kind(_beta_binomial, get_family("binomial", trials=20), False),
    "pareto": Kind(
        lambda r, u, s: (1 + r.pareto(1 + 2 * s, u.shape)) * np.exp(u), "lognormal", has_units=True
    ),
    "laplace": Kind(lambda r, u, s: r.laplace(u, 0.4 + s), "gaussian", has_units=True),
    "differences": Kind(lambda r, u, s: _poisson(r, u / 2, s) - _poisson(r, -u / 2, s), "gaussian"),
    "mixed columns": Kind(_mixed, "gaussian", False, True),
    "durations": Kind(
        lambda r, u, s: np.ceil(30 * np.exp(u) * r.weibull(0.7 + 2 * s, u.shape)), "lognormal"
    ),
    "percentages": Kind(lambda r, u, s: 100 * expit(r.normal(u, 0.4 + s)), "gaussian", False),
}


def draw(name: str, rng: Rng, grouped: bool) -> tuple[np.ndarray, np.ndarray, np.ndarray, dict]:
    """A table, the same before outliers and units, its row groups, and its features."""
    kind, n, d = KINDS[name], rng.integers(50, 250), rng.integers(20, 90)
    g, m = rng.integers(2, 5, 2) if grouped else (1, 1)
    z, w = rng.integers(g, size=n), rng.integers(m, size=d)
    u = rng.normal(0, 0.7 * grouped, (g, m))[z][:, w]
    effects, outliers, units = rng.random(3) < (0.5, 0.35 * kind.open_ended, 0.35 * kind.has_units)
    if effects:
        u = (
            u
            + rng.normal(0, rng.uniform(0.2, 0.9), (n, 1))
            + rng.normal(0, rng.uniform(0.2, 0.9), d)
        )
    clean = kind.draw(rng, u, rng.random()).astype(float)
    x = kind.spoil(rng, clean.copy())
    if outliers:
        count = rng.choice([1, 5, x.size // 100])
        x.flat[rng.choice(x.size, count)] = np.ceil(
            np.quantile(np.abs(x), 0.99) * 10 ** rng.uniform(1, 3, count)
        )
    if units:
        x *= 10 ** rng.uniform(-2, 3, d)
    if rng.random() < 0.2:
        hidden = rng.random(x.shape) < 0.2
        x[hidden] = clean[hidden] = np.nan
    return x, clean, z, {"effects": effects, "outliers": outliers, "units": units}


def kind_of(index: int) -> str:
    return list(KINDS)[index // 2 % len(KINDS)]


def trial(seed: int, index: int) -> dict[str, Any]:
    name, grouped = kind_of(index), bool(index % 2)
    x, clean, z, features = draw(name, np.random.default_rng([seed, index]), grouped)
    started = time.process_time()
    model = LatentBlockModel().fit(x)
    seconds, counts = time.process_time() - started, True
    found = model.n_row_clusters_ == 1
    if grouped:
        right = LatentBlockModel(family=KINDS[name].family, degree_corrected=features["effects"])
        counts = adjusted_rand_score(z, right.fit(clean).row_labels_) >= 0.9
        found = adjusted_rand_score(z, model.row_labels_) >= 0.9
    chosen = model.candidates_.iloc[0]
    return {"index": index, "kind": name, "grouped": grouped, **features, "counts": counts} | {
        "found": found,
        "seconds": seconds,
        "chosen": f"{chosen.model}, {chosen.row_clusters} x {chosen.column_clusters}",
        "true groups": z.max() + 1,
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--tables", type=int, default=400)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--kinds", nargs="+", default=list(KINDS), choices=list(KINDS))
    options = parser.parse_args()
    indices = [index for index in range(options.tables) if kind_of(index) in options.kinds]
    trials = pd.DataFrame([trial(options.seed, index) for index in indices])
    counted = trials[trials.counts]
    print(counted[~counted.found].drop(columns=["counts", "found"]).round(1).to_string(index=False))
    print(counted.pivot_table("found", "kind", "grouped", ["sum", "count"], margins=True))
    print("CPU seconds, median and worst tenth:", *trials.seconds.quantile([0.5, 0.9]).round(2))


if __name__ == "__main__":
    main()

"""Do contrasts and imputations cover, does the check of fit tell, and does the score choose well?

    python benchmarks/next_question.py [intervals] [power] [choice] [--tables 40] [--seed 0]

Each table draws its size, its groups and its blocks, and has 10% to 40% of its cells hidden.
"""

import argparse
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy.optimize import linear_sum_assignment
from scipy.special import expit
from sklearn.metrics import adjusted_rand_score, confusion_matrix
from sklearn.model_selection import GridSearchCV, KFold

from lbmlib import LatentBlockModel, get_family
from lbmlib.arrays import Array

Rng = np.random.Generator


class Kind(NamedTuple):
    family: Any
    draw: Callable[[Rng, Array], Array]  # from linear predictors
    mean: Callable[[Array], Array]  # of a cell
    multiplies: bool = False  # a block's mean averages its effects as factors


KINDS = {
    "bernoulli": Kind("bernoulli", lambda r, u: r.binomial(1, expit(u)), expit),
    "binomial": Kind("binomial", lambda r, u: r.binomial(10, expit(u)), lambda u: 10 * expit(u)),
    "poisson": Kind("poisson", lambda r, u: r.poisson(np.exp(u)), np.exp, True),
    "negative binomial": Kind(
        get_family("negative_binomial", successes="estimate"),
        lambda r, u: r.negative_binomial(1.5, 1.5 / (1.5 + np.exp(u))),
        np.exp,
        True,
    ),
    "gamma": Kind(
        get_family("gamma", shape="estimate"), lambda r, u: r.gamma(3, np.exp(u) / 3), np.exp, True
    ),
    "gaussian": Kind("gaussian", lambda r, u: r.normal(u), lambda u: u),
}
FOUND = 0.8  # an adjusted Rand index, on both sides
TIE = 0.05  # nats a row
TERMS = "plain", "effects", "covariate"
# Tables that the named family does not suit.
MISFITS: dict[str, tuple[str, str, Callable[[Rng, Array], Array]]] = {
    "negative binomial (size 2) as poisson": (
        "poisson", "plain", lambda r, u: r.negative_binomial(2, 2 / (2 + np.exp(u)))
    ),
    "20% more zeros as poisson": (
        "poisson", "plain", lambda r, u: r.poisson(np.exp(u + 1)) * (r.random(u.shape) > 0.2)
    ),
    "effects left out, poisson": ("poisson", "effects", KINDS["poisson"].draw),
    "effects left out, bernoulli": ("bernoulli", "effects", KINDS["bernoulli"].draw),
    "t(3) as gaussian": ("gaussian", "plain", lambda r, u: u + r.standard_t(3, u.shape)),
    "lognormal as gaussian": ("gaussian", "plain", lambda r, u: r.lognormal(u / 2, 0.7)),
}  # fmt: skip


class Truth(NamedTuple):
    u: Array  # (n, d)
    groups: tuple[int, int]
    blocks: Array  # (g, m)
    labels: tuple[Array, Array]
    effects: list[Array]
    terms: dict[str, Any]
    hidden: Array


def truth(rng: Rng, terms: str) -> Truth:
    shape, groups = (rng.integers(40, 150), rng.integers(30, 80)), rng.integers(2, 4, 2)
    z, w = (rng.integers(count, size=size) for count, size in zip(groups, shape, strict=True))
    blocks = rng.normal(0, 1, groups)
    if terms == "effects":  # groups that differ only in level would be no groups
        blocks += blocks.mean() - blocks.mean(0) - blocks.mean(1, keepdims=True)
        blocks *= rng.uniform(0.4, 1) / blocks.std()
    effects = [rng.normal(0, rng.uniform(0.3, 0.8) * (terms == "effects"), size) for size in shape]
    u, given = blocks[z][:, w] + effects[0][:, None] + effects[1], {}
    if terms == "covariate":
        y, offset = rng.normal(size=shape), rng.normal(0, 0.4, (shape[0], 1))
        u, given = u + 0.5 * y + offset, {"covariates": {"y": y}, "offset": offset}
    hidden = rng.random(shape) < rng.uniform(0.1, 0.4)
    return Truth(u, (groups[0], groups[1]), blocks, (z, w), effects, given, hidden)


def true_means(true: Truth, kind: Kind, model: LatentBlockModel) -> Array:
    """Each block's mean for a typical row and column, in the fit's numbering."""
    orders, levels = [], []
    found = model.row_labels_, model.column_labels_
    for own, fitted, effects in zip(true.labels, found, true.effects, strict=True):
        orders.append(linear_sum_assignment(-confusion_matrix(fitted, own))[1][: fitted.max() + 1])
        means = (
            pd.Series(np.exp(effects) if kind.multiplies else effects).groupby(own).mean().values
        )
        levels.append(np.log(means) if kind.multiplies else means)
    return kind.mean(true.blocks + levels[0][:, None] + levels[1])[np.ix_(*orders)]


def intervals(rng: Rng, name: str, terms: str) -> dict[str, Any]:
    kind, true = KINDS[name], truth(rng, terms)
    x = kind.draw(rng, true.u).astype(float)
    model = LatentBlockModel(*true.groups, kind.family, terms == "effects")
    model.fit(np.where(true.hidden, np.nan, x), **true.terms)
    cells = model.impute(return_uncertainty=True)[1]
    means, covered = true_means(true, kind, model), []
    for _ in range(10):
        weights = rng.normal(size=means.shape)
        _, low, high = model.contrast(weights := weights - weights.mean())
        covered.append(low <= np.vdot(weights, means) <= high)
    labels = model.row_labels_, model.column_labels_
    found = min(map(adjusted_rand_score, true.labels, labels)) >= FOUND
    values, expected = x[true.hidden], kind.mean(true.u)[true.hidden]
    of_means = np.mean((cells.mean_low <= expected) & (expected <= cells.mean_high))
    return {
        "family": name,
        "terms": terms,
        "contrast": np.mean(covered),
        "groups found": found,
        "contrast, if so": np.mean(covered) if found else np.nan,
        "cell": np.mean((cells.low <= values) & (values <= cells.high)),
        "cell's mean": of_means,
        "cell's mean, if so": of_means if found else np.nan,
        "false alarm": not model.check_fit().agrees.all(),
    }


def power(rng: Rng, name: str) -> dict[str, Any]:
    family, terms, draw = MISFITS[name]
    true = truth(rng, terms)
    x = np.where(true.hidden, np.nan, draw(rng, true.u))
    check = LatentBlockModel(*true.groups, family).fit(x).check_fit()
    return {"misfit": name, "found": not check.agrees.all()}


def choice(rng: Rng, terms: str) -> dict[str, Any]:
    true = truth(rng, terms)
    x = np.where(true.hidden, np.nan, rng.poisson(np.exp(true.u)))
    g, m = true.groups
    grid = {"n_row_clusters": [1, 2, 3, 4, 5], "degree_corrected": [False, True]}
    model, folds = LatentBlockModel(None, m, "poisson"), KFold(4, shuffle=True, random_state=0)
    search = GridSearchCV(model, grid, cv=folds, refit=False, error_score="raise").fit(x)
    best = search.best_params_
    tried = pd.DataFrame(search.cv_results_).set_index([f"param_{name}" for name in grid])
    scores = tried.mean_test_score.xs(best["degree_corrected"], level=1)
    simplest = scores.index[scores > scores.max() - TIE].min()
    return {
        "terms": terms,
        "too few": best["n_row_clusters"] < g,
        "right": best["n_row_clusters"] == g,
        "too many": best["n_row_clusters"] > g,
        "right, with ties to the fewest": simplest == g,
        "with effects": best["degree_corrected"],
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", default=["intervals", "power", "choice"])
    parser.add_argument("--tables", type=int, default=40, help="in each setting")
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()

    def run(trial: Callable[..., dict[str, Any]], settings: list[Any]) -> pd.DataFrame:
        return pd.DataFrame([
            trial(np.random.default_rng([options.seed, place, index]), *setting)
            for place, setting in enumerate(settings)
            for index in range(options.tables)
        ])  # fmt: skip

    if "intervals" in options.parts:
        trials = run(intervals, [(name, terms) for name in KINDS for terms in TERMS])
        for keys in ["terms", "family"], ["terms"]:
            print(trials.groupby(keys).mean(numeric_only=True).round(3).to_string(), flush=True)
    if "power" in options.parts:
        print(run(power, [(name,) for name in MISFITS]).groupby("misfit").mean(), flush=True)
    if "choice" in options.parts:
        print(run(choice, [(terms,) for terms in TERMS[:2]]).groupby("terms").mean().to_string())


if __name__ == "__main__":
    main()

"""What "yes" and "roughly" are worth: the coverage of 95% intervals, by the fit's own verdict.

    python benchmarks/trust.py [--seed 9] [--settings 3] [--tables 100] [--keep FILE]

Each kind of table gets so many settings, and each setting so many tables. They are fitted in the
three ways of WAYS in turn. A true block is covered if its mean is in the interval of the fitted
block that holds most of it, so a fit that merges or splits groups seldom covers them.
Under "averages", the true blocks that share a fitted one are first averaged.
`--keep` stores the fits' signs, and reads them if the file is there.
"""

import argparse
import pickle
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from scipy.optimize import linear_sum_assignment
from scipy.stats import binom
from trust_cases import DATA, KINDS, REAL, Setting, Table, fitted, invented

from lbmlib import LatentBlockModel
from lbmlib.fit.signs import Signs
from lbmlib.fit.trust import answer
from lbmlib.model.labels import adjusted_rand

PROMISED = {"yes": 0.92, "roughly": 0.85}
WAYS = "given", "chosen", "given", "chosen", "default"  # the last has family="auto" too
OTHER_SCALES = "lognormal", "logitnormal", "ordinal"
FOUND = 0.9  # the adjusted Rand index, on both sides, of groups that count as found
BINS = [0.1, 0.3, 0.5, 0.7, 0.9, 0.99]


def matching(true: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """The fitted group of each true one: one to one, if there are as many."""
    shared = pd.crosstab(true, labels).to_numpy()
    if shared.shape[0] == shared.shape[1]:
        return linear_sum_assignment(shared, maximize=True)[1]
    return shared.argmax(1)


def covered(fit: Any, name: str, truth: np.ndarray, blocks: Any) -> np.ndarray | None:
    """Whether each block's interval holds the truth; of several levels, the share that do.

    None if the default chose a model whose means are on another scale than the truth's.
    """
    low, high = (fit[f"{name}_{end}"].values[blocks] for end in ("low", "high"))
    is_rescaled = "recoding" in fit.attrs or fit.family in OTHER_SCALES
    if is_rescaled or low.shape != truth.shape:
        return None
    return ((low - 1e-8 <= truth) & (truth <= high + 1e-8)).reshape(*truth.shape[:2], -1).mean(2)


def in_common_units(fit: Any, table: Table, means: np.ndarray) -> np.ndarray:
    """The true block means, once each column is standardised as the fit has done it."""
    if "column_scale" not in fit:
        return means
    w, units = table.labels[1], 1 if table.units is None else table.units
    columns = (means[:, w] * units - fit["column_centre"].values) / fit["column_scale"].values
    return np.array([np.bincount(w, row) / np.bincount(w) for row in columns])


def merged(table: Table, s: np.ndarray, t: np.ndarray, means: np.ndarray) -> np.ndarray:
    """In place of each true mean, that of all the true blocks in its fitted block."""
    rows, columns = (
        (own[:, None] == own) * np.bincount(labels) / np.bincount(own[labels])[own, None]
        for own, labels in zip((s, t), table.labels, strict=True)
    )
    return np.einsum("ks,lt,st...->kl...", rows, columns, means)


def coverage(fit: Any, truths: dict[str, np.ndarray], blocks: Any) -> dict[str, Any]:
    """`hits` are of the table's own means where both it and the fit have effects."""
    found = {}
    if "population_mean" not in fit:
        return {"hits": covered(fit, "mean", truths["mean"], blocks)}
    if "population_mean" in truths:
        found["hits"] = covered(fit, "population_mean", truths["population_mean"], blocks)
    if "own_mean" in truths:
        found["population"] = found.get("hits")
        found["hits"] = covered(fit, "mean", truths["own_mean"], blocks)
    return found


def trial(setting: Setting, way: str, rng: np.random.Generator) -> dict[str, Any]:
    table = setting.draw(rng)
    groups = table.truths["mean"].shape[:2]
    g, m = groups if way == "given" else (None, None)
    family = () if way == "default" else (setting.family, setting.with_effects)
    model = LatentBlockModel(g, m, *family).fit(table.x, covariates=table.covariates)
    fit, labels = model.to_dataset(), (model.row_labels_, model.column_labels_)
    s, t = map(matching, table.labels, labels)
    truths = {name: in_common_units(fit, table, own) for name, own in table.truths.items()}
    averages = {name: merged(table, s, t, own) for name, own in truths.items()}
    found = coverage(fit, truths, np.ix_(s, t))
    found["averages"] = coverage(fit, averages, np.ix_(s, t))["hits"]

    is_right = setting.is_right and fit["mean"].shape[:2] == groups
    if is_right:
        right = s[table.labels[0], None] == np.arange(groups[0])
        for name in "row_memberships", "working_row_memberships":
            at = np.digitize(fit[name].values, BINS).ravel()
            sums = (np.ones(at.size), fit[name].values.ravel(), right.ravel())
            found[name] = np.array([np.bincount(at, one, len(BINS) + 1) for one in sums])
    agreement = min(
        adjusted_rand(true[None], own[None], 20)[0]
        for true, own in zip(table.labels, labels, strict=True)
    )
    found["is_easy"] = is_right and min(table.x.shape) >= 40 and agreement >= FOUND
    return found | {"signs": Signs.of(fit)._asdict(), "method": fit.intervals, "model": fit.model}


def run(seed: int, count: int, tables: int, kinds: list[str]) -> Iterator[dict[str, Any]]:
    names = [*KINDS, "from real fits"]
    real = [(names[-1], index) for index in range(len(REAL) * DATA.is_dir())]
    for kind, index in real + [(kind, index) for index in range(count) for kind in KINDS]:
        if kinds and kind not in kinds:
            continue
        place = names.index(kind)
        rng = np.random.default_rng([seed, place, index])
        if kind in KINDS:
            laws = KINDS[kind].laws
            setting = invented(KINDS[kind], laws[(index + seed + place) % len(laws)], rng)
        else:
            setting = fitted(list(REAL)[index])
        for replicate in range(tables):
            way = WAYS[replicate % len(WAYS)]
            yield trial(setting, way, rng) | {"kind": kind, "setting": index, "way": way}


def by_answer(fits: pd.DataFrame) -> pd.Series:
    """The share of fits with each answer, and their mean coverage."""
    found = {}
    for name in *PROMISED, "no":
        own = fits[fits["answer"] == name]
        found[f"{name}: share"] = len(own) / len(fits)
        found[f"{name}: covers"] = own["hits"].dropna().map(np.mean).mean()
        found[f"{name}: averages"] = own["averages"].dropna().map(np.mean).mean()
    return pd.Series(found)


def blocks(fits: pd.DataFrame, measure: str) -> pd.DataFrame:
    """For each block of each setting: the chance of so few hits, were the promise just kept."""
    rows = []
    promised = fits[fits["answer"].isin(PROMISED)].dropna(subset=measure)
    for (kind, index, name), own in promised.groupby(["kind", "setting", "answer"]):
        for hits in np.sum(own[measure].tolist(), 0).ravel():
            chance = binom.cdf(np.ceil(hits - 1e-9), len(own), PROMISED[name])
            rows.append((kind, index, name, len(own), hits / len(own), chance))
    return pd.DataFrame(rows, columns=["kind", "setting", "answer", "fits", "covers", "chance"])


def report(fits: pd.DataFrame) -> None:
    fits["answer"] = [answer(Signs(**signs)) for signs in fits["signs"]]
    print(f"{len(fits)} fits, of which {fits['hits'].isna().sum()} have means on another scale.\n")
    for by in "kind", "way", "method":
        print(fits.groupby(by, sort=False).apply(by_answer).round(3).to_string(), "\n")
    print(by_answer(fits).round(3).to_string(), "\n")
    easy = fits["answer"][fits["is_easy"]] == "yes"
    print(f"Of {len(easy)} well-specified tables of 40 x 40 or more whose groups were found,")
    print(f'{easy.mean():.1%} get "yes".\n')
    if "population" in fits:
        print("Coverage of the population's means, under effects:")
        covers = fits["population"].dropna().map(np.mean)
        print(covers.groupby(fits["answer"]).mean().round(3).to_string(), "\n")
    for measure in "hits", "averages":
        each = blocks(fits, measure)
        print(f"{measure}: coverage of the blocks that have 50 fits or more with one answer:")
        often = each[each["fits"] >= 50].groupby("answer")["covers"]
        print(often.describe(percentiles=[0.05]).round(3).to_string(), "\n")
        print(f"{measure}: of {len(each)} blocks, those that fall short with a chance under 1%:")
        print(each[each["chance"] < 0.01].round(4).to_string(index=False), "\n")
    for name in {"row_memberships", "working_row_memberships"} & set(fits):
        count, given, right = fits[name].dropna().sum()
        print(name, "\n  given", (given / count).round(3), "\n  right", (right / count).round(3))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seed", type=int, default=9)
    parser.add_argument("--settings", type=int, default=3)
    parser.add_argument("--tables", type=int, default=100)
    parser.add_argument("--kinds", nargs="*", default=[])
    parser.add_argument("--keep", type=Path)
    options = parser.parse_args()
    if options.keep and options.keep.exists():
        results = pickle.loads(options.keep.read_bytes())
    else:
        results = list(run(options.seed, options.settings, options.tables, options.kinds))
        if options.keep:
            options.keep.write_bytes(pickle.dumps(results))
    report(pd.DataFrame(results))

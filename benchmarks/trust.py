"""What "yes" and "roughly" are worth: the coverage of 95% intervals, by the fit's own verdict.

    python benchmarks/trust.py [--seed 3] [--settings 12] [--tables 10] [--keep FILE]

Each kind of table gets so many settings, and each setting so many tables: half of them are fitted
with the true numbers of groups, and half with those that ICL chooses. Where those are other
numbers, an interval "covers" if it holds the average true mean of its own cells. It covers
"strictly" if it holds the mean of each true block that lies mostly in it, which a merger of two
groups seldom does. `--keep` stores the fits' signs, and reads them if the file is there.
"""

import argparse
import pickle
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from scipy.optimize import linear_sum_assignment
from scipy.stats import binom
from trust_cases import DATA, KINDS, REAL, Setting, fitted, invented

from lbmlib import LatentBlockModel
from lbmlib.arrays import one_hot
from lbmlib.fit.signs import Signs
from lbmlib.fit.trust import answer
from lbmlib.model.labels import adjusted_rand

PROMISED = {"yes": 0.92, "roughly": 0.85}
FOUND = 0.9  # the adjusted Rand index, on both sides, of groups that count as found
BINS = [0.1, 0.3, 0.5, 0.7, 0.9, 0.99]


def matching(true: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """The fitted group of each true one: one to one, as far as there are enough."""
    shared = pd.crosstab(true, labels).to_numpy()
    groups = shared.argmax(1)
    if shared.shape[0] == shared.shape[1]:
        groups = linear_sum_assignment(shared, maximize=True)[1]
    return groups


def covered(fit: Any, name: str, truth: np.ndarray, blocks: Any) -> np.ndarray:
    """Whether each block's interval holds the truth; of several levels, the share that do."""
    low, high = (fit[f"{name}_{end}"].values[blocks] for end in ("low", "high"))
    return ((low - 1e-8 <= truth) & (truth <= high + 1e-8)).reshape(*truth.shape[:2], -1).mean(2)


def trial(setting: Setting, is_given: bool, rng: np.random.Generator) -> dict[str, Any]:
    table = setting.draw(rng)
    groups = table.truths["mean"].shape[:2]
    g, m = groups if is_given else (None, None)
    model = LatentBlockModel(g, m, setting.family, setting.with_effects)
    model.fit(table.x, covariates=table.covariates)
    began, fit = time.process_time(), model.to_dataset()
    found: dict[str, Any] = {
        "seconds": time.process_time() - began,
        "signs": Signs.of(fit)._asdict(),
    }
    labels = model.row_labels_, model.column_labels_
    s, t = map(matching, table.labels, labels)
    has_numbers = fit["mean"].shape[:2] == groups
    for name, truth in table.truths.items():
        found[name] = covered(fit, name, truth, np.ix_(s, t))
    found["covers"] = found["mean"].mean()
    if not has_numbers:
        rows, columns = (one_hot(own, own.max() + 1) / np.bincount(own)[:, None] for own in labels)
        averages = np.einsum("ki,ij...,lj->kl...", rows, table.cells, columns, optimize=True)
        found["covers"] = covered(fit, "mean", averages, ...).mean()
    agreement = min(
        adjusted_rand(true[None], own[None], 20)[0]
        for true, own in zip(table.labels, labels, strict=True)
    )
    if has_numbers and setting.is_right:
        right = s[table.labels[0], None] == np.arange(groups[0])
        for name in "row_memberships", "working_row_memberships":
            at = np.digitize(fit[name].values, BINS).ravel()
            sums = (np.ones(at.size), fit[name].values.ravel(), right.ravel())
            found[name] = np.array([np.bincount(at, one, len(BINS) + 1) for one in sums])
    is_easy = setting.is_right and min(table.x.shape) >= 40 and agreement >= FOUND and has_numbers
    return found | {"has_numbers": has_numbers, "is_easy": is_easy, "method": fit.intervals}


def run(seed: int, count: int, tables: int, kinds: list[str]) -> Iterator[dict[str, Any]]:
    for index in range(count):
        for place, kind in enumerate([*KINDS, "from real fits"]):
            is_there = kind in KINDS or (index < len(REAL) and DATA.is_dir())
            if not is_there or (kinds and kind not in kinds):
                continue
            rng = np.random.default_rng([seed, place, index])
            if kind in KINDS:
                laws = KINDS[kind].laws
                setting = invented(KINDS[kind], laws[(index + seed) % len(laws)], rng)
            else:
                setting = fitted(list(REAL)[index])
            for replicate in range(tables):
                found = trial(setting, replicate % 2 == 0, rng)
                yield found | {"kind": kind, "setting": index, "is_given": replicate % 2 == 0}


def by_answer(fits: pd.DataFrame) -> pd.Series:
    """The share of fits with each answer, and their mean coverage."""
    found = {}
    for name in *PROMISED, "no":
        own = fits[fits["answer"] == name]
        found[f"{name}: share"] = len(own) / len(fits)
        found[f"{name}: covers"] = own["covers"].mean()
        found[f"{name}: strictly"] = own["mean"].map(np.mean).mean()
    return pd.Series(found)


def blocks(fits: pd.DataFrame) -> pd.DataFrame:
    """For each block of each setting: the chance of so few hits, were the promise just kept."""
    rows = []
    for (kind, index, name), own in fits[fits["has_numbers"]].groupby(
        ["kind", "setting", "answer"]
    ):
        for hits in np.sum(own["mean"].tolist(), 0).ravel() if name in PROMISED else ():
            chance = binom.cdf(np.ceil(hits - 1e-9), len(own), PROMISED[name])
            rows.append((kind, index, name, len(own), hits / len(own), chance))
    return pd.DataFrame(rows, columns=["kind", "setting", "answer", "fits", "covers", "chance"])


def report(fits: pd.DataFrame) -> None:
    fits["answer"] = [answer(Signs(**signs)) for signs in fits["signs"]]
    print(f"{len(fits)} fits. Intervals took a median of {fits['seconds'].median():.3f} s.\n")
    for by in "kind", "is_given", "method":
        print(fits.groupby(by, sort=False).apply(by_answer).round(3).to_string(), "\n")
    print(by_answer(fits).round(3).to_string(), "\n")
    easy = fits[fits["is_easy"]]
    print(
        f'Of {len(easy)} well-specified tables of 40 x 40 or more whose groups were found, "yes":'
    )
    print(round((easy["answer"] == "yes").mean(), 3), "\n")
    if "population_mean" in fits:
        print("Coverage of the population's means, under effects:")
        covered = fits["population_mean"].dropna().map(np.mean)
        print(covered.groupby(fits["answer"]).mean().round(3).to_string(), "\n")
    each = blocks(fits)
    print(f"Of {len(each)} blocks, those that fall short with a chance under 1% (expect up to 1%):")
    print(each[each["chance"] < 0.01].round(4).to_string(index=False), "\n")
    for name in "row_memberships", "working_row_memberships":
        count, given, right = fits[name].dropna().sum()
        print(name, "\n  given", (given / count).round(3), "\n  right", (right / count).round(3))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seed", type=int, default=3)
    parser.add_argument("--settings", type=int, default=12)
    parser.add_argument("--tables", type=int, default=10)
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

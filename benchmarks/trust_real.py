"""The verdict on each published table, beside what resampling its rows says of its intervals.

    python benchmarks/trust_real.py [--resamples 40] [TABLE...]

A table is fitted by the default. Each resample of its rows is fitted with that model and those
numbers of groups, and its intervals should hold the table's own estimates 95% of the time.
"""

import argparse
from typing import Any

import numpy as np
from trust import covered, matching
from trust_cases import DATA

from lbmlib import LatentBlockModel, read_table
from lbmlib.fit.signs import Signs
from lbmlib.fit.trust import grades

TABLES = "fungus_tree", "tree_tree", "housevotes", "zoo", "mite", "memmott1999", "kato1990"


def line(name: str, resamples: int) -> str:
    x, rng = read_table(DATA / f"{name}.csv").values, np.random.default_rng(0)
    model = LatentBlockModel().fit(x)
    fit, groups = model.to_dataset(), (model.n_row_clusters_, model.n_column_clusters_)
    given = LatentBlockModel(*groups, model.family_, model.degree_corrected_)
    quantity = "population_mean" if model.degree_corrected_ else "mean"
    hits: list[Any] = []
    for _ in range(resamples):
        rows = rng.integers(len(x), size=len(x))
        other = given.fit(x[rows]).to_dataset()
        s = matching(model.row_labels_[rows], given.row_labels_)
        t = matching(model.column_labels_, given.column_labels_)
        if (s.size, t.size) == groups:  # else a whole group was left out
            hits.append(covered(other, quantity, fit["mean"].values, np.ix_(s, t)))
    hits = [one for one in hits if one is not None]  # else a rare category was left out
    doubts = ", ".join(name for name, grade in grades(Signs.of(fit)).items() if grade)
    figures = f"{np.mean(hits):.2f} | {np.mean(hits, 0).min():.2f}"
    at_these = given.fit(x).to_dataset().trust
    return (
        f"| {name} | {groups[0]} × {groups[1]} | {fit.trust} | {doubts} | {at_these} | {figures} |"
    )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tables", nargs="*", default=TABLES)
    parser.add_argument("--resamples", type=int, default=40)
    options = parser.parse_args()
    print("| table | groups | answer | signs | with those given | resamples cover | worst block |")
    for table in options.tables:
        print(line(table, options.resamples), flush=True)

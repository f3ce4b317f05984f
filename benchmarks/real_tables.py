"""The default on tables of your own: held-out likelihood beside each named model, and seeds.

    python benchmarks/real_tables.py TABLE...

A tenth of the cells is hidden. Each is scored under the blocks that its row and column may be in.
"""

import sys
import time
from typing import Any

import numpy as np
from scipy.sparse import csr_array, issparse

from lbmlib import LatentBlockModel, read_table
from lbmlib.fit.candidates import Values, suited
from lbmlib.inference.regression.density import log_density
from lbmlib.inference.regression.model import Data, Shift
from lbmlib.inference.variational.selection import SMALL

HIDDEN, SEEDS = 0.1, 8
LEAST = -30.0  # of a cell's log-density: one that a model calls impossible would decide the mean


def held_out(model: LatentBlockModel, x: np.ndarray, hidden: np.ndarray) -> float:
    masked = np.where(hidden, np.nan, x)
    result = model.fit(csr_array(masked) if np.mean(x == 0) > 0.9 else masked)._result
    (i, j), fit = np.nonzero(hidden), result.fit
    shift, total = Shift.of(result.model, result.data), np.full(i.size, LEAST)
    for k, l in np.ndindex(fit.theta.groups):
        alpha = np.broadcast_to(fit.theta.alpha[k, l], (i.size, *result.family.shape))
        own = log_density(result.model, shift, alpha, i, j, x[i, j])
        total = np.logaddexp(total, own + np.log(fit.rows[k, i] * fit.columns[l, j] + 1e-300))
    return float(total.mean())


def report(path: str) -> None:
    values: Any = read_table(path).values
    x = values.toarray() if issparse(values) else values
    hidden = (np.random.default_rng(0).random(x.shape) < HIDDEN) & ~np.isnan(x)
    scores = {}
    for one in suited(Data(x), Values.of(x), None):
        if not one.units:
            named = LatentBlockModel(family=one.family, degree_corrected=one.effects)
            scores[one.family.name + " with effects" * one.effects] = held_out(named, x, hidden)
    default, best = held_out(LatentBlockModel(), x, hidden), max(scores, key=scores.__getitem__)
    print(f"{path}: held out {default:.4f}; {best} {scores[best]:.4f}", end="")
    print(f" ({default / scores[best] - 1:+.1%})")
    started = time.process_time()
    model = LatentBlockModel().fit(values)
    seconds, chosen = time.process_time() - started, model.candidates_.iloc[0]
    print(f"  {chosen.model}, {chosen.row_clusters} x {chosen.column_clusters}, {seconds:.2f} s")
    if x.size <= SMALL:
        icls = [LatentBlockModel(random_state=seed).fit(values).icl_ for seed in range(1, SEEDS)]
        print(
            f"  ICL {model.icl_:.1f}, best of {SEEDS} seeds {max(model.icl_, *icls):.1f}",
            flush=True,
        )


if __name__ == "__main__":
    for table in sys.argv[1:]:
        report(table)

"""The default on tables of your own: held-out likelihood beside each named model, and seeds.

    python benchmarks/real_tables.py TABLE...

Each of five tenths of the cells is hidden in turn. A hidden cell is scored under the blocks that
its row and column may be in.
"""

import sys
import time
from typing import Any

import numpy as np
from scipy.sparse import csr_array, issparse

from lbmlib import LatentBlockModel, read_table
from lbmlib.fit.candidates import Values, suited
from lbmlib.inference.recoding.steps import ColumnSteps
from lbmlib.inference.regression.density import log_density
from lbmlib.inference.regression.model import Data, Shift
from lbmlib.inference.variational.selection import SMALL

PARTS, HIDDEN_PARTS, SEEDS = 10, 5, 8
LEAST = -30.0  # of a cell's log-density: one that a model calls impossible would decide the mean


def held_out(model: LatentBlockModel, x: np.ndarray) -> float:
    parts = np.where(np.isnan(x), -1, np.random.default_rng(0).integers(PARTS, size=x.shape))
    scores = [log_densities(model, x, parts == part) for part in range(HIDDEN_PARTS)]
    return float(np.concatenate(scores).mean())


def log_densities(model: LatentBlockModel, x: np.ndarray, hidden: np.ndarray) -> np.ndarray:
    masked = np.where(hidden, np.nan, x)
    result = model.fit(csr_array(masked) if np.mean(x == 0) > 0.9 else masked)._result
    (i, j), fit, recoding = np.nonzero(hidden), result.fit, result.data.recoding
    if recoding and not isinstance(recoding, ColumnSteps):
        raise SystemExit(f"cells that are fitted {recoding.name} are not scored here")
    values = (recoding.applied(x) if recoding else x)[i, j]
    shift, total = Shift.of(result.model, result.data), np.full(i.size, -np.inf)
    for k, l in np.ndindex(fit.theta.groups):
        alpha = np.broadcast_to(fit.theta.alpha[k, l], (i.size, *result.family.shape))
        own = log_density(result.model, shift, alpha, i, j, np.nan_to_num(values))
        total = np.logaddexp(total, own + np.log(fit.rows[k, i] * fit.columns[l, j] + 1e-300))
    if recoding:  # a probability vies with densities, so it is spread over its step
        total -= (values > 0) * np.log(recoding.row_unit[i] * recoding.column_unit[j])
    return np.where(np.isnan(values), LEAST, np.fmax(total, LEAST))


def report(path: str) -> None:
    values: Any = read_table(path).values
    x = values.toarray() if issparse(values) else values
    scores = {}
    for one in suited(Data(x), Values.of(x), None):
        if not one.units:
            named = LatentBlockModel(family=one.family, degree_corrected=one.effects)
            scores[one.family.name + " with effects" * one.effects] = held_out(named, x)
    default, best = held_out(LatentBlockModel(), x), max(scores, key=scores.__getitem__)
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

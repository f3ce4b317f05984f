"""How far the three estimators are from each other while labels are uncertain, and for how long."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from lbmlib.study.estimators import ESTIMATORS
from lbmlib.study.evidence import Evidence

PAIRS = {
    "MLE − complete": ("mle", "complete"),
    "variational − complete": ("variational", "complete"),
    "MLE − variational": ("mle", "variational"),
}
FAR = 10  # standard errors: gaps count up to this, since one on the boundary is infinite
MEASURED = 3  # Monte Carlo errors that a mean gap must exceed to enter a rate
CONVERGED = 1e-4  # standard errors: a gap below this is that of EM's stopping rule
COLUMNS = ["pair", "n", "d", "predicted_wrong", "all_right"]
COLUMNS += ["mean", "mcse", "median", "upper_decile"]


def gaps(evidence: Evidence) -> pd.DataFrame:
    """For each pair and size, the distance between the two estimates in standard errors.

    `all_right` is the share of tables in which the first of the pair has every label right. Where
    it is near 1 the estimators coincide, and the checks of their law repeat one another.
    """
    rows = []
    others = [name for name in evidence.design.estimators if name not in ESTIMATORS]
    pairs = PAIRS | {f"{name} − complete": (name, "complete") for name in others}
    for pair, (first, second) in pairs.items():
        if not {first, second} <= set(evidence.design.estimators):
            continue
        distances = evidence.cut(np.fmin(evidence.gap(first, second), FAR))
        right = evidence.cut(evidence.mislabelled(first) == 0)
        for found, gap, exact in zip(evidence.obstacles, distances, right, strict=True):
            error = gap.std(ddof=1) / np.sqrt(gap.size)
            place = pair, found.n, found.d, found.wrong, exact.mean()
            rows.append([*place, gap.mean(), error, *np.quantile(gap, [0.5, 0.9])])
    return pd.DataFrame(rows, columns=COLUMNS)


class Closing(NamedTuple):
    """Rates r of exp(-r sqrt(n d)), between the last two sizes at which the gap is measured."""

    seen: float  # of the mean gap
    predicted: float  # of the expected number of wrong labels, which the gap should follow


def closing(evidence: Evidence) -> dict[str, Closing]:
    table = gaps(evidence)
    measured = table[table["mean"] > np.maximum(MEASURED * table.mcse, CONVERGED)]
    rates = {}
    for pair, rows in measured[measured.predicted_wrong > 0].groupby("pair", sort=False):
        if len(last := rows.tail(2)) == 2 and (step := np.ptp(np.sqrt(last.n * last.d))):
            before, after = np.log(last[["mean", "predicted_wrong"]].to_numpy())
            rates[str(pair)] = Closing(*(before - after) / step)
    return rates

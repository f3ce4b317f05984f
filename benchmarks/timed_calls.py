"""The process that versions.py keeps for each checkout. It uses the public names alone."""

import pickle
import sys
import time
import warnings
from typing import Any

import lbmlib


def fit(x: Any, family: Any, theta: Any) -> float:
    g, m = theta.groups
    return lbmlib.LatentBlockModel(g, m, family=family).fit(x).elbo_


def mle(x: Any, family: Any, theta: Any) -> float:
    g, m = theta.groups
    return lbmlib.maximum_likelihood(x, family, g, m, rng=0).log_likelihood


def likelihood(x: Any, family: Any, theta: Any) -> float:
    return lbmlib.log_likelihood(x, family, theta, rng=0).value


warnings.simplefilter("ignore")
derived: dict[str, Any] = {}
while request := pickle.load(sys.stdin.buffer):
    task, tables = request
    results = []
    for family, x, *parts in tables:
        if isinstance(family, dict):
            family = derived.get(str(family)) or derived.setdefault(
                str(family), lbmlib.get_family(family)
            )
        theta, start = lbmlib.Parameters(*parts), time.process_time()
        value = {"fit": fit, "mle": mle, "likelihood": likelihood}[task](x, family, theta)
        results.append((time.process_time() - start, value))
    pickle.dump(results, sys.stdout.buffer)
    sys.stdout.buffer.flush()

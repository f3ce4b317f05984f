"""The process that versions.py keeps for each checkout. It uses the public names alone."""

import pickle
import sys
import time
import warnings
from typing import Any

import lbmlib


def fit(x: Any, family: Any, theta: Any) -> float:
    return lbmlib.LatentBlockModel(*theta.groups, family=family).fit(x).elbo_


def mle(x: Any, family: Any, theta: Any) -> float:
    return lbmlib.maximum_likelihood(x, family, *theta.groups, rng=0).log_likelihood


def likelihood(x: Any, family: Any, theta: Any) -> float:
    return lbmlib.log_likelihood(x, family, theta, rng=0).value


warnings.simplefilter("ignore")
derived: dict[str, Any] = {}
while sys.stdin.buffer.peek():
    task, tables = pickle.load(sys.stdin.buffer)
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

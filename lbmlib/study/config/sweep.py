"""A sweep: named numbers for a scenario's formulas, each set of values making one design."""

import keyword
import math
import re
from collections.abc import Mapping
from itertools import product
from typing import Any

from lbmlib.families.formula import NUMPY

MOST_POINTS = 200
FORMULAS = (
    "pi",
    "rho",
    "alpha",
    "mean",
    "variance",
    "missing",
    "degree_spread",
    "constants",
    "sizes",
)
# A sweep's name becomes a dimension of the results, beside these.
TAKEN = {
    "n",
    "d",
    "estimator",
    "replicate",
    "parameter",
    "statistic",
    "rho",
    "alpha",
    "bias",
    "mse",
}
TAKEN |= {"objective", "iterations", "converged", "boundary", "failed", "icl"}
Point = dict[str, float]


def points(sweep: Mapping[str, list[float]]) -> list[Point]:
    """Every combination of the values, or a ValueError if the sweep cannot be run."""
    for name, values in sweep.items():
        is_free = name not in TAKEN | NUMPY.keys() and not keyword.iskeyword(name)
        if not (is_free and re.fullmatch(r"[A-Za-z]\w{0,19}", name, re.ASCII)):
            raise ValueError(f"'{name}' cannot name a swept number; choose another, such as gap")
        if not values or len({f"{value:g}" for value in values}) < len(values):
            raise ValueError(f"give {name} a list of values that differ in their first six digits")
    if (count := math.prod(map(len, sweep.values()))) > MOST_POINTS:
        raise ValueError(f"it has {count} combinations of values; the limit is {MOST_POINTS}")
    return [dict(zip(sweep, values, strict=True)) for values in product(*sweep.values())]


def at_point(scenario: Mapping[str, Any], point: Point) -> dict[str, Any]:
    """A scenario as it was written, with the point's values in place of their names."""
    found = dict(scenario)
    for name, value in point.items():
        replaced = {key: _replaced(found[key], name, value) for key in FORMULAS if key in found}
        if found | replaced == found:
            raise ValueError(f"no formula uses '{name}'; write it in one of {', '.join(FORMULAS)}")
        found |= replaced
    return found


def _replaced(entry: Any, name: str, value: float) -> Any:
    if isinstance(entry, list):
        return [_replaced(part, name, value) for part in entry]
    if isinstance(entry, dict):
        return {key: _replaced(part, name, value) for key, part in entry.items()}
    return (
        re.sub(rf"(?<![\w.]){name}\b", f"({value!r})", entry) if isinstance(entry, str) else entry
    )


def name_at(scenario: str, point: Mapping[str, float]) -> str:
    """Such as faint@gap=0.2."""
    return scenario + "".join(f"@{name}={value:g}" for name, value in sorted(point.items()))

"""Array types and the few array helpers that every layer needs."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]
Seed = int | np.random.SeedSequence | np.random.Generator | None


def one_hot(labels: Array, groups: int) -> Array:
    """Labels (..., n) as memberships (..., groups, n)."""
    return (np.asarray(labels)[..., None, :] == np.arange(groups)[:, None]).astype(float)


def log_sum_exp(values: Array, axis: int | None = None) -> Array:
    # SciPy's costs 50 microseconds a call and a slow import, both in the hot path.
    top = np.max(values, axis=axis, keepdims=True)
    return np.squeeze(top, axis) + np.log(np.exp(values - top).sum(axis=axis))


def finite_log(values: Array) -> Array:
    """The log, with a very low number in place of minus infinity."""
    return np.log(np.maximum(values, 1e-300))


def x_log_y(x: Array, y: Array) -> Array:
    """x log y, taken as 0 where x is 0."""
    return x * finite_log(y)


def labellings(codes: Array, length: int, groups: int) -> Array:
    """The labellings (..., length) numbered `codes`, the first label being the top digit."""
    return codes[..., None] // groups ** np.arange(length - 1, -1, -1) % groups

"""The models that suit a table's values."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
from scipy.sparse import issparse

from lbmlib.arrays import Array
from lbmlib.families import Family, get_family
from lbmlib.families.gaussian import Gaussian
from lbmlib.fit.tables import Table, TableError
from lbmlib.fit.tables.cells import is_word
from lbmlib.inference.regression.model import Data
from lbmlib.inference.storage import stored

MOST_LEVELS = 12  # numbers with more distinct values than this are not categories
LARGEST_COUNT = 1e11  # past it, rounding errors swamp a Poisson likelihood
MOST_TRIALS = 200
LEAST_FOR_UNITS = 8  # rows from which a column's own mean and spread can be estimated
MOST_DENSE = 20_000_000  # cells up to which a sparse table may be filled in, for a Gaussian
SKEWED = 3  # positive values whose range is under this factor are as well fitted by a Gaussian
ROUNDED_ZEROS, STRAY_ZEROS = 0.1, 0.02  # shares that make no heap: among counts, and elsewhere
USED = 0.005  # the share of cells at the top of a scale, below which it is only a count's tail
SAMPLED_CELLS, FEWEST_ROWS = 100_000, 200
COARSE = 0.1  # of a column's spread: rounding finer than this does not matter


class Candidate(NamedTuple):
    data: Data  # the table, in the form that this model is for
    family: Family
    effects: bool = False
    units: bool = False
    robust: bool = False  # it sets outliers aside

    @property
    def kind(self) -> tuple[type, bool, bool, int]:
        """Models of one kind see the same groups, so only the best of them needs a search."""
        return type(self.data.recoding), self.effects, self.units, self.family.size

    @property
    def takes_row_units(self) -> bool:
        """Under a log link, a row's effect is its unit already."""
        return type(self.family) is Gaussian


class Values(NamedTuple):
    """What the observed cells are like."""

    levels: Array  # the distinct values, or more than MOST_LEVELS of them
    low: float
    high: float
    whole: bool
    zeros: float  # their share
    exact_zeros: float  # the share that are zeros in a column of measurements, not of counts or 0/1
    tops: float  # the share at the highest value
    observed: int

    @classmethod
    def of(cls, x: Any) -> "Values":
        table = stored(x)
        levels, observed = np.zeros(1 if table.zeros else 0), table.zeros
        # By column, of the values that are not 0. A sparse table's count as one column.
        zeros, has_fractions = np.array([table.zeros]), np.array([False])
        least, most = np.inf, -np.inf
        for _, part in table.parts():
            present, others = part[~np.isnan(part)], np.where(part == 0, np.nan, part)
            if levels.size <= MOST_LEVELS:
                levels = np.union1d(levels, present)
            least = np.fmin(least, np.fmin.reduce(others, initial=np.inf))
            most = np.fmax(most, np.fmax.reduce(others, initial=-np.inf))
            has_fractions = has_fractions | (np.floor(part) < part).any(0)
            observed, zeros = observed + present.size, zeros + (part == 0).sum(0)
        if not observed:
            raise ValueError("every cell of the table is missing")
        low, high = np.min(least), np.max(most)
        if zeros.any():
            low, high = min(low, 0.0), max(high, 0.0)
        return cls(
            levels[: MOST_LEVELS + 1],
            low,
            high,
            whole=not np.any(has_fractions),
            zeros=zeros.sum() / observed,
            exact_zeros=(zeros * (has_fractions & (least < most))).sum() / observed,
            tops=np.count_nonzero(table.values == high) / observed,
            observed=observed,
        )

    def describe(self) -> str:
        if self.whole and self.low >= 0:
            return (
                "0 or 1" if self.high <= 1 else f"whole numbers from {self.low:g} to {self.high:g}"
            )
        if self.low >= 0:
            return "positive numbers" if self.low else "non-negative numbers, with zeros"
        return f"numbers from {self.low:g} to {self.high:g}"


def in_numbers_or_words(read: Callable[[bool], Table]) -> Table:
    """The table as numbers or, if it is all words, as categories.

    A stray word among numbers is a mistake, and must not turn them into categories.
    """
    try:
        return read(False)
    except TableError:
        with suppress(TableError):
            table = read(True)
            if table.levels and not any(_is_number(level) for level in table.levels):
                return table
        raise


def _is_number(text: str) -> bool:
    return not is_word(text) and any(map(str.isdigit, text))


def suited(data: Data, values: Values, effects: bool | None) -> list[Candidate]:
    """Each family that can produce the values: with effects, without, or as `effects` says."""
    n, d = data.x.shape
    sides = [False, True] if effects is None else [effects]
    if effects is None and min(n, d) == 1:
        sides = [False]
    found = []
    for family, robust in _families(data, values):
        if not family.link_name and (data.has_terms or effects):
            continue
        if not family.link_name:
            found.append(Candidate(_as_density(data, values), family))
            continue
        takes_units = family.size == 2 and not data.has_terms and n >= LEAST_FOR_UNITS and d > 1
        for units in [False, True] if takes_units else [False]:
            found += [Candidate(data, family, side, units, robust) for side in sides]
    return found


def _as_density(data: Data, values: Values) -> Data:
    """A category's probability vies with densities, so it is spread over the levels' spacing."""
    if values.whole or values.levels.size < 2:
        return data
    spread = values.observed * np.log(np.diff(values.levels).min())
    return replace(data, log_factor=data.log_factor - float(spread))


def _families(data: Data, values: Values) -> list[tuple[Family, bool]]:
    """Families, and whether their tails are open to outliers."""
    few = values.levels.size <= MOST_LEVELS
    counts = values.whole and values.low >= 0 and values.high < LARGEST_COUNT
    cells = data.x.shape[0] * data.x.shape[1]
    if counts and values.high <= 1:
        return [(get_family("bernoulli"), False)]
    skewed = values.high > SKEWED * values.low > 0
    if values.low < 0 and issparse(data.x) and cells > MOST_DENSE and not few:
        raise ValueError(
            "the table is sparse and has negative cells, so `auto` would have to fill in all "
            f"{cells:,} of them, and its limit is {MOST_DENSE:,}. Fit its signs or its absolute "
            'values, or name the family "gaussian", which keeps it sparse'
        )
    found = []
    if counts:
        found += [(get_family("poisson"), True)]
        found += [(get_family("negative_binomial", successes="estimate"), True)]
        # Covariates and offsets of counts are meant for a log link.
        if values.high <= MOST_TRIALS and values.zeros < 0.9 and not data.has_terms:
            found += [(get_family(get_family("binomial"), trials=values.high), False)]
    elif values.low == 0:
        found += [(get_family("tweedie"), True)]
    elif skewed:
        found += [(get_family("gamma", shape="estimate"), True)]
    is_scale = values.whole and 2 <= values.high - values.low < MOST_LEVELS and values.tops > USED
    if is_scale and not (data.has_terms and values.low == 0):
        found += [(get_family("ordinal"), False)]
    if skewed and not (counts and few):
        found += [(get_family("lognormal"), True)]
    if values.low > 0 and values.high < 1 and not few:
        found += [(get_family("logitnormal"), True)]
    # A Gaussian has no place for a heap of zeros, unless they are merely rounded.
    is_heap = values.zeros > ROUNDED_ZEROS if counts or few else values.exact_zeros > STRAY_ZEROS
    heaped = values.low == 0 and is_heap
    if not found or not (heaped or (issparse(data.x) and cells > MOST_DENSE)):
        found += [(get_family("gaussian"), True)]
    if few and cells >= 5 * values.levels.size and (values.zeros < 0.9 or values.low < 0):
        found += [(get_family("categorical"), False)]
    return found


def rounding(x: Any) -> Array | None:
    """The step (d,) to which each column is rounded, or None where no column's matters."""
    # A large table's steps show in some of its rows.
    some = x[:: 1 + x.shape[0] // max(SAMPLED_CELLS // x.shape[1], FEWEST_ROWS)]
    ordered = np.sort(some.toarray() if issparse(some) else some, axis=0)
    whole = not np.nansum(ordered % 1)
    gaps = np.diff(ordered, axis=0)
    smallest = np.where(gaps > 0, gaps, np.inf).min(0, initial=np.inf)
    observed = np.count_nonzero(~np.isnan(ordered), 0)
    is_tied = 2 * np.count_nonzero(gaps == 0, 0) >= np.maximum(observed - 1, 1)
    spreads = np.ma.masked_invalid(ordered).std(0).filled(0)
    steps = np.where(is_tied, smallest, 1.0 * whole)
    # A constant column shows no step, so it takes the table's finest, or the least spread.
    known = [*steps[np.isfinite(steps) & (steps > 0)], *spreads[spreads > 0], 1.0]
    steps[np.isinf(steps)] = 1.0 if whole else min(known)
    if np.fmin.reduce(ordered[0]) > 0:  # values stay positive, and so fit for a log
        steps = np.fmin(steps, np.fmin.reduce(x.toarray() if issparse(x) else x).clip(0))
    return steps if (steps > COARSE * spreads).any() else None

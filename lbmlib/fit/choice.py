"""Choosing among models by ICL, with as few searches for groups as will do."""

import math
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from scipy.sparse import issparse

from lbmlib.arrays import Array
from lbmlib.families.gaussian import Gaussian
from lbmlib.fit.candidates import Candidate, Values, log_cell_width, rounding
from lbmlib.inference.regression.alternation import (
    Estimate,
    persevered,
    regrouped,
    searched,
    ungrouped,
)
from lbmlib.inference.regression.model import Data, Model
from lbmlib.inference.variational.selection import Trial

SAMPLED_CELLS = 100_000  # a dense table over twice as large has its families compared on so many
CLOSE = 40.0  # nats: what further climbs may gain
Ranges = Callable[[int], list[range]]  # the numbers of groups to try, from a block's parameters


class Rival(NamedTuple):
    """A line of `candidates_`."""

    model: str
    family: str
    effects: bool
    column_units: bool
    outliers: int
    row_clusters: int
    column_clusters: int
    icl: float
    searched: bool  # False: it was fitted from the groups of another

    @classmethod
    def of(cls, estimate: Estimate, icl: float, searched: bool = True) -> "Rival":
        model = estimate.model
        outliers = model.outliers.rows.size if model.outliers else 0
        features = bool(model.effects), bool(model.units), outliers
        return cls(
            describe(model),
            model.family.name,
            *features,
            *estimate.fit.theta.groups,
            float(icl),
            searched,
        )


def describe(model: Model) -> str:
    family = model.family
    constants = getattr(family, "constants", {})
    shown = ", ".join(f"{name} {constants[name]:.3g}" for name in family.estimated or constants)
    features = ["row and column effects"] * bool(model.effects)
    features += ["each column in its own units"] * bool(model.units)
    name = f"{family.name} ({shown})" if shown else family.name
    return f"{name} with {' and '.join(features)}" if features else name


class Comparison:
    """Each candidate's best estimate so far."""

    def __init__(self, data: Data, values: Values, candidates: list[Candidate]) -> None:
        self.data, self.values, self.candidates = data, values, candidates
        any_gaussian = any(isinstance(one.family, Gaussian) for one in candidates)
        steps = rounding(data.x, values) if any_gaussian else None
        self.estimates = [
            ungrouped(
                data, *one[:3], steps if isinstance(one.family, Gaussian) else None, one.robust
            )
            for one in candidates
        ]
        self.searched: set[int] = set()
        missing = np.isnan(data.x.data if issparse(data.x) else data.x).sum()
        self.observed = data.x.shape[0] * data.x.shape[1] - missing

    def _correction(self, index: int) -> float:
        return self.observed * log_cell_width(self.candidates[index], self.values)

    def icl(self, index: int) -> float:
        """On one scale: a density for all, or a probability for all."""
        return self.estimates[index].icl - self._correction(index)

    def ranked(self) -> list[int]:
        return sorted(range(len(self.candidates)), key=self.icl, reverse=True)

    def leaders(self) -> list[int]:
        """The best of each kind, best first."""
        by_kind = {self.candidates[index].kind: index for index in reversed(self.ranked())}
        return sorted(by_kind.values(), key=self.icl, reverse=True)

    def offer(self, rows: Array, columns: Array, always: bool = False) -> None:
        """Each model that has not had its own search tries these memberships."""
        for index, own in enumerate(self.estimates):
            if index not in self.searched:
                other = regrouped(own, self.data, rows, columns)
                self.estimates[index] = other if always or other.icl > own.icl else own

    def settle(
        self, ranges: Ranges, rng: np.random.Generator, progress: Callable[[Trial], object]
    ) -> None:
        """Searches until the best model of each kind has had its own search."""
        record = -math.inf
        while waiting := [index for index in self.leaders() if index not in self.searched]:
            index, is_first = waiting[0], not self.searched
            own, limits = self.estimates[index], ranges(self.candidates[index].family.size)
            found = searched(
                own, self.data, limits, rng, progress, record + self._correction(index)
            )
            self.estimates[index] = found
            self.searched.add(index)
            is_new = found.fit.theta.groups != own.fit.theta.groups or found.icl > own.icl + 10
            if is_new and self.icl(index) > record:
                # With the groups given, the first estimates, of a single block, are no answer.
                self.offer(
                    found.fit.rows, found.fit.columns, is_first and limits[0][0] * limits[1][0] > 1
                )
            record = max(record, self.icl(index))

    def persevere(
        self, ranges: Ranges, rng: np.random.Generator, progress: Callable[[Trial], object]
    ) -> None:
        """Further climbs for the best model, and for the next if it is close."""
        first, *others = [index for index in self.ranked() if index in self.searched]
        for index in [
            first,
            *(one for one in others[:1] if self.icl(one) > self.icl(first) - CLOSE),
        ]:
            limits = ranges(self.candidates[index].family.size)
            if len(limits[0]) * len(limits[1]) > 1:
                own = self.estimates[index]
                self.estimates[index] = persevered(own, self.data, limits, rng, progress)

    def rivals(self) -> list[Rival]:
        return [Rival.of(self.estimates[i], self.icl(i), i in self.searched) for i in self.ranked()]


def choose(
    data: Data,
    values: Values,
    candidates: list[Candidate],
    ranges: Callable[[int, tuple[int, int]], list[range]],
    rng: np.random.Generator,
    progress: Callable[[Trial], object],
) -> tuple[Estimate, list[Rival]]:
    """The candidate of the highest ICL, and all of them, best first."""
    if (part := Sample.of(data, rng).data) is not data and len(candidates) > 2:
        trial = Comparison(part, values, candidates)
        trial.settle(lambda size: ranges(size, part.x.shape), rng, progress)
        # Slight effects show only in the whole table, so the best with and without both go on.
        best = {candidates[index].effects: candidates[index] for index in reversed(trial.ranked())}
        candidates = list(best.values())
    comparison = Comparison(data, values, candidates)
    comparison.settle(lambda size: ranges(size, data.x.shape), rng, progress)
    comparison.persevere(lambda size: ranges(size, data.x.shape), rng, progress)
    return comparison.estimates[comparison.ranked()[0]], comparison.rivals()


class Sample(NamedTuple):
    """Some rows and columns of a large table, or all of a small one."""

    data: Data
    rows: Array
    columns: Array

    @classmethod
    def of(cls, data: Data, rng: np.random.Generator, even_if_sparse: bool = False) -> "Sample":
        n, d = data.x.shape
        held = data.x.nnz if issparse(data.x) else np.count_nonzero(~np.isnan(data.x))
        share = SAMPLED_CELLS / max(held, 1) / (10 if issparse(data.x) else 1)
        if share > 0.5 or (issparse(data.x) and not even_if_sparse):
            return cls(data, np.arange(n), np.arange(d))
        # As nearly square as the table allows.
        width = min(d, math.ceil(max(math.sqrt(share * n * d), share * d)))
        i = np.sort(rng.choice(n, min(n, math.ceil(share * n * d / width)), replace=False))
        j = np.sort(rng.choice(d, width, replace=False))

        def part(values: Any) -> Any:
            values = values[i] if values.shape[0] > 1 else values
            return values[:, j] if values.shape[1] > 1 else values

        covariates = {name: part(y) for name, y in data.covariates.items()}
        offset = None if data.offset is None else part(data.offset)
        return cls(Data(part(data.x), covariates, offset), i, j)

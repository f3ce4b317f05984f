"""Choosing among models by ICL, with as few searches for groups as will do."""

import math
from collections.abc import Callable
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
from scipy.sparse import issparse

from lbmlib.arrays import Array
from lbmlib.families.gaussian import Gaussian
from lbmlib.fit.candidates import Candidate, rounding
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
MOST_SAMPLED = 1_000_000  # cells, missing ones included
NEWS = 10.0  # nats: a search that gains less, at the same numbers of groups, has found no others
CLOSE = 40.0  # nats: what further climbs may gain
# The numbers of groups to try, from a block's parameters and the table's shape.
Ranges = Callable[[int, tuple[int, int]], list[range]]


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
    def of(cls, estimate: Estimate, data: Data, searched: bool = True) -> "Rival":
        model = estimate.model
        outliers = model.outliers.rows.size if model.outliers else 0
        features = bool(model.effects), bool(model.units), outliers
        return cls(
            describe(model, data),
            model.family.name,
            *features,
            *estimate.fit.theta.groups,
            float(estimate.icl),
            searched,
        )


def describe(model: Model, data: Data) -> str:
    family = model.family
    constants = getattr(family, "constants", {})
    shown = ", ".join(f"{name} {constants[name]:.3g}" for name in family.estimated or constants)
    features = ["row and column effects"] * bool(model.effects)
    features += ["each column in its own units"] * bool(model.units)
    name = f"{family.name} ({shown})" if shown else family.name
    name = f"{name} with {' and '.join(features)}" if features else name
    return f"{name}, {data.recoding.name}" if data.recoding else name


class Search(NamedTuple):
    ranges: Ranges
    rng: np.random.Generator
    progress: Callable[[Trial], object]

    def limits(self, candidate: Candidate) -> list[range]:
        return self.ranges(candidate.family.size, candidate.data.x.shape)


class Choice(NamedTuple):
    data: Data  # in the form that was chosen
    estimate: Estimate
    rivals: list[Rival]  # best first
    spurious_groups: tuple[int, int] = (0, 0)  # that ICL found on each side, if they were dropped


class Comparison:
    """Each candidate's best estimate so far."""

    def __init__(self, candidates: list[Candidate]) -> None:
        gaussian = {
            id(one.data): one.data for one in candidates if isinstance(one.family, Gaussian)
        }
        steps = {key: rounding(data.x) for key, data in gaussian.items()}
        self.candidates, self.blocks = candidates, []  # the estimates with no groups
        for data, family, effects, units, robust in candidates:
            own = steps[id(data)] if isinstance(family, Gaussian) else None
            self.blocks.append(ungrouped(data, family, effects, units, own, robust))
        self.estimates = list(self.blocks)
        self.searched: set[int] = set()

    def icl(self, index: int) -> float:
        return self.estimates[index].icl

    def ranked(self) -> list[int]:
        return sorted(range(len(self.candidates)), key=self.icl, reverse=True)

    def leaders(self) -> list[int]:
        """The best of each kind, best first."""
        by_kind = {self.candidates[index].kind: index for index in reversed(self.ranked())}
        return sorted(by_kind.values(), key=self.icl, reverse=True)

    def drop_idle_recodings(self) -> None:
        """Beside the first form of the table goes on only the one that is best with no groups."""
        forms = [type(one.data.recoding) for one in self.candidates]
        worthy = forms[0], forms[self.ranked()[0]]
        kept = [index for index, form in enumerate(forms) if form in worthy]
        self.candidates = [self.candidates[index] for index in kept]
        self.blocks = [self.blocks[index] for index in kept]
        self.estimates = list(self.blocks)

    def offer(self, rows: Array, columns: Array, always: bool = False) -> None:
        """Each model that has not had its own search tries these memberships."""
        for index, own in enumerate(self.estimates):
            if index not in self.searched:
                other = regrouped(own, self.candidates[index].data, rows, columns)
                self.estimates[index] = other if always or other.icl > own.icl else own

    def settle(self, search: Search) -> None:
        """Searches until the best model of each kind has had its own search."""
        self.drop_idle_recodings()
        record = -math.inf
        while waiting := [index for index in self.leaders() if index not in self.searched]:
            index, is_first = waiting[0], not self.searched
            own, candidate = self.estimates[index], self.candidates[index]
            limits = search.limits(candidate)
            found = searched(own, candidate.data, limits, search.rng, search.progress, record)
            self.estimates[index] = found
            self.searched.add(index)
            is_new = found.fit.theta.groups != own.fit.theta.groups or found.icl > own.icl + NEWS
            if is_new and found.icl > record:
                # With the groups given, the first estimates, of a single block, are no answer.
                are_given = limits[0][0] * limits[1][0] > 1
                self.offer(found.fit.rows, found.fit.columns, always=is_first and are_given)
            record = max(record, found.icl)

    def persevere(self, search: Search) -> None:
        """Further climbs for the best model, and for the next if it is close."""
        leading = [index for index in self.ranked() if index in self.searched][:2]
        for index in [one for one in leading if self.icl(one) > self.icl(leading[0]) - CLOSE]:
            own, candidate = self.estimates[index], self.candidates[index]
            limits = search.limits(candidate)
            if len(limits[0]) * len(limits[1]) > 1:
                found = persevered(
                    own, self.blocks[index], candidate.data, limits, search.rng, search.progress
                )
                self.estimates[index] = found

    def choice(self) -> Choice:
        ranked = self.ranked()
        rivals = [
            Rival.of(self.estimates[index], self.candidates[index].data, index in self.searched)
            for index in ranked
        ]
        return Choice(self.candidates[ranked[0]].data, self.estimates[ranked[0]], rivals)


def choose(candidates: list[Candidate], search: Search) -> Choice:
    """The candidate of the highest ICL."""
    comparison = Comparison(candidates)
    comparison.settle(search)
    comparison.persevere(search)
    return comparison.choice()


def shortlist(candidates: list[Candidate], search: Search) -> list[Candidate]:
    """For a large table, the best on a part of it with effects, and the best without.

    Both go on, since slight effects show only in the whole table.
    """
    sample = Sample.of(candidates[0].data, search.rng)
    if sample.is_whole or len(candidates) <= 2:
        return candidates
    parts = {id(one.data): sample.taken_from(one.data) for one in candidates}
    wholes = {id(parts[id(one.data)]): one.data for one in candidates}
    trial = Comparison([one._replace(data=parts[id(one.data)]) for one in candidates])
    trial.settle(search)
    ranked = [trial.candidates[index] for index in trial.ranked()]
    best = {one.effects: one for one in reversed(ranked) if one.kind[0] is ranked[0].kind[0]}
    return [one._replace(data=wholes[id(one.data)]) for one in best.values()]


class Sample(NamedTuple):
    """Some rows and columns of a large table, or all of a small one."""

    rows: Array
    columns: Array
    is_whole: bool

    @classmethod
    def of(cls, data: Data, rng: np.random.Generator, even_if_sparse: bool = False) -> "Sample":
        n, d = data.x.shape
        held = data.x.nnz if issparse(data.x) else np.count_nonzero(~np.isnan(data.x))
        share = SAMPLED_CELLS / max(held, 1) / (10 if issparse(data.x) else 1)
        if not issparse(data.x):  # its missing cells cost as much as any
            share = min(share, MOST_SAMPLED / (n * d))
        if share > 0.5 or (issparse(data.x) and not even_if_sparse):
            return cls(np.arange(n), np.arange(d), True)
        # As nearly square as the table allows.
        width = min(d, math.ceil(max(math.sqrt(share * n * d), share * d)))
        rows = rng.choice(n, min(n, math.ceil(share * n * d / width)), replace=False)
        return cls(np.sort(rows), np.sort(rng.choice(d, width, replace=False)), False)

    def taken_from(self, data: Data) -> Data:
        if self.is_whole:
            return data

        def part(values: Any) -> Any:
            values = values[self.rows] if values.shape[0] > 1 else values
            return values[:, self.columns] if values.shape[1] > 1 else values

        x = part(data.x)
        return replace(
            data,
            x=x,
            covariates={name: part(y) for name, y in data.covariates.items()},
            offset=None if data.offset is None else part(data.offset),
            log_factor=data.log_factor * math.prod(x.shape) / math.prod(data.x.shape),
        )

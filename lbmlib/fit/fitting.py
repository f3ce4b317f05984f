"""From a table and a request to a fit."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from typing import NamedTuple

from lbmlib.families import Family
from lbmlib.fit.choice import Rival
from lbmlib.fit.chosen import fit_chosen
from lbmlib.fit.covariates import refuse_collinear
from lbmlib.fit.plain import fit_plain, is_plain
from lbmlib.fit.request import Request, ranges
from lbmlib.fit.tables import Table
from lbmlib.inference.regression.alternation import filled_out
from lbmlib.inference.regression.model import Data, Model
from lbmlib.inference.support import SupportError
from lbmlib.inference.variational.search import Fit
from lbmlib.inference.variational.selection import Trial


class Result(NamedTuple):
    """`fit` is in the units of `model`. A result read from a file has no values in its tables."""

    table: Table
    data: Data  # the table's values, with its covariates
    model: Model
    fit: Fit
    trials: list[Trial]
    rivals: list[Rival]  # the models compared, best first
    values_are: str = ""  # what decided those models, if the family was chosen
    most_groups: tuple[int, int] = (0, 0)  # that a search could reach on each side; 0 if given
    given_groups: tuple[int, int] = (0, 0)  # that were asked for; 0 if searched
    spurious_groups: tuple[int, int] = (0, 0)  # that ICL found and were dropped; else 0

    @property
    def family(self) -> Family:
        return self.model.family

    @property
    def icl(self) -> float:
        return max(trial.icl for trial in self.trials)


def fit_table(table: Table, data: Data, request: Request) -> Result:
    family = request.family
    if family and (request.effects or data.has_terms) and not family.link_name:
        raise ValueError(
            f"{family.name} has no link, so it takes no degree correction, covariates or offset. "
            "In a family of your own, add `link: log`, `logit` or `identity`"
        )
    if table.levels and (request.effects or data.has_terms):
        raise ValueError("words take no degree correction, covariates or offset")
    refuse_collinear(data, bool(request.effects))
    plain = family is not None and is_plain(family, data, request)
    with naming_cells(table):
        if family and plain:
            estimate, values_are = fit_plain(family, data, request), ""
            rivals, spurious = [Rival.of(estimate, data)], (0, 0)
        else:
            (data, estimate, rivals, spurious), values_are = fit_chosen(table, data, request)
    if estimate.model.effects or not plain:  # a plain fit drops a group that ends empty
        rows, columns = ranges(request, estimate.model.family.size, table.values.shape)
        estimate = filled_out(estimate, data, (rows[0], columns[0]))
    most = 0, 0
    if None in request.groups:
        rows, columns = ranges(request, estimate.model.family.size, table.values.shape)
        most = (0 if request.groups[0] else rows[-1]), (0 if request.groups[1] else columns[-1])
    # Intervals come later, from a copy that the caller cannot change.
    table = replace(table, values=table.values.copy())
    data = data if data.recoding else replace(data, x=table.values)
    given = request.groups[0] or 0, request.groups[1] or 0
    return Result(table, data, *estimate, rivals, values_are, most, given, spurious)


@contextmanager
def naming_cells(table: Table) -> Iterator[None]:
    """Puts the table's names in a SupportError."""
    try:
        yield
    except SupportError as error:
        row, column = place(table, error.row, error.column)
        raise SupportError(error.value, row, column, error.family) from None


def place(table: Table, row: int, column: int) -> list[str]:
    return [
        f"{index} (counting from 0)" if names is None else repr(names[index])
        for index, names in ((row, table.row_names), (column, table.column_names))
    ]


def level_names(codes: Iterable[float], words: tuple[str, ...] | None) -> list[str]:
    return [
        words[int(code)] if words and code in range(len(words)) else f"{code:.12g}"
        for code in codes
    ]

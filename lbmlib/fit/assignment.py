"""The row groups of new rows: one E step, with the fit held fixed."""

from dataclasses import replace
from typing import Any

import numpy as np
from scipy.sparse import issparse

from lbmlib.arrays import Array
from lbmlib.families.categorical import Categorical
from lbmlib.fit.covariates import with_terms
from lbmlib.fit.fitting import Result, level_names, naming_cells, place
from lbmlib.fit.matching import in_order
from lbmlib.fit.tables.cells import parse_cell
from lbmlib.fit.tables.table import Table, preview
from lbmlib.inference.regression.model import Data
from lbmlib.inference.regression.new_rows import NewRows, assigned, with_row_effects


def new_rows(new: Table, data: Data, result: Result) -> NewRows:
    """`data` is what `matched` makes of the table `new`."""
    x, pi = data.x, result.fit.theta.pi
    if np.isnan(x.data if issparse(x) else x).sum() == x.shape[0] * x.shape[1]:
        model = with_row_effects(result.model, np.zeros(x.shape[0]))
        return NewRows(
            np.tile(pi[:, None], x.shape[0]), replace(model, outliers=None), data.log_factor
        )
    with naming_cells(replace(new, column_names=result.table.column_names)):
        return assigned(result.model, result.fit, data)


def matched(
    new: Table, result: Result, covariates: Any = None, offset: Any = None, strict: bool = True
) -> Data:
    """New rows in the fitted columns and codes, with the fitted covariates.

    A word that the fit never saw is refused if `strict`, and is otherwise coded as infinity.
    """
    family, d = result.family, result.fit.columns.shape[1]
    order = in_order(new.column_names, result.table.column_names, d, "column")
    if (given := new.values.shape[1]) != d:
        raise ValueError(
            f"X has {given} features, but LatentBlockModel is expecting {d} features as input"
        )
    data = with_terms(new, covariates, offset)
    names, needs_offset = list(result.data.covariates), result.data.offset is not None
    if set(data.covariates) != set(names) or (offset is not None) != needs_offset:
        raise ValueError(
            f"the fit had the covariates {preview(names, 20)} and {'an' if needs_offset else 'no'} "
            "offset: give the same for these rows"
        )
    if isinstance(family, Categorical) and (new.levels or result.table.levels):
        data = replace(data, x=_recoded(new, family.levels, result.table.levels, strict))

    def ordered(values: Any) -> Any:
        return values if values is None or values.shape[1] < d else values[:, order]

    terms = {name: ordered(data.covariates[name]) for name in names}
    if fitted := result.data.recoding:
        x = ordered(data.x)
        recoding = fitted.for_rows(x)
        return Data(recoding.applied(x), recoding=recoding, log_factor=recoding.log_factor(x))
    return Data(ordered(data.x), terms, ordered(data.offset))


def _recoded(
    new: Table, levels: tuple[float, ...], words: tuple[str, ...] | None, strict: bool
) -> Array:
    """The new cells in the fitted codes, by spelling or else by meaning: "yes" is "Y", and is 1."""
    if issparse(new.values):
        raise ValueError("the fitted categories are words, which a sparse matrix cannot hold")
    spelled = dict(zip(level_names(levels, words), levels, strict=True))
    meant = {parse_cell(word)[0]: level for word, level in spelled.items()}
    meant.pop(np.inf, None)  # what every other word parses as
    values, codes = new.values.copy(), np.unique(new.values[~np.isnan(new.values)])
    for code, word in zip(codes, level_names(codes, new.levels), strict=True):
        level = spelled.get(word, meant.get(parse_cell(word)[0]))
        if level is None and strict:
            row, column = place(new, *np.argwhere(new.values == code)[0])
            raise ValueError(
                f"row {row}, column {column} holds {word!r}, but the fitted levels are "
                f"{preview(spelled, 10)}: mend the cell or mark it missing"
            )
        values[new.values == code] = np.inf if level is None else level
    return values

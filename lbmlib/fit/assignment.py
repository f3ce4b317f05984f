"""The row groups of new rows: one E step, with the fit held fixed."""

from dataclasses import replace

import numpy as np
from scipy.sparse import issparse

from lbmlib.arrays import Array
from lbmlib.families.categorical import Categorical
from lbmlib.fit.fitting import Result, level_names, naming_cells, place
from lbmlib.fit.tables.cells import parse_cell
from lbmlib.fit.tables.table import Table, preview
from lbmlib.inference import steps
from lbmlib.inference.cells import Cells, Effects
from lbmlib.inference.degrees import effects_given, margins


def memberships_of(new: Table, result: Result) -> Array:
    family, fit = result.family, result.fit
    new = _in_fitted_order(new, result.table.column_names)
    (n, d), fitted = new.values.shape, fit.columns.shape[1]
    if d != fitted:
        raise ValueError(
            f"X has {d} features, but LatentBlockModel is expecting {fitted} features as input"
        )
    if isinstance(family, Categorical) and (new.levels or result.table.levels):
        new = replace(new, values=_recoded(new, family.levels, result.table.levels))
    if np.isnan(new.values.data if issparse(new.values) else new.values).sum() == n * d:
        return np.tile(fit.theta.pi, (n, 1))
    with naming_cells(new, family):
        cells = Cells.of(new.values, family, result.effects and Effects(np.ones(n), np.ones(d)))
    if result.effects:
        columns = result.effects.columns
        rows = effects_given(cells, margins(cells), columns)
        cells = Cells.of(new.values, family, Effects(rows, columns))
    terms = cells.scoring.coefficients(fit.theta.alpha)
    scores = steps.row_scores(terms, np.log(fit.theta.pi), cells.sums(fit.columns))
    return steps.posterior(scores)[0].T


def _in_fitted_order(new: Table, names: Array | None) -> Table:
    if names is None or new.column_names is None or np.array_equal(names, new.column_names):
        return new
    fitted, found = set(names), {name: index for index, name in enumerate(new.column_names)}
    if fitted != set(found):
        raise ValueError(
            f"the columns are not the fitted ones. Absent: {preview(sorted(fitted - set(found)))}; "
            f"unknown: {preview(sorted(set(found) - fitted))}. Give an absent column as NaN"
        )
    if not len(names) == len(found) == len(new.column_names):
        raise ValueError("column names are repeated, so the columns must be in the fitted order")
    order = [found[name] for name in names]
    return replace(new, values=new.values[:, order], column_names=names)


def _recoded(new: Table, levels: tuple[float, ...], words: tuple[str, ...] | None) -> Array:
    """The new cells in the fitted codes, by spelling or else by meaning: "yes" is "Y", and is 1."""
    if issparse(new.values):
        raise ValueError("the fitted categories are words, which a sparse matrix cannot hold")
    spelled = dict(zip(level_names(levels, words), levels, strict=True))
    meant = {parse_cell(word)[0]: level for word, level in spelled.items()}
    meant.pop(np.inf, None)  # what every other word parses as
    values, codes = new.values.copy(), np.unique(new.values[~np.isnan(new.values)])
    for code, word in zip(codes, level_names(codes, new.levels), strict=True):
        level = spelled.get(word, meant.get(parse_cell(word)[0]))
        if level is None:
            row, column = place(new, *np.argwhere(new.values == code)[0])
            raise ValueError(
                f"row {row}, column {column} holds {word!r}, but the fitted levels are "
                f"{preview(spelled, 10)}: mend the cell or mark it missing"
            )
        values[new.values == code] = level
    return values

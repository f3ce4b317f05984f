"""Tables written as a matrix, one line a row."""

import re

import numpy as np

from .cells import cell_values, tidy
from .grid import Grid
from .margins import has_header, has_row_names, refuse_id_columns
from .table import Table, TableError, as_names

TOTAL = re.compile(r"(?i)(grand )?totals?:?|sum|all")


def wide_table(
    grid: Grid, header: bool | None, row_names: bool | None, categorical: bool, notes: list[str]
) -> Table:
    top = int(has_header(grid, categorical) if header is None else header)
    if top == len(grid.lines):
        raise TableError("There is no data below the header. If that line is data: --no-header.")
    left = int(has_row_names(grid, bool(top), categorical) if row_names is None else row_names)
    if left == grid.cells.text.shape[1]:
        raise TableError("There is no data beside the row names. Use --no-row-names.")
    notes.append(f"Line {grid.lines[0]} is read as {'column names' if top else 'data'}.")
    notes.append(f"The first column is read as {'row names' if left else 'data'}.")
    cells, lines = grid.cells[top:, left:], grid.lines[top:]
    rows = as_names(map(tidy, grid.cells.text[top:, 0])) if left else None
    columns = as_names(map(tidy, grid.cells.text[0, left:])) if top else None

    def place(row: int, column: int) -> str:
        row_name = row + 1 if rows is None else rows[row]
        column_name = column + left + 1 if columns is None else columns[column]
        return f"line {lines[row]} (row {row_name}), column {column_name}"

    hint = ". See also --drop, --header, --row-names, --decimal and --layout; put # before a title"
    values, levels = cell_values(cells, categorical, place, notes, hint)
    if row_names is None:
        refuse_id_columns(values, columns, left + 1)
    values, kept_rows = _without_extras(values, rows, "row", notes)
    values, kept_columns = _without_extras(values.T, columns, "column", notes)
    if np.isnan(values).all():
        raise TableError("Every cell is missing.")
    return Table(np.ascontiguousarray(values.T), kept_rows, kept_columns, levels, tuple(notes))


def _without_extras(
    values: np.ndarray, names: np.ndarray | None, kind: str, notes: list[str]
) -> tuple[np.ndarray, np.ndarray | None]:
    """Leave out spacers, which have neither a name nor a value, and a last line of totals."""
    empty = np.isnan(values).all(axis=1)
    if names is not None:
        spacer = empty & (names == "")
        if spacer.any():
            notes.append(f"Blank {kind}s without a name are left out: {spacer.sum()}.")
            values, names, empty = values[~spacer], names[~spacer], empty[~spacer]
        named_total = len(names) > 2 and TOTAL.fullmatch(names[-1])
        if named_total and np.allclose(np.nansum(values[:-1], 0), np.nan_to_num(values[-1]), 1e-3):
            notes.append(f"The {kind} {names[-1]!r} sums the others and is left out.")
            values, names = values[:-1], names[:-1]
    if empty.any():
        notes.append(f"Wholly missing {kind}s are kept: {empty.sum()}.")
    return values, names

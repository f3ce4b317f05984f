"""Tables written as a matrix, one line a row."""

import re

import numpy as np

from .cells import cell_values, tidy
from .grid import Grid
from .margins import ID_NAME, judge_header, judge_row_names
from .table import Table, TableError, as_names, preview

TOTAL = re.compile(r"(?i)(grand )?totals?:?|sum|all")


def wide_table(
    grid: Grid, header: bool | None, row_names: bool | None, categorical: bool, notes: list[str]
) -> Table:
    top = judge_header(grid, categorical) if header is None else header
    if top is None:
        line = f"Line {grid.lines[0]} ({preview(grid.cells.text[0])})"
        raise TableError(f"{line} may be column names or data: give --header or --no-header.")
    if top == len(grid.lines):
        raise TableError("There is no data below the header. If that line is data: --no-header.")
    left = judge_row_names(grid, top, categorical) if row_names is None else row_names
    if left is None:
        raise TableError(
            f"The first column ({preview(grid.cells.text[top:, 0])}) may be ids or data. Say which "
            "with --row-names or --no-row-names. One column with decimal commas needs --decimal ,"
        )
    if left == grid.cells.text.shape[1]:
        raise TableError("There is no data beside the row names. Use --no-row-names.")
    notes.append(f"Line {grid.lines[0]} is read as {'column names' if top else 'data'}.")
    notes.append(f"The first column is read as {'row names' if left else 'data'}.")
    cells, lines = grid.cells[top:, left:], grid.lines[top:]
    rows = as_names(map(tidy, grid.cells.text[top:, 0])) if left else None
    columns = as_names(map(tidy, grid.cells.text[0, left:])) if top else None

    def place(row: int, column: int) -> str:
        name = column + left + 1 if columns is None else columns[column]
        return f"line {lines[row]} (row {row + 1 if rows is None else rows[row]}), column {name}"

    hint = ". See also --drop, --header, --row-names, --decimal and --layout; put # before a title"
    values, levels = cell_values(cells, categorical, place, notes, hint)
    if row_names is None:
        _refuse_id_columns(values, columns, left + 1)
    values, kept_rows = _without_extras(values, rows, "row", notes)
    values, kept_columns = _without_extras(values.T, columns, "column", notes)
    if np.isnan(values).all():
        raise TableError("Every cell is missing.")
    return Table(np.ascontiguousarray(values.T), kept_rows, kept_columns, levels, tuple(notes))


def _refuse_id_columns(values: np.ndarray, names: np.ndarray | None, first_number: int) -> None:
    counting = (np.diff(values, axis=0) == 1).all(axis=0) & (len(values) > 5)
    for at in range(values.shape[1]):
        name = str(at + first_number) if names is None else names[at]
        if ID_NAME.fullmatch(name) or (counting[at] and not counting.all()):
            raise TableError(
                f"Column {name!r} looks like ids. Leave it out with --drop {name!r}, or keep it "
                "as data with --row-names or --no-row-names, whichever fits the first column."
            )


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
        sums = np.isclose(np.nansum(values[:-1], 0), values[-1], 1e-3) | np.isnan(values[-1])
        if len(names) > 2 and TOTAL.fullmatch(names[-1]) and sums.all():
            notes.append(f"The {kind} {names[-1]!r} sums the others and is left out.")
            values, names = values[:-1], names[:-1]
    if empty.any():
        notes.append(f"Wholly missing {kind}s are kept: {empty.sum()}.")
    return values, names

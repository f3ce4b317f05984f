"""Tables written one cell a line, as row, column, value."""

import re
from dataclasses import replace

import numpy as np

from .cells import Cells, cell_values, tidy
from .grid import Grid
from .margins import ID_NAME, LABEL_NAME
from .table import Table, TableError, as_names

KEY_NAME = re.compile(r"(?i:[ij]|from|to|source|target|var[12]|variable|movie|doc|term|word)")
MOST_DENSE_CELLS = 2**29


def without_index(grid: Grid) -> Grid:
    """Leave out the unnamed line numbers that R and pandas write before the three columns."""
    cells = grid.cells
    if cells.text.shape[1] == 4 and not cells.text[0, 0] and not cells[1:, 0].words.any():
        return replace(grid, cells=cells[:, 1:])
    return grid


def is_long(grid: Grid, categorical: bool, absent: str | None) -> bool:
    cells = without_index(grid).cells
    if cells.text.shape[1] != 3 or len(cells.text) < 2:
        return False
    body, lines = cells[1:], len(cells.text) - 1
    if lines > 3 and len(set(body.text[:, 0])) == lines:
        return False  # one line a row is a matrix
    if all(_names_keys(tidy(name)) for name in cells.text[0, :2]):
        return True
    wordy = body.mostly_words(axis=0)
    if wordy[1] and not categorical:
        return not wordy[2]
    if not _may_list_pairs(body):
        return False
    if absent:
        return True
    raise TableError(
        "The three columns may be a matrix, or a list of row, column and value. "
        "Say which with --layout wide or --layout long."
    )


def _may_list_pairs(body: Cells) -> bool:
    """Two columns of data would repeat a pair by chance, and would not come in runs."""
    keys = body.numbers[:, :2]
    if (keys != np.round(keys)).any() or body.yes_no[:, :2].all():
        return False
    (rows, row_names), (columns, column_names) = _index(body[:, 0]), _index(body[:, 1])
    lines, sizes = len(rows), (len(row_names), len(column_names))
    if max(sizes) == lines:
        return False
    distinct = len(np.unique(rows * sizes[1] + columns))
    in_runs = any((np.diff(key) >= 0).all() and 2 * key[-1] < lines for key in (rows, columns))
    if distinct == lines and (lines**2 > 10 * sizes[0] * sizes[1] or body[:, 1].mostly_words()):
        return True
    return in_runs and lines > 4 and distinct > 0.9 * lines


def _names_keys(name: str) -> bool:
    return bool(name) and any(p.fullmatch(name) for p in (KEY_NAME, LABEL_NAME, ID_NAME))


def _index(keys: Cells) -> tuple[np.ndarray, np.ndarray]:
    """Number the names in order of first appearance."""
    text = keys.text.tolist()
    names: dict[str, int] = {}
    code = {key: names.setdefault(tidy(key), len(names)) for key in dict.fromkeys(text)}
    return np.fromiter(map(code.__getitem__, text), np.int64), as_names(names)


def _has_header(cells: Cells, categorical: bool) -> bool:
    first, body = cells[0], cells[1:]
    if first.text.tolist() == ["", "", "0"]:  # a stacked pandas frame
        return True
    if first.text.tolist() == ["0", "1", "2"] and body[:, 0].mostly_words():
        return True
    named = first.words[2] or (first.yes_no[2] and not body.yes_no[:, 2].any())
    columns = range(3 if categorical else 2)
    return bool(named) and not any(first.text[at] in body.text[:, at] for at in columns)


def long_table(
    grid: Grid, header: bool | None, absent: str | None, categorical: bool, notes: list[str]
) -> Table:
    cells = without_index(grid).cells
    if cells.text.shape[1] != 3:
        raise TableError(
            f"A long file has 3 columns (row, column, value), not {cells.text.shape[1]}. "
            "Leave others out with --drop, or use --layout wide."
        )
    top = int(_has_header(cells, categorical) if header is None else header)
    cells, lines = cells[top:], grid.lines[top:]
    filled = (cells.text != "").any(axis=1)
    cells, lines = cells[filled], lines[filled]
    if not len(lines):
        raise TableError("There is no data below the header.")
    notes.append(f"Each line from line {lines[0]} on is read as row, column, value.")
    (rows, row_names), (columns, column_names) = _index(cells[:, 0]), _index(cells[:, 1])

    def place(at: int, _: int = 0) -> str:
        return f"line {lines[at]} (row {cells.text[at, 0]}, column {cells.text[at, 1]})"

    if "" in row_names or "" in column_names:
        unnamed = (row_names == "")[rows] | (column_names == "")[columns]
        raise TableError(f"A name is blank at {place(unnamed.argmax())}.")
    shape = len(row_names), len(column_names)
    pairs = rows * shape[1] + columns
    order = np.argsort(pairs, kind="stable")
    for at in np.flatnonzero(np.diff(pairs[order]) == 0)[:1]:
        raise TableError(
            f"The pair at {place(order[at + 1])} is also on line {lines[order[at]]}. "
            "List each pair once, or use --layout wide if this is a matrix."
        )
    values, levels = cell_values(cells[:, 2:], categorical, place, notes, "; see also --decimal")
    values = values.ravel()
    unlisted = shape[0] * shape[1] - len(values)
    absent = absent or _find_absent(values, unlisted)
    if unlisted:
        notes.append(f"Pairs that are not listed are {absent}: {unlisted}.")
    if absent == "zero":
        from scipy.sparse import csr_array

        if levels and not cells.yes_no[:, 2].any():
            raise TableError("Words have no zero. Use --absent missing.")
        matrix = csr_array((values, (rows, columns)), shape=shape)
        matrix.eliminate_zeros()
    elif unlisted > MOST_DENSE_CELLS:
        raise TableError(
            f"{shape[0]} x {shape[1]} cells, nearly all missing, are too many to hold. "
            "If the pairs that are not listed are zeros, use --absent zero."
        )
    else:
        matrix = np.full(shape, np.nan)
        matrix[rows, columns] = values
    return Table(matrix, row_names, column_names, levels, tuple(notes))


def _find_absent(values: np.ndarray, unlisted: int) -> str:
    known = values[~np.isnan(values)]
    if unlisted and (known > 0).all() and (known % 1 == 0).all():
        raise TableError(
            f"{unlisted} pairs are not listed and every value is a positive count, so they may be "
            "zeros or missing. Say which with --absent zero or --absent missing."
        )
    return "missing"

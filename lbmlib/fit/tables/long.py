"""Tables written one cell a line, as row, column, value."""

import re

import numpy as np

from .cells import Cells, cell_values, tidy
from .grid import Grid
from .margins import ID_NAME, LABEL_NAME
from .table import Table, TableError, as_names, preview

KEY_NAME = re.compile(r"(?i:[ij]|from|to|source|target|var[12]|variable|movie|doc|term|word)")
MOST_DENSE_CELLS = 2**29


def _without_index(cells: Cells) -> Cells:
    """Leave out the unnamed line numbers that R and pandas write before the three columns."""
    numbered = cells.text.shape[1] == 4 and not cells.text[0, 0] and not cells[1:, 0].words.any()
    return cells[:, 1:] if numbered else cells


def is_long(grid: Grid, categorical: bool, absent: str | None) -> bool:
    """Whether the lines are row, column, value. Refuses what may be, or is in other columns."""
    cells = _without_index(grid.cells)
    titles, body, lines = cells.text[0], cells[1:], len(cells.text) - 1
    wordy = body.mostly_words(axis=0) & (not categorical)
    keyed = wordy | [_names_keys(tidy(title)) for title in titles]
    if len(titles) == 3 and lines and (lines <= 3 or len(set(body.text[:, 0])) < lines):
        if all(_names_keys(tidy(title)) for title in titles[:2]) or (wordy[1] and not wordy[2]):
            return True
        if not wordy[1] and _may_list_pairs(body):
            if absent:
                return True
            raise TableError("This may be a matrix or a list of cells: give --layout wide or long.")
    keys = [at for at in np.flatnonzero(keyed)[:10] if len(set(body.text[:, at])) < lines]
    if len(titles) > len(keys) > 1 and len(set(map(tuple, body.text[:, keys]))) > 0.9 * lines:
        raise TableError(
            f"The table looks long: columns {preview(titles[keys])} repeat, as names would. Name "
            "its three columns with --long ROW COLUMN VALUE, or use --layout wide, with --drop."
        )
    return False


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
    beyond_chance = lines**2 > 10 * sizes[0] * sizes[1] or body[:, 1].mostly_words()
    return (distinct == lines and beyond_chance) or (in_runs and distinct > max(4, 0.9 * lines))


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
    cells = _without_index(grid.cells)
    if cells.text.shape[1] != 3:
        raise TableError("A long file has 3 columns. Name them with --long ROW COLUMN VALUE.")
    top = int(_has_header(cells, categorical) if header is None else header)
    filled = top + np.flatnonzero((cells.text[top:] != "").any(axis=1))
    cells, lines = cells[filled], grid.lines[filled]
    if not len(lines):
        raise TableError("There is no data below the header.")
    notes.append(f"Each line from line {lines[0]} on is read as row, column, value.")
    (rows, row_names), (columns, column_names) = _index(cells[:, 0]), _index(cells[:, 1])

    def place(at: int, _: int = 0) -> str:
        return f"line {lines[at]} (row {cells.text[at, 0]}, column {cells.text[at, 1]})"

    if "" in row_names or "" in column_names:
        unnamed = (row_names == "")[rows] | (column_names == "")[columns]
        raise TableError(f"A name is blank at {place(unnamed.argmax())}.")
    for names in row_names, column_names:
        if len({name.casefold().rstrip(".") for name in names}) < len(names):
            notes.append("Some names differ only in letter case or a full stop, and stay apart.")
    shape = len(row_names), len(column_names)
    pairs = rows * shape[1] + columns
    order = np.argsort(pairs, kind="stable")
    for at in np.flatnonzero(np.diff(pairs[order]) == 0)[:1]:
        twice = f"{place(order[at + 1])} is also on line {lines[order[at]]}"
        raise TableError(f"The pair at {twice}. List each once; a matrix needs --layout wide.")
    values, levels = cell_values(cells[:, 2:], categorical, place, notes, "; see also --decimal")
    values = values.ravel()
    unlisted = shape[0] * shape[1] - len(values)
    known = values[~np.isnan(values)]
    if unlisted and not absent and (known > 0).all() and (known % 1 == 0).all():
        raise TableError(
            f"{unlisted} pairs are not listed and every value is a positive count, so they may be "
            "zeros or missing. Say which with --absent zero or --absent missing."
        )
    if unlisted:
        notes.append(f"Pairs that are not listed are {absent or 'missing'}: {unlisted}.")
    if absent == "zero":
        from scipy.sparse import csr_array

        if levels and not cells.yes_no[:, 2].any():
            raise TableError("Words have no zero. Use --absent missing.")
        matrix = csr_array((values, (rows, columns)), shape=shape)
        matrix.eliminate_zeros()
    elif unlisted > MOST_DENSE_CELLS:
        raise TableError(f"{unlisted} missing cells are too many. If zeros, use --absent zero.")
    else:
        matrix = np.full(shape, np.nan)
        matrix[rows, columns] = values
    return Table(matrix, row_names, column_names, levels, tuple(notes))

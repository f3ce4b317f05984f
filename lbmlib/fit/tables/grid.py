"""The rectangle of cells in a file, without its titles and blank borders."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from .cells import Cells, find_decimal, is_word, parse_cells, tidy
from .records import Records
from .table import TableError, preview


@dataclass(frozen=True)
class Grid:
    cells: Cells
    lines: np.ndarray
    short_header: bool  # R's write.table puts no name above the row names
    quoted_header: bool
    quoted_names: bool

    def selected(self, drop: Sequence[str], long: Sequence[str]) -> "Grid":
        """Just the columns in `long`, in that order; or else all but those in `drop`."""
        if not (drop or long):
            return self
        first = self.cells[0]
        # A first line of numbers may be data, so there a number is a position.
        named = first.words[1:].any() or not first.present[0]
        names = np.where(named | first.words, first.text, "").tolist()
        kept = [at for name in long for at in _find(names, str(name))] or kept_columns(names, drop)
        grid = replace(self, cells=self.cells[:, kept])
        return replace(grid, short_header=False, quoted_names=False) if kept[0] else grid


def find_grid(records: Records, header: bool | None, notes: list[str]) -> Grid:
    if not any(map(str.strip, records.cells)):
        raise TableError("The file holds no data.")
    ends = np.cumsum(records.widths)
    # On a tie the later width wins, since titles come first.
    counts = np.bincount(records.widths)
    width = records.widths[::-1][counts[records.widths[::-1]].argmax()]
    top_rows = np.split(records.cells, ends[:100])[:-1]
    top = _count_titles(top_rows, records.lines, width, header)
    if top:
        titles = [tidy(row[0]) for row in top_rows[:top] if row[0].strip()]
        notes.append(f"Lines above line {records.lines[top]} are left out: {preview(titles)}.")
    lines, widths = records.lines[top:], records.widths[top:].copy()
    text = records.cells[ends[top] - widths[0] :]
    short_header = len(lines) > 1 and widths[0] == width - 1 and header is not False
    if short_header:
        text, widths[0] = np.insert(text, 0, ""), width
    if (widths != width).any():
        at = (widths != width).argmax()
        raise TableError(
            f"Line {lines[at]} has {widths[at]} cells where most lines have {width}. Write NA for "
            "missing cells and # before a title; one column with decimal commas needs --decimal ,"
        )
    text = text.reshape(-1, width)
    filled = [column for column in range(width) if any(map(str.strip, text[:, column]))]
    if filled[-1] - filled[0] + 1 < width:
        notes.append("Blank columns beside the table are left out.")
        text = text[:, filled[0] : filled[-1] + 1]
    if width == 1 and (np.diff(lines[1:]) > 1).any():
        empty = lines[1 + np.diff(lines[1:]).argmax()] + 1
        raise TableError(f"Line {empty} is empty and may be a missing cell: put NA or delete it.")
    decimal = records.decimal or find_decimal(text, records.separator)
    if decimal == ",":
        notes.append("The decimal mark is a comma.")
    quoted = _find_quotes(records.opening, lines)
    return Grid(parse_cells(text, decimal), lines, bool(short_header), *quoted)


def _find_quotes(opening: tuple[str, ...], lines: np.ndarray) -> tuple[bool, bool]:
    """R quotes names but not numbers, which marks a header and row names even of digits."""
    written = [opening[line - 1].strip() for line in lines[:20] if line <= len(opening)]
    if not any(line[-1:].isdecimal() for line in written[1:]):
        return False, False
    name = '"[^,"]+"'  # a cell with a comma is quoted whatever it holds
    header = written[0].startswith('"') and bool(re.search(name + "$", written[0]))
    return header, all(re.match(name, line) for line in written[1:])


def _count_titles(
    rows: list[np.ndarray], lines: np.ndarray, width: int, header: bool | None
) -> int:
    for at, row in enumerate(rows[:-1]):
        filled = [cell for cell in row if cell.strip()]
        fits = len(row) == width
        lone_word = len(filled) == 1 and is_word(filled[0])
        if row[0].startswith(("#", "sep=")) and (lone_word or not fits):
            continue
        below = [r for r in rows[at + 1 :] if len(r) == width and any(r[1:])] or rows[at + 1 :]
        above_header = _starts_with_header(below)
        set_apart = lines[at + 1] > lines[at] + 1 or not any(rows[at + 1])
        if not filled:
            # With no name below it, a blank first row is a row of missing cells.
            title = at > 0 or any(is_word(cell) for other in below[:5] for cell in other)
        elif fits and width == 1:
            title = lone_word and set_apart and is_word(below[0][0])
        elif fits and lone_word and row[0].strip():
            # A spreadsheet pads its title to the table's width.
            title = above_header or set_apart or bool(header) or not is_word(below[0][0])
            if not title and header is None:
                doubt = f"Line {lines[at]} ({row[0]!r}) may be a title or a row of missing cells"
                raise TableError(f"{doubt}. Put # before a title, or use --no-header for a row.")
        elif fits:
            title = lone_word and above_header and width > 2
        elif len(row) == width - 1:
            title = above_header or (lone_word and (width > 2 or set_apart))
        else:
            title = lone_word or above_header or set_apart and is_word(filled[0])
        if not title:
            return at
    return len(rows) - 1


def _starts_with_header(rows: list[np.ndarray]) -> bool:
    first, last = rows[0], rows[-1]
    if len(first) > 1 and not first[0] and all(first[1:]) and last[0]:
        return True
    if any(is_word(name) and not is_word(cell) for name, cell in zip(first, last, strict=False)):
        return True
    # Above words, names are the words that never come again.
    names = set(first[1:])
    unseen = names.isdisjoint(cell for row in rows[1:] for cell in row)
    return len(rows) > 2 and bool(names) and unseen and all(map(is_word, names))


def _find(names: Sequence[str], name: str) -> list[int]:
    """The positions of the columns of that name, or else of that number from 1."""
    found = [at for at, other in enumerate(names) if tidy(other) == tidy(name)]
    if not found and not (name.isdecimal() and 1 <= int(name) <= len(names)):
        raise TableError(f"There is no column {name!r} among {preview(names, 20)}.")
    return found or [int(name) - 1]


def kept_columns(names: Sequence[str], drop: Sequence[str]) -> list[int]:
    dropped = {at for name in drop for at in _find(names, name)}
    if len(dropped) == len(names):
        raise TableError("--drop leaves no column.")
    return [at for at in range(len(names)) if at not in dropped]

"""Text files and workbooks as numbered lines of text cells."""

import csv
import sys
from collections import Counter
from collections.abc import Iterable
from contextlib import closing
from dataclasses import dataclass
from itertools import chain, islice
from pathlib import Path
from typing import Any

import numpy as np

from .cells import parse_cell
from .table import TableError, preview

SEPARATORS = {"\t": "tabs", ";": "semicolons", ",": "commas", "|": "bars", " ": "spaces"}
SAMPLE_LINES = 60


@dataclass(frozen=True)
class Records:
    """The cells of all lines end to end, with each line's number and count of cells."""

    cells: np.ndarray
    lines: np.ndarray
    widths: np.ndarray
    separator: str | None = None
    opening: tuple[str, ...] = ()  # the first lines as written, whose quotes tell names from data


def text_records(path: Path, decimal: str | None, notes: list[str]) -> Records:
    cells: list[str] = []
    lines, widths = [], []
    with path.open(encoding="utf-8-sig") as file:
        opening = tuple(islice(file, SAMPLE_LINES))
        separator = _find_separator(opening, decimal, path.suffix.lower() in (".csv", ".tsv"))
        reader = _split(chain(opening, file), separator, strict=True)
        try:
            for row in reader:
                if len(row) > 1 or row == [""] or "".join(row).strip():
                    # Names repeat in a long file, so one copy of each saves most of the memory.
                    cells += map(sys.intern, row) if len(row) == 3 else row
                    lines.append(reader.line_num)
                    widths.append(len(row))
        except csv.Error as error:
            line = lines[-1] + 1 if lines else 1
            raise TableError(f"Check the quotes from line {line} on: {error}.") from error
    if max(widths, default=0) > 1:
        notes.append(f"Cells are separated by {SEPARATORS[separator]}.")
    return Records(np.array(cells, object), np.array(lines), np.array(widths), separator, opening)


def _split(lines: Iterable[str], separator: str, strict: bool = False) -> Any:
    padding = " \t\n" if separator == " " else " \n"
    trimmed = (line.strip(padding) + "\n" for line in lines)
    return csv.reader(trimmed, delimiter=separator, skipinitialspace=True, strict=strict)


def _find_separator(opening: tuple[str, ...], decimal: str | None, delimited: bool) -> str:
    """The separator that uncovers most numbers, or else the one that splits most evenly."""
    sample = [line[:2000] for line in opening if line.strip() and not line.startswith("#")]
    scores = {}
    for separator in SEPARATORS:
        rows = [next(_split([line], separator)) for line in sample or [""]]
        widths = Counter(map(len, reversed(rows)))
        if 2 * (widths[0] + widths[1]) > len(rows) or separator == decimal:
            continue
        cells = [cell for row in rows for cell in row[:20]]
        numbers = [cell for cell in cells if not np.isinf(parse_cell(cell.replace(",", "."))[0])]
        share = len("".join(numbers)) / max(len("".join(cells)), 1)
        uncovered = share if 3 * len(numbers) >= len(cells) else 0
        if uncovered or not (delimited and separator == " "):
            scores[separator] = uncovered, max(widths.values())
    return max(scores, key=lambda separator: scores[separator], default="\t")


def workbook_records(
    path: Path, sheet: str | None, decimal: str | None, notes: list[str]
) -> Records:
    sheets = _sheets(path, cached=False)
    if sheet is None:
        filled = [name for name, rows in sheets.items() if rows]
        tables = [name for name in filled if not _is_prose(sheets[name])] or filled
        sheet = tables[0] if len(tables) == 1 else None
    if sheet not in sheets:
        raise TableError(f"Choose a sheet with --sheet: {preview(sheets, 20)}.")
    notes.append(f"The table is on sheet {sheet!r}.")
    rows = sheets[sheet]
    if any(str(cell).startswith("=") for row in rows for cell in row):
        # A formula with no stored result stays text: a name is kept, a data cell is refused.
        rows = [
            [formula if result is None else result for formula, result in zip(*pair, strict=True)]
            for pair in zip(rows, _sheets(path, cached=True)[sheet], strict=True)
        ]
    used = [at for at, row in enumerate(rows) if any(cell is not None for cell in row)]
    start, stop = (used[0], used[-1] + 1) if used else (0, 0)
    rows = rows[start:stop]
    cells = np.full((len(rows), max(map(len, rows), default=0)), "", dtype=object)
    for texts, row in zip(cells, rows, strict=True):
        texts[: len(row)] = [_cell_text(cell, decimal or ".") for cell in row]
    return Records(cells.ravel(), np.arange(start, stop) + 1, np.full(len(rows), cells.shape[1]))


def _sheets(path: Path, cached: bool) -> dict[str, list[Any]]:
    from openpyxl import load_workbook

    with closing(load_workbook(path, read_only=True, data_only=cached)) as book:
        for sheet in book.worksheets:
            sheet.reset_dimensions()  # some programs store a wrong size
        return {sheet.title: list(sheet.values) for sheet in book.worksheets}


def _is_prose(rows: list[Any]) -> bool:
    return all(len(row) <= 1 and not any(isinstance(x, int | float) for x in row) for row in rows)


def _cell_text(cell: object, decimal: str) -> str:
    if isinstance(cell, float):
        return str(cell).replace(".", decimal)
    return "" if cell is None else str(cell).removesuffix(" 00:00:00")

"""Text files, workbooks and Parquet files as numbered lines of text cells."""

import csv
import gzip
import io
import re
import sys
from collections import Counter
from collections.abc import Iterable
from contextlib import closing
from itertools import chain, islice
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from .cells import find_decimal, is_word
from .table import TableError, preview

SEPARATORS = {"\t": "tabs", ";": "semicolons", ",": "commas", "|": "bars", " ": "spaces"}
UNSUPPORTED = ".xls", ".ods", ".npy", ".mat", ".rds", ".rdata", ".zip"
SAMPLE_LINES = 60


class Records(NamedTuple):
    """The cells of all lines end to end, with each line's number and count of cells."""

    cells: np.ndarray
    lines: np.ndarray
    widths: np.ndarray
    decimal: str | None
    separator: str | None = None
    opening: tuple[str, ...] = ()  # the first lines as written, whose quotes tell names from data


def open_bytes(path: Path) -> Any:
    return gzip.open(path) if path.suffix.lower() == ".gz" else path.open("rb")


def read_records(
    path: Path, suffix: str, encoding: Any, sheet: Any, decimal: str | None, notes: list[str]
) -> Records:
    if suffix in UNSUPPORTED:
        raise TableError(f"{suffix} files are not read. Save the table as CSV, xlsx or npz.")
    if suffix in (".xlsx", ".xlsm"):
        return _workbook_records(path, sheet, decimal, notes)
    if suffix == ".parquet":
        import pandas as pd

        frame = pd.read_parquet(path)
        # A blank corner marks the row names, as in any file that pandas writes.
        named = not isinstance(frame.index, pd.RangeIndex)
        text = frame.to_csv(index=named, index_label="" if frame.index.nlevels == 1 else None)
        return _text_records(io.StringIO(text), [","], ".", [])
    with open_bytes(path) as file:
        marked = "utf-16" if file.peek(2)[:2] in (b"\xff\xfe", b"\xfe\xff") else "utf-8"
        lines = io.TextIOWrapper(file, encoding or marked)
        return _text_records(lines, SEPARATORS, decimal, notes, suffix in (".csv", ".tsv"))


def _text_records(
    file: Any, separators: Iterable[str], decimal: Any, notes: list[str], delimited: bool = True
) -> Records:
    cells: list[str] = []
    lines, widths = [], []
    opening = tuple(line.removeprefix("\ufeff") for line in islice(file, SAMPLE_LINES))
    merits = {mark: _merit(opening, mark, delimited) for mark in separators if mark != decimal}
    separator = max(merits, key=lambda mark: merits[mark])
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
    arrays = np.array(cells, object), np.array(lines), np.array(widths)
    return Records(*arrays, decimal, separator, opening)


def _split(lines: Iterable[str], separator: str, strict: bool = False) -> Any:
    padding = " \t\n" if separator == " " else " \n"
    trimmed = (line.strip(padding) + "\n" for line in lines)
    return csv.reader(trimmed, delimiter=separator, skipinitialspace=True, strict=strict)


def _merit(opening: tuple[str, ...], separator: str, delimited: bool) -> tuple[float, int]:
    """The share of the text that a separator uncovers as numbers, and how evenly it splits."""
    sample = [line[:2000] for line in opening if line.strip() and not line.startswith("#")]
    rows = [next(_split([line], separator)) for line in sample or [""]]
    widths = Counter(map(len, rows))
    cells = [cell for row in rows for cell in row[:20]]
    numbers = [cell for cell in cells if not is_word(cell)]
    share = len("".join(numbers)) / max(len("".join(cells)), 1)
    uncovered = share if 3 * len(numbers) >= len(cells) else 0
    seldom_splits = 2 * (widths[0] + widths[1]) > len(rows)
    if seldom_splits or (delimited and separator == " " and not uncovered):
        return -1, 0
    return uncovered, max(widths.values())


def _workbook_records(path: Path, sheet: Any, decimal: str | None, notes: list[str]) -> Records:
    from openpyxl import load_workbook

    with closing(load_workbook(path, read_only=True)) as book:
        sheets = {page.title: _cells(page) for page in book.worksheets}
        filled = [name for name, cells in sheets.items() if cells.size]
        tables = [name for name in filled if not _is_prose(sheets[name])] or filled
        sheet = tables[0] if sheet is None and len(tables) == 1 else sheet
        if sheet not in sheets:
            raise TableError(f"Choose a sheet with --sheet: {preview(sheets, 20)}.")
        with book[sheet]._get_source() as source:  # a read-only sheet does not list its merges
            merged = re.findall(r'mergeCell ref="(.*?)"', source.read().decode())
    notes.append(f"The table is on sheet {sheet!r}.")
    if merged:
        notes.append(f"Merged cells are blank, but for their first: {preview(merged)}.")
    cells = sheets[sheet]
    if any(str(cell).startswith("=") for cell in cells.flat):
        # A formula with no stored result stays text: a name is kept, a data cell is refused.
        with closing(load_workbook(path, read_only=True, data_only=True)) as book:
            results = _cells(book[sheet])
        cells = np.where(results == "", cells, results)
    used = np.flatnonzero((cells != "").any(axis=1))
    lines = np.arange(used[0], used[-1] + 1) if used.size else used
    # Only what was typed as text can show a decimal mark: a stored number is that number.
    stored = np.vectorize(isinstance, otypes=[bool])(cells[lines], float)
    text = np.frompyfunc(lambda cell: str(cell).removesuffix(" 00:00:00"), 1, 1)(cells[lines])
    decimal = decimal or find_decimal(np.where(stored, "", text), None)
    text[stored] = [number.replace(".", decimal) for number in text[stored]]
    return Records(text.ravel(), lines + 1, np.full(len(lines), cells.shape[1]), decimal)


def _cells(sheet: Any) -> np.ndarray:
    sheet.reset_dimensions()  # some programs store a wrong size
    rows = list(sheet.values)
    cells = np.full((len(rows), max(map(len, rows), default=0)), "", dtype=object)
    for line, row in zip(cells, rows, strict=True):
        line[: len(row)] = ["" if cell is None else cell for cell in row]
    return cells


def _is_prose(cells: np.ndarray) -> bool:
    return cells.shape[1] == 1 and all(isinstance(cell, str) for cell in cells.flat)

"""What the text of a cell means: a number, a missing value, yes or no, or a word."""

import re
import unicodedata
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from typing import Any

import numpy as np

from .table import TableError

MISSING = {"", "na", "n/a", "#n/a", "<na>", "nan", "null", "?"}
TRUTH = {"yes": 1.0, "y": 1.0, "true": 1.0, "no": 0.0, "n": 0.0, "false": 0.0}
USUAL_MISSING = dict.fromkeys(["", "NA", "?"], "nan")
GROUPED = {
    ".": re.compile(r"[-+]?[1-9]\d{0,2}([, ]\d{3})+(\.\d+)?"),
    ",": re.compile(r"[-+]?[1-9]\d{0,2}([. ]\d{3})+(,\d+)?"),
}
BATCH = 4096


@dataclass(frozen=True)
class Cells:
    """Arrays of one shape: the text, its number (NaN: missing, inf: a word), and yes/no flags."""

    text: np.ndarray
    numbers: np.ndarray
    yes_no: np.ndarray

    def __getitem__(self, index: Any) -> "Cells":
        return Cells(self.text[index], self.numbers[index], self.yes_no[index])

    @property
    def words(self) -> np.ndarray:
        return np.isinf(self.numbers)

    @property
    def present(self) -> np.ndarray:
        return ~np.isnan(self.numbers)

    def mostly_words(self, axis: int | None = None) -> Any:
        return 2 * self.words.sum(axis) > self.present.sum(axis)

    def vocabulary(self) -> set[str]:
        return set(map(tidy, set(self.text[self.present])))


def tidy(text: str) -> str:
    return unicodedata.normalize("NFC", text.strip().replace("\N{NO-BREAK SPACE}", " "))


def parse_cell(text: str, decimal: str = ".") -> tuple[float, bool]:
    """The number in a cell, and whether it was spelled as yes or no."""
    text = unicodedata.normalize("NFKC", text).strip().lower().replace("\N{MINUS SIGN}", "-")
    if text in MISSING or text in TRUTH:
        return TRUTH.get(text, np.nan), text in TRUTH
    if GROUPED[decimal].fullmatch(text):
        text = re.sub(rf"[^-\d{decimal}]", "", text)
    try:
        return float(text.replace(decimal, ".") if _is_plain(text, decimal) else "inf"), False
    except ValueError:
        return np.inf, False


def _is_plain(text: str, decimal: str) -> bool:
    # float() would read the id 1_2 as 12, and a point as decimal whatever the file's mark is.
    return "_" not in text and (decimal == "." or "." not in text)


def parse_cells(text: np.ndarray, decimal: str = ".") -> Cells:
    numbers, yes_no = np.empty(text.size), np.zeros(text.size, dtype=bool)
    parse = cache(lambda cell: complex(*parse_cell(cell, decimal)))  # a pair NumPy reads fast
    flat = text.ravel()
    for start in range(0, text.size, BATCH):
        part = slice(start, start + BATCH)
        batch = flat[part].tolist()
        try:
            numbers[part] = _plain_numbers(batch, decimal)
        except ValueError:
            pairs = np.fromiter(map(parse, batch), complex)
            numbers[part], yes_no[part] = pairs.real, pairs.imag
    return Cells(text, numbers.reshape(text.shape), yes_no.reshape(text.shape))


def _plain_numbers(batch: list[str], decimal: str) -> np.ndarray:
    if not _is_plain("".join(batch), decimal):
        raise ValueError
    if decimal == ",":
        batch = [cell.replace(",", ".") for cell in batch]
    return np.fromiter(map(float, map(USUAL_MISSING.get, batch, batch)), float)


def find_decimal(text: np.ndarray, separator: str | None) -> str:
    """The decimal mark that most cells show; refuses when all may be grouping thousands."""
    joined = "\n".join(text.ravel().tolist())
    if "," not in joined and separator != ";":
        return "."
    for mark, other in (",", "."), (".", ","):
        if _search(rf"(?![1-9]\d{{0,2}}[{mark}]\d{{3}} *$)[\d{other}\xa0]*[{mark}]\d+", joined):
            return mark
    if unsure := _search(r"\d+[.,]\d{3}" if separator == ";" else r"\d+,\d{3}", joined):
        raise TableError(
            f"The mark in {unsure[0].strip()!r} may be decimal or may group thousands. "
            "Name the decimal mark with --decimal , or --decimal ."
        )
    return "."


def _search(number: str, lines: str) -> re.Match[str] | None:
    return re.search(rf"(?m)^ *[-+]?{number}([eE][-+]?\d+)? *$", lines)


def cell_values(
    cells: Cells, categorical: bool, place: Callable[[int, int], str], notes: list[str], hint: str
) -> tuple[np.ndarray, tuple[str, ...] | None]:
    """The values and levels of a block of data cells; `place` says where a refused cell is."""
    # Among counts or measures, a stray "n" is no zero.
    measured = (cells.present & ~np.isin(cells.numbers, (0, 1))).any(axis=0)
    refused = cells.words | (cells.yes_no & measured)
    if refused.any():
        if categorical:
            return _codes(cells)
        row, column = np.argwhere(cells.words if cells.words.any() else refused)[0]
        raise TableError(
            f"The cell at {place(row, column)} is {cells.text[row, column]!r}, which is not a "
            "finite number. Write NA if it is missing, or use --family categorical for "
            f"words{hint}."
        )
    if cells.yes_no.any():
        notes.append("Yes/no and true/false cells are read as 1 and 0.")
        if categorical:
            return np.ascontiguousarray(cells.numbers), (_spelling(cells, 0), _spelling(cells, 1))
    return np.ascontiguousarray(cells.numbers), None


def _spelling(cells: Cells, truth: int) -> str:
    spelled = cells.text[cells.yes_no & (cells.numbers == truth)]
    return tidy(spelled[0]) if spelled.size else ("no", "yes")[truth]


def _codes(cells: Cells) -> tuple[np.ndarray, tuple[str, ...]]:
    levels = tuple(sorted(cells.vocabulary()))
    code = {level: position for position, level in enumerate(levels)}
    values = np.full(cells.text.shape, np.nan)
    values[cells.present] = [code[tidy(word)] for word in cells.text[cells.present]]
    return values, levels

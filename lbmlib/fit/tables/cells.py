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
MISSING |= {"#div/0!", "#value!", "#ref!", "#name?", "#num!", "#null!", "#spill!", "#calc!"}
TRUTH = {"yes": 1.0, "y": 1.0, "true": 1.0, "no": 0.0, "n": 0.0, "false": 0.0}
USUAL_MISSING = dict.fromkeys(["", "NA", "?"], "nan")
GROUPED = {
    ".": re.compile(r"[-+]?[1-9]\d{0,2}([, ]\d{3})+(\.\d+)?"),
    ",": re.compile(r"[-+]?[1-9]\d{0,2}([. ]\d{3})+(,\d+)?"),
}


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


def is_word(cell: str) -> bool:
    return bool(np.isinf(parse_cell(cell.replace(",", "."))[0]))


def _is_plain(text: str, decimal: str) -> bool:
    # float() would read the id 1_2 as 12, and a point as decimal whatever the file's mark is.
    return "_" not in text and (decimal == "." or "." not in text)


def parse_cells(text: np.ndarray, decimal: str = ".") -> Cells:
    numbers, yes_no = np.empty(text.shape), np.zeros(text.shape, dtype=bool)
    parse = cache(lambda cell: parse_cell(cell, decimal))
    for at, column in enumerate(map(np.ndarray.tolist, text.T)):
        try:  # most columns hold only plain numbers, which float() reads many times faster
            if not _is_plain("".join(column), decimal):
                raise ValueError
            plain = column if decimal == "." else [cell.replace(",", ".") for cell in column]
            numbers[:, at] = [float(USUAL_MISSING.get(cell, cell)) for cell in plain]
        except ValueError:
            numbers[:, at], yes_no[:, at] = zip(*map(parse, column), strict=True)
    return Cells(text, numbers, yes_no)


def find_decimal(text: np.ndarray, separator: str | None) -> str:
    """The decimal mark that the cells show; refuses when all may be grouping thousands."""
    # The first line and column may be names, which must not make a cell 1000 times too large.
    body = "\n".join(text[1:, 1:].ravel().tolist())
    margins = "\n".join([*text[:1].ravel(), *text[:, :1].ravel()])
    if "," not in body + margins and separator != ";":
        return "."
    for mark, other in (",", "."), (".", ","):
        shown = rf"(?![1-9]\d{{0,2}}[{mark}]\d{{3}} *$)[\d{other}\xa0]*[{mark}]\d+"
        may_group = _search(rf"\d+[{other}]\d{{3}}", body)
        if _search(shown, body) or (not may_group and _search(shown, margins)):
            return mark
    marks = ".," if separator == ";" else ","
    if unsure := _search(rf"\d+[{marks}]\d{{3}}", f"{body}\n{margins}"):
        raise TableError(f"{unsure[0].strip()!r} may be in thousands: give --decimal , or .")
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
        formulas = [word for word in cells.vocabulary() if re.match(r"=.*\w", word)]
        if categorical and not formulas:
            return _codes(cells)
        blamed = np.isin(cells.text, formulas) if categorical else cells.words
        row, column = np.argwhere(blamed if blamed.any() else refused)[0]
        raise TableError(
            f"The cell at {place(row, column)} is {cells.text[row, column]!r}, which is not a "
            "finite number. Write NA if it is missing, or use --family categorical for "
            f"words{hint}."
        )
    if cells.yes_no.any():
        notes.append("Yes/no and true/false cells are read as 1 and 0.")
    spelled = categorical and cells.yes_no.any()
    return cells.numbers.copy(), (_spelling(cells, 0), _spelling(cells, 1)) if spelled else None


def _spelling(cells: Cells, truth: int) -> str:
    spelled = cells.text[cells.yes_no & (cells.numbers == truth)]
    return tidy(spelled[0]) if spelled.size else ("no", "yes")[truth]


def _codes(cells: Cells) -> tuple[np.ndarray, tuple[str, ...]]:
    levels = tuple(sorted(cells.vocabulary()))
    code, values = {level: at for at, level in enumerate(levels)}, np.full(cells.text.shape, np.nan)
    values[cells.present] = [code[tidy(word)] for word in cells.text[cells.present]]
    return values, levels

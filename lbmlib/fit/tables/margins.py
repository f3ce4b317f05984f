"""Whether the first line and the first column of a wide table are names or data."""

import re

import numpy as np

from .cells import Cells, tidy
from .grid import Grid
from .table import TableError, preview

ID_NAME = re.compile(r"(?i:(.*[ _.-])?id|unnamed: 0)|.*[a-z]I[dD]")
LABEL_NAME = re.compile(
    r"(?i:index|key|code|no\.?|nr|#|(row|col|column)?[ _.]?(names?)?|sample|site|plot|subject|"
    r"person|patient|respondent|participant|user|item|gene|species|year)|" + ID_NAME.pattern
)


def has_header(grid: Grid, categorical: bool) -> bool:
    first, body = grid.cells[0], grid.cells[1:]
    if grid.short_header or grid.quoted_header:
        return True
    if not body.text.size:
        return bool(first.words[-1])
    verdict = _judge_header(first, body, categorical)
    if verdict is None:
        raise TableError(
            f"Line {grid.lines[0]} ({preview(first.text)}) may be column names or data. "
            "Say which with --header or --no-header."
        )
    return verdict


def _judge_header(first: Cells, body: Cells, categorical: bool) -> bool | None:
    """True for names, False for data, None when the cells do not tell."""
    side = min(1, len(first.text) - 1)
    names, data, corner = first[side:], body[:, side:], tidy(first.text[0])
    if categorical and data.mostly_words():
        known = names.vocabulary() & data.vocabulary()
        return None if known and known != names.vocabulary() else not known
    # Above numbers, a column called y or n is a word like any other.
    telling = first.present & ~body.mostly_words(axis=0)
    words = telling & (first.words | (first.yes_no & ~body.yes_no.any()))
    if 2 * words.sum() > telling.sum() or _is_pandas_header(first, body):
        return True
    if side and not corner and names.present.all():
        return _judge_blank_corner(names, body[:, 0])
    if side and first.words[0]:
        labelled = LABEL_NAME.fullmatch(corner) and _are_distinct_integers(names.numbers)
        if labelled or _is_pandas_header(names, data):
            return True
    if words.any():
        return None
    if side and body[:, 0].mostly_words():
        doubtful = LABEL_NAME.fullmatch(corner) or _may_be_labels(names.numbers, data.numbers)
    else:
        counted = _counts_up(first.numbers, 0) and not _rises(body.numbers[0], 3)
        doubtful = counted or _may_be_labels(first.numbers, body.numbers)
    return None if doubtful else False


def _judge_blank_corner(names: Cells, index: Cells) -> bool | None:
    """R and pandas leave the corner blank, but so does a matrix whose first cell is missing."""
    counted = _counts_up(index.numbers, 0, 1) or (
        _counts_up(names.numbers, 0) and names.text.size > 2
    )
    ordered = _rises(names.numbers) and _rises(index.numbers)
    if index.mostly_words() or names.words.any() or counted or ordered:
        return True
    return None if _are_distinct_integers(index.numbers) else False


def _is_pandas_header(first: Cells, body: Cells) -> bool:
    """Whether the line is 0, 1, 2... and unlike the data, or too long to be so by chance."""
    width, sample = len(first.text), body[:20]
    if [tidy(cell) for cell in first.text] != [str(n) for n in range(width)]:
        return False
    if width > 3:
        return not _counts_up(body.numbers[0], width)
    whole = np.vectorize(lambda cell: tidy(cell).lstrip("-").isdecimal())(sample.text)
    beyond = not ((body.numbers <= 0).any() and (body.numbers >= width - 1).any())
    other_kind = (sample.present.any(axis=0) & ~whole.any(axis=0)).any()
    return bool(other_kind or (beyond and (width == 3 or (width == 2 and len(body.text) > 8))))


def has_row_names(grid: Grid, header: bool, categorical: bool) -> bool:
    body = grid.cells[int(header) :]
    first, rest = body[:, 0], body[:, 1:]
    name = tidy(grid.cells.text[0, 0]) if header else None
    if not rest.text.size:
        return False
    padded = np.array([bool(re.match(r"\s*0\d+\s*$", cell)) for cell in first.text])
    wordy = 2 * (first.words | padded).sum() > first.present.sum()
    if grid.short_header and not (wordy or grid.quoted_names or grid.quoted_header):
        if _counts_up(first.numbers, 0, 1) and rest.text.shape[1] > 1:
            return True
    elif name == "" or grid.quoted_names or (name and ID_NAME.fullmatch(name)):
        return True
    elif categorical and rest.mostly_words() and wordy:
        labels = first.vocabulary()
        foreign = labels - rest.vocabulary()
        if 2 * len(foreign) <= len(labels):
            return False
        if len(foreign) == len(first.text) or (name and LABEL_NAME.fullmatch(name)):
            return True
    elif wordy:
        return True
    elif name and LABEL_NAME.fullmatch(name):
        if _are_distinct_integers(first.numbers) or not first.present.any():
            return True
    elif not _may_be_labels(first.numbers, rest.numbers.T):
        return False
    raise TableError(
        f"The first column ({preview(first.text)}) may be ids or data. "
        "Say which with --row-names or --no-row-names."
        + (" If this is one column with decimal commas, use --decimal ," * grid.short_header)
    )


def refuse_id_columns(values: np.ndarray, names: np.ndarray | None, first_number: int) -> None:
    counting = (np.diff(values, axis=0) == 1).all(axis=0) & (len(values) > 5)
    for at in range(values.shape[1]):
        name = str(at + first_number) if names is None else names[at]
        if ID_NAME.fullmatch(name) or (counting[at] and not counting.all()):
            raise TableError(
                f"Column {name!r} looks like ids. Leave it out with --drop {name!r}, or keep it "
                "as data with --row-names or --no-row-names, whichever fits the first column."
            )


def _may_be_labels(line: np.ndarray, others: np.ndarray) -> bool:
    """Whether a line of numbers is more like ids or years than the lines parallel to it are."""
    if not _are_distinct_integers(line) or len(line) < 2:
        return False
    ceiling = np.abs(others[np.isfinite(others)]).max(initial=0)
    if len(line) > 2 and line.min() > 10 * ceiling or line.min() > max(1000, ceiling):
        return True
    if len(line) > max(3, ceiling + 1):
        return True  # the other lines have too few values for all to differ
    if _rises(line, 6) or (len(line) > 2 and _counts_up(line, line[0])):
        return not all(_rises(other) for other in others)
    return len(line) >= 20 and not any(
        len(set(other)) > 0.8 * len(other) and (other % 1 == 0).all()
        for other in np.nan_to_num(others[:50], posinf=0, neginf=0)
    )


def _are_distinct_integers(line: np.ndarray) -> bool:
    return bool(np.isfinite(line).all() and (line % 1 == 0).all() and len(set(line)) == len(line))


def _counts_up(line: np.ndarray, *starts: float) -> bool:
    return any(np.array_equal(line, start + np.arange(len(line))) for start in starts)


def _rises(line: np.ndarray, shortest: int = 2) -> bool:
    return len(line) >= shortest and bool((line[1:] > line[:-1]).all())

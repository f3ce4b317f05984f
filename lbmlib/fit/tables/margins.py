"""Whether the first line and the first column of a wide table are names or data.

Each judge tries its signs in order, and answers True for names, False for data, and None when
the cells do not tell, so that the user is asked.
"""

import re

import numpy as np

from .cells import Cells, tidy
from .grid import Grid

ID_NAME = re.compile(r"(?i:(.*[ _.-])?id|unnamed: 0)|.*[a-z]I[dD]")
LABEL_NAME = re.compile(
    r"(?i:index|key|code|no\.?|nr|#|(row|col|column)?[ _.]?(names?)?|sample|site|plot|subject|"
    r"person|patient|respondent|participant|user|item|gene|species|year)|" + ID_NAME.pattern
)
SAMPLE = 20  # so many cells of a line show what kind of number it holds


def judge_header(grid: Grid, categorical: bool) -> bool | None:
    first, body = grid.cells[0], grid.cells[1:]
    if grid.short_header or grid.quoted_header:
        return True
    if not body.text.size:
        return bool(first.words[-1])
    # The first column may hold names itself, so it is judged apart, if there are others.
    side = min(1, len(first.text) - 1)
    corner, names, data = tidy(first.text[0]), first[side:], body[:, side:]
    if categorical and data.mostly_words():
        seen_below = names.vocabulary() & data.vocabulary()
        return None if seen_below and seen_below != names.vocabulary() else not seen_below
    # Above numbers, a column called y or n is a word like any other.
    above_numbers = first.present & ~body.mostly_words(axis=0)
    words = above_numbers & (first.words | (first.yes_no & ~body.yes_no.any()))
    if 2 * words.sum() > above_numbers.sum() or _is_pandas_header(first, body):
        return True
    if side and not corner and names.present.all():
        return _judge_blank_corner(names, body[:, 0])
    years = LABEL_NAME.fullmatch(corner) and _are_distinct_integers(names.numbers)
    if side and first.words[0] and (years or _is_pandas_header(names, data)):
        return True
    if side and body[:, 0].mostly_words():
        doubtful = LABEL_NAME.fullmatch(corner) or _may_be_labels(names.numbers, data.numbers)
    else:
        numbered = _counts_up(first.numbers, 0) and not _rises(body.numbers[0], 3)
        doubtful = numbered or _may_be_labels(first.numbers, body.numbers)
    return None if doubtful or words.any() else False


def _judge_blank_corner(names: Cells, index: Cells) -> bool | None:
    """R and pandas leave the corner blank, but so does a matrix whose first cell is missing."""
    wordy = index.mostly_words() or names.words.any()
    rows_numbered = _counts_up(index.numbers, 0, 1)
    columns_numbered = _counts_up(names.numbers, 0) and names.text.size > 2
    both_sorted = _rises(names.numbers) and _rises(index.numbers)
    if wordy or rows_numbered or columns_numbered or both_sorted:
        return True
    return None if _are_distinct_integers(index.numbers) else False


def _is_pandas_header(first: Cells, body: Cells) -> bool:
    """Whether the line is 0, 1, 2... and unlike the data, or too long to be so by chance."""
    width, sample = len(first.text), body[:SAMPLE]
    if [tidy(cell) for cell in first.text] != [str(n) for n in range(width)]:
        return False
    if width > 3:
        return not _counts_up(body.numbers[0], width)
    whole = np.vectorize(lambda cell: tidy(cell).lstrip("-").isdecimal())(sample.text)
    above_fractions = (sample.present.any(axis=0) & ~whole.any(axis=0)).any()
    in_range = (body.numbers <= 0).any() and (body.numbers >= width - 1).any()
    telling = width == 3 or (width == 2 and len(body.text) > 8)
    return bool(above_fractions or (telling and not in_range))


def judge_row_names(grid: Grid, header: bool, categorical: bool) -> bool | None:
    body = grid.cells[int(header) :]
    first, rest = body[:, 0], body[:, 1:]
    title = tidy(grid.cells.text[0, 0]) if header else "(none)"
    if not rest.text.size:
        return False
    zero_padded = np.array([bool(re.match(r"\s*0\d+\s*$", cell)) for cell in first.text])
    wordy = 2 * (first.words | zero_padded).sum() > first.present.sum()
    if grid.short_header and not (wordy or grid.quoted_names or grid.quoted_header):
        # A single column with decimal commas has a short header too.
        return (_counts_up(first.numbers, 0, 1) and rest.text.shape[1] > 1) or None
    if title == "" or grid.quoted_names or ID_NAME.fullmatch(title):
        return True
    labelled = bool(LABEL_NAME.fullmatch(title))
    if wordy and categorical and rest.mostly_words():
        its_own = first.vocabulary() - rest.vocabulary()
        if 2 * len(its_own) <= len(first.vocabulary()):
            return False
        return len(its_own) == len(first.text) or labelled or None
    if wordy:
        return True
    if labelled:
        return _are_distinct_integers(first.numbers) or not first.present.any() or None
    return None if _may_be_labels(first.numbers, rest.numbers.T) else False


def _may_be_labels(line: np.ndarray, others: np.ndarray) -> bool:
    """Whether a line of numbers is more like ids or years than the lines parallel to it are."""
    if not _are_distinct_integers(line) or len(line) < 2:
        return False
    ceiling = np.abs(others[np.isfinite(others)]).max(initial=0)
    far_above = len(line) > 2 and line.min() > 10 * ceiling
    like_years = line.min() > max(1000, ceiling)
    others_must_repeat = len(line) > max(3, ceiling + 1)
    if far_above or like_years or others_must_repeat:
        return True
    if _rises(line, 6) or (len(line) > 2 and _counts_up(line, line[0])):
        return not all(map(_rises, others))
    finite = np.nan_to_num(others[:50], posinf=0, neginf=0)
    as_varied = (len(set(other)) > 0.8 * len(other) and (other % 1 == 0).all() for other in finite)
    return len(line) >= SAMPLE and not any(as_varied)


def _are_distinct_integers(line: np.ndarray) -> bool:
    return bool(np.isfinite(line).all() and (line % 1 == 0).all() and len(set(line)) == len(line))


def _counts_up(line: np.ndarray, *starts: float) -> bool:
    return any(np.array_equal(line, start + np.arange(len(line))) for start in starts)


def _rises(line: np.ndarray, shortest: int = 2) -> bool:
    return len(line) >= shortest and bool((line[1:] > line[:-1]).all())

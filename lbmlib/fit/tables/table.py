"""The result of reading, and the error when there is none."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np


class TableError(ValueError):
    """The input cannot be read as a table, or can be read in more than one way.

    Examples
    --------
    >>> lbmlib.as_table([[1, "two"]])
    Traceback (most recent call last):
    lbmlib.fit.tables.table.TableError: The cell at row 0, column 1 is 'two'...
    """


@dataclass(frozen=True, eq=False)
class Table:
    """A checked matrix with its names, as `read_table` and `as_table` return it.

    Parameters
    ----------
    values : float64 ndarray or csr_array of shape (n, d)
        NaN is missing. When the cells were words, these are their positions in `levels`.
    row_names, column_names, levels, notes : sequences of str
        The n and the d names, or None; the words, or None; and the decisions made in reading.

    Examples
    --------
    >>> lbmlib.as_table([["red", "blue"]], categorical=True).levels
    ('blue', 'red')
    """

    values: Any
    row_names: np.ndarray | None = None
    column_names: np.ndarray | None = None
    levels: tuple[str, ...] | None = None
    notes: tuple[str, ...] = ()

    def describe(self) -> str:
        """Say what was read: shape, names, missing cells and every decision made."""
        dense = isinstance(self.values, np.ndarray)
        missing = np.count_nonzero(np.isnan(self.values if dense else self.values.data))
        rows, columns = self.values.shape
        shape = f"Read {rows} rows x {columns} columns{'' if dense else ' (sparse)'}."
        lines = [shape, f"Row names: {preview(self.row_names)}."]
        lines += [f"Column names: {preview(self.column_names)}.", f"Missing cells: {missing}."]
        levels = [f"Categories: {preview(self.levels)}."] if self.levels else []
        return "\n".join([*lines, *levels, *self.notes])


def as_names(labels: Iterable[object]) -> np.ndarray:
    # Objects, because a fixed-width array would pad every name to the longest.
    return np.array([x.decode() if isinstance(x, bytes) else str(x) for x in labels], dtype=object)


def preview(names: Iterable[object] | None, most: int = 4) -> str:
    listed = [] if names is None else list(names)
    shown = ", ".join(repr(str(name)[:60]) for name in listed[:most]) or "none"
    return shown + (f" and {len(listed) - most} more" if len(listed) > most else "")

"""Tables that are already in memory."""

import sys
from dataclasses import replace
from typing import Any

import numpy as np

from .cells import cell_values, parse_cells
from .margins import ID_NAME
from .table import Table, TableError, as_names


def as_table(x: Any, *, categorical: bool = False) -> Table:
    """Check an array, nested lists, a DataFrame, a DataArray or a sparse matrix.

    Parameters
    ----------
    x : (n, d) table
        NaN is missing. A float64 ndarray is shared, not copied.
    categorical : bool
        Whether words are categories. Otherwise they are refused.

    Returns
    -------
    Table
        The (n, d) values, with their names.

    Examples
    --------
    >>> lbmlib.as_table([["yes", "no"], ["?", "yes"]]).values.tolist()
    [[1.0, 0.0], [nan, 1.0]]
    """
    if isinstance(x, Table):
        return x
    if _is_a(x, "pandas", "DataFrame"):
        return _from_frame(x, categorical)
    if _is_a(x, "xarray", "DataArray"):
        names = [as_names(x.get_index(dim)) if dim in x.coords else None for dim in x.dims]
        return _from_array(x.values, categorical, *names[:2])
    if _is_a(x, "scipy.sparse", "sparray") or _is_a(x, "scipy.sparse", "spmatrix"):
        return _from_sparse(x)
    return _from_array(x if isinstance(x, np.ndarray) else np.array(x, dtype=object), categorical)


def _is_a(x: object, module: str, kind: str) -> bool:
    # An instance cannot exist before its module is imported, so nothing needs importing.
    return isinstance(x, getattr(sys.modules.get(module), kind, ()))


def _check(x: Any) -> None:
    # scikit-learn's estimator checks ask for some of these words.
    if x.ndim != 2:
        raise TableError(f"Reshape your data to two dimensions, rows of one length: got {x.shape}.")
    if 0 in x.shape:
        raise TableError(
            f"A table needs a cell, but has 0 {'feature' if x.shape[0] else 'sample'}(s) "
            f"(shape={x.shape}) while a minimum of 1 is required."
        )
    if x.dtype.kind == "c":
        raise TableError("Complex data not supported: cells must be real, not complex.")
    if x.dtype.kind not in "biufOUST":
        raise TableError(f"Cells must be real numbers or words, not {x.dtype}.")


def _from_array(x: np.ndarray, categorical: bool, rows: Any = None, columns: Any = None) -> Table:
    def place(row: int, column: int) -> str:
        names = (row, rows), (column, columns)
        return "row {}, column {}".format(*(i if n is None else repr(n[i]) for i, n in names))

    _check(x)
    numeric = x.dtype.kind in "biuf"
    if hasattr(x, "mask"):
        x = np.ma.filled(x.astype(float if numeric else object), np.nan)
    if numeric:
        values = np.asarray(x, dtype=float)
        if np.isinf(values).any():
            raise TableError(f"The cell at {place(*np.argwhere(np.isinf(values))[0])} is infinite.")
        return Table(values, rows, columns)
    notes: list[str] = []
    text = as_names("" if cell is None else cell for cell in x.flat).reshape(x.shape)
    hint = " (family='categorical'; for a column of names, use set_index)"
    values, levels = cell_values(parse_cells(text), categorical, place, notes, hint)
    return Table(values, rows, columns, levels, tuple(notes))


def _from_sparse(x: Any) -> Table:
    from scipy.sparse import csr_array

    _check(x)
    values = csr_array(x, dtype=float, copy=True)
    values.sum_duplicates()
    if np.isinf(values.data).any():
        cells = values.tocoo()
        at = np.isinf(cells.data).argmax()
        raise TableError(f"The cell at row {cells.row[at]}, column {cells.col[at]} is infinite.")
    return Table(values)


def _from_frame(frame: Any, categorical: bool) -> Table:
    import pandas as pd

    rows, columns = (
        None if axis.equals(pd.RangeIndex(len(axis))) and axis.name is None else as_names(axis)
        for axis in frame.axes
    )
    for name in filter(ID_NAME.fullmatch, map(str, frame.columns)):
        raise TableError(f"Column {name!r} is named like ids: use set_index({name!r}), or drop it.")
    if frame.size and all(dtype.kind in "biuf" for dtype in frame.dtypes):
        if all(isinstance(dtype, pd.SparseDtype) for dtype in frame.dtypes):
            # `to_coo` would turn a fill value of NaN into 0.
            cells = frame.astype(pd.SparseDtype(float, 0)).sparse.to_coo()
            return replace(_from_sparse(cells), row_names=rows, column_names=columns)
        return _from_array(frame.to_numpy(float, na_value=np.nan), categorical, rows, columns)
    cells = frame.astype(object).mask(frame.isna()).to_numpy()
    return _from_array(cells, categorical, rows, columns)

"""Formats that store a matrix as such, so nothing about its layout needs working out."""

import io
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from .arrays import as_table
from .table import Table, TableError, preview


def read_matrix_market(path: Path, variable: str | None, categorical: bool) -> Table:
    from scipy.io import mmread

    # SciPy's parser crashes the process on a NUL, or on a last line that is cut short.
    content = path.read_bytes() + b"\n"
    if b"\0" in content:
        raise TableError("A Matrix Market file is text, but this one holds a NUL byte.")
    return as_table(mmread(io.BytesIO(content), spmatrix=False))


def read_npz(path: Path, variable: str | None, categorical: bool) -> Table:
    from scipy.sparse import load_npz

    with path.open("rb") as file, np.lib.npyio.NpzFile(file, allow_pickle=False) as archive:
        if not {"format", "shape", "data"} <= set(archive):
            return _choose(dict(archive), variable, categorical)
    matrix = load_npz(path)
    if hasattr(matrix, "check_format"):
        matrix.check_format()  # SciPy's compiled code trusts the indices
    return as_table(matrix)


def read_netcdf(path: Path, variable: str | None, categorical: bool) -> Table:
    import xarray as xr
    from netCDF4 import default_fillvals

    with xr.open_dataset(path, engine="netcdf4", decode_cf=False) as raw:
        for array in raw.data_vars.values():
            # Cells never written hold a default fill value, which xarray takes for a number.
            marked = {"_FillValue", "missing_value"} & set(array.attrs)
            if array.dtype.kind in "iuf" and array.dtype.itemsize > 1 and not marked:
                array.attrs["_FillValue"] = default_fillvals[array.dtype.str[1:]]
        arrays = xr.decode_cf(raw, decode_timedelta=False, decode_coords="all").data_vars
        return _choose(dict(arrays), variable, categorical)


def _choose(arrays: dict[Any, Any], variable: str | None, categorical: bool) -> Table:
    matrices = [name for name, array in arrays.items() if array.ndim == 2]
    if variable is None and len(matrices) == 1:
        variable = matrices[0]
    if variable not in matrices:
        raise TableError(
            f"Choose a two-dimensional array with --variable. The file has {preview(matrices, 20)}."
        )
    table = as_table(arrays[variable], categorical=categorical)
    return replace(table, notes=(f"The table is the variable {variable!r}.", *table.notes))

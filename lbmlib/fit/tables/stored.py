"""Formats that store a matrix as such, so nothing about its layout needs working out."""

import io
import re
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np

from .arrays import as_table
from .records import open_bytes
from .table import Table, TableError, preview


def read_matrix_market(path: Path, variable: Any, categorical: bool, notes: Any) -> Table:
    from scipy.io import mminfo, mmread

    with open_bytes(path) as file:
        content = file.read() + b"\n"
    rows, _, entries, layout, field, symmetry = mminfo(io.BytesIO(content))
    if layout == "array" and symmetry != "general":
        entries = rows * (rows - 1 if symmetry == "skew-symmetric" else rows + 1) // 2
    # SciPy reads what it can of a line and ignores the rest, so NumPy checks the numbers first.
    width = 2 * (layout == "coordinate") + {"pattern": 0, "complex": 2}.get(field, 1)
    lines = [line for line in content.splitlines() if line.strip()[:1] not in b"%"][1:]
    numbers = np.loadtxt(lines, ndmin=2) if lines else np.empty((0, width))
    if numbers.shape != (entries, width) or (width > 1 and (numbers[:, :2] % 1).any()):
        raise TableError(f"The header promises {entries} lines of {width} numbers, indices whole.")
    matrix = mmread(io.BytesIO(re.sub(rb"(?i)integer", b"real", content, count=1)), spmatrix=False)
    table = as_table(matrix)
    if layout == "coordinate" and table.values.nnz < matrix.nnz:
        raise TableError("A cell is repeated. List each once, and one triangle if symmetric.")
    return table


def read_npz(path: Path, variable: Any, categorical: bool, notes: Any) -> Table:
    from scipy.sparse import load_npz

    with path.open("rb") as file, np.lib.npyio.NpzFile(file, allow_pickle=False) as archive:
        if not {"format", "shape", "data"} <= set(archive):
            array = archive[_choose(dict(archive), variable, notes)]
            return as_table(array, categorical=categorical)
    matrix = load_npz(path)
    if hasattr(matrix, "check_format"):
        matrix.check_format()  # SciPy's compiled code trusts the indices
    return as_table(matrix)


def read_netcdf(path: Path, variable: Any, categorical: bool, notes: Any) -> Table:
    import netCDF4
    import xarray as xr

    with xr.open_dataset(path, engine="netcdf4", decode_times=False, decode_coords="all") as file:
        array = file[_choose(dict(file.data_vars), variable, notes)].load()
    with suppress(ValueError):  # "months since" gives no dates, and then numbers are the names
        array = array.assign_coords(xr.decode_cf(array.coords.to_dataset()).coords)
    if array.dtype.kind in "iuf":
        with netCDF4.Dataset(path) as file:  # it also masks unwritten and out-of-range cells
            array = array.copy(data=np.ma.filled(file[str(array.name)][:].astype(float), np.nan))
    return as_table(array, categorical=categorical)


def _choose(arrays: dict[Any, Any], variable: str | None, notes: list[str]) -> str:
    matrices = [name for name, array in arrays.items() if array.ndim == 2]
    if variable not in matrices and (variable or len(matrices) != 1):
        raise TableError(f"Choose a 2-D array with --variable: {preview(matrices, 20)}.")
    notes.append(f"The table is the variable {variable or matrices[0]!r}.")
    return variable or matrices[0]


STORED = {".npz": read_npz, ".nc": read_netcdf, ".nc4": read_netcdf}
STORED |= {".mtx": read_matrix_market, ".mm": read_matrix_market}

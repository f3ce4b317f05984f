"""Reading a file: the choice of reader and of layout."""

import os
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from .grid import drop_columns, find_columns, find_grid
from .long import is_long, long_table
from .records import text_records, workbook_records
from .stored import read_matrix_market, read_netcdf, read_npz
from .table import Table, TableError, preview
from .wide import wide_table

STORED = {
    ".mtx": read_matrix_market,
    ".mm": read_matrix_market,
    ".npz": read_npz,
    ".nc": read_netcdf,
    ".nc4": read_netcdf,
}
WORKBOOKS = (".xlsx", ".xlsm")
UNSUPPORTED = (".xls", ".ods", ".npy", ".mat", ".rds", ".rdata", ".parquet", ".gz", ".zip")


def read_table(
    path: str | os.PathLike[str],
    *,
    categorical: bool = False,
    layout: str | None = None,
    header: bool | None = None,
    row_names: bool | None = None,
    absent: str | None = None,
    decimal: str | None = None,
    sheet: str | None = None,
    variable: str | None = None,
    drop: Sequence[str] = (),
) -> Table:
    """Read delimited text, xlsx, Matrix Market, npz or netCDF, chosen by the file's extension.

    An option left at None is worked out; where the file does not settle it, `TableError` says
    which option to give. `layout` is "wide" or "long", `absent` ("zero" or "missing") is what
    the pairs that a long file does not list are, and `drop` names columns to leave out.
    """
    _check_choice("layout", layout, "wide", "long")
    _check_choice("absent", absent, "zero", "missing")
    _check_choice("decimal", decimal, ".", ",")
    path = Path(path)
    suffix = path.suffix.lower()
    drop = [drop] if isinstance(drop, str) else [str(name) for name in drop]
    notes = [f"Columns left out on request: {preview(drop, 20)}."] if drop else []
    try:
        if suffix in UNSUPPORTED:
            raise TableError(f"{suffix} files are not read. Save the table as CSV, xlsx or npz.")
        if suffix in STORED:
            table = STORED[suffix](path, variable, categorical)
            if absent == "missing":
                raise TableError("--absent missing applies to long files only.")
            return _drop_stored(table, drop, notes) if drop else table
        if suffix in WORKBOOKS:
            grid = find_grid(workbook_records(path, sheet, decimal, notes), header, decimal, notes)
        else:
            grid = find_grid(text_records(path, decimal, notes), header, decimal, notes)
        if drop:
            grid = drop_columns(grid, drop)
        if layout is None and row_names is None and is_long(grid, categorical, absent):
            layout = "long"
        if layout == "long":
            return long_table(grid, header, absent, categorical, notes)
        if absent:
            raise TableError("--absent applies to long files. Leave it out, or add --layout long.")
        return wide_table(grid, header, row_names, categorical, notes)
    except TableError as error:
        raise TableError(f"{path}: {error}") from None
    except UnicodeDecodeError as error:
        raise TableError(
            f"{path}: The text is not UTF-8. Save it as UTF-8 (in Excel: CSV UTF-8, or xlsx)."
        ) from error
    except Exception as error:  # each format's library fails on a corrupt file in its own ways
        reason = getattr(error, "strerror", None) or str(error) or type(error).__name__
        raise TableError(f"{path}: The file cannot be read: {reason}") from error


def _check_choice(option: str, value: str | None, *choices: str) -> None:
    if value is not None and value not in choices:
        raise TableError(f"--{option} is {choices[0]!r} or {choices[1]!r}, not {value!r}.")


def _drop_stored(table: Table, drop: Sequence[str], notes: list[str]) -> Table:
    names = table.column_names
    kept = find_columns([""] * table.values.shape[1] if names is None else names.tolist(), drop)
    return replace(
        table,
        values=table.values[:, kept],
        column_names=None if names is None else names[kept],
        notes=(*table.notes, *notes),
    )

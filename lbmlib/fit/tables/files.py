"""Reading a file: the choice of reader and of layout."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from lbmlib.io.files import PathLike

from .grid import find_grid, kept_columns
from .long import is_long, long_table
from .records import read_records
from .stored import STORED
from .table import Table, TableError, preview
from .wide import wide_table

CHOICES = {"layout": ("wide", "long"), "absent": ("zero", "missing"), "decimal": (".", ",")}


def read_table(
    path: PathLike,
    *,
    categorical: bool = False,
    layout: str | None = None,
    header: bool | None = None,
    row_names: bool | None = None,
    absent: str | None = None,
    decimal: str | None = None,
    encoding: str | None = None,
    sheet: str | None = None,
    variable: str | None = None,
    drop: Sequence[str] = (),
    long: Sequence[str] = (),
) -> Table:
    """Read a table from a file. What is left at None is worked out, or asked for in an error.

    Parameters
    ----------
    path : path
        Delimited text or Matrix Market (either may be gzipped), xlsx, Parquet, npz or netCDF.
    categorical, header, row_names : bool
        Whether words are categories, the first line names, and the first column names.
    layout, absent, decimal : str
        "wide" or "long"; "zero" or "missing", for pairs that are not listed; "." or ",".
    encoding, sheet, variable : str
        The text's encoding if not UTF-8, the workbook's sheet, and the netCDF or npz array.
    drop, long : list of str
        Columns, by name or from 1: to leave out, and that hold the row, column and value.

    Returns
    -------
    Table
        The (n, d) values, with their names.

    Examples
    --------
    >>> np.savetxt("visits.csv", [[3, np.nan]], header="bee fly", comments="")
    >>> lbmlib.read_table("visits.csv").values
    array([[ 3., nan]])
    """
    for option, value in {"layout": layout, "absent": absent, "decimal": decimal}.items():
        if value not in (None, *CHOICES[option]):
            raise TableError(f"--{option} is one of {preview(CHOICES[option])}, not {value!r}.")
    suffix = Path(str(path).lower().removesuffix(".gz")).suffix
    drop = [drop] if isinstance(drop, str) else [str(name) for name in drop]
    notes = [f"Columns left out on request: {preview(drop, 20)}."] if drop else []
    try:
        if suffix in STORED:
            if absent == "missing" or long:
                raise TableError("--absent missing and --long apply to long files only.")
            table = STORED[suffix](Path(path), variable, categorical, notes)
            return replace(_without(drop, table), notes=(*notes, *table.notes))
        header = True if suffix == ".parquet" else header
        records = read_records(Path(path), suffix, encoding, sheet, decimal, notes)
        grid = find_grid(records, header, notes).selected(drop, long)
        unsettled = layout is None and row_names is None
        if long or layout == "long" or (unsettled and is_long(grid, categorical, absent)):
            return long_table(grid, header, absent, categorical, notes)
        if absent:
            raise TableError("--absent applies to long files. Leave it out, or add --layout long.")
        return wide_table(grid, header, row_names, categorical, notes)
    except TableError as error:
        raise TableError(f"{path}: {error}") from None
    except UnicodeError as error:
        raise TableError(
            f"{path}: The text is not {encoding or 'UTF-8'}. Save it as UTF-8, or name its "
            "encoding: --encoding cp1252 reads what Excel saves in western Europe and America."
        ) from error
    except Exception as error:  # each format's library fails on a corrupt file in its own ways
        reason = getattr(error, "strerror", None) or str(error) or type(error).__name__
        raise TableError(f"{path}: The file cannot be read: {reason}") from error


def _without(drop: Sequence[str], table: Table) -> Table:
    names = table.column_names
    kept = kept_columns([""] * table.values.shape[1] if names is None else names.tolist(), drop)
    table = replace(table, values=table.values[:, kept]) if drop else table
    return table if names is None else replace(table, column_names=names[kept])

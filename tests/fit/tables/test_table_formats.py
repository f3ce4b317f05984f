import gzip
from pathlib import Path

import netCDF4
import numpy as np
import openpyxl
import pandas as pd
import pytest
import scipy.io
import scipy.sparse as sp
import xarray as xr
from numpy.testing import assert_array_equal

from lbmlib.fit.tables import TableError, read_table

VALUES = np.array([[1.5, 0], [np.nan, 2], [3, 4]])
FRAME = pd.DataFrame(VALUES, index=["=x", "007", "NA"], columns=["a<b", "c"])
DATA = Path(__file__).resolve().parents[4] / "shared" / "data"
needs_data = pytest.mark.skipif(not DATA.is_dir(), reason="the example data sets are absent")


def test_workbook_keeps_names_as_text_and_asks_which_sheet(tmp_path):
    path = tmp_path / "book.xlsx"
    with pd.ExcelWriter(path) as book:
        FRAME.to_excel(book, sheet_name="first", startrow=2, startcol=1)
        (2 * FRAME).to_excel(book, sheet_name="second")
    with pytest.raises(TableError, match="--sheet: 'first', 'second'"):
        read_table(path)
    table = read_table(path, sheet="first")
    assert_array_equal(table.values, VALUES)
    assert table.row_names.tolist() == ["=x", "007", "NA"]


def test_formula_without_a_result_is_not_missing(tmp_path):
    pd.DataFrame({"a": [1, 2, 2], "b": [3, "=1+1", 0]}).to_excel(tmp_path / "book.xlsx")
    with pytest.raises(TableError, match="column b is '=1"):
        read_table(tmp_path / "book.xlsx")


@pytest.mark.parametrize(("name", "write"), [("x.mtx", scipy.io.mmwrite), ("x.npz", sp.save_npz)])
def test_sparse_files_stay_sparse(tmp_path, name, write):
    write(tmp_path / name, sp.coo_array(VALUES))
    assert_array_equal(read_table(tmp_path / name).values.toarray(), VALUES)


@pytest.mark.parametrize("ending", ["1 1 2.5E", "1 1 2\0\n2 2 1\n"])
def test_damaged_matrix_market_file_is_refused(tmp_path, ending):
    path = tmp_path / "x.mtx"
    path.write_text("%%MatrixMarket matrix coordinate real general\n2 2 2\n" + ending)
    with pytest.raises(TableError):
        read_table(path)


def test_npz_is_never_unpickled(tmp_path):
    np.savez(tmp_path / "dense.npz", VALUES)
    assert_array_equal(read_table(tmp_path / "dense.npz").values, VALUES)
    np.savez(tmp_path / "objects.npz", VALUES.astype(object))
    with pytest.raises(TableError, match="Object arrays"):
        read_table(tmp_path / "objects.npz")


def test_netcdf_variable_and_names(tmp_path):
    array = xr.DataArray(FRAME, dims=["row", "column"])
    xr.Dataset({"u": array, "v": 2 * array}).to_netcdf(tmp_path / "x.nc")
    with pytest.raises(TableError, match="--variable"):
        read_table(tmp_path / "x.nc")
    table = read_table(tmp_path / "x.nc", variable="v", drop=["c"])
    assert_array_equal(table.values, 2 * VALUES[:, :1])
    assert table.column_names.tolist() == ["a<b"]


def test_unwritten_netcdf_cells_are_missing(tmp_path):
    with netCDF4.Dataset(tmp_path / "x.nc", "w") as file:
        file.createDimension("row", 2)
        file.createDimension("column", 1)
        file.createVariable("v", "f4", ("row", "column"))[0] = 5
    assert_array_equal(read_table(tmp_path / "x.nc").values, [[5], [np.nan]])


@pytest.mark.parametrize("suffix", ["csv", "xlsx", "mtx", "npz", "nc", "xls"])
def test_absent_and_corrupt_files(tmp_path, suffix):
    path = tmp_path / f"bad.{suffix}"
    with pytest.raises(TableError, match=path.name):
        read_table(path)
    path.write_bytes(np.random.default_rng(0).bytes(500))
    with pytest.raises(TableError, match=path.name):
        read_table(path)


@pytest.mark.parametrize("typed", [False, True])
def test_a_comma_in_a_name_does_not_scale_the_numbers(tmp_path, typed):
    frame = pd.DataFrame([[1.125, 2.375], [2.625, 3]], ["0,5", "1,5"], ["a", "b"])
    (frame.astype(str) if typed else frame).to_excel(tmp_path / "x.xlsx")
    frame.to_csv(tmp_path / "x.csv")
    for name in "x.xlsx", "x.csv":
        assert_array_equal(read_table(tmp_path / name).values, frame)


def test_stored_numbers_beside_typed_decimal_commas(tmp_path):
    pd.DataFrame({"a": [1.125, 2], "b": [0.5, "0,25"]}).to_excel(tmp_path / "x.xlsx")
    assert_array_equal(read_table(tmp_path / "x.xlsx").values, [[1.125, 0.5], [2, 0.25]])


def test_workbook_errors_are_missing_and_merges_are_noted(tmp_path):
    book = openpyxl.Workbook()
    for row in ("id", "a", "b"), ("x", "low", "#DIV/0!"), ("y", "high", None), ("z", "low", "low"):
        book.active.append(row)
    book.active.merge_cells("B3:C3")
    book.save(tmp_path / "x.xlsx")
    table = read_table(tmp_path / "x.xlsx", categorical=True)
    assert table.levels == ("high", "low")
    assert_array_equal(table.values, [[1, np.nan], [0, np.nan], [1, 1]])
    assert "Merged cells" in table.describe() and "B3:C3" in table.describe()
    book.active["C4"] = "=B4"
    book.save(tmp_path / "x.xlsx")
    with pytest.raises(TableError, match="=B4"):
        read_table(tmp_path / "x.xlsx", categorical=True)


@pytest.mark.parametrize(
    ("text", "values"),
    [
        ("coordinate integer general\n2 2 1\n1 1 1e+05", [[1e5, 0], [0, 0]]),
        ("coordinate INTEGER general\n% c\n\n1 2 2\n1 1 2.5\n1 2 0", [[2.5, 0]]),
        ("coordinate real symmetric\n2 2 2\n1 1 1\n2 1 3", [[1, 3], [3, 0]]),
        ("array real symmetric\n2 2\n1\n2\n3", [[1, 2], [2, 3]]),
        ("coordinate real general\n1 1 0", [[0]]),
        ("coordinate real symmetric\n2 2 2\n1 2 3\n2 1 3", None),
        ("coordinate pattern general\n2 2 2\n2 1\n2 1", None),
        ("coordinate pattern general\n2 2 1\n2 1 7", None),
        ("coordinate real general\n2 2 1\n2 1 1,5", None),
        ("coordinate real general\n2 2 1\n2 1 1.5D3", None),
        ("coordinate real general\n2 2 1\n2 1.5 3", None),
        ("array real symmetric\n2 2\n1\n2", None),
        ("array real general\n2 1\n1 2\n3 4", None),
    ],
)
def test_matrix_market_is_read_whole_or_refused(tmp_path, text, values):
    path = tmp_path / "x.mtx.gz"
    path.write_bytes(gzip.compress(f"%%MatrixMarket matrix {text}".encode()))
    if values is None:
        with pytest.raises(TableError):
            read_table(path)
    else:
        assert_array_equal(sp.csr_array(read_table(path).values).toarray(), values)


@pytest.mark.parametrize(("units", "name"), [("months", "1"), ("days", "2020-01-02 00:00:00")])
def test_netcdf_masks_and_times(tmp_path, units, name):
    with netCDF4.Dataset(tmp_path / "x.nc", "w") as file:
        file.createDimension("time", 2)
        file.createDimension("c", 3)
        file.createVariable("time", "i4", "time")[:] = [0, 1]
        file["time"].units = f"{units} since 2020-01-01"
        cells = file.createVariable("v", "f4", ("time", "c"))
        cells.setncatts({"missing_value": np.float32(-99), "valid_max": np.float32(10)})
        cells[0] = [1, -99, 11]
    table = read_table(tmp_path / "x.nc")
    assert_array_equal(table.values, [[1, np.nan, np.nan], [np.nan] * 3])
    assert table.row_names[1] == name


def test_parquet_and_gzip(tmp_path):
    FRAME.to_parquet(tmp_path / "indexed.parquet")
    FRAME.reset_index().to_parquet(tmp_path / "plain.parquet")
    FRAME.to_csv(tmp_path / "x.csv.gz")
    for name in "indexed.parquet", "plain.parquet", "x.csv.gz":
        table = read_table(tmp_path / name)
        assert_array_equal(table.values, VALUES)
        assert table.row_names.tolist() == FRAME.index.tolist()
    FRAME.stack().rename("v").reset_index().to_parquet(tmp_path / "long.parquet")
    assert_array_equal(read_table(tmp_path / "long.parquet").values, VALUES)


@needs_data
@pytest.mark.parametrize(
    ("name", "shape"), [("fungus_tree.csv", (154, 51)), ("memmott1999.csv", (25, 79))]
)
def test_ecological_networks(name, shape):
    table = read_table(DATA / name)
    assert table.values.shape == shape
    assert_array_equal(table.values, pd.read_csv(DATA / name, index_col=0))


@needs_data
@pytest.mark.parametrize("categorical", [False, True])
def test_house_votes_agree_as_numbers_and_as_words(categorical):
    numbers = read_table(DATA / "housevotes.csv").values
    assert (numbers.shape, np.isnan(numbers).sum()) == ((435, 16), 392)
    words = read_table(DATA / "house-votes-84.data", categorical=categorical)
    assert_array_equal(words.values, numbers)
    assert words.levels == (("n", "y") if categorical else None)

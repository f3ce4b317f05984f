import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
import xarray as xr
from numpy.testing import assert_array_equal

from lbmlib.fit.tables import TableError, as_table

VALUES = np.array([[1, 0], [np.nan, 1]])


def test_float_array_is_shared_and_needs_numpy_only():
    assert as_table(VALUES).values is VALUES
    code = (
        "import sys, numpy, lbmlib.fit.tables as t; t.as_table(numpy.eye(2));"
        "assert not {'pandas', 'xarray', 'openpyxl'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", code], check=True)


@pytest.mark.parametrize(
    "x",
    [
        [[1, 0], [None, True]],
        [["yes", "N"], ["?", "1"]],
        np.ma.array([[1, 0], [7, 1]], mask=np.isnan(VALUES)),
        pd.DataFrame(VALUES).astype("Int64"),
        pd.DataFrame(VALUES).astype("boolean"),
        pd.DataFrame(VALUES).astype("category"),
        xr.DataArray(VALUES),
    ],
)
def test_missing_cells_stay_missing(x):
    table = as_table(x)
    assert_array_equal(table.values, VALUES)
    assert table.values.dtype == float and table.row_names is None


@pytest.mark.parametrize(
    "x",
    [
        sp.coo_matrix(VALUES),
        sp.lil_array(VALUES),
        pd.DataFrame(VALUES).astype(pd.SparseDtype(float, 0)),
        pd.DataFrame(VALUES).astype(pd.SparseDtype(float, np.nan)),
    ],
)
def test_sparse_stays_sparse(x):
    values = as_table(x).values
    assert isinstance(values, sp.csr_array)
    assert_array_equal(values.toarray(), VALUES)


@pytest.mark.parametrize("wrap", [pd.DataFrame, xr.DataArray])
def test_names_and_words_carry_through(wrap):
    frame = pd.DataFrame([["b", "a"], [None, "c"]], index=["r", "r"], columns=[7, 8])
    table = as_table(wrap(frame), categorical=True)
    assert_array_equal(table.values, [[1, 0], [np.nan, 2]])
    assert table.describe().splitlines() == [
        "Read 2 rows x 2 columns.",
        "Row names: 'r', 'r'.",
        "Column names: '7', '8'.",
        "Missing cells: 1.",
        "Categories: 'a', 'b', 'c'.",
    ]


@pytest.mark.parametrize(
    ("x", "message"),
    [
        ([[1, 2], [3]], "rows of one length"),
        (np.empty((0, 3)), "shape"),
        (np.eye(2) * 1j, "complex"),
        (np.array([[1, np.inf]]), "row 0, column 1 is infinite"),
        (sp.csr_array([[1, np.inf]]), "row 0, column 1 is infinite"),
        (pd.DataFrame({"a": [1, "x"]}), "row 1, column 'a' is 'x'"),
        (pd.DataFrame({"id": [1, 2], "a": [0, 1]}), "set_index"),
    ],
)
def test_refusals(x, message):
    with pytest.raises(TableError, match=message):
        as_table(x)

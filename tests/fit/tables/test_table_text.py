import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_array_equal

from lbmlib.fit.tables import TableError, read_table

NAN = np.nan
CLEAN = "site,a,b\nx,1.5,0\nq,NA,2\nz,3,4\n"
VALUES = [[1.5, 0], [NAN, 2], [3, 4]]


@pytest.fixture
def read(tmp_path):
    def read(text, encoding="utf-8", name="table.csv", **options):
        (tmp_path / name).write_bytes(text.encode(encoding))
        return read_table(tmp_path / name, **options)

    return read


def listed(names):
    return None if names is None else names.tolist()


@pytest.mark.parametrize(
    "text",
    [
        CLEAN,
        "\ufeff" + CLEAN,
        CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "\n\n"),
        CLEAN.replace(",", ";").replace(".", ","),
        CLEAN.replace(",", "\t"),
        CLEAN.replace(",", "  "),
        CLEAN.replace(",", " ").replace(".", ","),
        CLEAN.replace(",", ", "),
        CLEAN.replace("NA", "?"),
        CLEAN.replace("NA", ""),
        CLEAN.replace("\n", ",\n"),
        "Survey\n" + CLEAN,
        "Survey, spring\n" + CLEAN,
        "Survey,,\n,,\n" + CLEAN + ",,\n",
        "# one\n# two, three, four, five\n" + CLEAN,
        CLEAN + "Total,4.5,6\n",
        '"a" "b"\n"x" 1.5 0\n"q" NA 2\n"z" 3 4\n',
    ],
)
def test_ordinary_forms_give_the_clean_result(read, text):
    table = read(text)
    assert_array_equal(table.values, VALUES)
    assert (listed(table.row_names), listed(table.column_names)) == (list("xqz"), list("ab"))


@pytest.mark.parametrize(
    ("text", "values", "rows", "columns"),
    [
        ("1,2,3\n4,5,6\n7,8,9", [[1, 2, 3], [4, 5, 6], [7, 8, 9]], None, None),
        (",1,0\n1,0,1\n1,1,1", [[NAN, 1, 0], [1, 0, 1], [1, 1, 1]], None, None),
        ("a,1,0\nb,0,1", [[1, 0], [0, 1]], ["a", "b"], None),
        ("Title;;\n1;0;1\n0;1;1", [[1, 0, 1], [0, 1, 1]], None, None),
        ('a,b\n"1,5",2\n3,"4,25"', [[1.5, 2], [3, 4.25]], None, ["a", "b"]),
        ("x,y\n1,0\n,\n0,0", [[1, 0], [NAN, NAN], [0, 0]], None, ["x", "y"]),
        ("a,a\nYes,n\nFALSE,true", [[1, 0], [0, 1]], None, ["a", "a"]),
        ("v\n1\nNA\n3", [[1], [NAN], [3]], None, ["v"]),
        ("Title\n\nv\n1\n3", [[1], [3]], None, ["v"]),
        ('""\n2\n3', [[NAN], [2], [3]], None, None),
        ("0,1,2\n1,0,1\n0,0,1", [[1, 0, 1], [0, 0, 1]], None, ["0", "1", "2"]),
        ("4\n2\n3", [[4], [2], [3]], None, None),
        (",v\n0,5\n1,3", [[5], [3]], ["0", "1"], ["v"]),
        ('"v"\n"1" 5\n"2" 3', [[5], [3]], ["1", "2"], ["v"]),
        ('"2001","2002"\n5,3\n1,1', [[5, 3], [1, 1]], None, ["2001", "2002"]),
        ("species,2001,2002\na,5,3\nb,1,1", [[5, 3], [1, 1]], ["a", "b"], ["2001", "2002"]),
        ("id,a\n17,1\n4,0", [[1], [0]], ["17", "4"], ["a"]),
        (",=a,<b>\n007,1,2\nNA,3,4", [[1, 2], [3, 4]], ["007", "NA"], ["=a", "<b>"]),
        ("1_1,5,2\n1_2,3,4", [[5, 2], [3, 4]], ["1_1", "1_2"], None),
        ("a;b\n1.234,5;2\n3;4", [[1234.5, 2], [3, 4]], None, ["a", "b"]),
        ("k;p;c,1,2\nk;p;d,3,4", [[1, 2], [3, 4]], ["k;p;c", "k;p;d"], None),
    ],
)
def test_names_are_told_from_data(read, text, values, rows, columns):
    table = read(text)
    assert_array_equal(table.values, values)
    assert (listed(table.row_names), listed(table.column_names)) == (rows, columns)


@pytest.mark.parametrize(
    ("text", "message", "options", "values"),
    [
        ("0,1\n1,1\n0,0", "--no-header", {"header": False}, [[0, 1], [1, 1], [0, 0]]),
        ("a,,\nb,0,1", "title or a row", {"header": False}, [[NAN, NAN], [0, 1]]),
        ("5,0\n3,1\n9,1\n2,0", "--row-names", {"row_names": True}, [[0], [1], [1], [0]]),
        ("2001,2005\n1,1\n0,0", "--header", {"header": True}, [[1, 1], [0, 0]]),
        ("k,a\n1,0\n2,1\n3,0", "--row-names", {"row_names": True}, [[0], [1], [0]]),
        ("a;b\n1,234;2\n5;6", "--decimal", {"decimal": "."}, [[1234, 2], [5, 6]]),
        ("v\n1,5\n2,5", "--decimal", {"decimal": ","}, [[1.5], [2.5]]),
        ("a,id\n1,7\n0,9", "--drop 'id'", {"drop": ["id"]}, [[1], [0]]),
        ("5,1,p\n2,0,q", "--drop", {"drop": ["3"]}, [[5, 1], [2, 0]]),
        ("r,c,v\na,p,1\nb,q,2", "--absent", {"absent": "missing"}, [[1, NAN], [NAN, 2]]),
        (
            "1,1,5\n1,2,0\n2,1,3\n2,2,1\n3,1,0\n3,2,2",
            "--layout",
            {"layout": "long"},
            [[5, 0], [3, 1], [0, 2]],
        ),
    ],
)
def test_ambiguity_names_the_option_that_settles_it(read, text, message, options, values):
    with pytest.raises(TableError, match=message):
        read(text)
    assert_array_equal(read(text, **options).values, values)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (CLEAN.replace("2", "two"), r"line 3 \(row q\), column b is 'two'"),
        (CLEAN.replace("2", "inf"), "'inf'"),
        (CLEAN.replace("2", "n"), "is 'n'"),
        (CLEAN + "w,1\n", "Line 5 has 2 cells"),
        (CLEAN + '"w,1,2\n', "quotes from line 5"),
        ("1,oops,3\n4,5,6\n1,1,1", "--header"),
        ("v\n1\n\n2", "Line 3 is empty"),
        ("who,party,v\na,p,1\nb,q,0\nc,p,0\nd,q,1", "column party is 'p'.*--drop"),
        ("a,b\n", "no data"),
        ("\n\n", "no data"),
        ("r,c,v\na,p,1\nb,p,0\na,p,2", "line 4 .* also on line 2"),
    ],
)
def test_refusals_name_the_cause(read, text, message):
    with pytest.raises(TableError, match=message):
        read(text)


def test_text_is_utf8_and_never_guessed(read):
    text = CLEAN.replace("x", "Müller").replace("3", "\N{MINUS SIGN}3")
    table = read(text)
    assert (table.row_names[0], table.values[2, 0]) == ("Müller", -3)
    with pytest.raises(TableError, match="--encoding cp1252"):
        read(CLEAN.replace("x", "Müller"), "cp1252")


@pytest.mark.parametrize(("saved", "named"), [("utf-16", None), ("cp1252", "cp1252")])
def test_other_encodings(tmp_path, saved, named):
    (tmp_path / "x.csv").write_bytes("site;Érable;Chêne\nforêt;1;0\npré;0;2\n".encode(saved))
    table = read_table(tmp_path / "x.csv", encoding=named)
    assert_array_equal(table.values, [[1, 0], [0, 2]])
    assert listed(table.row_names) == ["forêt", "pré"]


@pytest.mark.parametrize(
    ("text", "long"),
    [
        ("n,plant,insect,year\n3,c,bee,9\n0,c,fly,9\n1,t,bee,9\n2,t,fly,9", "plant insect n"),
        ("n,plant,insect\n3,c,bee\n0,c,fly\n1,t,bee\n2,t,fly", "2 3 1"),
        ("user,item,stars,time\n1,1,3,5\n1,2,0,6\n2,1,1,5\n2,2,2,5", "user item stars"),
    ],
)
def test_a_long_file_in_other_columns(read, text, long):
    with pytest.raises(TableError, match="looks long.*--long"):
        read(text)
    assert_array_equal(read(text, long=long.split()).values, [[3, 0], [1, 2]])


def test_absent_does_not_turn_a_matrix_into_a_list(read):
    with pytest.raises(TableError, match="applies to long files"):
        read(CLEAN, absent="zero")


@pytest.mark.parametrize("title", ["", "Colours\n", "Colours,,\n"])
def test_words_become_sorted_codes(read, title):
    table = read(title + "who,a,b\nann,red,blue\nbob,?,red\ncy,green,red", categorical=True)
    assert table.levels == ("blue", "green", "red")
    assert_array_equal(table.values, [[2, 0], [NAN, 2], [1, 2]])
    assert listed(table.row_names) == ["ann", "bob", "cy"]


@pytest.mark.parametrize(
    "text", ["a,p,0\nb,q,2", "row,col,n\n7,1,0\n3,5,2", ",r,c,v\n0,a,p,0\n1,b,q,2"]
)
def test_long_file_with_a_zero_leaves_other_pairs_missing(read, text):
    table = read(text)
    assert_array_equal(table.values, [[0, NAN], [NAN, 2]])
    assert "not listed are missing: 2" in table.describe()


def test_absent_zero_is_sparse_and_keeps_listed_missing_cells(read):
    table = read("a,p,1\nb,q,NA\nb,p,3", absent="zero")
    assert_array_equal(table.values.toarray(), [[1, 0], [3, NAN]])
    assert "Missing cells: 1." in table.describe()


@settings(derandomize=True, deadline=None, max_examples=150, database=None)
@given(
    shape=st.tuples(st.integers(2, 12), st.integers(1, 8)),
    seed=st.integers(0, 10_000),
    marks=st.sampled_from([",.", ";,", "\t.", "\t,"]),
    missing=st.sampled_from(["", "NA", "?"]),
    index=st.booleans(),
    names=st.none() | st.lists(st.text('abé =<,;"', max_size=5), min_size=8, max_size=8),
)
def test_pandas_round_trip(tmp_path_factory, shape, seed, marks, missing, index, names):
    rng = np.random.default_rng(seed)
    values = rng.normal(size=shape)
    values[1:][rng.random(shape)[1:] < 0.2] = NAN
    frame = pd.DataFrame(values, columns=names and [f"c{name}c" for name in names[: shape[1]]])
    path = tmp_path_factory.getbasetemp() / "round-trip.csv"
    frame.to_csv(path, sep=marks[0], decimal=marks[1], na_rep=missing, index=index)
    table = read_table(path, decimal=marks[1] if shape[1] == 1 else None)
    assert_array_equal(table.values, values)
    assert listed(table.column_names) == [str(name) for name in frame.columns]
    assert listed(table.row_names) == ([str(row) for row in frame.index] if index else None)

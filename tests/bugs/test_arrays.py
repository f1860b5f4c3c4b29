"""The same arrays come out of every format, as people really save it."""

import json

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import array_shapes, arrays

import priorly
from priorly.tables.arrays import read_arrays
from priorly.tables.reading import Reading

X, Y = [1, np.nan, -30], [[1, 2], [3, np.nan], [5, 6]]
BUGS_LIST = "list(x = c(1, NA, -3.0E+1), Y = structure(.Data = c(1, 2,\n 3, NA,\n 5, 6), .Dim = c(3, 2)))"


def read(data, wanted=("x", "Y")):
    return read_arrays(data, wanted, Reading()).values


def saved(tmp_path, text, name="data.txt", encoding="utf-8"):
    (path := tmp_path / name).write_bytes(text.encode(encoding))
    return path


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
@pytest.mark.parametrize(
    "text",
    [
        BUGS_LIST,
        "# Données, (raw)\r\n" + BUGS_LIST.replace("\n", " # a row, of two\r\n").replace(".Dim", ". Dim"),
        '"x" <-\nc(1L, NA, -30L)\n`Y` <-\nstructure(c(1, 3, 5, 2, NA_real_, 6), .Dim = c(3L, 2L))\nname '
        '<- c("a#", "b")',
        "x = c(a = 1, b = NA, c = -30); Y <- structure(c(1, 3, 5, 2, NA, 6), dim = 3:2, dimnames = "
        'list(NULL, c("u", "v")))',
        "list(x = c(TRUE, NA, -30), Y = structure(c(1, 3, 5, 2, NA, 6), dim = 3:2))",
        "data <- list(x = c(1, NA, -30), Y = structure(c(1, 3, 5, 2, NA, 6), .Dim = c(3, 2)))",
        "x[]\tY[,1]  Y[ ,2]\n1 1 2\n\nNA 3 NA\n-30 5 6\nEND\n",
        "list(x = c(1, NA, -30,))\n\nY[,2] Y[,1]\n2 1\nNA 3\n6 5",
        '{"x": [1, null, -30], "Y": [[1, 2], [3, "NA"], [5, 6]], "title": "no number"}',
    ],
)
def test_formats(text, encoding, tmp_path):
    np.testing.assert_equal(read(saved(tmp_path, text, encoding=encoding)), {"x": X, "Y": Y})


@settings(max_examples=25, deadline=None, derandomize=True)
@given(arrays(float, array_shapes(max_dims=4, max_side=3), elements=st.floats(-1e300, 1e300)))
def test_any_array_survives_each_format(tmp_path_factory, array):
    def numbers(order):
        return ", ".join(map(repr, array.ravel(order).tolist()))

    dims, folder = ", ".join(map(str, array.shape)), tmp_path_factory.mktemp("arrays")
    for text in (
        f"list(x = structure(.Data = c({numbers('C')}), .Dim = c({dims})))",
        f"x <- structure(c({numbers('F')}), .Dim = c({dims}))",
        json.dumps({"x": array.tolist()}),
    ):
        np.testing.assert_array_equal(read(saved(folder, text))["x"], array)


def test_several_files_and_python_objects(tmp_path):
    files = [
        saved(tmp_path, "My title\nx;g\n1;a\nNA;b\n-30,0;a\n", "x.csv"),
        saved(tmp_path, "Y[,1] Y[,2]\n1 2\n3 NA\n5 6\nEND"),
    ]
    np.testing.assert_equal(read(files, ["x", "Y", "g"]), {"x": X, "Y": Y, "g": [1, 2, 1]})
    np.testing.assert_equal(
        read({"x": pd.Series([1, None, -30], dtype="Int64"), "Y": np.ma.masked_invalid(Y)}), {"x": X, "Y": Y}
    )
    np.testing.assert_equal(read(pd.DataFrame({"x": X})), {"x": X})


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ('x <- system("touch ran")', "would have to be run"),
        ("x <- c(1, 2) + 1", "comma or a bracket|nothing is computed"),
        ("list(x = c(1, , 2))", "between two commas"),
        ("list(x = c(1 2))", "neither a number"),
        ("list(x = c(1, Inf))", "infinite"),
        ("list(x = c(1, 2)", "still open"),
        ("list(x = 1) list(x = 2)", "twice"),
        ("list(x = structure(.Data = c(1, 2, 3), .Dim = c(2, 2)))", "2 by 2 has 3"),
        ("d <- " + BUGS_LIST, "by rows, and R by columns"),
        ("x[] Y[]\n1 2\n3\n4 5\nEND", "row 2 has 1 values"),
        ("x <- 1:1e12", "over 20,000,000"),
        ("Y[,19999999,19999999]\n1\nEND", "over 20,000,000"),
        ("x <- " + "c(" * 5_000 + "1" + ")" * 5_000, "nested more than 20"),
        ('{"x": ' + "[" * 100_000 + "]" * 100_000 + "}", "nested more than 20"),
        ('{"x": [[1, 2], [3]]}', "equally long"),
        ('{"x": [1, 2', "as JSON"),
    ],
    ids=lambda own: own[:30],
)
def test_refusals(text, cause, tmp_path):
    with pytest.raises(priorly.PriorlyError, match=cause):
        read(saved(tmp_path, text))


def test_the_columns_of_a_table_may_have_another_letter_case(tmp_path):
    model = "model { p ~ dbeta(1, 1) for (i in 1:N) { r[i] ~ dbin(p, n[i]) } }"
    assert priorly.fit(model, saved(tmp_path, "R,n,P\n1,4,0\n2,4,0\n", "trials.csv"))["p"].mean == pytest.approx(0.4)

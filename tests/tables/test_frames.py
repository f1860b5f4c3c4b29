"""Mappings and data frames give the same columns as a file would."""

import datetime
import math
from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_array_equal

from priorly.errors import DataError
from priorly.tables.labels import to_labels
from priorly.tables.reading import open_table

NAN = math.nan
DAY = datetime.date(2024, 3, 10)
MIDNIGHT = datetime.datetime(2024, 3, 10)


def arrow(columns):
    return pytest.importorskip("pyarrow").table(columns)


def nullable(columns):
    return pd.DataFrame(columns).convert_dtypes()


def series(columns):
    return {name: pd.Series(values) for name, values in columns.items()}


@pytest.fixture(params=[dict, series, pd.DataFrame, nullable, pl.DataFrame, pl.LazyFrame, arrow])
def holder(request):
    return request.param


def numbers(data, decimal=None):
    return open_table(data, ["x"], decimal=decimal).read(["x"], []).numbers["x"]


def spelt(labels):
    return [labels.levels[code] if code >= 0 else None for code in labels.codes]


@pytest.mark.parametrize(
    ("values", "expected"),
    [
        ([1.5, None, NAN], [1.5, NAN, NAN]),
        ([1, None, 3], [1, NAN, 3]),
        ([True, False], [1, 0]),
        ([True, None, False], [1, NAN, 0]),
        ([" 1,300.5", "NA", None, "yes", "−2"], [1300.5, NAN, NAN, 1, -2]),
        ([Decimal("1.25"), None], [1.25, NAN]),
        ([None, None], [NAN, NAN]),
    ],
)
def test_numbers(holder, values, expected):
    found = numbers(holder({"x": values}))
    assert found.dtype == np.float64
    assert_array_equal(found, expected)


@pytest.mark.parametrize(
    ("values", "expected"),
    [
        ([" b", "007", None, "NA", "b"], ["b", "007", None, None, "b"]),
        ([3.0, 2.5, NAN], ["3", "2.5", None]),
        ([3, None], ["3", None]),
        ([True, None, False], ["1", None, "0"]),
        ([DAY, None], ["2024-03-10", None]),
        ([MIDNIGHT, None, MIDNIGHT.replace(hour=10)], ["2024-03-10", None, "2024-03-10 10:00:00"]),
    ],
)
def test_labels(holder, values, expected):
    assert spelt(open_table(holder({"g": values}), ["g"]).read([], ["g"]).labels["g"]) == expected


@pytest.mark.parametrize(
    ("values", "message"),
    [
        (["1", "13oo"], '`x`, row 2, the value "13oo" is not a number'),
        ([1.0, -math.inf], '`x`, row 2, the value "-inf" is infinite'),
        ([DAY], '"2024-03-10" is not a number'),
        ([datetime.timedelta(days=1)], "not a number"),
        (["1,200"], "ambiguous"),
        ([], "no rows"),
    ],
)
def test_refusals(holder, values, message):
    with pytest.raises(DataError, match=message):
        numbers(holder({"x": values}))


@pytest.mark.parametrize(
    ("data", "message"),
    [
        ([1, 2], "not list"),
        (None, "not NoneType"),
        (np.zeros((2, 2)), "not ndarray"),
        (pd.Series([1]), "not Series"),
        ({}, "no columns"),
        ({"x": 3}, "`x` must be a list"),
        ({"x": "12"}, "`x` must be a list"),
        ({"x": np.zeros((2, 2))}, "one value in each row"),
        ({"x": [[1, 2], [3]]}, "not a number"),
        ({"x": [1j]}, "not a number"),
        ({"x": [1, 10**400]}, "row 2.*infinite"),
        (pd.DataFrame([[1, 2]], columns=["x", "x"]), "twice"),
    ],
)
def test_what_is_no_table_is_refused(data, message):
    with pytest.raises(DataError, match=message):
        numbers(data)


def test_a_float_array_is_not_copied():
    values = np.arange(3.0)
    assert numbers({"x": values}) is values


def test_short_columns_are_padded():
    columns = open_table({"x": range(3), "y": (1,), "g": ["a"], "unused": 7}, []).read(["x", "y"], ["g"])
    assert_array_equal(columns.numbers["y"], [1, NAN, NAN])
    assert_array_equal(columns.labels["g"].codes, [0, -1, -1])


def test_masked_values_are_missing():
    assert_array_equal(numbers({"x": np.ma.array([1, 2], mask=[False, True])}), [1, NAN])


def test_the_decimal_mark_applies_only_to_text():
    assert_array_equal(numbers({"x": [1.234, "1.234", "2,5"]}, decimal=","), [1.234, 1234, 2.5])


def test_names_need_not_be_text():
    table = open_table(pd.DataFrame({1: [1.0], 0: [2.0]}), ["0"])
    assert table.names == ["1", "0"]
    assert_array_equal(table.read(["0"], []).numbers["0"], [2])


def test_categories_are_read_by_value_and_unused_ones_dropped():
    frames = [
        pd.DataFrame({"g": pd.Categorical(["10", None, "9"], categories=["10", "9", "8"])}),
        pl.DataFrame({"g": pl.Series(["10", None, "9"], dtype=pl.Enum(["10", "9", "8"]))}),
    ]
    for frame in frames:
        columns = open_table(frame, ["g"]).read(["g"], ["g"])
        assert_array_equal(columns.numbers["g"], [10, NAN, 9])
        assert_array_equal(columns.labels["g"].codes, [1, -1, 0])


def test_long_identifiers_stay_distinct_beside_a_null():
    values = [2**60, None, 2**60 + 1]
    held = [{"g": values}, {"g": pl.Series(values)}, {"g": pd.Series(values, dtype="Int64")}]
    for data in (*held, pl.DataFrame(held[1]), pd.DataFrame(held[2])):
        assert spelt(open_table(data, ["g"]).read([], ["g"]).labels["g"]) == [str(2**60), None, str(2**60 + 1)]


def test_a_lazy_frame_collects_only_what_is_read():
    frame = pl.LazyFrame({"x": [1], "y": ["a"]}).with_columns(pl.col("y").cast(pl.Int64))
    assert_array_equal(numbers(frame), [1])
    with pytest.raises(DataError, match="engine failed"):
        open_table(frame, ["y"]).read(["y"], [])


@pytest.mark.parametrize(
    ("values", "levels"),
    [
        (np.array([10, -1, 9, 10]), ["-1", "9", "10"]),
        (np.array([0.1, 3], dtype=np.float32), ["0.1", "3"]),
        (["10", "-1.5", "9", "007", "7"], ["-1.5", "007", "7", "9", "10"]),
        (np.array(["b10", "B2", "a", "b2"]), ["a", "B2", "b2", "b10"]),
        ([3, 3.0, "3", "a"], ["3", "a"]),
        ([2**63, -1], ["-1", str(2**63)]),
        ([], []),
    ],
)
def test_levels_are_sorted_whatever_the_order_of_rows(values, levels):
    assert list(to_labels(values).levels) == levels
    assert list(to_labels(values[::-1]).levels) == levels

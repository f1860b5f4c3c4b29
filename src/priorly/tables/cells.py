"""Python's values as the cells of a column."""

import datetime
from collections import defaultdict
from collections.abc import Iterable, Mapping, Set
from decimal import MAX_PREC, Context, Decimal
from itertools import count
from typing import Any

import numpy as np
from numpy.typing import NDArray

from priorly.errors import DataError
from priorly.numerics.arrays import Floats, Integers
from priorly.numerics.elementwise import quiet
from priorly.tables.numerals import SPACES

_NULL_TYPES = ("NoneType", "NAType", "NaTType", "MaskedConstant")
_LONG = 2.0**53
_POWERS = np.array([float(10**k) for k in range(23)])


def as_array(values: Any, subject: str = "A column") -> NDArray[Any]:
    """A list, array or series as a flat array, with no value rounded or turned into text on the way."""
    if isinstance(values, str | bytes | Mapping | Set) or not isinstance(values, Iterable):
        raise DataError(f"{subject} must be a list or an array of values, not {type(values).__name__}.")
    if hasattr(values, "__array__"):
        if not isinstance(values, np.ndarray):
            refuse_periods(str(getattr(values, "dtype" if hasattr(values, "dtype") else "type", "")), subject)
        array = np.asarray(values)
        if array.dtype in (np.float16, np.float32):
            array = as_printed(array)
        if type(values) is not np.ndarray and np.ma.isMaskedArray(values):
            cells = array.astype(object if array.dtype.kind not in "mM" else f"{array.dtype.kind}8[us]")
            array = np.where(np.ma.getmaskarray(values), np.array(None), cells.astype(object))
        elif not isinstance(values, np.ndarray) and array.dtype.kind == "f" and (abs(array) >= _LONG).any():
            # A series of integers with nulls becomes floats, which round those that are this long.
            array = as_array(values.to_pylist() if hasattr(values, "to_pylist") else list(values), subject)
    else:
        items = list(values)
        if not (types := set(map(type, items))).isdisjoint([np.float16, np.float32]):
            items = [float(str(item)) if isinstance(item, np.floating) else item for item in items]
        uniform = types in ({int}, {float}, {bool})
        array = np.array(items) if uniform else np.fromiter(items, dtype=object, count=len(items))
        if array.dtype.kind == "f" and type(items[0]) is int:  # integers that fit no one type of 64 bits
            array = np.array(items, dtype=object)
    if array.ndim != 1:
        raise DataError(f"{subject} must have one value in each row, but has the shape {array.shape}.")
    return array


def refuse_periods(description: str, subject: str) -> None:
    """Given the description of an Arrow type. Only pandas can tell which months or weeks the stored integers are."""
    if "pandas.period" in description:
        raise DataError(
            f"{subject} holds pandas Periods, which are stored as counts from 1970. Make them text with "
            ".astype(str), or numbers such as .dt.year."
        )


@quiet
def as_printed(singles: NDArray[Any]) -> Floats:
    """Single-precision numbers as the shortest decimals that round to them, so that a cell of 0.2 equals 0.2.

    Printing each is slow. A whole number over an exact power of ten is rounded correctly, which serves ordinary sizes.
    """
    doubles = singles.astype(np.float64)
    places = -np.floor(np.log10(np.abs(doubles)))
    ordinary = (places > -6) & (places < 14) & (singles.dtype == np.float32)
    rare = ~ordinary & np.isfinite(places)
    doubles[rare] = singles[rare].astype(str).astype(np.float64)
    left = np.flatnonzero(ordinary)
    for digits in range(6, 10):
        scale = _POWERS[places.flat[left].astype(np.intp) + digits - 1]
        rounded = np.rint(doubles.flat[left] * scale) / scale
        same = rounded.astype(np.float32) == singles.flat[left]
        doubles.flat[left[same]], left = rounded[same], left[~same]
    return doubles


def is_null(value: object) -> bool:
    return type(value).__name__ in _NULL_TYPES


def spell(value: object) -> str:
    """A value as a clean file would hold it; a missing one is empty."""
    if isinstance(value, str):
        return value.strip(SPACES)
    if isinstance(value, bool | np.bool_):
        return str(int(value))
    if isinstance(value, float | np.floating):
        return str(int(value)) if value.is_integer() and abs(float(value)) < 1e16 else str(value)
    if isinstance(value, Decimal):
        return format(value.normalize(Context(prec=MAX_PREC)), "f") if abs(value.adjusted()) < 100 else str(value)
    if isinstance(value, bytes):
        return value.decode(errors="backslashreplace").strip(SPACES)
    if is_null(value):
        return ""
    if isinstance(value, np.datetime64):
        whole, _, fraction = str(value).replace("T", " ").partition(".")
        return "" if np.isnat(value) else _moment(f"{whole}.{fraction}")
    if isinstance(value, datetime.datetime):
        value = value.astimezone(datetime.UTC).replace(tzinfo=None) if value.tzinfo else value
        whole, _, fraction = str(value).partition(".")
        return _moment(f"{whole}.{fraction}")
    if isinstance(value, np.timedelta64):
        return "" if np.isnat(value) else spell(value.astype("m8[us]").item())
    if isinstance(value, datetime.timedelta):
        seconds, micro = divmod(abs(value) // datetime.timedelta(microseconds=1), 1_000_000)
        clock = f"{seconds // 3600:02}:{seconds // 60 % 60:02}:{seconds % 60:02}.{micro:06}"
        return "-" * (value.days < 0) + clock.rstrip("0").removesuffix(".")
    return str(value)


def _moment(text: str) -> str:
    """A date and time that ends in a fraction of a second, without the parts that are zero."""
    return text.rstrip("0").removesuffix(".").removesuffix(" 00:00:00")


def distinct_texts(cells: list[str] | NDArray[Any]) -> tuple[list[str], Integers]:
    """The spellings in a column, and each row's position among them. Two of them may be equal."""
    if not isinstance(cells, list):
        items = cells.tolist() if cells.dtype.kind in "OUT" else list(cells)
        cells = items if set(map(type, items)) == {str} else list(map(spell, items))
    places = defaultdict[str, int](count().__next__)
    codes = np.fromiter(map(places.__getitem__, cells), dtype=np.intp, count=len(cells))
    return [text.strip(SPACES) for text in places], codes

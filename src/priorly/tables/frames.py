"""A table given as a data frame of any library that Narwhals knows."""

from collections.abc import Iterable, Sequence
from decimal import Decimal
from typing import Any

import narwhals as nw
import narwhals.stable.v2 as stable
import numpy as np
from narwhals.exceptions import DuplicateError
from numpy.typing import NDArray

from priorly.errors import DataError
from priorly.tables.cells import as_array, refuse_periods, spell
from priorly.tables.labels import to_labels
from priorly.tables.mappings import read_columns
from priorly.tables.table import SAMPLE, TRUTHS, Categories, Columns, Scan, Table, position

_EXACT_TYPES: dict[str, type] = {"decimal": Decimal, "hugeint": int, "uhugeint": int, "bignum": int}


class FrameTable(Table):
    """A data frame. A lazy one is summed in its own engine."""

    def __init__(self, data: Any, decimal: str | None) -> None:
        try:
            frame = nw.from_native(data, pass_through=True)
            if not isinstance(frame, nw.DataFrame | nw.LazyFrame):
                raise DataError(
                    "A table is a path, a dict of columns, or a pandas, Polars, PyArrow, DuckDB, Spark or Ibis frame, "
                    f"not {type(data).__name__}. For a single column, pass {{'name': values}}."
                )
            self._keys = frame.columns if isinstance(frame, nw.DataFrame) else frame.collect_schema().names()
        except DuplicateError as error:
            found = " ".join(str(error).split())
            raise DataError(f"A column appears twice in the frame, so rename one of them. {found}") from None
        if not self._keys:
            raise DataError("The table has no columns.")
        self.names = [str(key) for key in self._keys]
        self._frame = frame
        self._decimal = decimal

    def read(self, numbers: Sequence[str], labels: Sequence[str]) -> Columns:
        keys = {name: self._keys[position(self.names, name)] for name in (*numbers, *labels)}
        if not keys:
            return Columns({}, {})
        self._refuse_periods(keys)
        if isinstance(frame := self._frame, nw.DataFrame):
            arrays = {n: as_array(_values(frame.get_column(key)), f"The column `{n}`") for n, key in keys.items()}
        else:
            places = {name: position(self.names, name) for name in keys}
            found = collect(_renamed(frame, list(places.values()))[0])
            arrays = {name: found[f"column{place}"] for name, place in places.items()}
        return read_columns(arrays, numbers, labels, self._decimal)

    def scan(self, numbers: Sequence[str], labels: Sequence[str]) -> Scan | None:
        if not isinstance(self._frame, nw.LazyFrame):
            return None
        places = {name: position(self.names, name) for name in (*numbers, *labels)}
        self._refuse_periods(places)
        frame, row = _renamed(self._frame, sorted(set(places.values())))
        if frame.implementation.is_ibis() and not _has_infinity(frame):
            return None
        return Scan(frame, {n: f"column{places[n]}" for n in numbers}, {n: f"column{places[n]}" for n in labels}, row)

    def sample(self, name: str) -> Sequence[str]:
        frame, _ = _renamed(self._frame.lazy(), [place := position(self.names, name)])
        return to_labels(collect(frame.select(f"column{place}").head(SAMPLE))[f"column{place}"]).levels

    def categories(self, name: str) -> Categories | None:
        key = self._keys[position(self.names, name)]
        if isinstance(dtype := self._frame.collect_schema()[key], nw.Enum):
            return Categories(list(map(spell, dtype.categories)), True)
        if (
            dtype == nw.Categorical
            and isinstance(self._frame, nw.DataFrame)
            and not self._frame.implementation.is_polars()
        ):
            column = stable.from_native(self._frame.to_native(), eager_only=True).get_column(key)
            return Categories(list(map(spell, column.cat.get_categories())), stable.is_ordered_categorical(column))
        return TRUTHS if dtype == nw.Boolean else Categories(()) if dtype == nw.Categorical else None

    def _refuse_periods(self, names: Iterable[str]) -> None:
        native, kind = self._frame.to_native(), self._frame.implementation
        for name in names if kind.is_pyarrow() or kind.is_polars() else ():
            own = native.field(name) if kind.is_pyarrow() else native.collect_schema()[name]
            refuse_periods(f"{own} {getattr(own, 'metadata', '')}", f"The column `{name}`")


def _has_infinity(frame: nw.LazyFrame[Any]) -> bool:
    """Sums in an engine rest on IEEE arithmetic. SQLite, for one, has no NaN, and casts any text to 0."""
    try:
        found = collect(frame.head(1).select(nw.nth(0), probe=nw.lit("Infinity").cast(nw.Float64)))
    except DataError:
        return False
    return all(value == np.inf for value in found["probe"])


def _renamed(frame: nw.LazyFrame[Any], places: Sequence[int]) -> tuple[nw.LazyFrame[Any], str | None]:
    """Some columns under plain names, since each engine gives quotes and dots a meaning; and the rows' numbers."""
    native, names = frame.to_native(), [f"column{place}" for place in places]
    if frame.implementation.is_duckdb():
        picks = [f"#{place + 1} AS {name}" for place, name in zip(places, names, strict=True)]
        return nw.from_native(native.project(", ".join([*picks, "row_number() OVER () AS number"]))), "number"
    if frame.implementation.is_pyspark() or frame.implementation.is_pyspark_connect():
        return nw.from_native(native.toDF(*(f"column{place}" for place in range(len(native.columns))))).select(
            names
        ), None
    chosen = frame.select(nw.nth(place).alias(name) for place, name in zip(places, names, strict=True))
    if frame.implementation.is_polars():
        return nw.from_native(chosen.to_native().with_row_index("number", 1)), "number"
    return chosen, None


def collect(frame: nw.LazyFrame[Any]) -> dict[str, NDArray[Any]]:
    """Run a query in its engine. DuckDB hands over its own arrays, so that it needs no PyArrow."""
    try:
        if frame.implementation.is_duckdb():
            columns = _fetched(frame.to_native())
        else:
            columns = {series.name: _values(series) for series in frame.collect().iter_columns()}
    except Exception as error:  # Each engine has errors of its own.
        if isinstance(error.__cause__ or error.__context__, KeyboardInterrupt) or str(error) == "Query interrupted":
            raise KeyboardInterrupt from None
        raise DataError(f"The table's engine failed: {' '.join(str(error).split())[:400]}") from error
    return {name: as_array(values) for name, values in columns.items()}


def _fetched(relation: Any) -> dict[str, Any]:
    """DuckDB would hand over decimals and its longest integers as doubles, so these come by way of text."""
    kinds = [_EXACT_TYPES.get(kind.id) for kind in relation.types]
    if not any(kinds):
        return dict(relation.fetchnumpy())
    picks = [f'#{at + 1}{"::VARCHAR" * bool(kind)} AS "{relation.columns[at]}"' for at, kind in enumerate(kinds)]
    return {
        name: [text and kind(text) for text in values.tolist()] if kind else values
        for (name, values), kind in zip(relation.project(", ".join(picks)).fetchnumpy().items(), kinds, strict=True)
    }


def _values(series: nw.Series[Any]) -> NDArray[Any] | list[Any]:
    """An array where NumPy holds the values exactly, and otherwise Python's own values."""
    dtype = series.dtype
    if dtype.is_float() or dtype == nw.Date or (isinstance(dtype, nw.Datetime) and dtype.time_zone is None):
        return series.to_numpy()
    if dtype == nw.Boolean or (dtype.is_integer() and dtype not in (nw.Int128, nw.UInt128)):
        nulls = series.is_null()
        if not nulls.any():
            return series.to_numpy()
        values = np.full(len(series), None, dtype=object)
        values[~nulls.to_numpy().astype(bool)] = series.drop_nulls().to_numpy()
        return values
    return series.to_list()

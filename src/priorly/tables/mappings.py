"""A table given as a mapping of names to lists, arrays or series."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from priorly.errors import DataError
from priorly.tables.cells import as_array, spell
from priorly.tables.labels import Labels, to_labels
from priorly.tables.marks import Readings, choose_marks
from priorly.tables.table import SAMPLE, TRUTHS, Categories, Columns, Table, no_rows, position


class MappingTable(Table):
    """Columns held in memory. Those shorter than the longest that is read end in missing cells."""

    def __init__(self, columns: Mapping[Any, Any], decimal: str | None) -> None:
        if not columns:
            raise DataError("The table has no columns.")
        self.names = [str(name) for name in columns]
        self._columns = list(columns.values())
        self._decimal = decimal

    def read(self, numbers: Sequence[str], labels: Sequence[str]) -> Columns:
        arrays = {
            name: as_array(self._columns[position(self.names, name)], f"The column `{name}`")
            for name in dict.fromkeys([*numbers, *labels])
        }
        return read_columns(arrays, numbers, labels, self._decimal)

    def sample(self, name: str) -> Sequence[str]:
        return to_labels(as_array(self._columns[position(self.names, name)], f"The column `{name}`")[:SAMPLE]).levels

    def categories(self, name: str) -> Categories | None:
        column = self._columns[position(self.names, name)]
        if (order := getattr(dtype := getattr(column, "dtype", None), "categories", None)) is not None:
            return Categories(list(map(spell, order)), bool(getattr(dtype, "ordered", True)))
        return TRUTHS if as_array(column, f"The column `{name}`").dtype == bool else None


def as_columns(rows: Sequence[object]) -> dict[Any, list[Any]]:
    """From a mapping of names to cells for each row. A name that a row lacks is a missing cell."""
    records: list[Mapping[Any, Any]] = []
    for number, row in enumerate(rows, 1):
        if not isinstance(row, Mapping):
            raise DataError(f"Row {number} is not a mapping of names to cells, as other rows are. Make it one.")
        records.append(row)
    names = dict.fromkeys(name for record in records for name in record)
    return {name: [record.get(name) for record in records] for name in names}


def read_columns(
    arrays: Mapping[str, NDArray[Any]], numbers: Sequence[str], labels: Sequence[str], decimal: str | None
) -> Columns:
    """Flat arrays as numbers and labels, padded to one length."""
    rows = max(map(len, arrays.values()), default=0)
    if arrays and not rows:
        raise no_rows()
    columns = [Readings(name, decimal) for name in numbers]
    found = [column.add(arrays[column.name]) for column in columns]
    values = {name: own[mark] for name, own, mark in zip(numbers, found, choose_marks(columns, "."), strict=True)}
    coded = {name: to_labels(arrays[name]) for name in labels}
    return Columns(
        {name: _padded(column, rows, np.nan) for name, column in values.items()},
        {name: Labels(_padded(codes, rows, -1), levels) for name, (codes, levels) in coded.items()},
    )


def _padded(array: NDArray[Any], rows: int, missing: float) -> NDArray[Any]:
    return array if len(array) == rows else np.pad(array, (0, rows - len(array)), constant_values=missing)

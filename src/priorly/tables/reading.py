"""The one way into a table, whatever holds it."""

import os
from collections.abc import Collection, Mapping, Sequence
from typing import Any, NamedTuple

from priorly.errors import DataError
from priorly.tables.labels import CASES
from priorly.tables.table import Table


def open_table(
    data: object,
    wanted: Collection[str],
    *,
    decimal: str | None = None,
    sheet: str | int | None = None,
    lone: str | None = None,
    totals: str | None = None,
) -> Table:
    """Open a path, a pattern or a list of them, a mapping of names to columns, a list of rows, or a data frame.

    `wanted` holds every name that the model mentions, and picks out the header of a file. `decimal` is "." or ",",
    or None to let the cells show which. `sheet` is a spreadsheet's sheet, by name or by number from 1. `lone` is the
    name to give a bare column of numbers. `totals` is "keep" or "drop" for a row of totals in text or a sheet, or
    None to refuse it.
    """
    if decimal not in (None, ".", ","):
        raise DataError(f"The decimal mark must be '.' or ',', not {decimal!r}.")
    if totals not in (None, "keep", "drop"):
        raise DataError(f"`totals` must be 'keep' or 'drop', not {totals!r}.")
    if paths := as_paths(data):
        from priorly.tables.files.part import Options
        from priorly.tables.files.table import FileTable

        return FileTable(paths, Options(wanted, decimal, sheet, lone, totals))
    refuse_sheet(sheet)
    rows = data if isinstance(data, list | tuple) else [data]
    if any(isinstance(row, Mapping) for row in rows):
        from priorly.tables.mappings import MappingTable, as_columns

        return MappingTable(data if isinstance(data, Mapping) else as_columns(rows), decimal)
    from priorly.tables.frames import FrameTable

    return FrameTable(data, decimal)


def as_paths(data: object) -> list[str]:
    """None, unless it is a path or a list of them."""
    items: Sequence[Any] = data if isinstance(data, list | tuple) else [data]
    return list(map(os.fsdecode, items)) if all(isinstance(item, str | os.PathLike) for item in items) else []


def refuse_sheet(sheet: str | int | None) -> None:
    """For data that are no file."""
    if sheet is not None:
        raise DataError("Only a spreadsheet file has sheets. Leave out `sheet=`.")


class Reading(NamedTuple):
    """Each is None unless it was given. They are the keywords of `priorly.fit`."""

    decimal: str | None = None
    sheet: str | int | None = None
    weights: str | None = None
    case: str | None = None
    totals: str | None = None
    tables: Mapping[str, object] | None = None

    def open(self, data: object, wanted: Collection[str], lone: str | None = None) -> Table | None:
        if self.case not in (None, *CASES):
            raise DataError(f"`case` must be 'keep' or 'ignore', not {self.case!r}.")
        if self.tables is not None and not isinstance(self.tables, Mapping):
            raise DataError('`tables` must give each table a name, as in {"borders": pairs}.')
        if data is None:
            if self.tables:
                raise DataError("A second table needs a first. Give the table of observations too.")
            return None
        names = {*wanted, *([self.weights] if self.weights else [])}
        table = open_table(data, names, decimal=self.decimal, sheet=self.sheet, lone=lone, totals=self.totals)
        if not self.tables:
            return table
        from priorly.tables.joined import JoinedTable

        shown = {*names, *(name.partition(".")[2] for name in names), *table.names} - {*self.tables}
        others = {
            title: open_table(own, () if title in names else shown, decimal=self.decimal, totals=self.totals)
            for title, own in self.tables.items()
        }
        return JoinedTable(table, others, names, self.case)

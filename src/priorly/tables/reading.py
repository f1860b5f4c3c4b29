"""The user's choices about how a table is read."""

from collections.abc import Collection
from typing import NamedTuple

from priorly.errors import DataError
from priorly.tables.labels import CASES
from priorly.tables.sources import open_table
from priorly.tables.table import Table


class Reading(NamedTuple):
    """Each is None unless it was given. They are the keywords of `priorly.fit`."""

    decimal: str | None = None
    sheet: str | int | None = None
    weights: str | None = None
    case: str | None = None
    totals: str | None = None

    def open(self, data: object, wanted: Collection[str], lone: str | None = None) -> Table | None:
        if self.case not in (None, *CASES):
            raise DataError(f"`case` must be 'keep' or 'ignore', not {self.case!r}.")
        if data is None:
            return None
        names = {*wanted, *([self.weights] if self.weights else [])}
        return open_table(data, names, decimal=self.decimal, sheet=self.sheet, lone=lone, totals=self.totals)

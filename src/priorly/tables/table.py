"""What the rest of priorly needs from a user's table."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple, Protocol

from priorly.numerics.arrays import Floats
from priorly.tables.labels import Labels as Labels

if TYPE_CHECKING:
    import narwhals as nw


class Columns(NamedTuple):
    """Columns of one length, by their names in the table. An empty cell among numbers is NaN."""

    numbers: dict[str, Floats]
    labels: dict[str, Labels]


class Scan(NamedTuple):
    """A table that stays in its engine, and the frame's column for each name asked for."""

    frame: nw.LazyFrame[Any]
    numbers: Mapping[str, str]
    """Of any type. Text follows the rules for the cells of a data frame."""
    labels: Mapping[str, str]
    """Of any type. Their values are spelt and merged as those of a data frame are."""
    row: str | None
    """The column that numbers the rows from 1, if they have an order."""


class Table(Protocol):
    """A table whose header is known and whose cells are read on demand."""

    @property
    def names(self) -> Sequence[str]:
        """The names of the columns, as written."""

    def read(self, numbers: Sequence[str], labels: Sequence[str]) -> Columns:
        """Read the named columns, or refuse with the column, row and value of a cell that cannot be read."""

    def scan(self, numbers: Sequence[str], labels: Sequence[str]) -> Scan | None:
        """The same columns where they are; None for a table that is in memory, or small enough to be read."""

    def files(self) -> Sequence[TableFile]:
        """None, unless it is made of files."""


class TableFile(NamedTuple):
    path: str
    digest: Callable[[], str]
    """The SHA-256 of its content as it is now."""
    table: Table
    """Its own rows."""

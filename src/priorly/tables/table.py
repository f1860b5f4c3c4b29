"""What the rest of priorly needs from a user's table."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple, Protocol

from priorly.errors import DataError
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

    names: Sequence[str]
    """Of the columns, as written."""

    def read(self, numbers: Sequence[str], labels: Sequence[str]) -> Columns:
        """Read the named columns, or refuse with the column, row and value of a cell that cannot be read."""

    def scan(self, numbers: Sequence[str], labels: Sequence[str]) -> Scan | None:
        """The same columns where they are; None for a table that is in memory, or small enough to be read."""
        return None

    def files(self) -> Sequence[TableFile]:
        """None, unless it is made of files."""
        return ()

    def others(self) -> Mapping[str, Table]:
        """Those that were given beside it, by name."""
        return {}

    def joins(self) -> Mapping[str, Join]:
        """For each column that is looked up in one of those."""
        return {}

    def sample(self, name: str) -> Sequence[str]:
        """The first cells of a column, as labels. They tell numbers from text without reading them all."""
        return ()

    def categories(self, name: str) -> Categories | None:
        """If the column's type makes it one of labels."""
        return None


class Join(NamedTuple):
    title: str
    column: str
    keys: Mapping[str, str]
    """The columns by which rows are matched: their names in the other table, and in the main one."""


class Categories(NamedTuple):
    order: Sequence[str]
    is_ranked: bool = False
    """Whether the order is one of size."""


TRUTHS = Categories(("FALSE", "TRUE"))
SAMPLE = 1_000


class KeptTable(Table):
    """Reads no column twice."""

    def __init__(self, table: Table) -> None:
        self._table, self._kept, self.names = table, Columns({}, {}), table.names

    def read(self, numbers: Sequence[str], labels: Sequence[str]) -> Columns:
        kept = self._kept
        if not ({*numbers} <= kept.numbers.keys() and {*labels} <= kept.labels.keys()):
            for old, new in zip(kept, self._table.read(numbers, labels), strict=True):
                old.update(new)  # type: ignore[attr-defined]
        return Columns({name: kept.numbers[name] for name in numbers}, {name: kept.labels[name] for name in labels})

    def scan(self, numbers: Sequence[str], labels: Sequence[str]) -> Scan | None:
        return self._table.scan(numbers, labels)

    def others(self) -> Mapping[str, Table]:
        return self._table.others()

    def joins(self) -> Mapping[str, Join]:
        return self._table.joins()

    def files(self) -> Sequence[TableFile]:
        return self._table.files()


class TableFile(NamedTuple):
    path: str
    digest: Callable[[], str]
    """The SHA-256 of its content as it is now."""
    table: Table
    """Its own rows."""


def no_rows() -> DataError:
    return DataError("The table has names for its columns, but no rows.")


def position(names: Sequence[str], name: str) -> int:
    """Where the one column of this name stands, from 0."""
    if name not in names:
        raise DataError(f"The table has no column `{name}`.")
    if names.count(name) > 1:
        first, second, *_ = (at for at, other in enumerate(names, 1) if other == name)
        raise DataError(f"The column `{name}` appears twice, as columns {first} and {second}. Rename one of them.")
    return names.index(name)


class RenamedTable(Table):
    def __init__(self, table: Table, columns: Mapping[str, str]) -> None:
        """`columns` gives the table's own name for each."""
        self._table, self._columns, self.names = table, columns, list(columns)

    def _own(self, names: Sequence[str]) -> list[str]:
        return [self._columns[name] for name in names]

    def read(self, numbers: Sequence[str], labels: Sequence[str]) -> Columns:
        found, own = self._table.read(self._own(numbers), self._own(labels)), self._columns
        return Columns({n: found.numbers[own[n]] for n in numbers}, {n: found.labels[own[n]] for n in labels})

    def scan(self, numbers: Sequence[str], labels: Sequence[str]) -> Scan | None:
        found, own = self._table.scan(self._own(numbers), self._own(labels)), self._columns
        return found and found._replace(
            numbers={n: found.numbers[own[n]] for n in numbers}, labels={n: found.labels[own[n]] for n in labels}
        )

    def files(self) -> Sequence[TableFile]:
        return self._table.files()

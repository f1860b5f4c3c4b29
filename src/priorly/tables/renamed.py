"""A table under the names that an earlier one gave its columns."""

from collections.abc import Mapping, Sequence

from priorly.tables.table import Columns, Scan, Table, TableFile


class RenamedTable:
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

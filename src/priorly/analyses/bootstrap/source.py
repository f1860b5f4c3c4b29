"""The columns that some expressions need: read into memory or, from a large table, folded in its engine first."""

from collections.abc import Iterator, Sequence

import numpy as np

from priorly.binding.roles import Header
from priorly.errors import DataError
from priorly.notation.syntax import Node
from priorly.progress import stage
from priorly.tables.data import Data
from priorly.tables.labels import Labels
from priorly.tables.reading import Reading
from priorly.tables.symbols import ROW, Column
from priorly.tables.table import Columns, Scan, Table, TableFile

_COUNT = "\0count"


class DistinctRows(Table):
    """The distinct rows of a table, and how often each occurs."""

    def __init__(self, names: Sequence[str], columns: Columns) -> None:
        self.names, self._columns = names, columns

    def read(self, numbers: Sequence[str], labels: Sequence[str]) -> Columns:
        if unread := [*(set(numbers) - self._columns.numbers.keys()), *(set(labels) - self._columns.labels.keys())]:
            raise DataError(f"In a table this large, {min(unread)} must be compared with a label under its own name.")
        return self._columns

    def scan(self, numbers: Sequence[str], labels: Sequence[str]) -> None:
        return None

    def files(self) -> Sequence[TableFile]:
        return []


class Source:
    def __init__(self, table: Table | None, reading: Reading, by: Sequence[str]) -> None:
        self._table, self._header = table, Header(table.names if table else ())
        self.weights = self._find(reading.weights, "The weights") if reading.weights else None
        self._reading = reading._replace(weights=self.weights)
        self.by = tuple(dict.fromkeys(self._find(name, "The groups") for name in by))
        self.held = Data(table, self.weights, reading.case)
        self._folded: dict[tuple[tuple[str, ...], ...], Data] = {}

    def _find(self, name: str, subject: str) -> str:
        if column := self._header.find(name):
            return column
        raise DataError(f"{subject} need a table with a column {name}.{self._header.offer(name)}")

    def data(self, nodes: Sequence[Node], defined: Sequence[str]) -> Data:
        uses = [use for node in nodes for use in _uses(node, False) if use[0].word not in defined]
        found = [(self._header.find(name.word, name.place), label) for name, label in uses]
        numbers = tuple(dict.fromkeys(column for column, label in found if column and not label))
        labels = tuple(dict.fromkeys([*self.by, *(column for column, label in found if column and label)]))
        if (numbers, labels) in self._folded:
            return self._folded[numbers, labels]
        with stage("reading the table"):
            foldable = (numbers or labels) and all(name.word != ROW or self._header.has(ROW) for name, _ in uses)
            scanned = list(dict.fromkeys([*numbers, *([self.weights] if self.weights else [])]))
            if self._table and foldable and (scan := self._table.scan(scanned, labels)):
                return self._folded.setdefault((numbers, labels), self._fold(self._table, scan, numbers, labels))
            self.held.fetch(numbers, labels)
        return self.held

    def _fold(self, table: Table, scan: Scan, numbers: Sequence[str], labels: Sequence[str]) -> Data:
        from priorly.tables.summed.engine import EngineBatch
        from priorly.tables.summed.ledger import Ledger
        from priorly.tables.summed.requests import Label, Request

        request = Request(frozenset(), (*map(Column, numbers), *map(Label, labels)))
        statistics = Ledger([EngineBatch(table, scan, self._reading)]).answer(request)
        codes = {name: np.nan_to_num(statistics.keys[Label(name)], nan=-1).astype(np.intp) for name in labels}
        columns = Columns(
            {_COUNT: statistics.counts, **{name: statistics.keys[Column(name)] for name in numbers}},
            {name: Labels(codes[name], statistics.levels[name]) for name in labels},
        )
        data = Data(DistinctRows(table.names, columns), _COUNT, self._reading.case)
        data.fetch(numbers, labels)
        return data


def _uses(node: Node, label: bool) -> Iterator[tuple[Node, bool]]:
    """Each name that may be a column, and whether it is compared with a text."""
    if node.kind == "name":
        yield node, label
    with_text = node.kind in ("comparison", "keyword") and any(child.kind == "text" for child in node.children)
    for child in {"call": node.children[1:], "index": node.children[:1]}.get(node.kind, node.children):
        yield from _uses(child, with_text)

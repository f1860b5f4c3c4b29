"""A model's data where the table's columns cannot be had, only aggregates of them."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence

import numpy as np

from priorly.algebra.expression import Expr, Number, add, call, substitute
from priorly.errors import DataError
from priorly.numerics.arrays import Floats
from priorly.tables.data import Data
from priorly.tables.labels import Labels, to_labels
from priorly.tables.numerals import no_number
from priorly.tables.rows import Rows
from priorly.tables.summed.ledger import Ledger
from priorly.tables.summed.requests import Label, Request
from priorly.tables.summed.rows import SummedRows
from priorly.tables.summed.statistics import SufficientStatistics
from priorly.tables.symbols import ROW, Column, Datum, Level, Match, RowNumbers

_LARGEST = 1.797e308


class SummedData(Data):
    def __init__(self, names: Sequence[str], ledger: Ledger, weights: str | None, case: str | None) -> None:
        super().__init__(None, weights, case)
        self.names, self.ledger = names, ledger
        self._groups: dict[tuple[str, ...], Labels] = {}

    def rows(self, symbols: Iterable[Datum]) -> Rows:
        return self._rows(list(dict.fromkeys(symbols)), self.ledger.answer)

    def to_reduce(self, symbols: Sequence[Datum]) -> Rows:
        self.reduced |= self.meets_table(symbols)
        return self._rows(symbols, self._surely)

    def _surely(self, request: Request) -> SufficientStatistics:
        """An answer that shapes the model itself."""
        return self.ledger.answer(request)

    def _rows(self, symbols: Sequence[Datum], answer: Callable[[Request], SufficientStatistics]) -> Rows:
        if not self.meets_table(symbols):
            return super().rows(symbols)
        if typed := [name for symbol in symbols for name in symbol.columns if name in self.typed]:
            raise DataError(
                f"{typed[0]} is typed into the model, so its values cannot be paired with the rows of a table that is "
                "known only by its sums. Make it a column of the table."
            )
        rows = SummedRows(self, symbols, answer)
        for column in (symbol for symbol in symbols if isinstance(symbol, Column)):
            if np.isinf(rows.range(column)).any() and (row := rows.first(call(">", call("abs", column), _LARGEST))):
                raise no_number(column.name, row.number and row.number - 1, "inf")
        return rows

    def derive(self, name: str, expr: Expr, symbols: Sequence[Datum]) -> None:
        if self.meets_table(symbols):
            self.derived[name] = expr
        else:
            super().derive(name, expr, symbols)

    def counts(self) -> None:
        """The batches hold the weights."""

    def length(self, name: str) -> int:
        return len(self.ledger) if self.in_table(name) else super().length(name)

    def labels(self, columns: tuple[str, ...]) -> Labels:
        """The codes are those of the distinct combinations, not of the rows."""
        if not any(name in self.derived or self.in_table(name) for name in columns):
            return super().labels(columns)
        if columns not in self._groups:
            statistics = self._surely(Request(frozenset(), tuple(dict.fromkeys(map(self._key_of, columns)))))
            self._groups[columns] = self._labelled(statistics, columns).labels(columns)
        return self._groups[columns]

    def _key_of(self, name: str) -> Expr:
        if name in self.derived:
            return self.spelt(self.derived[name])
        return Column(ROW) if self.is_row_number(name) else Label(name)

    def _labelled(self, statistics: SufficientStatistics, columns: Iterable[str]) -> Data:
        """The cells of a tally as a table of labels."""
        cells = Data(None, case=self.case)
        for name in columns:
            values = statistics.keys[key := self._key_of(name)]
            codes = np.nan_to_num(values, nan=-1).astype(np.intp) if isinstance(key, Label) else None
            cells.add(name, None, to_labels(values) if codes is None else Labels(codes, statistics.levels[name]))
        return cells

    def is_whole(self, level: Level) -> bool:
        """Whether every row with a label is sure to have a place in the plate."""
        own = level.columns == level.plate.columns and not level.plate.partial
        return own and all(map(self.in_table, level.columns))

    def keys_for(self, expr: Expr) -> list[Expr]:
        """The keys of a ledger's cells within which an expression is constant."""
        if any(isinstance(symbol, Column) for symbol in expr.symbols):
            return [self.spelt(expr)]
        return [self._key_of(name) for symbol in expr.symbols if isinstance(symbol, Datum) for name in symbol.columns]

    def spelt(self, expr: Expr) -> Expr:
        """In terms of columns and the text of labels, since a label's position changes as others arrive."""

        def is_label(name: str, label: str) -> Expr:
            if name in self.derived or self.is_row_number(name):
                return call("==", self._key_of(name), float(label))
            return Match(name, label)

        def replace(node: Expr) -> Expr | None:
            if isinstance(node, Level):
                return add(*(Number(at) * is_label(node.name, label) for at, label in enumerate(node.plate.levels)))
            return is_label(node.name, node.label) if isinstance(node, Match) else None

        return substitute(expr, replace)

    def values_in(self, statistics: SufficientStatistics, expressions: Sequence[Expr]) -> dict[Expr, Floats]:
        """What it takes to evaluate the expressions in the cells that `keys_for` gave."""
        values: dict[Expr, Floats] = {}
        for expr in expressions:
            if any(isinstance(symbol, Column) for symbol in expr.symbols):
                values[expr] = statistics.keys[self.spelt(expr)]
                continue
            for symbol in (symbol for symbol in expr.symbols if isinstance(symbol, Datum)):
                numbers = symbol.plate.levels if isinstance(symbol, Level) and self.is_row_number(symbol.name) else None
                if isinstance(numbers, RowNumbers):
                    codes = numbers.codes(len(self.ledger))[statistics.keys[Column(ROW)].astype(np.intp) - 1]
                    values[symbol] = np.where(codes < 0, np.nan, codes)
                else:
                    values[symbol] = self._labelled(statistics, symbol.columns).values(symbol, len(statistics.counts))
        return values


class StandIn(SummedData):
    """A sample in the place of a table, on which a model shows what it will ask of the whole."""

    def __init__(self, whole: SummedData, sample: Ledger) -> None:
        super().__init__(whole.names, sample, whole.weights, whole.case)
        self._whole, self.guessed = whole.ledger, False

    def _surely(self, request: Request) -> SufficientStatistics:
        if self._whole.knows(request):
            return self._whole.answer(request)
        self.guessed |= request.measure is not None
        return self.ledger.answer(request)

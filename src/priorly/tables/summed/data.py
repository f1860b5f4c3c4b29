"""A model's data where the table's columns cannot be had, only aggregates of them."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence

import numpy as np

from priorly.algebra.expression import Expr, call
from priorly.errors import DataError, ModelError
from priorly.tables.labels import Labels
from priorly.tables.numerals import no_number
from priorly.tables.rows import Rows
from priorly.tables.summed.keys import KeyedData
from priorly.tables.summed.ledger import Ledger
from priorly.tables.summed.requests import Request
from priorly.tables.summed.rows import SummedRows
from priorly.tables.summed.statistics import SufficientStatistics
from priorly.tables.symbols import Column, Datum

_LARGEST = 1.797e308


class SummedData(KeyedData):
    def __init__(self, names: Sequence[str], ledger: Ledger, weights: str | None, case: str | None) -> None:
        super().__init__(names, ledger, weights, case)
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

    def _derive(self, name: str, expr: Expr, symbols: Sequence[Datum]) -> None:
        if name not in self.derived:
            super()._derive(name, expr, symbols)

    def require_rows(self, subject: str) -> None:
        raise ModelError(
            f"{subject[0].upper()}{subject[1:]} links rows to each other, so no sums can stand in for them: the fit "
            "cannot be saved or updated. Keep the table, and fit all its rows again."
        )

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

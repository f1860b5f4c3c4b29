"""A model's data in a ledger's terms, which are columns and the text of labels, and back again."""

from collections.abc import Iterable, Sequence

import numpy as np

from priorly.algebra.expression import Expr, Number, add, call, evaluate, head, product, substitute
from priorly.numerics.arrays import Floats
from priorly.tables.data import Data
from priorly.tables.labels import Labels, to_labels, with_nan, without_nan
from priorly.tables.summed.ledger import Ledger
from priorly.tables.summed.requests import Label, Present
from priorly.tables.summed.statistics import SufficientStatistics
from priorly.tables.symbols import ROW, Column, Datum, Filled, Gaps, Level, Match, Missing, RowNumbers


class KeyedData(Data):
    def __init__(self, names: Sequence[str], ledger: Ledger, weights: str | None, case: str | None) -> None:
        super().__init__(None, weights, case)
        self.names, self.ledger = names, ledger

    def _key_of(self, name: str) -> Expr:
        if name in self.derived:
            return self.spelt(self.derived[name])
        return Column(ROW) if self.is_row_number(name) else Label(name)

    def _labelled(self, statistics: SufficientStatistics, columns: Iterable[str]) -> Data:
        """The cells as a table of labels."""
        cells = Data(None, case=self.case)
        for name in columns:
            values = statistics.keys[key := self._key_of(name)]
            labels = Labels(without_nan(values), statistics.levels[name]) if isinstance(key, Label) else None
            cells.add(name, None, labels or to_labels(values))
        return cells

    def is_whole(self, level: Level) -> bool:
        """Whether every row with a label is sure to have a place in the plate."""
        own = level.columns == level.plate.columns and not level.plate.partial
        return own and all(map(self.in_table, level.columns))

    def keys_for(self, expr: Expr) -> list[Expr]:
        """The keys of a ledger's cells within which an expression is constant."""
        if any(isinstance(symbol, Column) for symbol in expr.symbols):
            return [self.spelt(expr)]
        if isinstance(expr, Level) and isinstance(gaps := expr.plate.levels, Gaps):
            return [self.spelt(gaps.key)]
        return [self._key_of(name) for symbol in expr.symbols if isinstance(symbol, Datum) for name in symbol.columns]

    def spelt(self, expr: Expr) -> Expr:
        """In terms of columns and the text of labels, since a label's position changes as others arrive."""

        def is_label(name: str, label: str) -> Expr:
            if name in self.derived or self.is_row_number(name):
                return call("==", self._key_of(name), float(label))
            return Match(name, label)

        def replace(node: Expr) -> Expr | None:
            if head(node) == "!=" and isinstance(level := node.args[0], Level):
                labels = level.plate.levels[int(evaluate(node.args[1], {}))].split(",", len(level.columns) - 1)
                return call("not", product(*map(is_label, level.columns, labels)))
            if isinstance(node, Filled | Missing):
                present = Present(column := Column(node.name))
                return call("not", present) if isinstance(node, Missing) else call("where", present, column, 0)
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
                    rows = statistics.keys[self.keys_for(symbol)[0]].astype(np.intp)
                    values[symbol] = with_nan(np.append(0, numbers.codes(len(self.ledger)))[rows])
                else:
                    values[symbol] = self._labelled(statistics, symbol.columns).values(symbol, len(statistics.counts))
        return values

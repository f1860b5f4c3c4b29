"""Rows that are answered for by a ledger."""

from __future__ import annotations

import operator
from collections.abc import Callable, Hashable, Sequence
from functools import partial, reduce
from typing import Literal

import numpy as np

from priorly.algebra.expression import ONE, Expr, call, head, walk
from priorly.algebra.ranges import Range
from priorly.numerics.arrays import Floats
from priorly.numerics.elementwise import quiet
from priorly.tables.aggregates import Moments, Spread
from priorly.tables.rows import HeldRows, Row, Rows
from priorly.tables.summed.keys import KeyedData
from priorly.tables.summed.requests import Measure, Present, Request, scaled, sources_of
from priorly.tables.summed.statistics import SufficientStatistics, merged
from priorly.tables.symbols import Column, Datum, Filled, Level, marks_gaps


class SummedRows(Rows):
    """Each aggregate is a request for cells, which are then chosen and merged in memory like weighted rows."""

    def __init__(
        self,
        data: KeyedData,
        symbols: Sequence[Datum],
        answer: Callable[[Request], SufficientStatistics],
        conditions: Sequence[Expr] = (),
    ) -> None:
        self._data, self._symbols, self._answer, self._conditions = data, symbols, answer, conditions
        needed = [symbol for symbol in symbols if not (isinstance(symbol, Filled) or marks_gaps(symbol))]
        sources = sources_of(key for symbol in needed for key in data.keys_for(symbol))
        self._present = frozenset(symbol for symbol in sources if not data.is_row_number(symbol.name))
        self._doubtful = [symbol for symbol in symbols if isinstance(symbol, Level) and not data.is_whole(symbol)]
        self._held: dict[tuple[Expr, ...], HeldRows] = {}

    def _request(self, keys: Sequence[Expr], measure: Measure | None = None) -> Request:
        own = [own for key in (*keys, *self._conditions, *self._doubtful) for own in self._data.keys_for(key)]
        return Request(self._present, tuple(dict.fromkeys(own)), measure)

    def _cells(self, keys: Sequence[Expr]) -> HeldRows:
        """The ledger's cells, as rows in which these keys can be evaluated."""
        if tuple(keys) not in self._held:
            statistics = self._answer(self._request(keys))
            values = self._data.values_in(statistics, [*keys, *self._conditions, *self._doubtful])
            rows = HeldRows(values, len(statistics.counts), statistics.counts).having(self._doubtful)
            for condition in self._conditions:
                rows = rows.where(condition)
            self._held[tuple(keys)] = rows
        return self._held[tuple(keys)]

    def _measured(self, keys: Sequence[Expr], kind: Literal["total", "ends"], core: Expr) -> Floats:
        measure, rows = Measure(kind, (self._data.spelt(core),)), self._cells(keys)
        parts = np.asarray(self._answer(self._request(keys, measure)).measures[measure])
        return merged(rows.cells(keys), parts[rows.positions])

    @property
    def count(self) -> float:
        return self._cells([]).count

    def _patterns(self, selections: Sequence[SummedRows]) -> SufficientStatistics:
        """The whole table, by which of the selections' columns are missing."""
        flags = {Present(symbol) for rows in selections for symbol in rows._present}
        return self._answer(Request(frozenset(), tuple(sorted(flags, key=_flag_order))))

    def together(self, selections: Sequence[SummedRows]) -> tuple[int, int]:
        patterns = self._patterns(selections)
        chosen = np.any([patterns.having(rows._present) for rows in selections], axis=0)
        used = self.count if len(selections) == 1 else patterns.counts[chosen].sum()
        return round(used), round(patterns.counts.sum() - used)

    def where(self, condition: Expr) -> Rows:
        test = condition if _is_labelled(condition) else call("!=", condition, 0)
        return SummedRows(self._data, self._symbols, self._answer, [*self._conditions, test])

    def one_for_each(self, key: Expr) -> HeldRows:
        values: dict[Expr, Floats] = {symbol: self.maxima([key], symbol) for symbol in self._symbols}
        return HeldRows(values, len(values[key]), numbered=False)

    def first(self, condition: Expr) -> Row | None:
        least, most = self.range(condition)
        if least >= 0 and most <= 0:
            return None
        hit = self._data.spelt(reduce(partial(call, "weigh"), self._conditions, condition))
        number, values = self._data.ledger.example(self._present, hit)
        return Row(
            number, {s: values.get(Column(s.name) if isinstance(s, Filled) else s, np.nan) for s in self._symbols}
        )

    def digest(self, expr: Expr) -> Hashable:
        """Selections of one table are the same if they lack the same rows."""
        patterns = self._patterns([self])
        gaps = {
            symbol for symbol in self._present if not patterns.having(frozenset([symbol]))[patterns.counts > 0].all()
        }
        return self._data.spelt(expr), self.count, frozenset(gaps)

    @quiet
    def _ends(self, keys: Sequence[Expr], expr: Expr) -> Floats:
        factor, core = scaled(expr)
        ends = self._measured(keys, "ends", core)
        extremes = ends[:, :2] if factor >= 0 else ends[:, 1::-1]
        return np.column_stack([np.where(np.isneginf(extremes), -np.inf, abs(factor) * extremes), ends[:, 2]])

    def range(self, expr: Expr) -> Range:
        if _is_labelled(expr):
            return self._cells([expr]).range(expr)
        below, above, undefined = self._ends([], expr)[0].tolist()
        return (np.nan, np.nan) if undefined > 0 else (-below, above)

    def landmarks(self, expr: Expr) -> Floats:
        return self.keys([expr])[0] if (expr,) in self._held else super().landmarks(expr)

    def keys(self, keys: Sequence[Expr]) -> list[Floats]:
        return self._cells(keys).keys(keys)

    @quiet
    def totals(self, keys: Sequence[Expr], expr: Expr) -> Floats:
        if _is_labelled(expr):
            return self._cells([*keys, expr]).totals(keys, expr)
        factor, core = scaled(expr)
        # Terms with a log-gamma come from counts of distinct values, which are far fewer for each term alone.
        if head(core) == "+" and any(head(node) == "gammaln" for node in walk(core)):
            return factor * reduce(operator.add, (self.totals(keys, term) for term in core.args))
        return factor * self._measured(keys, "total", core)

    def maxima(self, keys: Sequence[Expr], expr: Expr) -> Floats:
        return self._cells([*keys, expr]).maxima(keys, expr) if _is_labelled(expr) else self._ends(keys, expr)[:, 1]

    @quiet
    def moments(self, keys: Sequence[Expr], weight: Expr, columns: Sequence[Expr]) -> Moments:
        (scale, weight), *parts = (scaled(self._data.spelt(expr)) for expr in (weight, *columns))
        if scale < 0:
            scale, weight = -scale, -weight
        cores = list(dict.fromkeys([ONE, *(core for _, core in parts)]))
        measure, rows = Measure("moments", (weight, *cores)), self._cells(keys)
        spread = self._answer(self._request(keys, measure)).measures[measure]
        assert isinstance(spread, Spread)
        chosen = spread.take(rows.positions, [cores.index(core) for _, core in parts])
        total, mean, _, root = rows.cells(keys).pooled(chosen)
        factors = np.array([factor for factor, _ in parts])
        return Moments(scale * total, mean * factors, root * factors * scale**0.5)


def _is_labelled(expr: Expr) -> bool:
    """Whether it depends on labels alone, or on nothing."""
    return not any(isinstance(symbol, Column) for symbol in expr.symbols)


def _flag_order(flag: Present) -> tuple[str, bool]:
    return flag.name, isinstance(flag.subject, Column)

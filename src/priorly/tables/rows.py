"""The rows that one statement ranges over. Layers above ask for aggregates, and never see the rows themselves."""

from __future__ import annotations

import copy
from abc import ABC, abstractmethod
from collections.abc import Hashable, Iterable, Mapping, Sequence
from typing import NamedTuple, Self

import numpy as np

from priorly.algebra.expression import Expr, evaluate
from priorly.algebra.ranges import Range
from priorly.numerics.arrays import Booleans, Floats, Integers
from priorly.numerics.elementwise import floats, spread
from priorly.tables.aggregates import Cells, Moments

_FEW = 1_000


class Row(NamedTuple):
    """One row, to be quoted in a refusal."""

    number: int | None
    """From 1, if it is one of several rows that have an order."""
    values: dict[Expr, float]


class Rows(ABC):
    """Complete rows. One that occurs several times counts as often."""

    @property
    @abstractmethod
    def count(self) -> float: ...

    @abstractmethod
    def together(self, selections: Sequence[Self]) -> tuple[int, int]:
        """How many rows of this table are in any of the selections, and how many in none."""

    @property
    def skipped(self) -> int:
        return self.together([self])[1]

    @abstractmethod
    def where(self, condition: Expr) -> Rows: ...

    @abstractmethod
    def one_for_each(self, key: Expr) -> HeldRows:
        """A row for each value of the key, in its order. The other data must not vary beside it."""

    @abstractmethod
    def first(self, condition: Expr) -> Row | None:
        """The first row in which the condition is true or undefined."""

    @abstractmethod
    def digest(self, expr: Expr) -> Hashable:
        """Equal for two selections that hold the same values in the same rows."""

    @abstractmethod
    def range(self, expr: Expr) -> Range:
        """The least and greatest value."""

    def landmarks(self, expr: Expr) -> Floats:
        """Some values across its range, in order: the distinct ones, if they are at hand."""
        return np.linspace(*self.range(expr), 9)

    @abstractmethod
    def keys(self, keys: Sequence[Expr]) -> list[Floats]:
        """The distinct combinations of the keys, in order: the cells that the aggregates below refer to."""

    @abstractmethod
    def totals(self, keys: Sequence[Expr], expr: Expr) -> Floats: ...

    @abstractmethod
    def maxima(self, keys: Sequence[Expr], expr: Expr) -> Floats: ...

    @abstractmethod
    def moments(self, keys: Sequence[Expr], weight: Expr, columns: Sequence[Expr]) -> Moments: ...


class HeldRows(Rows):
    """Rows in memory, chosen from among `size`."""

    def __init__(
        self, values: Mapping[Expr, Floats], size: int, weights: Floats | None = None, numbered: bool = True
    ) -> None:
        """They are not `numbered` if their positions would mean nothing to a user."""
        self._values, self._weights, self._numbered = values, weights, numbered and size > 1
        self._size, self._all_weights = size, weights
        self.positions = np.arange(size)
        self._cells: dict[tuple[Expr, ...], Cells] = {}
        self._ranges: dict[Expr, Range] = {}

    def having(self, symbols: Iterable[Expr]) -> HeldRows:
        """Those that occur, and have a value for each symbol."""
        chosen = np.ones(len(self.positions), dtype=bool) if self._weights is None else self._weights > 0
        for symbol in symbols:
            chosen &= ~np.isnan(self._values[symbol])
        return self if chosen.all() else self._take(chosen)

    @property
    def count(self) -> float:
        return len(self.positions) if self._weights is None else float(self._weights.sum())

    def together(self, selections: Sequence[HeldRows]) -> tuple[int, int]:
        used = np.zeros(max(rows._size for rows in selections), dtype=bool)
        for rows in selections:
            used[rows.positions] = True
        weights = np.ones(len(used)) if self._all_weights is None else self._all_weights
        return round(weights[used].sum()), round(weights[~used].sum())

    def where(self, condition: Expr) -> HeldRows:
        return self._take(self.evaluate(condition) != 0)

    def one_for_each(self, key: Expr) -> HeldRows:
        rows = self._take(self.cells([key]).first)
        rows._weights = None
        return rows

    def first(self, condition: Expr) -> Row | None:
        hits = self.evaluate(condition) != 0
        if not hits.any():
            return None
        at = int(np.argmax(hits))
        number = int(self.positions[at]) + 1 if self._numbered else None
        return Row(number, {symbol: float(column[at]) for symbol, column in self._values.items()})

    def times(self) -> Integers:
        """How often each row occurs."""
        return np.ones(len(self.positions), dtype=np.intp) if self._weights is None else self._weights.astype(np.intp)

    def without_one(self, at: int | Integers) -> HeldRows:
        """With one fewer of this row, or of each of these."""
        rows = copy.copy(self)
        rows._weights = self.times() - np.isin(np.arange(len(self.positions)), at) * 1.0
        return rows._take(rows._weights > 0)

    def beside(self, symbol: Expr, values: Floats) -> HeldRows:
        """With one more datum."""
        rows = copy.copy(self)
        rows._values = {**self._values, symbol: values}
        return rows

    def column(self, expr: Expr) -> Floats:
        """The expression as a new column, empty in the rows that were skipped."""
        values = np.full(self._size, np.nan)
        values[self.positions] = self.evaluate(expr)
        return values

    def digest(self, expr: Expr) -> Hashable:
        import hashlib

        return hashlib.sha256(self.column(expr).tobytes()).digest()

    def range(self, expr: Expr) -> Range:
        if expr not in self._ranges:
            values = self.evaluate(expr)
            self._ranges[expr] = float(values.min(initial=np.inf)), float(values.max(initial=-np.inf))
        return self._ranges[expr]

    def landmarks(self, expr: Expr) -> Floats:
        at_hand = (expr,) in self._cells or len(self.positions) <= _FEW
        return self.keys([expr])[0] if at_hand else super().landmarks(expr)

    def keys(self, keys: Sequence[Expr]) -> list[Floats]:
        return self.cells(keys).keys

    def totals(self, keys: Sequence[Expr], expr: Expr) -> Floats:
        return self.cells(keys).totals(self._weighted(expr))

    def maxima(self, keys: Sequence[Expr], expr: Expr) -> Floats:
        return self.cells(keys).maxima(self.evaluate(expr))

    def moments(self, keys: Sequence[Expr], weight: Expr, columns: Sequence[Expr]) -> Moments:
        return self.cells(keys).moments(self._weighted(weight), [self.evaluate(column) for column in columns])

    def cells(self, keys: Sequence[Expr]) -> Cells:
        if tuple(keys) not in self._cells:
            self._cells[tuple(keys)] = Cells([self.evaluate(key) for key in keys], len(self.positions))
        return self._cells[tuple(keys)]

    def evaluate(self, expr: Expr) -> Floats:
        values: Floats = self._values[expr] if expr in self._values else np.asarray(evaluate(expr, self._values))
        return floats(spread(values, self.positions.shape))

    def _weighted(self, expr: Expr) -> Floats:
        return self.evaluate(expr) if self._weights is None else self.evaluate(expr) * self._weights

    def _take(self, chosen: Booleans | Integers) -> HeldRows:
        rows = copy.copy(self)
        rows._values = {symbol: column[chosen] for symbol, column in self._values.items()}
        rows._weights = None if self._weights is None else self._weights[chosen]
        rows.positions, rows._cells, rows._ranges = self.positions[chosen], {}, {}
        return rows

"""A sum over rows as a function of the unknowns, computed from aggregates alone.

Each term is split into a factor made of data, which the table sums, and a function of the unknowns. Data that do not
split off become keys: the table sums within their distinct combinations, the cells.
"""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np

from priorly.algebra.expression import ONE, Call, Expr, Number, head, walk
from priorly.algebra.operations import OPERATIONS
from priorly.algebra.separation import Terms, as_expression, separate
from priorly.model.cells import NUMPY, Arithmetic, CellValues, Runs, Values, keys_of
from priorly.model.graph import Parameter, ranges_in, unknowns_in
from priorly.numerics.arrays import Floats, Integers
from priorly.tables.aggregates import Moments
from priorly.tables.rows import Rows
from priorly.tables.symbols import Datum

_WEIGH = OPERATIONS["weigh"]
_MANY_CELLS = 200
_OPERATIONS_PER_CELL = 3
_LONG_EXPRESSION = 2_000
"""Terms. The work for a cell is counted once more for each so many."""


def split_data(expr: Expr, rows: Rows, parameters: Mapping[str, Parameter]) -> Terms:
    """Terms whose coefficients are made of data, and whose atoms hold the unknowns."""

    def free_of_data(node: Expr) -> bool:
        return not any(isinstance(symbol, Datum) for symbol in node.symbols)

    return separate(expr, set(unknowns_in([expr])), ranges_in(parameters, rows), whole=free_of_data)


class _Square(NamedTuple):
    """`multiplier` times the weighted sum of squares of a combination of columns."""

    multiplier: Expr
    combination: Sequence[Expr]
    moments: Moments

    def total(self, cells: CellValues, values: Values, on: Arithmetic) -> Floats:
        (weight, mean, root), weigh = self.moments, on.function(_WEIGH)
        h = [cells.evaluate(expr, values, on) for expr in self.combination]
        squares = weight * sum(weigh(part, mean[:, j]) for j, part in enumerate(h)) ** 2
        for i in range(root.shape[1]):
            if root[:, i].any():
                squares = squares + sum(h[j] * root[:, i, j] for j in range(i, len(h)) if root[:, i, j].any()) ** 2
        total: Floats = weigh(squares, cells.evaluate(self.multiplier, values, on))
        return total


class _Batch(NamedTuple):
    """The terms that share their cells."""

    cells: CellValues
    runs: Runs
    products: list[tuple[Floats, Expr]]
    squares: list[_Square]

    @property
    def cells_of_work(self) -> int:
        """A cell counts for more if its functions take many operations, beside those of linear predictors."""
        nodes = {node for _, function in self.products for node in walk(function, self.cells.keys.__contains__)}
        operations = sum(head(node) not in ("", "+", "neg", "*") and node not in self.cells.keys for node in nodes)
        return self.runs.length * max(operations // _OPERATIONS_PER_CELL, 1)

    def total(self, values: Values, size: int, on: Arithmetic) -> Floats:
        cells, runs, weigh = self.cells, self.runs, on.function(_WEIGH)
        by_cell, by_group = [square.total(cells, values, on) for square in self.squares], []
        for total, function in self.products:
            if runs.length >= _MANY_CELLS and len(total) == 1 and total[0] and head(function) == "softplus":
                by_group.append(total * on.add_up_softplus(cells.evaluate(function.args[0], values, on), runs, size))
            else:
                by_cell.append(weigh(on.constant(total), cells.evaluate(function, values, on)))
        if by_cell:
            by_group.append(on.add_up(sum(by_cell[1:], by_cell[0]), runs, size))
        result: Floats = sum(by_group[1:], by_group[0])
        return result


class RowSum:
    """The sum of an expression over rows, for each of `size` groups that `by` tells apart."""

    def __init__(
        self, expr: Expr, rows: Rows, parameters: Mapping[str, Parameter], by: Expr | None = None, size: int = 1
    ) -> None:
        self.size, self._rows, self._by = size, rows, by
        self._constant: Floats | None = None
        self._length = 1 + expr.size // _LONG_EXPRESSION
        self._work = max((node.operation.work for node in walk(expr) if isinstance(node, Call)), default=0)
        self._varies = bool(unknowns_in([expr]))
        self._batches: dict[tuple[object, ...], _Batch] = {}
        for monomial, coefficient in split_data(expr, rows, parameters).items():
            squares = [
                a
                for a, power in monomial
                if power == 1 and head(a) == "square" and keys_of([a]) != keys_of(unknowns_in([a]))
            ]
            least, most = rows.range(coefficient) if squares else (-1, 1)
            if least < 0 < most:
                self._add_product(coefficient, as_expression(monomial))
                continue
            sign = ONE if most > 0 else -ONE
            multiplier = sign * as_expression(frozenset(item for item in monomial if item[0] != squares[0]))
            residual = split_data(squares[0].args[0], rows, parameters)
            combination = [as_expression(part) for part in residual]
            keys = self._keys([multiplier, *combination])
            moments = rows.moments(keys, sign * coefficient, [*residual.values()])
            self._batch(keys).squares.append(_Square(multiplier, combination, moments))

    def _keys(self, functions: Sequence[Expr]) -> list[Expr]:
        return keys_of([self._by, *functions] if self._by else functions)

    def _add_product(self, coefficient: Expr, function: Expr) -> None:
        """A function of many cells is left out of those in which it has no weight, as a failure is among successes."""
        keys = self._keys([function])
        totals = self._rows.totals(keys, coefficient)
        used = np.flatnonzero(totals) if len(totals) >= _MANY_CELLS and keys_of([function]) else None
        used = used if used is not None and 0 < len(used) < 0.9 * len(totals) else None
        totals = totals if used is None else totals[used]
        self._batch(keys, used).products.append((totals[:1] if (totals == totals[:1]).all() else totals, function))

    def _batch(self, keys: Sequence[Expr], used: Integers | None = None) -> _Batch:
        name = *keys, None if used is None else used.tobytes()
        if name not in self._batches:
            columns = [column if used is None else column[used] for column in self._rows.keys(keys)]
            cells = CellValues(dict(zip(keys, columns, strict=True)))
            groups = np.broadcast_to(cells.positions(self._by or Number(0)), len(columns[0]) if keys else 1)
            self._batches[name] = _Batch(cells, Runs.of(groups), [], [])
        return self._batches[name]

    @property
    def cells(self) -> int:
        """How many numbers are computed for each point."""
        if self.alike or not self._varies:
            return 1 + self._work
        return sum(batch.cells_of_work for batch in self._batches.values()) * self._length + self._work

    @cached_property
    def alike(self) -> bool:
        """Whether every group has one cell, with the same totals, so that one sum serves them all."""
        return all(
            batch.runs.length == len(batch.runs.present) == self.size
            and not batch.squares
            and all(len(totals) == 1 and not keys_of([function]) for totals, function in batch.products)
            for batch in self._batches.values()
        )

    def __call__(self, values: Values, on: Arithmetic = NUMPY) -> Floats:
        """The sums, by point and group. The first axis has length 1 if no unknown varies."""
        if self._constant is not None:
            return self._constant
        result, on = np.zeros((1, 1)), on if self._varies else NUMPY
        with np.errstate(all="ignore"):
            for batch in self._batches.values():
                result = result + batch.total(values, self.size, on)
        sums: Floats = on.broadcast(result, self.size)
        self._constant = None if self._varies else sums
        return sums


def total_of(sums: Iterable[RowSum], values: Values, on: Arithmetic = NUMPY) -> Floats:
    with np.errstate(invalid="ignore"):
        return sum((row_sum(values, on) for row_sum in sums), np.zeros((1, 1)))

"""A log density that is, in each row, a function of a few linear predictors: its value and its gradient.

Each row is differentiated in its predictors, and the rest is a product with a sparse matrix.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import NamedTuple

import numpy as np
from scipy import sparse

from priorly.algebra.calculus import NoDerivative, derivative
from priorly.algebra.expression import ONE, ZERO, Expr, Number, Symbol, add, call, head
from priorly.inference.arithmetic import QUICK
from priorly.model.cells import CellValues, Values, keys_of
from priorly.model.graph import Factor, Unknown
from priorly.numerics.arrays import Floats, Integers, Value
from priorly.numerics.elementwise import spread

_STEP = 1e-5
"""Of a central difference, for a function that has no derivative. The chain is exact whatever its error."""


class Slope(NamedTuple):
    """One unknown's part in a predictor: data by cell, times a function of the hyperparameters."""

    unknown: Unknown
    data: Floats
    function: Expr

    @property
    def is_grouped(self) -> bool:
        return bool(keys_of([self.unknown, self.function]))


class _Matrix(NamedTuple):
    """The slopes of a predictor's groups that share a function."""

    function: Expr
    matrix: Value
    transposed: Value


class _Dense(NamedTuple):
    """The slopes whose unknown and function are the same in every cell."""

    columns: Integers
    data: Floats
    functions: Sequence[Expr]
    """None, if all are 1."""


class Term:
    """The sum over a factor's rows, by cell. Arrays are by cell and point, and a predictor's may have just one cell."""

    def __init__(
        self,
        factor: Factor,
        terms: Mapping[Expr, Expr],
        slopes: Mapping[Unknown, Sequence[tuple[Unknown, Expr, Expr]]],
        columns: Mapping[str, slice],
    ) -> None:
        """`terms` are functions of the predictors, each with its coefficient."""
        self.factor, rows, self._width = factor, factor.rows, max(own.stop for own in columns.values())
        self._predictors, split = list(slopes), list(slopes.values())
        keys = keys_of([*terms, *(expr for own in split for slope in own for expr in slope)])
        self.cells = CellValues(known := dict(zip(keys, rows.keys(keys), strict=True)), by_cell=True)
        self.size = len(known[keys[0]]) if keys else 1
        self.slopes = [[Slope(u, self.cells.evaluate(data, {})[0], f) for u, data, f in own] for own in split]
        self._matrices = [list(self._by_function([s for s in own if s.is_grouped], columns)) for own in self.slopes]
        self._singles = [self._dense([s for s in own if not s.is_grouped], columns) for own in self.slopes]
        parts: list[Expr] = []
        for function, coefficient in terms.items():
            totals = rows.totals(keys, coefficient)
            known[symbol := Symbol("total", len(parts))] = totals
            equal = (totals == totals[0]).all()
            risky = not (totals.all() or isinstance(function, Symbol) or head(function) == "softplus")
            parts.append(Number(totals[0]) * function if equal else call("weigh" if risky else "*", symbol, function))
        self._expr = add(*parts)
        try:
            self._gradient: list[Expr] | None = [derivative(self._expr, p) for p in self._predictors]
        except NoDerivative:
            self._gradient = None
        self.work = self.size * (len(self._predictors) + self._expr.size // 20)

    def _by_function(self, slopes: Sequence[Slope], columns: Mapping[str, slice]) -> Iterator[_Matrix]:
        for function in dict.fromkeys(slope.function for slope in slopes):
            own = [slope for slope in slopes if slope.function == function]
            data = np.concatenate([np.broadcast_to(slope.data, self.size) for slope in own])
            places = [np.broadcast_to(self._columns(slope.unknown, columns), self.size) for slope in own]
            cell = np.tile(np.arange(self.size), len(own))
            matrix = sparse.csr_array((data, (cell, np.concatenate(places))), (self.size, self._width))
            matrix.eliminate_zeros()
            yield _Matrix(function, matrix, matrix.T.tocsr())

    def _columns(self, unknown: Unknown, columns: Mapping[str, slice]) -> Integers:
        return self.cells.positions(unknown.index or ZERO) + int(columns[unknown.name].start)

    def _dense(self, slopes: Sequence[Slope], columns: Mapping[str, slice]) -> _Dense:
        places = np.array([self._columns(slope.unknown, columns)[0] for slope in slopes], dtype=np.intp)
        data = np.transpose(np.broadcast_arrays(*(slope.data for slope in slopes))) if slopes else np.zeros((1, 0))
        functions = [slope.function for slope in slopes]
        return _Dense(places, data, functions if any(own != ONE for own in functions) else [])

    def _scaled(self, dense: _Dense, x: Floats, values: Values) -> Floats:
        if not dense.functions:
            return x
        return np.asarray(x * np.hstack(np.broadcast_arrays(*self.cells.evaluate_all(dense.functions, values))).T)

    def predictors(self, x: Floats, values: Values) -> list[Floats]:
        found = []
        for matrices, dense in zip(self._matrices, self._singles, strict=True):
            parts = [dense.data @ self._scaled(dense, x[dense.columns], values)] if len(dense.columns) else []
            for function, matrix, _ in matrices:
                part = matrix @ x
                parts.append(part if function == ONE else part * self.cells.evaluate(function, values).T)
            found.append(sum(parts[1:], parts[0]))
        return found

    def pull_back(self, slopes: Sequence[Floats], values: Values, gradient: Floats) -> None:
        """Add a gradient in the predictors to one in the field."""
        for matrices, dense, slope in zip(self._matrices, self._singles, slopes, strict=True):
            for function, _, transposed in matrices:
                gradient += transposed @ (slope if function == ONE else slope * self.cells.evaluate(function, values).T)
            if len(dense.columns):
                own = slope if len(dense.data) == len(slope) else slope.sum(axis=0, keepdims=True)
                np.add.at(gradient, dense.columns, self._scaled(dense, dense.data.T @ own, values))

    def _at(self, expressions: Sequence[Expr], predictors: Sequence[Floats], values: Values) -> list[Floats]:
        given = {**values, **{p.name: own.T for p, own in zip(self._predictors, predictors, strict=True)}}
        shape = self.size, max(own.shape[1] for own in predictors)
        return [spread(own.T, shape) for own in self.cells.evaluate_all(expressions, given, QUICK)]

    def value(self, predictors: Sequence[Floats], values: Values) -> Floats:
        return self._at([self._expr], predictors, values)[0]

    def gradient(self, predictors: Sequence[Floats], values: Values) -> list[Floats]:
        """By predictor."""
        if self._gradient is not None:
            return self._at(self._gradient, predictors, values)
        steps = [_STEP * (1 + _STEP * np.abs(own)) for own in predictors]
        return differences(lambda moved: self.value(moved, values), predictors, steps)


def differences(
    function: Callable[[Sequence[Floats]], Floats], at: Sequence[Floats], steps: Sequence[Floats] | Floats
) -> list[Floats]:
    """Central ones, in each argument."""

    def moved(which: int, step: Floats) -> Floats:
        return function([own + step if k == which else own for k, own in enumerate(at)])

    return [(moved(which, step) - moved(which, -step)) / (2 * step) for which, step in enumerate(steps)]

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
from priorly.numerics.arrays import Floats, Value
from priorly.numerics.elementwise import spread

_STEP = 1e-5
"""Of a central difference, for a function that has no derivative. The chain is exact whatever its error."""


class Slope(NamedTuple):
    """One unknown's part in a predictor: data by cell, times a function of the hyperparameters."""

    unknown: Unknown
    data: Floats
    function: Expr


class _Matrix(NamedTuple):
    """The slopes of a predictor that share a function: those of groups, and those of single unknowns."""

    function: Expr
    groups: Value
    transposed: Value
    singles: list[int]
    data: Floats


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
        self._matrices = [list(self._by_function(own, columns)) for own in self.slopes]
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
            own, groups, transposed = [slope for slope in slopes if slope.function == function], None, None
            if grouped := [slope for slope in own if slope.unknown.index is not None]:
                data = np.concatenate([np.broadcast_to(slope.data, self.size) for slope in grouped])
                places = [columns[u.name].start + self.cells.positions(u.index or ZERO) for u, _, _ in grouped]
                cell, column = (
                    np.tile(np.arange(self.size), len(grouped)),
                    [np.broadcast_to(p, self.size) for p in places],
                )
                groups = sparse.csr_array((data, (cell, np.concatenate(column))), (self.size, self._width))
                groups.eliminate_zeros()
                transposed = groups.T.tocsr()
            singles = [slope for slope in own if slope.unknown.index is None]
            data = (
                np.transpose(np.broadcast_arrays(*(slope.data for slope in singles))) if singles else np.zeros((1, 0))
            )
            yield _Matrix(function, groups, transposed, [columns[slope.unknown.name].start for slope in singles], data)

    def predictors(self, x: Floats, values: Values) -> list[Floats]:
        found = []
        for matrices in self._matrices:
            parts = []
            for function, groups, _, singles, data in matrices:
                part = data @ x[singles] if groups is None else groups @ x
                if singles and groups is not None:
                    part += data @ x[singles]
                parts.append(part if function == ONE else part * self.cells.evaluate(function, values).T)
            found.append(sum(parts[1:], parts[0]))
        return found

    def pull_back(self, slopes: Sequence[Floats], values: Values, gradient: Floats) -> None:
        """Add a gradient in the predictors to one in the field."""
        for matrices, slope in zip(self._matrices, slopes, strict=True):
            for function, _, transposed, singles, data in matrices:
                own = slope if function == ONE else slope * self.cells.evaluate(function, values).T
                if transposed is not None:
                    gradient += transposed @ own
                if singles:
                    gradient[singles] += data.T @ (own if len(data) == len(own) else own.sum(axis=0, keepdims=True))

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

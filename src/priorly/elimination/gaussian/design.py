"""The squares of a Gaussian block as the sparse rows of one least-squares problem, from the table's sums alone."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence

import numpy as np

from priorly.algebra.expression import ONE, Expr
from priorly.algebra.ranges import range_of
from priorly.algebra.separation import as_expression
from priorly.elimination.gaussian.squares import Square
from priorly.elimination.step import Declined
from priorly.model.cells import NUMPY, Arithmetic, CellValues, Values, keys_of
from priorly.model.graph import Parameter, Unknown, ranges_in, unknowns_in
from priorly.model.sums import split_data
from priorly.numerics.arrays import Floats, Integers
from priorly.numerics.elementwise import TINY
from priorly.numerics.givens import SparseRows, stacked
from priorly.numerics.least_squares import Factored, LeastSquares
from priorly.numerics.tape import Numbers, Tape, joined
from priorly.tables.aggregates import Cells

MAX_DENSE = 6_000
"""Columns that fill in. Their factorisation then takes over a second at each point, and 300 MB."""


class Design:
    """Each unknown has a column for each of its groups, and the largest comes first."""

    def __init__(
        self,
        names: Sequence[str],
        squares: Sequence[Square],
        parameters: Mapping[str, Parameter],
        typical: Values,
        scale: str | None = None,
    ) -> None:
        """With a `scale` that has groups, each of those has its own right-hand side."""
        self._parameters, self._scale, self._tape = parameters, scale, Tape()
        self._functions: list[tuple[CellValues, Expr, bool]] = []
        """The inputs of the tape, and whether each is a precision."""
        order = sorted(names, key=lambda name: -parameters[name].size)
        sizes = [parameters[name].size for name in order]
        self.columns, self.width = dict(zip(order, np.cumsum([0, *sizes]).tolist(), strict=False)), sum(sizes)
        none, nowhere = self._tape.constants(np.zeros(0)), np.zeros(0, dtype=np.intp)
        rows = stacked([SparseRows(nowhere, nowhere, none, none), *(own for sq in squares for own in self._of(sq))])
        sides = parameters[scale].size if scale else 1
        full = {order.index(next(iter(square.slopes)).name) for square in squares if square.root}
        self.problem = LeastSquares(rows, sizes, sides, self._inputs(typical, NUMPY), NUMPY, full)
        if len(self.problem.dense) > MAX_DENSE:
            raise Declined(f"apart from the largest grouping, the Gaussian unknowns number over {MAX_DENSE:,}")

    def columns_of(self, name: str) -> slice:
        return slice(self.columns[name], self.columns[name] + self._parameters[name].size)

    def factor(self, values: Values, whole: bool, on: Arithmetic = NUMPY, slack: float = 0.0) -> Factored:
        return self.problem.factor(self._inputs(values, on), whole, on, slack)

    def _inputs(self, values: Values, on: Arithmetic) -> list[Floats]:
        found = [(cells.evaluate(expr, values, on).T, inverted) for cells, expr, inverted in self._functions]
        return [1 / on.xp.maximum(value, TINY) if inverted else value for value, inverted in found]

    def _weights(self, square: Square) -> list[tuple[Expr, Expr]]:
        """The precision as a sum of data times functions, none of them negative."""
        rows = square.factor.rows
        terms, ranges = split_data(square.precision, rows, self._parameters), ranges_in(self._parameters, rows)
        pairs = [(c, as_expression(m)) if rows.range(c)[1] > 0 else (-c, -as_expression(m)) for m, c in terms.items()]
        signed = all(rows.range(c)[0] >= 0 and (len(pairs) == 1 or range_of(f, ranges)[0] >= 0) for c, f in pairs)
        return pairs if signed else [(ONE, square.precision)]

    def _of(self, square: Square) -> Iterator[SparseRows]:
        return iter([self._triangle(square, square.root)]) if square.root else self._rows(square)

    def _triangle(self, square: Square, root: Expr) -> SparseRows:
        """The rows of a dense root, whose entries are one input."""
        size, cells = len(square.slopes), CellValues({})
        variances = self._input(square.precision, cells, np.zeros(size, dtype=np.intp), inverted=True)
        self._functions.append((cells, root, False))
        (row, column), start = np.tril_indices(size), self.columns[next(iter(square.slopes)).name]
        return SparseRows(row, start + column, self._tape.input(len(row)), variances)

    def _rows(self, square: Square) -> Iterator[SparseRows]:
        """In each cell, a row for its means and the triangular root of its centred cross-products."""
        rows = square.factor.rows
        slopes: list[tuple[Unknown | None, Expr]] = [*square.slopes.items(), (None, -square.intercept)]
        slopes.sort(key=lambda slope: -self._parameters[slope[0].name].size if slope[0] else -1)
        terms = [
            (unknown, data, as_expression(monomial))
            for unknown, slope in slopes
            for monomial, data in split_data(slope, rows, self._parameters).items()
        ]
        side = next((u.index for u in unknowns_in([square.precision]) if u.name == self._scale), None)
        for weight, precision in self._weights(square) if terms else ():
            keys = keys_of([*square.slopes, precision, *(function for _, _, function in terms)])
            cells = CellValues(dict(zip(keys, rows.keys(keys), strict=True)))
            total, mean, root = rows.moments(keys, weight, [data for _, data, _ in terms])
            table = np.concatenate([(np.sqrt(total)[:, None] * mean)[:, None], root], axis=1)
            cell, within = np.nonzero(table.any(axis=2))
            row, columns, entries = [], [], []
            functions = {
                function: self._input(function, cells, cell) for function in dict.fromkeys(t[2] for t in terms)
            }
            for (unknown, _, function), data in zip(terms, table[cell, within].T, strict=True):
                start, index = (self.columns[unknown.name], unknown.index) if unknown else (self.width, side)
                row.append(used := np.flatnonzero(data))
                positions = cells.positions(index) if index else np.zeros(1, dtype=np.intp)
                columns.append(start + positions[cell[used] if len(positions) > 1 else 0 * used])
                entries.append(functions[function][used].times(data[used]))
            variances = self._input(precision, cells, cell, inverted=True)
            found = SparseRows(np.concatenate(row), np.concatenate(columns), joined(entries), variances)
            yield found if len({unknown and unknown.name for unknown, _, _ in terms}) == len(terms) else found.merged()

    def _input(self, function: Expr, cells: CellValues, cell: Integers, inverted: bool = False) -> Numbers:
        """Its value in these cells. It is computed once for each combination of its own keys."""
        if function == ONE:
            return self._tape.constants(np.ones(len(cell)))
        keys = keys_of([function])
        own = Cells([cells.keys[key][cell] for key in keys], len(cell))
        self._functions.append((CellValues(dict(zip(keys, own.keys, strict=True))), function, inverted))
        return self._tape.input(own.size)[own.cell]

"""Weighted sums over rows of an expression in their data and the unknowns, as an expression in the unknowns alone.

What is linear in the data is summed by the table's engine. The rest is summed over distinct rows: term by term where
that leaves algebra something to do, and otherwise as one numeric operation.
"""

import math
from collections.abc import Callable, Mapping, Sequence
from functools import partial

import numpy as np
from scipy import special

from priorly.algebra.expression import Call, Expr, Number, add, call, evaluate, substitute
from priorly.algebra.operations import Operation
from priorly.algebra.ranges import Range, log_magnitude, range_of
from priorly.algebra.separation import as_expression, separate
from priorly.errors import QuestionError
from priorly.model.graph import Parameter, Unknown, data_in
from priorly.numerics.arrays import Floats, Value
from priorly.tables.rows import Rows
from priorly.tables.symbols import Datum

MAX_DISTINCT_ROWS = 1_000_000
_FEW_TERMS = 4
_AT_ONCE = 200_000
"""Numbers, so that the arrays of one block stay in the cache."""


def weighted_mean(expr: Expr, weight: Expr, rows: Rows, parameters: Mapping[str, Parameter]) -> Expr:
    least, most = rows.range(weight)
    if not (least >= 0 and 0 < most < math.inf):
        raise QuestionError("Weights must be finite and at least 0, and some must be above 0.")
    return weighted_sum(expr, weight / float(rows.totals([], weight)[0]), rows, parameters)


def weighted_sum(expr: Expr, weight: Expr, rows: Rows, parameters: Mapping[str, Parameter]) -> Expr:
    terms: list[Expr] = []
    random = {symbol for symbol in expr.symbols if not isinstance(symbol, Datum)}
    for monomial, coefficient in separate(expr, random, lambda _: None).items():
        keys = data_in([function := as_expression(monomial)])
        weights = rows.totals(keys, call("weigh", weight, coefficient))
        if not np.isfinite(weights).all():
            raise QuestionError("This is undefined in some rows, as the log of 0 is. Guard it with where(...).")
        if (count := np.count_nonzero(weights)) > MAX_DISTINCT_ROWS:
            raise QuestionError(
                f"This is not linear in the columns, and has {count:,} distinct rows to average; the limit is "
                f"{MAX_DISTINCT_ROWS:,}. Round the columns, or predict a sample of the rows with --by."
            )
        cells: dict[Expr, Floats] = {key: own[weights != 0] for key, own in zip(keys, rows.keys(keys), strict=True)}
        weights = weights[weights != 0]
        if count > _FEW_TERMS and not isinstance(function, Unknown):
            terms.append(_NumericSum(function, cells, weights).entry(parameters))
        else:
            terms += [share * _in_cell(function, cells, at) for at, share in enumerate(weights.tolist())]
    return add(*terms)


def _in_cell(expr: Expr, cells: Mapping[Expr, Floats], at: int) -> Expr:
    def replace(node: Expr) -> Expr | None:
        if isinstance(node, Unknown) and node.index and node.index in cells:
            return Unknown(node.name, Number(float(cells[node.index][at])))
        return Number(float(cells[node][at])) if node in cells else None

    return substitute(expr, replace)


class _NumericSum:
    """Its arguments are the unknowns, with one for each group that the rows have."""

    def __init__(self, function: Expr, cells: Mapping[Expr, Floats], weights: Floats) -> None:
        self._function, self._cells, self._weights = function, cells, weights
        self._arguments: list[Expr] = []
        self._positions: dict[Expr, Value] = {}
        """For each unknown, its argument in each cell."""
        for symbol in (symbol for symbol in function.symbols if symbol not in cells):
            if isinstance(symbol, Unknown) and symbol.index and symbol.index in cells:
                groups, positions = np.unique(cells[symbol.index], return_inverse=True)
                own: list[Expr] = [Unknown(symbol.name, Number(group)) for group in groups.tolist()]
            else:
                own, positions = [symbol], np.zeros(1, dtype=np.intp)
            self._positions[symbol] = len(self._arguments) + positions
            self._arguments += own

    def entry(self, parameters: Mapping[str, Parameter]) -> Expr:
        def known(node: Expr) -> Range | None:
            if node in self._cells:
                return float(self._cells[node].min()), float(self._cells[node].max())
            return parameters[node.name].range if isinstance(node, Unknown) else None

        ends = range_of(self._function, known)
        sums = [float(own.sum()) for own in (self._weights.clip(min=0), self._weights.clip(max=0))]
        lower, upper = (sum(a * b for a, b in zip(sums, own, strict=True) if a) for own in (ends, ends[::-1]))
        whole = Operation(
            "sum over rows",
            partial(self._in_blocks, self._sum),
            log_magnitude=lambda arguments, _: self._in_blocks(self._log_of_sum, *arguments),
            work=len(self._weights),
            terms=len(self._weights) * self._function.size,
        )
        entry = Operation("entry", np.asarray, bounds=lambda _: (lower, upper), log_magnitude=lambda _, logs: logs[0])
        return call(entry, Call(whole, (*self._arguments,)))

    def _in_blocks(self, function: Callable[[Mapping[Expr, Floats]], Value], *arguments: Value) -> Value:
        stacked = np.stack(np.broadcast_arrays(*arguments), axis=-1)
        points, size = stacked.reshape(-1, len(arguments)), max(_AT_ONCE // len(self._weights), 1)
        blocks: Sequence[Floats] = np.split(points, range(size, len(points), size))
        unknowns = ({symbol: block[:, positions] for symbol, positions in self._positions.items()} for block in blocks)
        return np.concatenate([function({**self._cells, **own}) for own in unknowns]).reshape(stacked.shape[:-1])

    def _sum(self, values: Mapping[Expr, Floats]) -> Value:
        return evaluate(self._function, values) @ self._weights

    def _log_of_sum(self, values: Mapping[Expr, Floats]) -> Value:
        """Of the sizes of the terms, since a sum out of range is taken to be as large as they are."""
        _, logs = log_magnitude(self._function, partial(evaluate, values=values))
        return special.logsumexp(logs + np.log(np.abs(self._weights)), axis=-1)

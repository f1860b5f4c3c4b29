"""Functions of the unknowns in each cell of a table, as programs that run under NumPy and under JAX."""

from __future__ import annotations

import dataclasses
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import cache, partial
from typing import NamedTuple, TypeAlias

import numpy as np

from priorly.algebra.expression import ONE, Call, Expr, Number, Symbol, add, evaluate, head, product, substitute, walk
from priorly.algebra.operations import Operation
from priorly.algebra.programs import Program
from priorly.model.graph import Unknown, data_in, is_known
from priorly.numerics.arrays import Floats, Integers, Value
from priorly.numerics.elementwise import floats, spread
from priorly.numerics.threads import in_threads
from priorly.numerics.triangular import triangle

Values: TypeAlias = Mapping[str, Floats]
"""Unknowns by name, each of shape (points, groups). Either axis may have length 1."""

_CELLS_AT_ONCE = 400_000
_WORTH_A_MATRIX = 200
"""Cells from which a linear predictor is one matrix product."""
_FACTORS_AT_ONCE = 32
"""So few that a product of 1 + e^x usually fits single precision."""


def take_points(values: Values, chosen: Integers | slice) -> Values:
    return {name: value if len(value) == 1 else value[chosen] for name, value in values.items()}


def in_blocks(function: Callable[[Values], Floats], values: Values, cells: int) -> Floats:
    """Apply a function to a few points at a time, so that memory does not grow with their number."""
    count, size = max(map(len, values.values()), default=1), max(_CELLS_AT_ONCE // cells, 1)
    if count <= size:
        return floats(spread(function(values), (count,)))

    def of_block(start: int) -> Value:
        return spread(function(take_points(values, slice(start, start + size))), (min(size, count - start),))

    return np.concatenate(in_threads(of_block, range(0, count, size)))


class Runs(NamedTuple):
    """Cells in the order of their groups."""

    length: int
    present: Integers
    starts: Integers
    """The groups that have cells, and the first cell of each."""
    short: Integers
    """The same starts, and more within long runs."""

    @classmethod
    def of(cls, groups: Integers) -> Runs:
        (starts,) = (groups != np.concatenate([[-1], groups[:-1]])).nonzero()
        long = len(groups) > _FACTORS_AT_ONCE
        short = np.union1d(starts, np.arange(0, len(groups), _FACTORS_AT_ONCE)) if long else starts
        return cls(len(groups), groups[starts], starts, short)

    @property
    def shortened(self) -> Runs:
        """With one cell for each short run."""
        return Runs(len(self.short), self.present, np.searchsorted(self.short, self.starts), self.short)


class Arithmetic:
    """How NumPy runs a program. The samplers have a quicker subclass, and one for JAX."""

    xp: Value = np
    """The library of arrays."""

    def take(self, array: Value, groups: Integers) -> Value:
        return array.take(groups, axis=1)

    def put(self, array: Value, where: slice, values: Value) -> Value:
        """The array with some rows replaced. The one that is given may be overwritten."""
        array[where] = values
        return array

    def triangle(self, rows: Value) -> Value:
        """The square R of a QR factorisation. Both are by row, column and point."""
        return triangle(rows)

    def constant(self, array: Floats) -> Value:
        return array

    def function(self, operation: Operation) -> Callable[..., Value]:
        return operation.compute

    def by_formula(self, formula: Callable[..., Expr], *arguments: Value) -> Value:
        """An operation that only NumPy computes directly, by its spelling in others."""
        given = {f"argument {at}": argument for at, argument in enumerate(arguments)}
        return CellValues({}).evaluate(formula(*map(Unknown, given)), given, self)

    def plain(self, array: Value) -> Value:
        """Without any derivatives that it carries."""
        return array

    def broadcast(self, array: Value, size: int) -> Value:
        """To all of `size` groups."""
        return array if array.shape[1] == size else np.broadcast_to(array, (len(array), size))

    def add_up(self, by_cell: Value, runs: Runs, size: int) -> Value:
        """From values by point and cell to sums by point and group."""
        if runs.length == len(runs.present) == size:
            return by_cell
        by_cell, by_group = np.broadcast_to(by_cell, (len(by_cell), runs.length)), np.zeros((len(by_cell), size))
        if len(runs.present) == 1:
            by_group[:, runs.present] = by_cell.sum(axis=1, keepdims=True)
        elif runs.length:
            by_group[:, runs.present] = np.add.reduceat(by_cell, runs.starts, axis=1)
        return by_group

    def add_up_softplus(self, x: Value, runs: Runs, size: int) -> Value:
        """The sums of log(1 + e^x), with one logarithm for many cells. It is most of a logistic regression's work."""
        starts = runs.short
        x = np.broadcast_to(x, (len(x), runs.length))
        sums, work = np.add.reduceat(np.maximum(x, 0), starts, axis=1), np.abs(x)
        np.exp(np.negative(work, out=work), out=work)
        sums += np.log(np.multiply.reduceat(np.add(work, 1, out=work), starts, axis=1))
        return self.add_up(sums, runs.shortened, size)


NUMPY = Arithmetic()
PREDICTOR = Operation("predictor", lambda matrix, *slopes: np.hstack(np.broadcast_arrays(*slopes)) @ matrix)


def keys_of(expressions: Iterable[Expr]) -> list[Expr]:
    """What must be constant within a cell for the expressions to be: their indices, and their largest known parts."""
    keys: dict[Expr, None] = {}
    pending, seen = list(expressions)[::-1], set()
    while pending:
        node = pending.pop()
        if isinstance(node, Unknown):
            pending += [node.index] if node.index else []
        elif is_known(node):
            keys.update({node: None} if node.symbols else {})
        elif node not in seen:
            seen.add(node)
            pending += node.args[::-1]
    return list(keys)


class _Compiled(NamedTuple):
    """The program's inputs are the constants, then the unknowns."""

    constants: list[Floats]
    unknowns: list[tuple[str, Integers | None]]
    program: Program


class CellValues:
    """The keys of some cells, with which functions of the unknowns are evaluated there."""

    def __init__(self, keys: Mapping[Expr, Floats], by_cell: bool = False) -> None:
        """If `by_cell`, an unknown with no index may have a value in each cell, and so is no slope for a matrix."""
        self.keys, self._by_cell = keys, by_cell
        self._programs: dict[tuple[Expr, ...], _Compiled] = {}
        self._positions: dict[Expr, Integers] = {}

    def positions(self, index: Expr) -> Integers:
        if isinstance(index, Number):
            return np.array([int(index.value)])
        if index not in self._positions:
            self._positions[index] = self.keys[index].astype(np.intp)
        return self._positions[index]

    def evaluate(self, expr: Expr, values: Values, on: Arithmetic = NUMPY) -> Floats:
        """The value by point and cell."""
        return self.evaluate_all([expr], values, on)[0]

    def evaluate_all(self, expressions: Sequence[Expr], values: Values, on: Arithmetic = NUMPY) -> list[Floats]:
        """What they share is computed once."""
        if (key := tuple(expressions)) not in self._programs:
            self._programs[key] = self._compile(expressions)
        constants, unknowns, program = self._programs[key]
        inputs = list(map(on.constant, constants))
        for name, positions in unknowns:
            value = values[name]
            inputs.append(value if positions is None or value.shape[1] == 1 else on.take(value, positions))
        with np.errstate(all="ignore"):
            return list(map(_by_point, program(inputs, on.function)))

    def _compile(self, expressions: Sequence[Expr]) -> _Compiled:
        keys = dict(self.keys)
        if not self._by_cell and any(len(column) >= _WORTH_A_MATRIX for column in keys.values()):
            expressions = _with_predictors(expressions, keys)
        nodes = dict.fromkeys(node for expr in expressions for node in walk(expr, keys.__contains__))
        known = [node for node in nodes if node in keys or isinstance(node, Number)]
        unknowns = [node for node in nodes if isinstance(node, Unknown)]
        return _Compiled(
            [np.asarray(node.value if isinstance(node, Number) else keys[node]) for node in known],
            [(node.name, self.positions(node.index) if node.index else None) for node in unknowns],
            Program(expressions, [*known, *unknowns], partial(_among, keys=keys)),
        )


def _among(node: Call, keys: Mapping[Expr, Floats]) -> Operation:
    """JAX cannot see which cells share the solution of an equation, so it is told."""
    operation = node.operation
    if not operation.cost or not callable(operation.jax) or not (own := keys_of(node.args[1:])):
        return operation
    lanes = np.unique([keys[key] for key in own], axis=1, return_inverse=True)[1]
    return dataclasses.replace(operation, jax=partial(operation.jax, lanes=lanes))


def _by_point(array: Floats) -> Floats:
    return array if array.ndim == 2 else array.reshape(1, -1)


def _with_predictors(expressions: Sequence[Expr], keys: dict[Expr, Floats]) -> Sequence[Expr]:
    """With each sum of columns times unknowns as a matrix product. The matrices are added to the keys."""
    length = len(next(iter(keys.values())))

    def replace(node: Expr) -> Expr | None:
        if node in keys:
            return node
        if head(node) not in ("+", "neg"):
            return None
        columns, slopes, others = [], [], []
        for sign, term in _terms(node, keys):
            factors = _factors(term, keys)
            slope = product(*(factor for factor in factors if not is_known(factor)))
            if slope == ONE or data_in([slope]):
                others.append(term if sign > 0 else -term)
            else:
                known = [evaluate(factor, keys) for factor in factors if is_known(factor)]
                columns.append(np.broadcast_to(sign * np.prod(np.broadcast_arrays(1.0, *known), axis=0), length))
                slopes.append(slope)
        if len(columns) < 2 or not any(np.ptp(column) for column in columns):
            return None
        keys[matrix := Symbol("matrix", len(keys))] = np.array(columns)
        return add(Call(PREDICTOR, (matrix, *slopes)), *(substitute(term, replace) for term in others))

    once = cache(replace)
    return [substitute(expr, once) for expr in expressions]


def _terms(expr: Expr, keys: Mapping[Expr, Floats], sign: int = 1) -> list[tuple[int, Expr]]:
    if expr in keys or head(expr) not in ("+", "neg"):
        return [(sign, expr)]
    return [term for arg in expr.args for term in _terms(arg, keys, sign if head(expr) == "+" else -sign)]


def _factors(expr: Expr, keys: Mapping[Expr, Floats]) -> Sequence[Expr]:
    return [f for arg in expr.args for f in _factors(arg, keys)] if head(expr) == "*" and expr not in keys else [expr]

"""Functions of whole vectors and matrices, computed numerically.

The result is one opaque operation, whose value has the result's axes last. Only its entries are used in expressions,
which so stay one number in each row, and do not grow with the work of a factorisation.
"""

import threading
from collections.abc import Callable, Hashable, Sequence
from functools import partial
from operator import itemgetter
from typing import Any

import numpy as np

from priorly.algebra.expression import Call, Expr, Number, Symbol, call, evaluate, substitute
from priorly.algebra.intervals import EVERYTHING, Range
from priorly.algebra.operations import TESTS, Operation
from priorly.numerics.arrays import Value

Matrix = Sequence[Sequence[Expr]]


class Latest(threading.local):
    """The last few results, since the entries of one may be in expressions that are evaluated apart."""

    def __init__(self, count: int = 1) -> None:
        self._count = count
        self._found: dict[Hashable, tuple[Value, Sequence[Value]]] = {}

    def __reduce__(self) -> tuple[Any, ...]:
        return Latest, (self._count,)

    def of(self, function: Callable[..., Value], *arguments: Value, xp: Any = np) -> Value:
        # An array may be written to, and is known by its contents. JAX's are known by identity, and so are kept alive.
        key = tuple((np.shape(x), np.asarray(x).tobytes()) if xp is np else id(x) for x in arguments), xp
        if key not in self._found:
            self._found = dict([*self._found.items(), (key, (function(*arguments), arguments))][-self._count :])
        return self._found[key][0]


def entry(whole: Expr, at: int | tuple[int, int], least: float = -np.inf) -> Expr:
    """Of an operation whose result has its own axes first."""
    return call(Operation("entry", itemgetter(at), bounds=lambda _: (least, np.inf)), whole)


def _is_argument(node: Expr) -> bool:
    """What is opaque stays outside, and so does what can jump or bend, where the search for kinks finds it."""
    if not isinstance(node, Call):
        return isinstance(node, Symbol)
    operation = node.operation
    return not operation.differential or operation.kink is not None or operation.name in (*TESTS, "where")


class ArrayFunction:
    """`function` takes NumPy or its twin in JAX, then each matrix in the last two axes of an array.

    Entries that differ only in their numbers, as those of exp(-distance / length) do, are computed together.
    """

    def __init__(self, name: str, function: Callable[..., Value], *matrices: Matrix) -> None:
        self._function, self._latest = function, Latest()
        self._arguments: dict[Expr, Symbol] = {}
        alike: dict[Expr, dict[Expr, list[float]]] = {}
        for entry in dict.fromkeys(entry for matrix in matrices for row in matrix for entry in row):
            numbers: list[float] = []
            alike.setdefault(substitute(entry, partial(self._placeholder, numbers)), {})[entry] = numbers
        self._patterns = {pattern: np.array(list(entries.values())) for pattern, entries in alike.items()}
        position = {entry: at for at, entry in enumerate(entry for entries in alike.values() for entry in entries)}
        self._layouts = [np.array([[position[entry] for entry in row] for row in matrix]) for matrix in matrices]
        work = sum(layout.size for layout in self._layouts)
        operation = Operation(name, partial(self._result, np), jax=self._result, work=work)
        self._whole = Call(operation, tuple(self._arguments))

    def _placeholder(self, numbers: list[float], node: Expr) -> Expr | None:
        if isinstance(node, Number):
            numbers.append(node.value)
            return Symbol("number", len(numbers) - 1)
        return (
            self._arguments.setdefault(node, Symbol("argument", len(self._arguments))) if _is_argument(node) else None
        )

    def entry(self, *index: int, bounds: Range = EVERYTHING) -> Expr:
        """With no index, the result if it is one number."""
        at = (..., *index)
        name = f"entry {','.join(str(k + 1) for k in index)}".strip()
        return call(Operation(name, itemgetter(at), jax=lambda _, x: x[at], bounds=lambda _: bounds), self._whole)

    def _result(self, xp: Any, *arguments: Value) -> Value:
        return self._latest.of(lambda *own: self._function(xp, *self._matrices(xp, own)), *arguments, xp=xp)

    def _matrices(self, xp: Any, arguments: Sequence[Value]) -> list[Value]:
        """Each has only the leading axes that its own entries need, so one that no row changes is factored once."""
        values: dict[Expr, Value] = {
            own: xp.asarray(x, dtype=float)[..., None]
            for own, x in zip(self._arguments.values(), arguments, strict=True)
        }
        blocks = []
        for pattern, numbers in self._patterns.items():
            for at, column in enumerate(numbers.T):
                values[Symbol("number", at)] = column if np.ptp(column) else column[0]
            blocks.append(evaluate(pattern, values, under_jax=xp is not np))
        counts = [len(numbers) for numbers in self._patterns.values()]
        owners, matrices = np.repeat(np.arange(len(counts)), counts), []
        for layout in self._layouts:
            used = np.unique(owners[layout])
            shape = np.broadcast_shapes(*(xp.shape(blocks[at])[:-1] for at in used))
            entries = xp.concatenate([xp.broadcast_to(blocks[at], (*shape, counts[at])) for at in used], axis=-1)
            matrices.append(entries[..., (np.cumsum(np.isin(owners, used)) - 1)[layout]])
        return matrices

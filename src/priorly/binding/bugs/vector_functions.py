"""The functions of BUGS that take whole arrays, where those hold unknowns."""

from collections.abc import Callable, Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from priorly.algebra import matrices
from priorly.algebra.expression import Expr, Number, add, call
from priorly.algebra.matrices import Matrix
from priorly.algebra.separation import alike
from priorly.binding.bugs.values import NEUTRAL, Value, product_shape
from priorly.errors import ModelError
from priorly.model.vectors import MAX_VECTOR, choose, flatten, fold
from priorly.notation.syntax import Node
from priorly.numerics.arrays import Floats, Integers

_MOST_SORTED = 100


class Operand(NamedTuple):
    value: Value
    known: Callable[[], Floats]
    """Its first entry in each row of the frame, or NaN."""
    entry: Callable[[Integers | int], Expr]
    entries: Callable[[], list[Expr]]
    tests: Callable[[], list[Expr]]
    """For each entry, that a row has it."""

    def padded(self, neutral: float) -> list[Expr]:
        if self.value.inside is None:
            return self.entries()
        pairs = zip(self.tests(), self.entries(), strict=True)
        return [call("where", test, own, neutral) if neutral else test * own for test, own in pairs]

    def matrix(self, node: Node) -> Matrix:
        """Which has to be symmetric."""
        order, entries = max(self.value.shape, default=1), self.entries()
        rows = [entries[at : at + order] for at in range(0, len(entries), order)]
        if len(entries) != order**2 or not all(
            alike(row[j], rows[j][i]) for i, row in enumerate(rows) for j in range(i)
        ):
            raise ModelError(f"{node.source} must be a square matrix whose mirrored entries are alike.", node.place)
        return rows


def picked(position: Expr, options: Sequence[Expr]) -> Expr:
    return options[int(position.value)] if isinstance(position, Number) else flatten(choose(position, options))[0]


def entry_of(
    node: Node,
    operands: Sequence[Operand],
    at: Integers | int,
    position: Callable[[Integers | int], Expr],
    once: Callable[[Callable[[], Sequence[Expr]]], Sequence[Expr]],
) -> Expr:
    """`position` makes a column of positions, and `once` keeps what all the entries of the result share."""
    name, first, last = node.callee, operands[0], operands[-1]
    if name in NEUTRAL:
        return _reduced(name, operands)
    if name in ("inprod", "inprod2"):
        return matrices.inner(first.padded(0), last.entries())
    if name == "%*%":
        _, inner, columns = product_shape(first.value, last.value)
        if inner > MAX_VECTOR:
            raise ModelError(f"A vector that meets unknowns may have {MAX_VECTOR:,} entries.")
        row, column = np.divmod(at, columns)
        return add(*(first.entry(row * inner + k) * last.entry(k * columns + column) for k in range(inner)))
    if name == "t":
        rows, columns = first.value.shape if len(first.value.shape) == 2 else (first.value.size, 1)
        return first.entry(at % rows * columns + at // rows)
    if name == "rep":
        return first.entry(at % first.value.size)
    if name == "logdet":
        return matrices.log_determinant(first.matrix(node.children[1]))
    if name == "interp.lin":
        x, knots, heights = first.entry(0), operands[1].entries(), last.entries()
        steps = zip(pairwise(knots), pairwise(heights), strict=True)
        return add(
            heights[0], *((d - c) * call("min", call("max", (x - a) / (b - a), 0), 1) for (a, b), (c, d) in steps)
        )
    if name == "rank" and len(operands) == 2:
        entries, which = once(first.entries), last.known() - 1
        own = picked(last.entry(0) - 1, entries) if np.isnan(which).any() else first.entry(which.astype(np.intp))
        return add(*(call("<=", entry, own) for entry in entries))
    entries = once(lambda: _whole(node, operands))
    return picked(last.entry(0) - 1 if name == "ranked" else position(at), entries)


def _reduced(name: str, operands: Sequence[Operand]) -> Expr:
    entries = [entry for own in operands for entry in own.padded(NEUTRAL[name])]
    if name in ("prod", "min", "max"):
        return fold("*" if name == "prod" else name, entries)
    if name == "sum":
        return add(*entries)
    tests = [test for own in operands for test in own.tests()]
    mean = add(*entries) / (count := add(*tests))
    squares = (test * (own - mean) ** 2 for test, own in zip(tests, entries, strict=True))
    return mean if name == "mean" else call("sqrt", add(*squares) / (count - 1))


def _whole(node: Node, operands: Sequence[Operand]) -> Sequence[Expr]:
    """All the entries of the result. Of tied values, the earlier ranks first."""
    if node.callee == "c":
        return [entry for own in operands for entry in own.entries()]
    if node.callee == "inverse":
        return [entry for row in matrices.inverse(operands[0].matrix(node.children[1])) for entry in row]
    if len(entries := operands[0].entries()) > _MOST_SORTED:
        raise ModelError(f"{node.callee} can order {_MOST_SORTED} unknown values at most.")
    ranks = [
        add(Number(1), *(call("<=" if j < i else "<", other, own) for j, other in enumerate(entries) if j != i))
        for i, own in enumerate(entries)
    ]
    if node.callee == "rank":
        return ranks
    if len(entries) == 2:
        return [call("min", *entries), call("max", *entries)]
    return [add(*(call("==", r, k) * x for r, x in zip(ranks, entries, strict=True))) for k in range(1, len(ranks) + 1)]

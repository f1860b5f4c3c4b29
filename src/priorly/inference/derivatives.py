"""The gradient and the Hessian of a log density along some directions: by the chain rule, or by central differences.

The chain rule runs forward through the same programs as the density. A Hessian is carried as a sum of terms w a bᵀ, of
tangents a and b, and is multiplied out only once it is summed over rows. A regression's is thus (X B)ᵀ W (X B): each
row is differentiated in its linear predictor, and the rest is a matrix product, which keeps its digits in a basis B
that suits the posterior (Griewank and Walther 2008, chapter 13).
"""

from __future__ import annotations

from collections.abc import Callable, Iterable
from functools import cache, lru_cache, partial, reduce
from itertools import combinations_with_replacement
from typing import Any

import numpy as np

from priorly.algebra.calculus import NoDerivative, derivative, kinks
from priorly.algebra.expression import ONE, ZERO, Call, Symbol, substitute
from priorly.algebra.operations import OPERATIONS, Operation, weigh
from priorly.algebra.programs import Program
from priorly.model.cells import PREDICTOR, Arithmetic, Runs
from priorly.numerics.arrays import Floats, Integers, Value

STEP, WIDE_STEP = 0.1, 0.5
"""Of differences, in widths of the mode: to see past rounding errors and kinks, and past a rough integral's ripple."""

_Term = tuple[Floats, Floats, Floats | None]
"""The weight w by point and cell, and two tangents; or w, matrices that are already multiplied out, and None."""


def differences(
    function: Callable[[Floats], Floats], u: Floats, at_u: Floats, basis: Floats, step: float = STEP
) -> tuple[Floats, Floats]:
    """By point, along the columns of its basis."""
    count, size, free = basis.shape
    first, second = _pairs(free)
    moves = step * np.concatenate([basis, basis[:, :, first] + basis[:, :, second]], axis=2).transpose(0, 2, 1)
    ahead, behind = function((u[:, None] + np.stack([moves, -moves])).reshape(-1, size)).reshape(2, count, -1)
    bends = ahead + behind - 2 * at_u[:, None]
    hessian = np.zeros((count, free, free))
    hessian[:, np.arange(free), np.arange(free)] = bends[:, :free]
    hessian[:, first, second] = hessian[:, second, first] = (bends[:, free:] - bends[:, first] - bends[:, second]) / 2
    return (ahead - behind)[:, :free] / (2 * step), hessian / step**2


@cache
def _pairs(count: int) -> tuple[Integers, ...]:
    return np.triu_indices(count, 1)


class Jet:
    """Values by point and cell, with their first and second derivatives. Tangents are by point, direction and cell."""

    __array_ufunc__, ndim = None, 2

    def __init__(self, value: Floats, tangent: Floats, terms: Iterable[_Term] = ()) -> None:
        self.value, self.tangent, self.shape = value, tangent, value.shape
        self.terms: dict[tuple[int, int], _Term] = {}
        for w, a, b in terms:
            key = id(a), id(b)
            self.terms[key] = (w + self.terms[key][0] if key in self.terms else w), a, b

    def __len__(self) -> int:
        return len(self.tangent)

    def _scaled(self, factor: Value) -> list[_Term]:
        return [(weigh(factor, w), a, b) for w, a, b in self.terms.values()]

    def __getitem__(self, index: tuple[slice, slice | Integers]) -> Jet:
        """Some cells, at all the points."""

        def picked(array: Floats) -> Floats:
            return array if array.shape[-1] == 1 < self.shape[1] else array[..., index[1]]

        terms = ((picked(w), a, b) if b is None else tuple(map(picked, (w, a, b))) for w, a, b in self.terms.values())
        return Jet(self.value[index], picked(self.tangent), terms)  # type: ignore[arg-type]

    def take(self, positions: Integers, axis: int) -> Jet:
        return self[:, positions]

    def sum(self, axis: int = 1, keepdims: bool = True, cells: int | None = None) -> Jet:
        """Over its cells, or over as many as it stands for."""
        count, (points, size, _) = self.shape[1] if cells is None else cells, self.tangent.shape

        def total(array: Floats) -> Floats:
            return array * count if array.shape[-1] == 1 else array.sum(axis=-1, keepdims=True)

        hessian = np.zeros((points, size, size))
        for w, a, b in self.terms.values():
            if b is None:
                hessian += total(w)[:, None] * a
            else:
                # A tangent that is the same in all cells comes out of the sum.
                a, b = (b, a) if a.shape[-1] < b.shape[-1] else (a, b)
                weighted = weigh(w[:, None], a)
                hessian += (total(weighted) if b.shape[-1] == 1 else weighted) @ b.mT
        return Jet(total(self.value), total(self.tangent), [(np.ones((1, 1)), (hessian + hessian.mT) / 2, None)])

    def derivatives(self) -> tuple[Floats, Floats]:
        """The gradient and the Hessian of its sum, by point."""
        total = self.sum()
        return total.tangent[:, :, 0], next(iter(total.terms.values()))[1]

    def __add__(self, other: Any) -> Any:
        return _apply(OPERATIONS["+"], self, other)

    def __mul__(self, other: Any) -> Any:
        return _apply(OPERATIONS["*"], self, other)

    def __pow__(self, other: Any) -> Any:
        return _apply(OPERATIONS["^"], self, other)

    def __neg__(self) -> Any:
        return self * -1.0

    def __sub__(self, other: Any) -> Any:
        return self + -other

    def __rsub__(self, other: Any) -> Any:
        return -self + other

    __radd__, __rmul__ = __add__, __mul__


class _Jets(Arithmetic):
    """It raises `NoDerivative` at a kink, or at a function that only NumPy knows."""

    def function(self, operation: Operation) -> Callable[..., Value]:
        return _predictor if operation is PREDICTOR else partial(_apply, operation)

    def plain(self, array: Value) -> Value:
        return array.value if isinstance(array, Jet) else array

    def add_up(self, by_cell: Value, runs: Runs, size: int) -> Value:
        return by_cell.sum(cells=runs.length) if isinstance(by_cell, Jet) else super().add_up(by_cell, runs, size)

    def add_up_softplus(self, x: Value, runs: Runs, size: int) -> Value:
        return self.add_up(_apply(OPERATIONS["softplus"], x), runs, size)


JETS = _Jets()


def _apply(operation: Operation, *arguments: Any) -> Any:
    moving = tuple(at for at, argument in enumerate(arguments) if isinstance(argument, Jet))
    if not moving:
        return operation.compute(*arguments)
    if operation.formula:
        return JETS.by_formula(operation.formula, *arguments)
    plain = list(map(JETS.plain, arguments))
    program, units, pairs = _partials(operation, len(arguments), moving)
    partials = program([*plain, value := operation.compute(*plain)])
    tangents, terms = [], []
    for at, is_unit, slope in zip(moving, units, partials, strict=False):
        own = arguments[at]
        tangents.append(own.tangent if is_unit else weigh(np.atleast_2d(slope)[:, None], own.tangent))
        terms += own.terms.values() if is_unit else own._scaled(slope)
    for (i, j), bend in zip(pairs, partials[len(moving) :], strict=True):
        terms.append((np.atleast_2d(bend), arguments[i].tangent, arguments[j].tangent))
    return Jet(value, reduce(np.add, tangents), terms)


@lru_cache(maxsize=200)
def _partials(
    operation: Operation, count: int, moving: tuple[int, ...]
) -> tuple[Program, list[bool], list[tuple[int, int]]]:
    """A program from the arguments and the result to the first derivatives, and the second ones that are not 0.

    Also which of the first are 1, and the arguments of the second. A mixed one counts twice.
    """
    expr, result = Call(operation, symbols := tuple(Symbol("argument", at) for at in range(count))), Symbol("result")
    if any(kinks(expr, symbols[at]) for at in moving):
        raise NoDerivative
    firsts = {at: derivative(expr, symbols[at]) for at in moving}
    pairs = combinations_with_replacement(moving, 2)
    seconds = {(i, j): (1 + (i != j)) * derivative(firsts[i], symbols[j]) for i, j in pairs}
    seconds = {pair: bend for pair, bend in seconds.items() if bend != ZERO}
    outputs = [substitute(own, {expr: result}) for own in [*firsts.values(), *seconds.values()]]
    return Program(outputs, [*symbols, result]), [own == ONE for own in firsts.values()], list(seconds)


def _predictor(matrix: Floats, *slopes: Any) -> Any:
    value = PREDICTOR.compute(matrix, *map(JETS.plain, slopes))
    if not (moving := [at for at, slope in enumerate(slopes) if isinstance(slope, Jet)]):
        return value
    tangent = np.concatenate([slopes[at].tangent for at in moving], axis=2) @ matrix[moving]
    return Jet(value, tangent, (term for at in moving for term in slopes[at]._scaled(matrix[at])))

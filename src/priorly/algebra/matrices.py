"""Positive definite matrices of expressions, through their Cholesky factors: M = L L', with L lower triangular.

What a conjugate rule could use stays in sight: blocks that are independent, and a scalar that multiplies a block.
The rest is factored numerically, but for the smallest. Where a matrix has no factor, every result is NaN.
"""

import math
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import Any

import numpy as np

from priorly.algebra.arrays import ArrayFunction
from priorly.algebra.arrays import Matrix as Matrix
from priorly.algebra.expression import ONE, ZERO, Expr, Number, add, call, head
from priorly.algebra.separation import power_form
from priorly.numerics.arrays import EPSILON, Value

CLOSED_FORM = 3
"""The order up to which a factor is a few terms, which have derivatives and may show a conjugate unknown."""
_CLOSED_FORM_OF_DATA = 6
"""The same for a matrix of data alone, whose factor a table's engine has to compute in each row."""
_POSITIVE = (0.0, math.inf)


def inner(a: Sequence[Expr], b: Sequence[Expr]) -> Expr:
    return add(*(x * y for x, y in zip(a, b, strict=False)))


def block(matrix: Matrix, indices: Sequence[int]) -> Matrix:
    return [[matrix[i][j] for j in indices] for i in indices]


def transpose(matrix: Matrix) -> Matrix:
    return list(zip(*matrix, strict=True))


def cholesky(matrix: Matrix) -> Matrix:
    """L. A large matrix that is singular to within rounding has one."""

    def of(part: Matrix, scale: Expr) -> Matrix:
        if _has_closed_form(part):
            root = _closed_root(part)
        else:
            root = _entries("cholesky", partial(numeric_root, jitter=True), part, partial(_in_envelope, part))
        return [[entry * call("sqrt", scale) for entry in row] for row in root]

    return _by_blocks(matrix, of)


def whitening(matrix: Matrix, is_precision: bool, jitter: bool) -> Matrix:
    """The triangular W that makes a Normal vector standard, with each entry off the diagonal over its row's on it."""

    def numeric(xp: Any, array: Value) -> Value:
        root = numeric_root(xp, array, jitter)
        rows = root.mT if is_precision else numeric_inverse(xp, root)
        return xp.where(np.eye(array.shape[-1]), rows, rows / xp.diagonal(rows, axis1=-2, axis2=-1)[..., None])

    def of(part: Matrix, scale: Expr) -> Matrix:
        if _has_closed_form(part):
            rows = transpose(_closed_root(part)) if is_precision else invert_lower(_closed_root(part))
            rows = [[x if i == j else _ratio(x, row[i]) for j, x in enumerate(row)] for i, row in enumerate(rows)]
        else:
            rows = _entries(
                "whitening", numeric, part, lambda i, j: _in_envelope(part, j, i) if is_precision else j <= i
            )
        size = call("sqrt", scale) if is_precision else 1 / call("sqrt", scale)
        return [[x * size if i == j else x for j, x in enumerate(row)] for i, row in enumerate(rows)]

    return _by_blocks(matrix, of)


def inverse(matrix: Matrix) -> Matrix:
    def numeric(xp: Any, array: Value) -> Value:
        rows = numeric_inverse(xp, numeric_root(xp, array))
        return rows.mT @ rows

    def of(part: Matrix, scale: Expr) -> Matrix:
        if multiple := _multiple(part):
            return [[Number(x) / (multiple[1] * scale) for x in row] for row in numeric(np, multiple[0])]
        if _has_closed_form(part):
            columns = transpose(invert_lower(_closed_root(part)))
            return [[inner(a, b) / scale for b in columns] for a in columns]
        return [
            [entry / scale for entry in row] for row in symmetric(ArrayFunction("inverse", numeric, part), len(part))
        ]

    return _by_blocks(matrix, of)


def log_determinant(matrix: Matrix) -> Expr:
    if _has_closed_form(matrix):
        return 2 * add(*(call("log", row[i]) for i, row in enumerate(_closed_root(matrix))))
    return ArrayFunction("log_determinant", lambda xp, m: 2 * log_diagonal(xp, numeric_root(xp, m)), matrix).entry()


def trace_of_quotient(upper: Matrix, lower: Matrix) -> Expr:
    """tr(upper lower⁻¹)."""

    def numeric(xp: Any, a: Value, b: Value) -> Value:
        rows = numeric_inverse(xp, numeric_root(xp, b))
        return (rows @ a * rows).sum(axis=(-2, -1))

    if _has_closed_form(lower):
        return add(*map(inner, upper, inverse(lower)))
    return ArrayFunction("trace_of_quotient", numeric, upper, lower).entry()


def is_numeric(matrix: Matrix) -> bool:
    """Whether any block is factored numerically."""
    return not all(_has_closed_form(part) for _, part, _ in _blocks(matrix))


def symmetric(function: ArrayFunction, order: int) -> Matrix:
    """The entries of a positive definite result."""
    upper = {(i, j): function.entry(i, j) for j in range(order) for i in range(j)}
    upper |= {(i, i): function.entry(i, i, bounds=_POSITIVE) for i in range(order)}
    return [[upper[min(i, j), max(i, j)] for j in range(order)] for i in range(order)]


def numeric_root(xp: Any, matrices: Value, jitter: bool = False) -> Value:
    """`jitter` raises the diagonal by as much as rounding can lower it, as a smooth kernel's matrix needs."""
    order = matrices.shape[-1]
    matrices = matrices * (1 + 2 * order * EPSILON * np.eye(order)) if jitter else matrices
    try:
        return xp.linalg.cholesky(matrices)
    except np.linalg.LinAlgError:
        from scipy.linalg.lapack import dpotrf

        each = (dpotrf(matrix, lower=True) for matrix in matrices.reshape(-1, order, order))
        return np.array([root * np.nan if failed else root for root, failed in each]).reshape(matrices.shape)


def numeric_inverse(xp: Any, lower: Value) -> Value:
    """Through the transpose, which needs no pivoting."""
    return xp.linalg.inv(lower.mT).mT


def log_diagonal(xp: Any, matrices: Value) -> Value:
    return xp.log(xp.diagonal(matrices, axis1=-2, axis2=-1)).sum(axis=-1)


def _entries(name: str, numeric: Callable[..., Value], matrix: Matrix, needed: Callable[[int, int], bool]) -> Matrix:
    function, indices = ArrayFunction(name, numeric, matrix), range(len(matrix))
    return [
        [
            function.entry(i, i, bounds=_POSITIVE) if i == j else function.entry(i, j) if needed(i, j) else ZERO
            for j in indices
        ]
        for i in indices
    ]


def _in_envelope(matrix: Matrix, i: int, j: int) -> bool:
    """Whether L can be other than 0 there. Its rows begin where the matrix's do."""
    return j <= i and any(entry != ZERO for entry in matrix[i][: j + 1])


def _by_blocks(matrix: Matrix, function: Callable[[Matrix, Expr], Matrix]) -> Matrix:
    result = [[ZERO] * len(matrix) for _ in matrix]
    for indices, part, scale in _blocks(matrix):
        for i, row in zip(indices, function(part, scale), strict=True):
            for j, entry in zip(indices, row, strict=True):
                result[i][j] = entry
    return result


def _blocks(matrix: Matrix) -> Iterator[tuple[Sequence[int], Matrix, Expr]]:
    """The indices of each independent block, and the block as a matrix times a positive scalar."""
    if _has_closed_form(matrix):
        yield range(len(matrix)), matrix, ONE
        return
    left = set(range(len(matrix)))
    while left:
        indices = [min(left)]
        for i in indices:
            left.discard(i)
            indices += (linked := [j for j in left if matrix[i][j] != ZERO])
            left.difference_update(linked)
        part = block(matrix, sorted(indices))
        rest = part if _has_closed_form(part) else _without_common_powers(part)
        if rest is part:
            yield sorted(indices), part, ONE
        else:
            yield sorted(indices), [[x if x == ZERO else x / rest[0][0] for x in row] for row in rest], part[0][0]


def _without_common_powers(matrix: Matrix) -> Matrix:
    """Without each symbol to one power of which all entries are proportional."""
    for symbol in matrix[0][0].symbols:
        rests, powers = {ZERO: ZERO}, set()
        for entry in (entry for row in matrix for entry in row if entry not in rests):
            rests[entry], power = power_form(entry, symbol, lambda _: None) or (entry, 0)
            powers.add(power)
            if not power or len(powers) > 1:
                break
        else:
            matrix = [[rests[entry] for entry in row] for row in matrix]
    return matrix


def _has_closed_form(matrix: Matrix) -> bool:
    of_data = all(symbol.known for row in matrix for entry in row for symbol in entry.symbols)
    return len(matrix) <= (_CLOSED_FORM_OF_DATA if of_data else CLOSED_FORM) or _multiple(matrix) is not None


def _factored(entry: Expr) -> tuple[float, Expr]:
    """A number, and what it multiplies."""
    if isinstance(entry, Number):
        return entry.value, ONE
    if head(entry) in ("*", "/"):
        (a, x), (b, y) = map(_factored, entry.args)
        if head(entry) == "*" or b:
            return (a * b, x * y) if head(entry) == "*" else (a / b, x / y)
    return 1.0, entry


def _multiple(matrix: Matrix) -> tuple[Value, Expr] | None:
    """The numbers and the one expression of which the matrix is the product, if it is."""
    numbers, common = [], set()
    for number, factor in (_factored(entry) for row in matrix for entry in row):
        numbers.append(number)
        common |= {factor} if number else set()
        if len(common) > 1:
            return None
    array, scalar = np.reshape(numbers, (len(matrix), -1)), common.pop() if common else ONE
    return (-array, -scalar) if numbers[0] < 0 else (array, scalar)


def _ratio(a: Expr, b: Expr) -> Expr:
    """a / b, with a common factor cancelled."""
    (x, upper), (y, lower) = _factored(a), _factored(b)
    return Number(x) / y if upper == lower or not x else a / b


def _closed_root(matrix: Matrix) -> Matrix:
    if multiple := _multiple(matrix):
        scale = call("sqrt", multiple[1])
        return [[Number(number) * scale for number in row] for row in numeric_root(np, multiple[0])]
    root: list[list[Expr]] = [[ZERO] * len(matrix) for _ in matrix]
    for i in range(len(matrix)):
        for j in range(i + 1):
            rest = matrix[i][j] - inner(root[i][:j], root[j][:j])
            root[i][j] = call("sqrt", rest) if i == j else ZERO if rest == ZERO else rest / root[j][j]
    return root


def invert_lower(lower: Matrix) -> Matrix:
    """For a factor in closed form."""
    if (multiple := _multiple(lower)) and multiple[0].diagonal().all():
        scale = 1 / multiple[1]
        return [[Number(number) * scale for number in row] for row in np.tril(np.linalg.inv(multiple[0]))]
    inverse: list[list[Expr]] = [[ZERO] * len(lower) for _ in lower]
    for j in range(len(lower)):
        for i in range(j, len(lower)):
            rest = Number(i == j) - inner(lower[i][j:i], [inverse[k][j] for k in range(j, i)])
            inverse[i][j] = ZERO if rest == ZERO else rest / lower[i][i]
    return inverse

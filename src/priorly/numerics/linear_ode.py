"""exp(A t) y, which solves dy/dt = A y, for many small A at once. The entries are arrays that broadcast together.

Where no entry of A off its diagonal is negative, as in a model of compartments, each component keeps its relative
accuracy however small it is, and however equal or unequal the rates are. SciPy's `expm` takes one matrix at a time.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np

from priorly.numerics.arrays import Value
from priorly.numerics.elementwise import TINY, finite_or, quiet

CLOSED_FORM = 2
"""The order up to which the exponential is a few terms."""
_DEGREE, _SPARE_HALVINGS = 8, 5
"""Of Taylor's series, which then gives every digit for a matrix whose norm is 1 before so many halvings."""
_HALVINGS_UNDER_JAX = 40
"""A loop must have a fixed length to be differentiated in reverse. A matrix that needs more gives NaN."""


@quiet
def advanced(matrix: Sequence[Sequence[Value]], y: Sequence[Value], duration: Value, xp: Any = np) -> Sequence[Value]:
    if len(y) == 1:
        return [xp.exp(matrix[0][0] * duration) * y[0]]
    if len(y) == CLOSED_FORM and xp is np:  # Its square root has no derivative at equal rates.
        return _by_eigenvalues(matrix, y, duration)
    entries = xp.array(xp.broadcast_arrays(*(entry * duration for row in matrix for entry in row)))
    flat = entries.reshape(len(y), len(y), -1)
    flow = (_by_halvings(flat) if xp is np else _under_jax(flat)).reshape(len(y), len(y), *entries.shape[1:])
    return [sum(entry * own for entry, own in zip(row, y, strict=True)) for row in flow]


def _by_eigenvalues(matrix: Sequence[Sequence[Value]], y: Sequence[Value], t: Value) -> Sequence[Value]:
    """exp(A t) is e^(μ t) + (A - μ) (e^(λ t) - e^(μ t)) / (λ - μ), for the eigenvalues λ and μ (Putzer 1966).

    They lie `outward` of the two diagonal entries, which has a form that does not cancel.
    """
    (a, b), (c, d) = matrix
    half_gap, least = np.abs(a - d) / 2, np.minimum(a, d)
    radius = np.emath.sqrt(half_gap**2 + b * c)
    outward, exponent = b * c / (half_gap + radius + TINY), -2 * radius * t - TINY
    plain = np.exp((least - outward) * t)
    quotient = np.exp((np.maximum(a, d) + outward) * t) * t * (np.expm1(exponent) / exponent)
    pulls = (a - least + outward) * y[0] + b * y[1], c * y[0] + (d - least + outward) * y[1]
    return [np.real(plain * own + quotient * pull) for own, pull in zip(y, pulls, strict=True)]


def _product(a: Value, b: Value, xp: Any) -> Value:
    """Matrices are by row, column and problem. One call is quickest for NumPy, and separate terms for a compiler."""
    return np.einsum("ijp,jkp->ikp", a, b) if xp is np else sum(a[:, k, None] * b[k] for k in range(len(a)))


def _halvings(matrices: Value, xp: Any) -> Value:
    return xp.log2(xp.maximum(xp.abs(matrices).sum(axis=1).max(axis=0), 1)) + _SPARE_HALVINGS


def _series(matrices: Value, xp: Any) -> tuple[Value, Value, Value]:
    """The exponential: without its diagonal, that diagonal, and the same less 1, whose digits the 1 would swamp."""
    eye = np.eye(len(matrices))[:, :, None]
    change = matrices / _DEGREE
    for k in range(_DEGREE - 1, 0, -1):
        change = (matrices + _product(matrices, change, xp)) / k
    excess = xp.diagonal(change).T
    return change * (1 - eye), 1 + excess, excess


def _squared(parts: tuple[Value, Value, Value], xp: Any) -> tuple[Value, Value, Value]:
    outer, diagonal, excess = parts
    square = _product(outer, outer, xp)
    returning = xp.diagonal(square).T
    outer = outer * (diagonal[:, None] + diagonal) + square * (1 - np.eye(len(outer)))[:, :, None]
    excess = excess * (2 + excess) + returning
    return outer, xp.where(excess > -0.5, 1 + excess, diagonal * diagonal + returning), excess


def _by_halvings(matrices: Value) -> Value:
    """Scaling and squaring. Matrices of like size go together, so that a huge one does not hold up the others."""
    counts = _SPARE_HALVINGS * np.ceil(finite_or(_halvings(matrices, np), 0) / _SPARE_HALVINGS)
    found = np.empty(matrices.shape)
    for count in np.unique(counts):
        (own,) = np.nonzero(counts == count)
        parts = _series(matrices.take(own, axis=2) * 0.5**count, np)
        for _ in range(int(count)):
            parts = _squared(parts, np)
        found[:, :, own] = parts[0] + np.eye(len(found))[:, :, None] * parts[1]
    return found


def _under_jax(matrices: Value) -> Value:
    from jax import lax
    from jax import numpy as jnp

    start = _series(matrices * 0.5**_HALVINGS_UNDER_JAX, jnp)
    outer, diagonal, _ = lax.fori_loop(0, _HALVINGS_UNDER_JAX, lambda _, parts: _squared(parts, jnp), start)
    is_enough = _halvings(lax.stop_gradient(matrices), jnp) <= _HALVINGS_UNDER_JAX
    return jnp.where(is_enough, outer + np.eye(len(outer))[:, :, None] * diagonal, jnp.nan)

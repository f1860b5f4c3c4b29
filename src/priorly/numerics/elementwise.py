"""Branching and broadcasting for functions of arrays."""

import math
from collections.abc import Callable

import numpy as np
from numpy.typing import ArrayLike

from priorly.numerics.arrays import Floats, Value

quiet = np.errstate(all="ignore")
"""A decorator for code in which overflow, log(0) and NaN in a discarded branch are all meant."""

_QUICKER_TO_FILL = 1_000
TINY = 1e-300
"""Below this a double is about to lose digits, and its logarithm has to stand in for it."""
SMALLEST = math.ulp(0.0)
"""The least positive double."""


def floats(value: ArrayLike) -> Floats:
    return np.asarray(value, dtype=np.float64)


def spread(value: Value, shape: tuple[int, ...]) -> Value:
    """The value broadcast to `shape`, at no cost if it already has it."""
    if getattr(value, "shape", None) == shape:
        return value
    return np.full(shape, value) if math.prod(shape) <= _QUICKER_TO_FILL else np.broadcast_to(value, shape)


def clip(value: Value, lower: Value, upper: Value) -> Floats:
    """`np.clip`, which on small arrays spends most of its time on its arguments."""
    return floats(np.minimum(np.maximum(value, lower), upper))


def finite_or(value: Value, other: Value) -> Floats:
    """The value where it is finite, and the other elsewhere."""
    return floats(np.where(np.isfinite(value), value, other))


def patch(values: Value, where: Value, function: Callable[..., Value], *arguments: Value) -> Floats:
    """`values`, but `function(*arguments)` wherever `where` holds. The function sees only those entries, in 1-D."""
    if not np.count_nonzero(where):
        return floats(values)
    shape = np.broadcast(values, where, *arguments).shape
    where = spread(where, shape)
    patched = np.array(spread(values, shape), dtype=np.float64)
    patched[where] = function(*(spread(argument, shape)[where] for argument in arguments))
    return patched

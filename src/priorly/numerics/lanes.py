"""The distinct problems among arrays that are broadcast together, so that each is solved once for all its cells."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from priorly.numerics.arrays import Floats, Integers, Value

REMEMBERED = 3
"""Solutions that are kept, for expressions that ask for one at other times."""


class Lanes(NamedTuple):
    values: list[Floats]
    """Of each array, by lane; or one number for all."""
    of_cell: Integers
    """The lane of each cell. It broadcasts as the arrays do."""
    size: int


def lanes_of(arrays: Sequence[Value]) -> Lanes:
    """Cells share a lane along an axis on which nothing varies, and where two places on the last axis always agree."""
    own = [_narrowed(np.asarray(array, dtype=float)) for array in arrays]
    shape, places = np.broadcast_shapes((1,), *(array.shape for array in own)), None
    if wide := [array.reshape(-1, shape[-1]) for array in own if array.shape[-1:] > (1,)]:
        ends = np.vstack([array[[0, -1]] for array in wide])
        _, first, inverse = np.unique(ends, axis=1, return_index=True, return_inverse=True)
        if len(first) < shape[-1] and all(_same(array[:, first[inverse]], array) for array in wide):
            own = [array[..., first] if array.shape[-1:] > (1,) else array for array in own]
            shape, places = (*shape[:-1], len(first)), inverse
    index = np.arange(size := math.prod(shape)).reshape(shape)
    values = [(array if array.size == 1 else np.broadcast_to(array, shape)).ravel() for array in own]
    return Lanes(values, index if places is None else index[..., places], size)


def _same(a: Floats, b: Floats) -> bool:
    return bool(((a == b) | ((a != a) & (b != b))).all())


def _narrowed(array: Floats) -> Floats:
    for axis in (axis for axis, length in enumerate(array.shape) if length > 1):
        if _same(first := array.take([0], axis), array.take([-1], axis)) and _same(first, array):
            array = first
    return array


def some(values: Sequence[Floats], chosen: Integers | slice) -> list[Floats]:
    """Of some lanes."""
    return [value if value.shape[-1] == 1 else value[..., chosen] for value in values]

"""The distinct problems among arrays that are broadcast together, so that each is solved once for all its cells."""

import math
import threading
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from priorly.numerics.arrays import Floats, Integers, Value

_REMEMBERED = 3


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


class Recent(threading.local):
    """The last few solutions, since the parts of one are in expressions that are evaluated apart."""

    def __init__(self) -> None:
        self._found: dict[tuple[object, ...], Value] = {}

    def __reduce__(self) -> tuple[Any, ...]:
        return Recent, ()

    def of(self, arrays: Sequence[Value], solve: Callable[[], Value]) -> Value:
        key = tuple((np.shape(array), np.asarray(array).tobytes()) for array in arrays)
        if key not in self._found:
            self._found = dict([*self._found.items(), (key, solve())][-_REMEMBERED:])
        return self._found[key]

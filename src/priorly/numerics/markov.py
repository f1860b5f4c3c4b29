"""Products of the matrices of a chain's steps. Arrays are by earlier state, later state, point and step.

Neighbours are multiplied in pairs, so a chain of T steps takes log T operations on arrays (Blelloch's scan).
"""

from collections.abc import Callable
from functools import partial

import numpy as np

from priorly.numerics.arrays import Floats, Integers, Value
from priorly.numerics.elementwise import TINY
from priorly.numerics.logarithms import log_sum

Product = Callable[[Value, Value], Value]
"""Of two arrays of matrices, step by step. The first may have a single row."""

_WORTH_A_LOOP = 8_000
"""Multiplications that pairs would add to each step, beyond which Python's calls cost less."""


def log_product(a: Value, b: Value, xp: Value = np) -> Value:
    """Of matrices that are held as their logarithms."""
    return log_sum(a[:, :, None] + b[None], 1, xp)


def product(a: Floats, b: Floats) -> Floats:
    return np.asarray(np.einsum("ij...,jk...->ik...", a, b))


def scaled_product(a: Floats, b: Floats) -> Floats:
    """Divided by the sum of its entries."""
    result = product(a, b)
    result /= np.maximum(result.sum(axis=(0, 1)), TINY)
    return result


def composition(a: Integers, b: Integers) -> Integers:
    """Of maps, each a column that holds the state that follows each state."""
    return np.take_along_axis(b, a, axis=0)


def _loops(steps: Value) -> bool:
    return isinstance(steps, np.ndarray) and steps[..., 0].size * (steps.shape[1] - 1) > _WORTH_A_LOOP


def running(start: Value, steps: Value, times: Product) -> Value:
    """A row times the first step, times the first two, and so on."""
    count = steps.shape[-1]
    if count == 1 or _loops(steps):
        rows = [start := times(start, step[..., None]) for step in np.ascontiguousarray(np.moveaxis(steps, -1, 0))]
        return np.concatenate(rows, axis=-1)
    paired = running(start, times(steps[..., : count - 1 : 2], steps[..., 1::2]), times)
    found = np.empty((*paired.shape[:-1], count), dtype=paired.dtype)
    found[..., 1::2] = paired
    found[..., ::2] = times(np.concatenate([start, paired[..., : (count - 1) // 2]], axis=-1), steps[..., ::2])
    return found


def _whole(steps: Value, times: Product) -> Value:
    """The first row of the product of them all, by state and point."""
    left_over = []
    while (count := steps.shape[-1]) > 1 and not (len(steps) > 2 and _loops(steps)):
        left_over += [steps[..., -1:]] * (count % 2)
        steps = times(steps[..., : count - 1 : 2], steps[..., 1::2])
    row = steps[:1, ..., :1]
    for step in [*(steps[..., at : at + 1] for at in range(1, count)), *left_over[::-1]]:
        row = times(row, step)
    return row[0, ..., 0]


def log_total(log_steps: Value, xp: Value = np) -> Value:
    """The forward algorithm: by point, the log of the sum over all paths from the first state."""
    return log_sum(_whole(log_steps, partial(log_product, xp=xp)), 0, xp)


def scaled_log_total(steps: Floats) -> Floats:
    """The same without logarithms, for steps whose rows are within a moderate factor of each other."""
    logs: Floats = np.zeros(steps.shape[2])

    def times(a: Floats, b: Floats) -> Floats:
        result = product(a, b)
        size = np.maximum(result.sum(axis=(0, 1)), TINY)
        logs[:] += np.log(size).sum(axis=-1)
        result /= size
        return result

    return np.asarray(np.log(_whole(steps, times).sum(axis=0)) + logs)


def between(steps: Floats, starts: Integers, stops: Integers) -> Floats:
    """The product of the steps from each start up to its stop, from aligned runs of 1, 2, 4 ... of them."""
    early = np.zeros((*steps.shape[:-1], len(starts))) + np.eye(len(steps))[:, :, None, None]
    late, first = early.copy(), int(starts.min())
    steps, starts, stops = steps[..., first : stops.max()], starts - first, stops - first
    while (starts < stops).any():
        odd = (starts % 2 == 1) & (starts < stops)
        early[..., odd], starts = product(early[..., odd], steps[..., starts[odd]]), starts + odd
        odd = (stops % 2 == 1) & (starts < stops)
        late[..., odd], stops = product(steps[..., stops[odd] - 1], late[..., odd]), stops - odd
        steps, starts, stops = product(steps[..., :-1:2], steps[..., 1::2]), starts // 2, stops // 2
    return product(early, late)

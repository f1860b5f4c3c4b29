"""The collapsed density under JAX. The programs are those that NumPy runs; only their arithmetic is replaced."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial, reduce
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax.scipy.linalg import solve_triangular

from priorly.algebra.operations import Operation
from priorly.model.cells import PREDICTOR, Arithmetic, Runs
from priorly.numerics.arrays import Floats, Integers, Value
from priorly.numerics.elementwise import TINY

_HUGE = 1e30
"""Stands for infinity in data. Where a branch is not taken its gradient is multiplied by zero, and must be finite."""
_FOLDS = 32


class _Traced(Arithmetic):
    xp = jnp

    def take(self, array: Value, groups: Integers) -> Value:
        """The compiler does not see the data, and would check each index at every step. Neighbours need none."""
        adjacent = len(groups) and (np.diff(groups) == 1).all()
        chosen = slice(groups[0], groups[-1] + 1) if adjacent else groups
        return jnp.asarray(array).at[:, chosen].get(mode="promise_in_bounds", wrap_negative_indices=False)

    def put(self, array: Value, where: slice, values: Value) -> Value:
        return array.at[where].set(values)

    def triangle(self, rows: Value) -> Value:
        """By Cholesky's method, whose gradient is several times cheaper than that of QR.

        The last entry comes from the residuals themselves, which keeps the digits of data with a large offset.
        """
        stacked = jnp.moveaxis(rows, 2, 0)
        matrix, right = stacked[:, :, :-1], stacked[:, :, -1:]
        lower = jnp.linalg.cholesky(matrix.mT @ matrix)
        projected = solve_triangular(lower, matrix.mT @ right, lower=True)
        # At the solution the squares do not change with it, so its gradient is not needed.
        solution = jax.lax.stop_gradient(solve_triangular(lower.mT, projected))
        length = jnp.sqrt(jnp.square(right - matrix @ solution).sum(axis=1, keepdims=True) + TINY)
        return jnp.moveaxis(jnp.block([[lower.mT, projected], [jnp.zeros_like(projected.mT), length]]), 0, 2)

    def constant(self, array: Floats) -> Value:
        return np.nan_to_num(array, posinf=_HUGE, neginf=-_HUGE)

    def function(self, operation: Operation) -> Callable[..., Value]:
        if operation is PREDICTOR:
            return lambda matrix, *slopes: jnp.hstack(jnp.broadcast_arrays(*slopes)) @ matrix
        if operation.jax:
            return operation.under_jax()
        return (
            partial(self.by_formula, operation.formula) if operation.formula else partial(by_numpy, operation.compute)
        )

    def broadcast(self, array: Value, size: int) -> Value:
        return jnp.broadcast_to(array, (len(array), size))

    def add_up(self, by_cell: Value, runs: Runs, size: int) -> Value:
        if runs.length == len(runs.present) == size:
            return by_cell
        by_cell = self.broadcast(by_cell, runs.length)
        if size == 1:
            return by_cell.sum(axis=1, keepdims=True)
        groups = np.repeat(runs.present, np.diff(runs.starts, append=runs.length))
        return jax.ops.segment_sum(by_cell.T, groups, size, indices_are_sorted=True, mode="promise_in_bounds").T

    def add_up_softplus(self, x: Value, runs: Runs, size: int) -> Value:
        if size == 1:
            return _total_softplus(self.broadcast(x, runs.length))
        return self.add_up(jax.nn.softplus(x), runs, size)


@jax.custom_jvp
def _total_softplus(x: Value) -> Value:
    """With one logarithm for a product of many factors, since the compiler takes its logarithms one at a time."""
    factors = jnp.pad(1 + jnp.exp(-jnp.abs(x)), ((0, 0), (0, -x.shape[1] % _FOLDS)), constant_values=1.0)
    logs = jnp.log(factors.reshape(len(x), _FOLDS, -1).prod(axis=1))
    return jnp.maximum(x, 0).sum(axis=1, keepdims=True) + logs.sum(axis=1, keepdims=True)


@_total_softplus.defjvp
def _(primals: Any, tangents: Any) -> tuple[Value, Value]:
    small = jnp.exp(-jnp.abs(x := primals[0]))
    return _total_softplus(x), (jnp.where(x > 0, 1, small) / (1 + small) * tangents[0]).sum(axis=1, keepdims=True)


TRACED = _Traced()


def by_numpy(function: Callable[..., Value], *arguments: Value) -> Value:
    """An elementwise function that JAX lacks, with central differences for its slopes.

    The sampler is exact whatever the error of a gradient, and only slower for it.
    """
    shape = jax.ShapeDtypeStruct(jnp.broadcast_shapes(*map(jnp.shape, arguments)), jnp.float64)
    moving = [at for at, argument in enumerate(arguments) if isinstance(argument, jax.core.Tracer)]

    @np.errstate(all="ignore")
    def compute(*own: Value) -> Value:
        """The value and each slope. They leave as the bits of doubles, which a thread of JAX's would round."""
        given = dict(zip(moving, (np.asarray(x).view(float)[..., 0] for x in own), strict=True))
        values = [given.get(at, argument) for at, argument in enumerate(arguments)]
        found = [function(*values)]
        for at, x in given.items():
            step = 1e-6 * np.where(x == 0, 1.0, np.abs(x))
            ahead, behind = (function(*values[:at], x + move, *values[at + 1 :]) for move in (step, -step))
            found.append(np.nan_to_num((ahead - behind) / (2 * step), posinf=0.0, neginf=0.0))
        return np.array([np.broadcast_to(part, shape.shape) for part in found], dtype=float)[..., None].view(np.uint32)

    def call(*own: Value) -> Value:
        bits = [jax.lax.bitcast_convert_type(jnp.asarray(x, jnp.float64), jnp.uint32) for x in own]
        result = jax.ShapeDtypeStruct((1 + len(own), *shape.shape, 2), jnp.uint32)
        return jax.lax.bitcast_convert_type(jax.pure_callback(compute, result, *bits), jnp.float64)

    @jax.custom_jvp
    def traced(*own: Value) -> Value:
        return call(*own)[0]

    @traced.defjvp
    def _(own: Any, tangents: Any) -> tuple[Value, Value]:
        value, *slopes = call(*own)
        return value, reduce(jnp.add, (slope * tangent for slope, tangent in zip(slopes, tangents, strict=True)))

    return traced(*(arguments[at] for at in moving)) if moving else function(*arguments)

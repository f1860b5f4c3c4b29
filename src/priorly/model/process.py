"""A Gaussian process, by its values at some knots: their joint law, and that of other values given them.

The knots are the distinct inputs or, if those are many, a grid from which each is interpolated. All the matrix algebra
is numeric and opaque, so an expression holds one atom for the whole prior.
"""

from __future__ import annotations

import math
import threading
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from operator import itemgetter
from typing import Any

import numpy as np

from priorly.algebra.expression import ZERO, Call, Expr, Number, add, call
from priorly.algebra.matrices import log_diagonal, numeric_root
from priorly.algebra.norms import Norm
from priorly.algebra.operations import Operation
from priorly.distributions.base import Distribution
from priorly.distributions.normal import Normal
from priorly.model.chain import STANDARD_NORMAL
from priorly.model.covariances import JITTER, Covariance
from priorly.model.graph import Unknown
from priorly.model.laws import Evaluator, Law, Rewriter, Variables
from priorly.model.linked import Linked
from priorly.numerics.arrays import Floats, Integers, Value
from priorly.numerics.elementwise import quiet
from priorly.numerics.logarithms import LOG_ROOT_TWO_PI
from priorly.numerics.stencils import ORDER, lagrange
from priorly.tables.neighbours import Attribute
from priorly.tables.symbols import ROW, Level, Plate, RowNumbers

_AT_ONCE = 500_000
"""Numbers in the matrices of some settings of the arguments."""


class Latest(threading.local):
    """The last result of each function, since several expressions hold it and are evaluated apart."""

    def __init__(self) -> None:
        self._found: dict[object, tuple[object, Value]] = {}

    def __reduce__(self) -> tuple[Any, ...]:
        return Latest, ()

    def of(self, name: object, function: Callable[..., Value], *arrays: Value) -> Value:
        key = [(np.shape(own), np.asarray(own).tobytes()) for own in arrays]
        if self._found.get(name, (None,))[0] != key:
            self._found[name] = key, function(*arrays)
        return self._found[name][1]


class Weight(Attribute):
    """That of one knot in each input. Its source is 1 for one of the knots, and 0 for the others."""

    __slots__ = ()

    def of(self, group: Level) -> Weight:
        return Weight(group, self.values, self.source)


class Knots(Plate):
    def __init__(
        self,
        name: str,
        points: Floats,
        inputs: Sequence[Expr],
        covariance: Covariance,
        arguments: Sequence[Expr],
        is_grid: bool,
    ) -> None:
        """`name` is that of the values, `points` are by knot and input, and `inputs` are functions of the columns."""
        super().__init__((ROW,), RowNumbers(np.arange(len(points)), len(points)))
        self.name, self.points, self.inputs, self.covariance = name, points, tuple(inputs), covariance
        self.arguments, self._latest = tuple(arguments), Latest()
        self.is_grid = is_grid
        size = len(points)
        self.values = [Unknown(name, Number(at)) for at in range(size)]
        root = Operation("GP", partial(self._root, np), jax=self._root, work=size**2)
        self.norm = Norm("GP", partial(self._norm, np), jax=self._norm, work=size**2, root=root, count=size)
        self.log_volume = Operation("GP", partial(self._log_volume, np), jax=self._log_volume, work=size**2)
        self._weights = Operation("GP", partial(self._latest.of, "weights", self._kriging), work=size**2)

    def _whitening(self, xp: Any, arguments: Sequence[Value]) -> Value:
        """With the axes of the arguments first."""

        def compute(*arguments: Value) -> Value:
            stacked = xp.stack(xp.broadcast_arrays(*arguments), axis=-1)
            flat = stacked.reshape(-1, len(arguments))
            found = self.covariance.whitening(flat, self.points, xp) / self.covariance.sd(flat, xp)[:, None, None]
            return found.reshape(*stacked.shape[:-1], *found.shape[1:])

        return (
            self._latest.of("whitening", compute, *(np.atleast_2d(own) for own in arguments))
            if xp is np
            else compute(*arguments)
        )

    def _root(self, xp: Any, *arguments: Value) -> Value:
        size = len(self.points)
        return self._whitening(xp, arguments).reshape(-1, size**2)[:, np.flatnonzero(np.tri(size))]

    def _log_volume(self, xp: Any, *arguments: Value) -> Value:
        found = log_diagonal(xp, self._whitening(xp, arguments))
        return found.reshape(np.broadcast_shapes(*map(np.shape, arguments)))

    def _norm(self, xp: Any, *given: Value) -> Value:
        size = len(self.points)
        values = xp.stack(xp.broadcast_arrays(*given[-size:]), axis=-1)
        return xp.sqrt(xp.square(self._whitening(xp, given[:-size]) @ values[..., None]).sum(axis=(-2, -1)))

    def _settings(self, given: Sequence[Value]) -> tuple[tuple[int, ...], Iterator[tuple[Integers, Floats, Floats]]]:
        """Their shape; and for a few settings of the arguments at a time: the places, arguments, and other numbers."""
        count, shape = len(self.arguments), np.broadcast_shapes(*map(np.shape, given))
        arguments = np.stack(np.broadcast_arrays(*given[:count]), axis=-1)
        others = np.stack([np.broadcast_to(own, shape).ravel() for own in given[count:]], axis=-1)
        which = np.arange(arguments.size // count).reshape(arguments.shape[:-1])
        places = np.argsort(np.broadcast_to(which, shape).ravel(), kind="stable").reshape(which.size, -1)
        step = max(_AT_ONCE // (len(self.points) * (len(self.points) + places.shape[1])), 1)
        blocks = (slice(start, start + step) for start in range(0, which.size, step))
        return shape, ((places[own], arguments.reshape(-1, count)[own], others[places[own]]) for own in blocks)

    def _loadings(self, arguments: Floats, points: Floats) -> tuple[Floats, Floats]:
        """By setting: W, and the correlation of each point with each whitened knot."""
        whitening = self.covariance.whitening(arguments, self.points)
        return whitening, self.covariance.correlations(arguments, points, self.points) @ whitening.mT

    @quiet
    def _kriging(self, *given: Value) -> Floats:
        """Of the arguments and then the inputs: along a first axis, each knot's weight and the sd that is left."""
        shape, settings = self._settings(given)
        found = np.empty((math.prod(shape), len(self.points) + 1))
        for places, arguments, points in settings:
            whitening, loadings = self._loadings(arguments, points)
            left = np.sqrt(np.maximum(1 - np.square(loadings).sum(axis=-1), JITTER**2))
            found[places, :-1], found[places, -1] = loadings @ whitening, left * self.covariance.sd(arguments)[:, None]
        return np.ascontiguousarray(found.T).reshape(-1, *shape)

    @quiet
    def residual_root(self, arguments: Floats, points: Floats) -> Floats:
        """By setting, the Cholesky factor of the covariance of the process at some points, given the knots."""
        loadings = self._loadings(arguments, points)[1]
        left = self.covariance.correlations(arguments, points, points) - loadings @ loadings.mT
        root = numeric_root(np, left + JITTER * np.eye(points.shape[-2]))
        return np.asarray(root * self.covariance.sd(arguments)[:, None, None])

    def _joint_root(self, count: int, *given: Value) -> Floats:
        """The same, from the arguments and then the inputs of each point, with the axes of the factor first."""
        shape, settings = self._settings(given)
        found = np.empty((math.prod(shape), count, count))
        for places, arguments, points in settings:
            each = np.repeat(arguments, places.shape[1], axis=0)
            found[places.ravel()] = self.residual_root(each, points.reshape(places.size, count, -1))
        return found.transpose(1, 2, 0).reshape(count, count, *shape)

    def mean_at(self, inputs: Sequence[Expr]) -> Expr:
        """Given the knots."""
        whole = Call(self._weights, (*self.arguments, *inputs))
        return add(*(entry(whole, at) * value for at, value in enumerate(self.values)))

    def sd_at(self, given: Sequence[Expr]) -> Expr:
        """Given the knots, from the arguments and then the inputs."""
        return entry(Call(self._weights, tuple(given)), -1, 0.0)

    def root_at(self, given: Sequence[Sequence[Expr]]) -> list[list[Expr]]:
        """The same for several points together, as the rows of a lower triangle."""
        count = len(self.arguments)
        compute = partial(self._latest.of, "root", partial(self._joint_root, len(given)))
        inputs = [*given[0][:count], *(expr for own in given for expr in own[count:])]
        whole = Call(Operation("GP", compute, work=len(self.points) ** 2), tuple(inputs))
        return [[entry(whole, (i, j)) for j in range(i + 1)] for i in range(len(given))]

    def at_draws(self, arguments: Floats, values: Floats, points: Floats, noise: Floats) -> Floats:
        """By draw and point, the process there, from draws of the arguments and of the knots. Each point is apart."""
        found = np.empty((len(values), len(points)))
        for block in np.array_split(np.arange(len(values)), 1 + found.size * len(self.points) // _AT_ONCE):
            *weights, sd = self._kriging(*arguments[block].T[:, :, None], *points.T)
            found[block] = np.einsum("kdp,dk->dp", weights, values[block]) + sd * noise[block]
        return found


def entry(whole: Expr, at: int | tuple[int, int], least: float = -math.inf) -> Expr:
    return call(Operation("entry", itemgetter(at), bounds=lambda _: (least, math.inf)), whole)


def grid_error(covariance: Covariance, arguments: Floats, spacing: float) -> Floats:
    """By setting, the sd of what interpolation misses, as a share of that of the process. It is largest midway."""
    nodes = np.append(np.arange(ORDER), (ORDER - 1) / 2)
    weights, points = np.append(lagrange(nodes[-1:])[0], -1), spacing * nodes[:, None]
    return np.asarray(np.sqrt(np.abs(covariance.correlations(arguments, points, points) @ weights @ weights)))


class Process(Linked):
    """The joint Normal of the knots, of whose log density each has an equal share."""

    name = "GP"

    def __init__(self, knots: Knots, arguments: Sequence[Expr], values: Sequence[Expr]) -> None:
        self.knots, self.arguments, self._values = knots, tuple(arguments), tuple(values)
        self.expressions = (*arguments, *values)

    def log_density(self, *x: Expr) -> Expr:
        squares = call("square", Call(self.knots.norm, self.expressions))
        return (Call(self.knots.log_volume, self.arguments) - squares / 2) / len(self._values) - LOG_ROOT_TWO_PI

    def map(self, rewrite: Rewriter) -> Law:
        return Process(self.knots, list(map(rewrite, self.arguments)), list(map(rewrite, self._values)))


class Residual(Law):
    """What the knots leave open of the process at a point. Those at different points are correlated."""

    name = "GP"

    def __init__(self, knots: Knots, given: Sequence[Expr]) -> None:
        """`given` are the arguments of the covariance, and then the inputs."""
        self.knots, self.expressions = knots, tuple(given)

    def log_density(self, *x: Expr) -> Expr:
        sd = self.knots.sd_at(self.expressions)
        return STANDARD_NORMAL.log_density(x[0] / sd) - call("log", sd)

    def map(self, rewrite: Rewriter) -> Law:
        return Residual(self.knots, list(map(rewrite, self.expressions)))

    def realise(self, value: Evaluator) -> Distribution:
        return Normal(value(ZERO), value(self.knots.sd_at(self.expressions)))

    def represent(self, parts: Sequence[int], chain: Variables) -> list[Expr]:
        return [self.knots.sd_at(self.expressions) * chain.variable(STANDARD_NORMAL)] * len(parts)

    def together(self, laws: Sequence[Law], chain: Variables) -> list[Expr]:
        if len(laws) == 1:
            return self.represent([0], chain)
        noise = [chain.variable(STANDARD_NORMAL) for _ in laws]
        return [add(*map(Expr.__mul__, row, noise)) for row in self.knots.root_at([law.expressions for law in laws])]

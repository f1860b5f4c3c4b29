"""A Gaussian process, by its values at some knots: their joint law, and that of other values given them.

The knots are the distinct inputs or, if those are many, a grid from which each is interpolated. All the matrix algebra
is numeric and opaque, so an expression holds one atom for the whole prior.
"""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from functools import cached_property, partial
from typing import Any

import numpy as np

from priorly.algebra.arrays import Latest, entry
from priorly.algebra.expression import Call, Expr, Number, call
from priorly.algebra.matrices import inner, log_diagonal, numeric_root
from priorly.algebra.norms import Norm
from priorly.algebra.operations import Operation
from priorly.distributions.base import Distribution
from priorly.distributions.normal import Normal
from priorly.errors import QuestionError
from priorly.model.chain import STANDARD_NORMAL
from priorly.model.covariances import JITTER, Covariance
from priorly.model.graph import Unknown
from priorly.model.laws import Evaluator, Law, Named, Rewriter, Variables
from priorly.model.linked import Linked
from priorly.numerics.arrays import Floats, Integers, Value
from priorly.numerics.elementwise import quiet
from priorly.numerics.logarithms import LOG_ROOT_TWO_PI
from priorly.numerics.stencils import ORDER, lagrange
from priorly.numerics.threads import sharing_the_cores
from priorly.tables.neighbours import Attribute, Neighbour
from priorly.tables.symbols import ROW, Level, Plate, RowNumbers

MAX_JOINT = 500
_PER_ENTRY = 4
"""Cells of work, to fill in a covariance matrix, factor it and invert the factor."""
_AT_ONCE = 500_000
"""Numbers in the matrices of some settings of the arguments."""


class Weight(Attribute):
    """That of one knot in each input. Its source is 1 for one of the knots, and 0 for the others."""

    __slots__ = ("knots",)

    def __init__(self, group: Level, values: Floats, source: Expr | None, knots: Knots) -> None:
        super().__init__(group, values, source)
        self.knots = knots

    def of(self, group: Level) -> Weight:
        return Weight(group, self.values, self.source, self.knots)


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
        work = _PER_ENTRY * size**2
        root = Operation("GP", partial(self._root, np), jax=self._root, work=work)
        self.norm = Norm("GP", partial(self._norm, np), jax=self._norm, work=work, root=root, count=size)
        self.log_volume = Operation("GP", partial(self._log_volume, np), jax=self._log_volume, work=work)

    def _whitening(self, xp: Any, arguments: Sequence[Value]) -> Value:
        """With the axes of the arguments first."""

        def compute(*arguments: Value) -> Value:
            stacked = xp.stack(xp.broadcast_arrays(*arguments), axis=-1)
            flat = stacked.reshape(-1, len(arguments))
            found = self.covariance.whitening(flat, self.points, xp) / self.covariance.sd(flat, xp)[:, None, None]
            return found.reshape(*stacked.shape[:-1], *found.shape[1:])

        return self._latest.of(compute, *(np.atleast_2d(own) for own in arguments)) if xp is np else compute(*arguments)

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

    def _residual_root(self, arguments: Floats, points: Floats, loadings: Floats) -> Floats:
        """By setting, the Cholesky factor of what the knots leave of the correlations at some points."""
        left = self.covariance.correlations(arguments, points, points) - loadings @ loadings.mT
        root: Floats = numeric_root(np, left + JITTER * np.eye(points.shape[-2]))
        if (failed := np.isnan(root[:, 0, 0]) & np.isfinite(left).all(axis=(1, 2))).any():
            # Where next to nothing is left, rounding can leave less.
            spectrum, axes = np.linalg.eigh(left[failed])
            root[failed] = np.linalg.qr((axes * np.sqrt(np.maximum(spectrum, 0))[:, None]).mT).R.mT
        return root

    @quiet
    def _joint_root(self, count: int, *given: Value) -> Floats:
        """The same for the covariance, with its own axes first, from the arguments and the inputs of each point."""
        shape, settings = self._settings(given)
        found = np.empty((math.prod(shape), count, count))
        for places, arguments, points in settings:
            each = np.repeat(arguments, places.shape[1], axis=0)
            points = points.reshape(places.size, count, -1)
            root = self._residual_root(each, points, self._loadings(each, points)[1])
            found[places.ravel()] = root * self.covariance.sd(each)[:, None, None]
        return found.transpose(1, 2, 0).reshape(count, count, *shape)

    def given_knots(self, given: Sequence[Sequence[Expr]]) -> tuple[list[Sequence[Expr]], list[list[Expr]]]:
        """For some points, each as the arguments and its inputs: the knots' weights, and a root of what is left."""
        size, count = len(self.points), len(self.arguments)
        wholes = [Call(self._weights(), tuple(own)) for own in given]
        weights: list[Sequence[Expr]] = [[entry(whole, at) for at in range(size)] for whole in wholes]
        if len(given) == 1:
            return weights, [[entry(wholes[0], -1, 0.0)]]
        compute = partial(Latest().of, partial(self._joint_root, len(given)))
        inputs = [*given[0][:count], *(expr for own in given for expr in own[count:])]
        whole = Call(Operation("GP", compute, work=size**2), tuple(inputs))
        return weights, [[entry(whole, (i, j)) for j in range(i + 1)] for i in range(len(given))]

    def _weights(self) -> Operation:
        return Operation("GP", partial(Latest().of, self._kriging), work=len(self.points) ** 2)

    @quiet
    @sharing_the_cores()
    def draw(self, arguments: Floats, values: Floats, points: Floats, noise: Floats, jointly: bool) -> Floats:
        """By draw and point, from draws of the arguments, of the knots and of standard Normals."""
        found, size = np.empty(noise.shape), len(self.points) + len(points)
        step = max(_AT_ONCE // (size * (size if jointly else len(self.points))), 1)
        for block in (slice(start, start + step) for start in range(0, len(values), step)):
            own = arguments if len(arguments) == 1 else arguments[block]
            whitening, loadings = self._loadings(own, points)
            left = np.maximum(1 - np.square(loadings).sum(axis=-1), 0)
            residuals = np.sqrt(left) * noise[block]
            # Where only jitter and rounding are left, their correlations count for nothing.
            if jointly and (is_open := (left > 100 * JITTER).any(axis=0)).any():
                if is_open.sum() > MAX_JOINT:
                    raise QuestionError(
                        f"Joint draws of a GP are limited to {MAX_JOINT} distinct new inputs. Round them."
                    )
                root = self._residual_root(own, points[is_open], loadings[:, is_open])
                residuals[:, is_open] = (root @ noise[block][:, is_open, None])[:, :, 0]
            means = (loadings @ (whitening @ values[block, :, None]))[:, :, 0]
            found[block] = means + self.covariance.sd(own)[:, None] * residuals
        return found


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

    @property
    def periods(self) -> list[Expr]:
        return [self.arguments[at] for term in self.knots.covariance.terms for kernel in term for at in kernel.periods]

    def log_density(self, *x: Expr) -> Expr:
        squares = call("square", Call(self.knots.norm, self.expressions))
        return (Call(self.knots.log_volume, self.arguments) - squares / 2) / len(self._values) - LOG_ROOT_TWO_PI

    def map(self, rewrite: Rewriter) -> Law:
        return Process(self.knots, list(map(rewrite, self.arguments)), list(map(rewrite, self._values)))


class Between(Law):
    """The process at a point, given its knots. The values at different points are correlated."""

    name = "GP"

    def __init__(self, knots: Knots, expressions: Sequence[Expr]) -> None:
        """They are the arguments of the covariance, the inputs, and the values at the knots."""
        self.knots, self.expressions = knots, tuple(expressions)
        count, size = len(knots.arguments), len(knots.points)
        self.arguments, self.inputs, self.values = expressions[:count], expressions[count:-size], expressions[-size:]

    @cached_property
    def _normal(self) -> Law:
        (weights,), ((sd,),) = self.knots.given_knots([[*self.arguments, *self.inputs]])
        return Named(Normal, inner(weights, self.values), sd)

    def log_density(self, *x: Expr) -> Expr:
        return self._normal.log_density(*x)

    def map(self, rewrite: Rewriter) -> Law:
        return Between(self.knots, list(map(rewrite, self.expressions)))

    def realise(self, value: Evaluator) -> Distribution:
        return self._normal.realise(value)

    def represent(self, parts: Sequence[int], chain: Variables) -> list[Expr]:
        return together([self], chain) * len(parts)


def together(laws: Sequence[Between], chain: Variables) -> list[Expr]:
    """A draw of one process at several points."""
    weights, root = laws[0].knots.given_knots([[*law.arguments, *law.inputs] for law in laws])
    noise = [chain.variable(STANDARD_NORMAL) for _ in laws]
    return [inner(own, law.values) + inner(row, noise) for law, own, row in zip(laws, weights, root, strict=True)]


def knots_of(datum: Expr | None) -> Knots | None:
    """If it is the index of a knot, or the weight of one."""
    if isinstance(datum, Weight):
        return datum.knots
    return datum.plate if isinstance(datum, Neighbour) and isinstance(datum.plate, Knots) else None

"""A system of ordinary differential equations, dy/dt = rates(t, y, arguments).

In an expression a state is an opaque function of a time and of the arguments, which are the unknowns and the data that
the equations name. Cells that agree in the arguments, as the rows of one subject do, share one solution. A
small linear system takes no steps: between its stops it is solved by the matrix exponential.
"""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from itertools import pairwise
from typing import Any

import numpy as np

from priorly.algebra.arrays import Latest
from priorly.algebra.calculus import derivative, is_stepwise
from priorly.algebra.expression import ONE, ZERO, Call, Expr, Number, Symbol, evaluate, substitute, walk
from priorly.algebra.intervals import EVERYTHING, Range
from priorly.algebra.operations import Operation
from priorly.algebra.programs import Program, hoisted
from priorly.algebra.ranges import range_of
from priorly.algebra.separation import affine_form
from priorly.errors import QuestionError
from priorly.numerics import ode
from priorly.numerics.arrays import Floats, Integers, Value
from priorly.numerics.elementwise import quiet
from priorly.numerics.lanes import REMEMBERED, lanes_of, some
from priorly.numerics.linear_ode import CLOSED_FORM, advanced

TIME = Symbol("running time")
FINE = 1e-10
"""The relative error of a step, unless a fit finds that a larger one will do."""
_AT_ONCE = 8_000
"""Lanes, which then stay in the processor's cache."""
_PER_STEP, _USUAL_STEPS = 100, 60
"""The operations for each state beyond those of the rates; and the steps of a solution."""
_LARGEST_LINEAR = 4
"""The order up to which an exponential for each row costs no more than steps for each group."""


class State(Symbol):
    __slots__ = ()


class System:
    """Its expressions hold `states`, `TIME` and `arguments`. The rates may jump or bend at the `stops`."""

    def __init__(
        self,
        states: Sequence[Symbol],
        rates: Sequence[Expr],
        initial: Sequence[Expr],
        start: Expr,
        stops: Sequence[Expr],
        arguments: Sequence[Symbol],
        is_grouped: bool = False,
    ) -> None:
        """It `is_grouped` if groups of rows have unknowns of their own, so that few times would share their steps."""
        self.states, self._rates, self._arguments = states, rates, arguments
        self._first, self._stops = [start, *initial], stops
        self._bodies, self._fixed = hoisted(rates, [TIME, *states])
        self._inputs = [TIME, *states, *self._fixed.values()]
        self._program, self._recent = Program(self._bodies, self._inputs), Latest(REMEMBERED)
        self.tolerance, self.limit = FINE, ode.MAX_STEPS
        self.most_steps = self.most_times = 0
        """Of the solutions since it was last reset."""
        self.has_failed = False
        self._positive: dict[tuple[Range, ...], list[Symbol]] = {}
        self._matrix = _linear(states, rates, _LARGEST_LINEAR if is_grouped else CLOSED_FORM)
        self.operations = list(map(self._operation, range(len(states))))

    def _operation(self, part: int) -> Operation:
        name, bounds = f"the differential equation of {self.states[part].name}", partial(self._bounds, part)
        if self._matrix:
            return Operation(name, Solved(self, part), jax=partial(self._exactly, part), bounds=bounds)
        cost = _USUAL_STEPS * (6 * len(self._program) + _PER_STEP * len(self.states))
        return Operation(name, Solved(self, part), jax=partial(self._traced, part), bounds=bounds, cost=cost)

    def reset(self, tolerance: float, limit: int = ode.MAX_STEPS) -> None:
        self.tolerance, self.limit, self._recent = tolerance, limit, Latest(REMEMBERED)
        self.most_steps = self.most_times = 0

    @cached_property
    def _partials(self) -> Program:
        slopes = [derivative(body, own) for body in self._bodies for own in [*self.states, TIME]]
        return Program(slopes, self._inputs)

    def _given(self, arguments: Sequence[Value], under_jax: bool = False) -> list[list[Value]]:
        """The start and the initial values; the stops; and the constants of the rates."""
        given: dict[Expr, Value] = dict(zip(self._arguments, arguments, strict=True))
        return [[evaluate(x, given, under_jax) for x in own] for own in (self._first, self._stops, self._fixed)]

    def _exactly(self, part: int, xp: Any, time: Value, *arguments: Value) -> Value:
        given: dict[Expr, Value] = dict(zip(self._arguments, arguments, strict=True))

        def values(expressions: Sequence[Expr]) -> list[Value]:
            return [evaluate(expr, given, under_jax=xp is not np) for expr in expressions]

        start, *y = values([*self._first, ONE][: 1 + len(self._matrix)])
        stops = xp.broadcast_arrays(*(xp.fmin(xp.fmax(own, start), time) for own in values(self._stops)))
        for begin, end in pairwise([start, *(xp.sort(xp.array(stops), axis=0) if stops else ()), time]):
            given[TIME] = (begin + end) / 2
            y = list(advanced(list(map(values, self._matrix)), y, end - begin, xp))
        shape = np.broadcast_shapes(*map(xp.shape, (time, *arguments)))
        return xp.where(xp.broadcast_to(time >= start, shape), y[part], np.nan)

    @quiet
    def at(self, part: int, time: Value, *arguments: Value) -> Value:
        shape = np.broadcast_shapes(np.shape(time), *map(np.shape, arguments))
        if 0 in shape:
            return np.zeros(shape)
        time = np.asarray(time, dtype=float)
        if isinstance(start := self._first[0], Number) and (time < start.value).any():
            raise QuestionError(f"{self.states[part].name} has no value before its first, at the time {start.value:g}.")
        if self._matrix:
            return self._exactly(part, np, time, *arguments)
        lanes, time = lanes_of(arguments), np.where(np.isnan(time), np.inf, time)
        distinct, slot = np.unique(time, return_inverse=True)
        if lanes.size * len(distinct) <= 2 * np.prod(shape):
            lane, slot, times = lanes.of_cell, slot.reshape(time.shape), distinct[None]
        else:
            lane, slot, times = _by_lane(lanes.of_cell, time, lanes.size)
        self.most_times = max(self.most_times, times.shape[1])
        table = self._recent.of(lambda own, *values: self._table(values, own, lanes.size), times, *lanes.values)
        found = table[part][lane, slot]
        return found.reshape(shape) if found.size == np.prod(shape) else np.broadcast_to(found, shape)

    def _table(self, values: Sequence[Floats], times: Floats, size: int) -> Floats:
        """By state, lane and time."""
        found, every = [], np.broadcast_to(times, (size, times.shape[1]))
        signs = [(-np.inf if (own < 0).any() else 0.0, np.inf if (own > 0).any() else 0.0) for own in values]
        for chosen in (slice(start, start + _AT_ONCE) for start in range(0, size, _AT_ONCE)):
            first, stops, constants = self._given(some(values, chosen))
            start, *initial = (np.broadcast_to(own, len(every[chosen])) for own in first)
            problem = ode.Problem(
                lambda t, y, own: self._program([t, *y, *own]),
                lambda t, y, own: self._partials([t, *y, *own]),
                list(map(np.atleast_1d, constants)),
                np.array([self._bounds(part, EVERYTHING, *signs)[0] for part in range(len(self.states))]),
            )
            solver = ode.Solver(problem, every[chosen], self.tolerance, self.limit)
            found.append(solver.solve(start, np.array(initial), stops))
            self.has_failed |= bool((np.isnan(found[-1][0]) & np.isfinite(every[chosen])).any())
            self.most_steps = max(self.most_steps, int(solver.steps.max()))
        return np.concatenate(found, axis=1)

    def _traced(self, part: int, jnp: Any, time: Value, *arguments: Value, lanes: Integers | None = None) -> Value:
        """Under JAX. Cells that agree in `lanes` have the same arguments."""
        import jax

        from priorly.numerics import traced_ode

        def one(times: Value, *own: Value) -> Value:
            (start, *initial), stops, constants = self._given(own, under_jax=True)

            def slope(t: Value, y: Value) -> Value:
                return jnp.array(self._program([t, *y, *constants], Operation.under_jax), dtype=float)

            return traced_ode.solve(slope, start, jnp.array(initial), times, stops, self.tolerance)[part]

        def every(time: Value, *own: Value) -> Value:
            shape = np.broadcast_shapes((1,), *map(jnp.shape, (time, *own)))
            is_shared = not any(jnp.shape(x)[-1:] > (1,) for x in own)
            lane = np.zeros(shape[-1], np.intp) if is_shared else np.arange(shape[-1]) if lanes is None else lanes
            _, slot, cells = _by_lane(lane, np.arange(len(lane), dtype=float), lane.max() + 1)
            cells = np.where(np.isfinite(cells), cells, cells[:, :1]).astype(np.intp)
            flat = [jnp.broadcast_to(x, shape)[..., cells[:, 0]].ravel() for x in own]
            found = jax.vmap(one)(jnp.broadcast_to(time, shape)[..., cells].reshape(-1, cells.shape[1]), *flat)
            return found.reshape(*shape[:-1], *cells.shape)[..., lane, slot]

        return traced_ode.forwards(every, time, *arguments)

    def _bounds(self, part: int, _: Range, *arguments: Range) -> Range:
        if arguments not in self._positive:
            self._positive[arguments] = self._staying_positive(arguments)
        return (0.0, np.inf) if self.states[part] in self._positive[arguments] else EVERYTHING

    def _staying_positive(self, arguments: Sequence[Range]) -> list[Symbol]:
        """States do if they start so, and none falls where it is 0 while the others are not negative."""
        known: dict[Expr, Range] = dict(zip(self._arguments, arguments, strict=True))
        known[TIME] = range_of(self._first[0], known.get)[0], np.inf
        kept = [own for own, x in zip(self.states, self._first[1:], strict=True) if range_of(x, known.get)[0] >= 0]
        at_zero = {own: substitute(rate, {own: ZERO}) for own, rate in zip(self.states, self._rates, strict=True)}
        for _ in self.states:
            ranges = known | dict.fromkeys(kept, (0.0, np.inf))
            kept = [own for own in kept if range_of(at_zero[own], ranges.get)[0] >= 0]
        return kept


def _linear(states: Sequence[Symbol], rates: Sequence[Expr], most: int) -> list[list[Expr]]:
    """The A of dy/dt = A y, if it changes only at stops and its order is at `most` this; or else no rows.

    An input is a multiple of one more state, which stays at 1.
    """
    forms = [form for rate in rates[:most] if (form := affine_form(rate, set(states), lambda _: None, by_branch=True))]
    matrix = [[slopes.get(state, ZERO) for state in states] for _, slopes in forms]
    if any(intercept != ZERO for intercept, _ in forms):
        matrix = [*([*row, form[0]] for row, form in zip(matrix, forms, strict=True)), [ZERO] * (len(states) + 1)]
    is_steady = all(is_stepwise(entry, TIME) for row in matrix for entry in row)
    return matrix if len(forms) == len(states) and len(matrix) <= most and is_steady else []


def _by_lane(index: Integers, time: Floats, size: int) -> tuple[Integers, Integers, Floats]:
    """The lane of each cell and its place among the times of that lane, and those times."""
    lane, time = np.broadcast_arrays(index, time)
    order, counts = np.lexsort((time.ravel(), lane.ravel())), np.bincount(lane.ravel(), minlength=size)
    slot, times = np.empty(lane.shape, dtype=np.intp), np.full((size, counts.max()), np.inf)
    slot.flat[order] = np.arange(lane.size) - np.repeat(np.cumsum(counts) - counts, counts)
    times[lane, slot] = time
    return lane, slot, times


@dataclass(frozen=True)
class Solved:
    """What computes one state of a system."""

    system: System
    part: int

    def __call__(self, *arguments: Value) -> Value:
        return self.system.at(self.part, *arguments)


def systems_in(expressions: Iterable[Expr]) -> list[System]:
    """Those that are solved in steps."""
    operations = (node.operation for expr in expressions for node in walk(expr) if isinstance(node, Call))
    return list(dict.fromkeys(own.compute.system for own in operations if own.cost and isinstance(own.compute, Solved)))

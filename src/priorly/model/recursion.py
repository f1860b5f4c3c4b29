"""Definitions that look back at themselves, as one scan over the steps of a timeline for all points at once.

In an expression a value is an opaque function of the position of its step and of the unknowns of its series. What does
not depend on the past is computed for all steps before the loop. A rule that is affine in the past is run in √n chunks
side by side, which are then joined by their transition matrices (Blelloch 1990, section 1.4).
"""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from priorly.algebra.arrays import Latest
from priorly.algebra.expression import Call, Expr, Symbol, add, evaluate, walk
from priorly.algebra.intervals import Range, hull
from priorly.algebra.operations import Operation
from priorly.algebra.programs import Program, hoisted
from priorly.algebra.ranges import range_of
from priorly.algebra.separation import affine_form
from priorly.numerics.arrays import Booleans, Floats, Value
from priorly.numerics.elementwise import quiet
from priorly.numerics.lanes import REMEMBERED, Lanes, lanes_of, some

_AT_ONCE = 4_000_000
"""Numbers in a table of values."""
_WORTH_A_CALL = 1_000
"""Numbers that NumPy computes in the time that it takes to be called."""
_SHORT = 32


class Past(Symbol):
    """One of the definitions, so many steps back."""

    __slots__ = ("lag", "part")

    def __init__(self, part: int, lag: int) -> None:
        super().__init__("past", part, lag)
        self.part, self.lag = part, lag


class Rule(NamedTuple):
    """One definition. It may use those before it at the same step."""

    name: str
    usual: Expr
    starts: Sequence[tuple[Booleans, Expr]]
    """The steps that have a statement of their own, by step and series, with its value."""


class Written(NamedTuple):
    """A definition in the unknowns and data of the model, from which it is carried on past the fitted steps."""

    statements: Sequence[tuple[Booleans, Expr]]
    """Each with the groups in which it holds. The first is the usual one."""
    is_defined: Booleans
    at: Callable[[Expr], Expr]
    """Its value at a position."""


class Recursion:
    """Its rules hold `Past` values, `arguments`, and `columns` of data by step and series."""

    def __init__(
        self, rules: Sequence[Rule], arguments: Sequence[Symbol], columns: Mapping[Expr, Floats], shape: tuple[int, int]
    ) -> None:
        self.rules, self._arguments, self._columns, (self._steps, self._series) = rules, arguments, columns, shape
        self._pasts = list(dict.fromkeys(s for rule in rules for s in rule.usual.symbols if isinstance(s, Past)))
        self._depth = max(past.lag for past in self._pasts)
        forms = list(filter(None, (affine_form(rule.usual, self._pasts, lambda _: None) for rule in rules)))
        self._is_affine = len(forms) == len(rules)
        self._intercepts = [form[0] for form in forms] * self._is_affine
        offsets = [Symbol("intercept", at) for at in range(len(self._intercepts))]
        affine = [add(own, *(b * x for x, b in form[1].items())) for own, form in zip(offsets, forms, strict=False)]
        bodies, self._fixed = hoisted(affine or [rule.usual for rule in rules], [*self._pasts, *offsets])
        self._programs = [Program([body], [*offsets, *self._fixed.values(), *self._pasts]) for body in bodies]
        own = np.any([groups for rule in rules for groups, _ in rule.starts] or [np.ones((1, 1), bool)], axis=(0, 2))
        self._head = int(np.flatnonzero(own)[-1]) + 1
        """The steps up to the last that has a statement of its own."""
        self._recent = Latest(REMEMBERED)
        self.written: list[Written] = []
        self._ranges: dict[tuple[Range, ...], list[Range]] = {}
        self.operations = [
            Operation(
                f"the recursion {rule.name}",
                Scanned(self, part),
                jax=partial(self._traced, part),
                bounds=partial(self._bounds, part),
            )
            for part, rule in enumerate(rules)
        ]

    @quiet
    def at(self, part: int, position: Value, *arguments: Value) -> Value:
        shape = np.broadcast_shapes(np.shape(position), *map(np.shape, arguments))
        if not math.prod(shape):
            return np.zeros(shape)
        inside = np.greater_equal(position, 0)
        series, moment = np.divmod(np.where(inside, position, 0).astype(np.intp), self._steps)
        lanes, steps = lanes_of([series, *arguments]), max(int(moment.max()) + 1, self._head)
        if lanes.size * steps * len(self.rules) > _AT_ONCE:
            found = self._in_turn(part, lanes, moment, steps)
        else:
            table = self._recent.of(lambda count, *values: self._table(values, count), steps, *lanes.values)[part]
            by_point = len(shape) == 2 and lanes.of_cell.shape == (shape[0], 1) and moment.shape[-1:] == (moment.size,)
            found = table[moment.ravel()].T if by_point else table[moment, lanes.of_cell]
        found = found if np.all(inside) else np.where(inside, found, np.nan)
        return found.reshape(shape) if found.size == math.prod(shape) else np.broadcast_to(found, shape)

    def _in_turn(self, part: int, lanes: Lanes, moment: Value, steps: int) -> Floats:
        """A few lanes at a time."""
        index, moment = np.broadcast_arrays(lanes.of_cell, moment)
        order, found = np.argsort(index, axis=None, kind="stable"), np.empty(index.shape)
        size = max(_AT_ONCE // (steps * len(self.rules)), 1)
        starts = np.arange(0, lanes.size, size)
        for start, cells in zip(starts, np.split(order, np.searchsorted(index.flat[order], starts[1:])), strict=True):
            table = self._table(some(lanes.values, slice(start, start + size)), steps)
            found.flat[cells] = table[part, moment.flat[cells], index.flat[cells] - start]
        return found

    def _prepared(self, series: Value, arguments: Sequence[Value], steps: int, xp: Any) -> tuple[list[Value], Value]:
        """By step and lane: the inputs of the programs; and for each rule, its starts and where they hold."""

        def value(expr: Expr, rows: int) -> Value:
            given = {own: self._columns[own][:rows, series] for own in expr.symbols if own in self._columns}
            given |= zip(self._arguments, arguments, strict=True)
            found = xp.asarray(evaluate(expr, given, under_jax=xp is not np))  # type: ignore[arg-type]
            return found.reshape((1,) * (series.ndim + 1 - found.ndim) + found.shape)

        starts = [[(own[: self._head, series], value(x, self._head)) for own, x in rule.starts] for rule in self.rules]
        return [value(expr, steps) for expr in [*self._intercepts, *self._fixed]], starts

    def _table(self, values: Sequence[Floats], steps: int) -> Floats:
        """By definition, step and lane."""
        inputs, starts = self._prepared(values[0].astype(np.intp), values[1:], steps, np)
        depth, count = self._depth, max(map(len, values))
        table, done = np.zeros((len(self.rules), depth + steps, count)), self._head
        self._run(table, inputs, range(done), starts)
        length, width = math.isqrt(steps - done), len(self.rules) * depth
        if self._is_affine and steps - done > max(_SHORT, 4 * depth**2) and count * (width + 1) < _WORTH_A_CALL / 2:
            done = self._in_chunks(table, inputs, done, length)
        self._run(table, inputs, range(done, steps))
        return table[:, depth:]

    def _run(self, table: Floats, inputs: Sequence[Floats], steps: range, starts: Value = None) -> None:
        """The table has room for the steps before the first."""
        depth, rows = self._depth, list(table)
        pasts = [(rows[past.part], depth - past.lag) for past in self._pasts]
        for step in steps:
            values = [own[step if len(own) > 1 else 0] for own in inputs] + [own[step + at] for own, at in pasts]
            for part, program in enumerate(self._programs):
                (found,) = program(values)
                for groups, start in starts[part] if starts else ():
                    found = np.where(groups[step], start[step if len(start) > 1 else 0], found)
                rows[part][depth + step] = found

    def _in_chunks(self, table: Floats, inputs: Sequence[Floats], first: int, length: int) -> int:
        """Fill in as many whole chunks as there are, and give the step after them."""
        depth, (parts, steps, count), offsets = self._depth, table.shape, len(self._intercepts)
        chunks, width = (steps - depth - first) // length, parts * depth
        last = first + chunks * length
        cut = [x[first:last].reshape(chunks, length, -1).swapaxes(0, 1) if len(x) > 1 else x[None] for x in inputs]
        # Each chunk from each unit state with no intercepts, and from zero with them.
        basis = np.zeros((parts, depth + length, width + 1, chunks, count))
        basis[:, :depth] = np.eye(width, width + 1).reshape(parts, depth, -1, 1, 1)
        forced = (np.arange(width + 1) == width)[:, None, None]
        self._run(basis, [*(np.where(forced, x[:, None], 0.0) for x in cut[:offsets]), *cut[offsets:]], range(length))
        ends = basis[:, length:].reshape(width, width + 1, chunks, count)
        state, true = table[:, first : first + depth].reshape(width, count), np.zeros_like(basis[:, :, 0])
        for chunk in range(chunks):
            true[:, :depth, chunk] = state.reshape(parts, depth, count)
            state = ends[:, width, chunk] + (ends[:, :width, chunk] * state).sum(axis=1)
        self._run(true, cut, range(length))
        table[:, depth + first : depth + last] = true[:, depth:].swapaxes(1, 2).reshape(parts, -1, count)
        return int(last)

    def _traced(self, part: int, jnp: Any, position: Value, *arguments: Value) -> Value:
        """Under JAX. The positions are known, and the arguments vary only by point and by series."""
        from jax import lax

        shape = np.broadcast_shapes((1, 1), np.shape(position), *map(jnp.shape, arguments))
        series, moment = np.divmod(np.nan_to_num(np.atleast_1d(position)).astype(np.intp), self._steps)
        by_cell = np.broadcast_to(series.reshape(-1, series.shape[-1]).max(axis=0), shape[-1])
        series, first, lane = np.unique(by_cell, return_index=True, return_inverse=True)
        own = [jnp.broadcast_to(x, shape[-2:])[:, first] for x in arguments]
        steps, depth, parts = max(int(moment.max()) + 1, self._head), self._depth, len(self.rules)
        inputs, starts = self._prepared(series[None], own, steps, jnp)

        def advance(past: Value, step: Value, starts: Value = None) -> tuple[Value, Value]:
            values, now = [x[step if len(x) > 1 else 0] for x in inputs], list(past[:, -1])
            for at, program in enumerate(self._programs):
                (found,) = program(
                    [*values, *(past[x.part, -x.lag] if x.lag else now[x.part] for x in self._pasts)],
                    Operation.under_jax,
                )
                for groups, start in starts[at] if starts else ():
                    found = jnp.where(jnp.asarray(groups)[step], start[step if len(start) > 1 else 0], found)
                now[at] = jnp.broadcast_to(found, past.shape[2:])
            return jnp.concatenate([past[:, 1:], jnp.stack(now)[:, None]], axis=1), now[part]

        # Where a rule is not used its slope is multiplied by zero, and so it starts from numbers that keep that finite.
        past = jnp.full((parts, depth, shape[-2], len(series)), 0.5)
        past, head = lax.scan(partial(advance, starts=starts), past, np.arange(self._head))
        table = jnp.concatenate([head, lax.scan(advance, past, np.arange(self._head, steps))[1]])
        return table[moment, np.arange(shape[-2])[:, None], lane]

    def _bounds(self, part: int, _: Range, *arguments: Range) -> Range:
        """By induction: ranges that hold the starts, and that a step does not leave. Until then an end is moved on."""
        if arguments not in self._ranges:
            known: dict[Expr, Range] = {own: (x.min(), x.max()) for own, x in self._columns.items()}
            known |= zip(self._arguments, arguments, strict=True)
            starts = [[range_of(x, known.get) for _, x in rule.starts] for rule in self.rules]
            ranges, before = [hull(*own) if own else (1.0, 1.0) for own in starts], None
            while ranges != before:
                known |= {past: ranges[past.part] for past in self._pasts}
                steps = (range_of(rule.usual, known.get) for rule in self.rules)
                ranges, before = list(map(_widened, ranges, steps)), ranges
            self._ranges[arguments] = ranges
        return self._ranges[arguments][part]


def _widened(old: Range, new: Range) -> Range:
    lower = old[0] if new[0] >= old[0] else max(end for end in (0.0, -1.0, -math.inf) if end <= new[0])
    return lower, old[1] if new[1] <= old[1] else min(end for end in (0.0, 1.0, math.inf) if end >= new[1])


@dataclass(frozen=True)
class Scanned:
    """What computes one definition of a recursion."""

    recursion: Recursion
    part: int

    def __call__(self, *arguments: Value) -> Value:
        return self.recursion.at(self.part, *arguments)

    @property
    def name(self) -> str:
        return self.recursion.rules[self.part].name

    @property
    def written(self) -> Written:
        return self.recursion.written[self.part]


def scanned(node: Expr) -> Scanned | None:
    return node.operation.compute if isinstance(node, Call) and isinstance(node.operation.compute, Scanned) else None


def written_in(expressions: Iterable[Expr]) -> list[Expr]:
    """The statements of the recursions within, and of any that those use."""
    found, seen = list(expressions), set[Recursion]()
    given = len(found)
    for own in filter(None, (scanned(node) for expr in found for node in walk(expr))):
        if own.recursion not in seen:
            seen.add(own.recursion)
            found += [expr for written in own.recursion.written for _, expr in written.statements]
    return found[given:]

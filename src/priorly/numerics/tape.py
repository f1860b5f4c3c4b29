"""Arithmetic on many numbers that is recorded once, and then run at many points.

Each number is a constant times a slot, and slot 0 holds 1. What follows from the constants alone is computed while
recording (partial evaluation), and equal operations share a slot. So groups of one size cost as much as one group.
"""

from __future__ import annotations

import operator
from collections.abc import Callable, Sequence
from typing import NamedTuple, Protocol

import numpy as np

from priorly.numerics.arrays import EPSILON, Booleans, Floats, Integers, Value
from priorly.numerics.elementwise import quiet

_CANCELLED = 8 * EPSILON
"""A sum this small beside its terms is their rounding."""


class Backend(Protocol):
    """NumPy, or JAX."""

    xp: Value

    def put(self, array: Value, where: slice, values: Value) -> Value: ...

    def triangle(self, rows: Value) -> Value: ...


class Numbers:
    """A vector of numbers on a tape. In a product, a constant 0 wins over anything."""

    __slots__ = ("constant", "slot", "tape")

    def __init__(self, tape: Tape, constant: Floats, slot: Integers) -> None:
        self.tape, self.constant, self.slot = tape, constant, slot

    def __len__(self) -> int:
        return len(self.slot)

    def __getitem__(self, chosen: Integers | Booleans | slice) -> Numbers:
        return Numbers(self.tape, self.constant[chosen], self.slot[chosen])

    def times(self, constants: Floats | float) -> Numbers:
        return Numbers(self.tape, self.constant * constants, self.slot)

    def placed(self, positions: Integers, size: int, others: float = 0.0) -> Numbers:
        """At these positions of a longer vector."""
        longer = self.tape.constants(np.full(size, others))
        longer.constant[positions], longer.slot[positions] = self.constant, self.slot
        return longer

    def __mul__(self, other: Numbers) -> Numbers:
        constant = self.constant * other.constant
        slot = np.where(constant == 0, 0, self.slot + other.slot)
        if (new := np.flatnonzero((slot > self.slot) & (slot > other.slot))).size:
            slot[new] = self.tape.record(operator.mul, self.slot[new], other.slot[new])
        return Numbers(self.tape, constant, slot)

    @quiet
    def __truediv__(self, other: Numbers) -> Numbers:
        varies = (self.slot != other.slot) & (self.constant != 0)
        slot = self.slot * varies
        if (new := np.flatnonzero(varies & (other.slot > 0))).size:
            slot[new] = self.tape.record(operator.truediv, self.slot[new], other.slot[new])
        return Numbers(self.tape, self.constant / other.constant, slot)

    def __add__(self, other: Numbers) -> Numbers:
        constant, slot = self.constant + other.constant, np.where(self.constant == 0, other.slot, self.slot)
        constant[np.abs(constant) < _CANCELLED * np.abs(self.constant)] = 0
        apart = (slot != other.slot) & (other.constant != 0)
        return self._with(operator.add, other, apart, Numbers(self.tape, constant, slot))

    def apply(self, function: Callable[[Value, Value], Value], other: Numbers) -> Numbers:
        """Any function of two arrays that is written with operators alone."""
        folded = self.tape.constants(function(self.constant, other.constant))
        return self._with(function, other, self.slot + other.slot > 0, folded)

    def _with(self, function: Callable[..., Value], other: Numbers, unknown: Booleans, found: Numbers) -> Numbers:
        if (new := np.flatnonzero(unknown)).size:
            x, y = self[new], other[new]
            found.constant[new], found.slot[new] = 1, self.tape.record(function, x.slot, y.slot, x.constant, y.constant)
        return found

    def at(self, slots: Value) -> Value:
        """By number and point."""
        return self.constant[:, None] * slots.take(self.slot, axis=0)


def joined(parts: Sequence[Numbers]) -> Numbers:
    return Numbers(parts[0].tape, np.concatenate([p.constant for p in parts]), np.concatenate([p.slot for p in parts]))


def distinct(keys: Sequence[Value]) -> tuple[Integers, Integers]:
    """The position of one of each combination of the keys, in their order, and the combination at each position."""
    order = np.lexsort(keys[::-1])
    new = np.zeros(len(order), dtype=bool)
    new[:1] = True
    for key in keys:
        ordered = key[order]
        new[1:] |= ordered[1:] != ordered[:-1]
    which = np.empty_like(order)
    which[order] = new.cumsum() - 1
    return order[new], which


class Instruction(NamedTuple):
    function: Callable[[Value, Value], Value]
    operands: list[Integers]
    """Their slots."""
    constants: list[Floats]
    """What the operands are multiplied by, if anything."""
    result: slice


class Tape:
    def __init__(self) -> None:
        self.size = 1
        self._inputs: list[slice] = []
        self._instructions: list[Instruction] = []

    def constants(self, values: Floats) -> Numbers:
        return Numbers(self, values, np.zeros(len(values), dtype=np.intp))

    def input(self, count: int) -> Numbers:
        self._inputs.append(own := self._reserve(count))
        return Numbers(self, np.ones(count), np.arange(own.start, own.stop))

    def _reserve(self, count: int) -> slice:
        self.size += count
        return slice(self.size - count, self.size)

    def record(self, function: Callable[..., Value], x: Integers, y: Integers, *constants: Floats) -> Integers:
        first, which = distinct([x * self.size + y, *constants])
        result = self._reserve(len(first))
        self._instructions.append(
            Instruction(function, [x[first], y[first]], [c[first, None] for c in constants], result)
        )
        return np.asarray(result.start + which)

    def program(self, wanted: Sequence[Numbers]) -> list[Instruction]:
        """The instructions that these numbers need."""
        live, needed = np.zeros(self.size, dtype=bool), []
        for numbers in wanted:
            live[numbers.slot] = True
        for instruction in reversed(self._instructions):
            if live[instruction.result].any():
                needed.append(instruction)
                for slots in instruction.operands:
                    live[slots] = True
        return needed[::-1]

    @quiet
    def run(self, program: Sequence[Instruction], inputs: Sequence[Value], on: Backend) -> Value:
        """The slots by point, from each input by number and point."""
        slots = on.put(on.xp.empty((self.size, max((own.shape[1] for own in inputs), default=1))), slice(0, 1), 1.0)
        for where, values in zip(self._inputs, inputs, strict=True):
            slots = on.put(slots, where, values)
        for function, (x, y), constants, result in program:
            a, b = slots.take(x, axis=0), slots.take(y, axis=0)
            slots = on.put(slots, result, function(a * constants[0], b * constants[1]) if constants else function(a, b))
        return slots

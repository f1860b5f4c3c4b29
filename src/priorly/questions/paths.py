"""The steps that a forecast passes through, each with its law given earlier ones.

A step names its parents and does not hold them, so a path of any length is flat. It enters a question's chain in the
most exact way that is cheap: a few steps as variables, linear Normal ones by their joint law, and the rest as one
variable, which is simulated forwards at all draws at once.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping, Sequence
from functools import cached_property, partial
from operator import itemgetter

import numpy as np

from priorly.algebra.expression import Expr, Number, Symbol, call
from priorly.algebra.operations import Operation
from priorly.algebra.ranges import Range, range_of
from priorly.elimination.step import interior
from priorly.errors import ImproperError, QuestionError
from priorly.model.chain import Chain, Simulated
from priorly.model.graph import unknowns_in
from priorly.model.laws import Evaluator, Law, Rewriter
from priorly.numerics.arrays import Floats, Value
from priorly.questions.new_draws import processes_in

MAX_STEPS = 50_000
"""Of all series together."""
FEW_STEPS = 4
"""So many are variables of their own, on which algebra and integrals may be tried."""


class Path:
    """The steps of one question, or of one table of new rows. Each is worked out when it is first needed."""

    def __init__(self) -> None:
        self._numbers: dict[Hashable, int] = {}
        self._rules: list[tuple[Callable[[], Law], int]] = []
        self._laws: dict[int, Law] = {}
        self._complete: set[int] = set()

    def step(self, name: str, key: Hashable, rule: Callable[[], Law], width: int = 1) -> list[PathStep]:
        """Its parts. `rule` gives its law, in unknowns and other steps; that of a recursion is a `PointMass`."""
        if (number := self._numbers.setdefault((name, key), len(self._rules))) == len(self._rules):
            if number == MAX_STEPS:
                raise QuestionError(f"A forecast may pass through at most {MAX_STEPS:,} steps. Ask for a nearer time.")
            self._rules.append((rule, width))
        return [PathStep(name, self, number, part) for part in range(width)]

    def law(self, number: int) -> Law:
        if number not in self._laws:
            self._laws[number] = self._rules[number][0]()
        return self._laws[number]

    def width(self, number: int) -> int:
        return self._rules[number][1]

    def complete(self, expressions: Iterable[Expr]) -> None:
        """Work out all that they rest on, so that whatever is lacking is refused now."""
        pending, seen = steps_in(expressions), set[int]()
        while pending:
            if (step := pending.pop()).number not in self._complete and step.number not in seen:
                seen.add(step.number)
                pending += steps_in(step.law.expressions)
        self._complete |= seen


class PathStep(Symbol):
    """One part of a step."""

    __slots__ = ("number", "part", "path")

    def __init__(self, name: str, path: Path, number: int, part: int) -> None:
        super().__init__(name, number, part)
        self.path, self.number, self.part = path, number, part

    @property
    def law(self) -> Law:
        return self.path.law(self.number)

    @property
    def parts(self) -> list[PathStep]:
        width = self.path.width(self.number)
        return [self] if width == 1 else [PathStep(self.name, self.path, self.number, k) for k in range(width)]


def steps_in(expressions: Iterable[Expr]) -> list[PathStep]:
    return list(dict.fromkeys(s for expr in expressions for s in expr.symbols if isinstance(s, PathStep)))


def ancestry(expressions: Iterable[Expr]) -> list[PathStep]:
    """A part of each step that the expressions rest on, each after its parents."""
    found: dict[int, PathStep] = {}
    pending = [(step, False) for step in reversed(steps_in(expressions))]
    while pending:
        step, is_ready = pending.pop()
        if is_ready:
            found[step.number] = step
        elif step.number not in found:
            pending += [(step, True), *((parent, False) for parent in steps_in(step.law.expressions))]
    return list(found.values())


def _represented(step: PathStep, law: Law, chain: Chain) -> dict[Expr, Expr]:
    if not law.proper:
        raise ImproperError(f"The prior {law.name} of {step.name} is improper, so a new {step.name} cannot be drawn.")
    return dict(zip(step.parts, law.represent(range(len(step.parts)), chain), strict=True))


def as_variables(expr: Expr, steps: Sequence[PathStep], rewrite: Callable[[Law], Law], chain: Chain) -> Expr:
    """With variables of the chain for these steps, which are in order."""
    for step in reversed(steps):
        (expr,) = chain.substitute([expr], _represented(step, rewrite(step.law), chain))
    return expr


def as_one_variable(expr: Expr, rewrite: Rewriter, chain: Chain) -> Expr:
    wanted = steps_in(chain.inputs([expr]))
    walk = Walk(wanted)
    whole = chain.variable(_Walked(walk, tuple(map(rewrite, walk.unknowns))))
    entries: dict[Expr, Expr] = {
        step: call(Operation("entry", itemgetter((..., at)), bounds=partial(_ends, step)), whole)
        for at, step in enumerate(wanted)
    }
    return chain.substitute([expr], entries)[0]


def _ends(step: PathStep, *_: Range) -> Range:
    if len(step.parts) > 1:
        return -math.inf, math.inf
    lower, upper = (range_of(end, lambda _: None) for end in step.law.bounds())
    return lower[0], upper[1]


def last_steps(expr: Expr, rewrite: Callable[[Law], Law], chain: Chain) -> Expr:
    """With only the nearest steps, and plain numbers for those before. Its tails are no heavier than the whole's."""
    nearest = {step.number: step for step in steps_in(chain.inputs([expr]))[-FEW_STEPS:]}
    for _ in range(FEW_STEPS):
        parents = steps_in(own for step in nearest.values() for own in step.law.expressions)
        nearest |= {step.number: step for step in parents[: 2 * FEW_STEPS - len(nearest)]}
    expr = as_variables(expr, [s for s in ancestry(nearest.values()) if s.number in nearest], rewrite, chain)
    usual = {step: interior(_ends(step)) for step in steps_in(chain.inputs([expr]))}
    numbers: dict[Expr, Expr] = {s: Number(math.ceil(x) if s.law.discrete else x) for s, x in usual.items()}
    return chain.substitute([expr], numbers)[0]


class Walk:
    """One forward simulation. It holds the draws of a step only until their last use."""

    def __init__(self, wanted: Sequence[PathStep]) -> None:
        self.wanted, self.steps = wanted, ancestry(wanted)
        expressions = [expr for step in self.steps for expr in step.law.expressions]
        self.unknowns: list[Expr] = [*unknowns_in(expressions), *processes_in(expressions)]

    @cached_property
    def _program(self) -> list[tuple[Chain, dict[Expr, Expr], list[Symbol], list[Expr]]]:
        """For each step: its variables, its parts in terms of them, what it needs, and what is then done with."""
        program, needed = [], set[Expr]()
        for step in reversed(self.steps):
            parts = _represented(step, step.law, chain := Chain())
            inputs = list(dict.fromkeys(symbol for expr in step.law.expressions for symbol in expr.symbols))
            program.append((chain, parts, inputs, [own for own in [*inputs, *parts] if own not in needed]))
            needed.update(inputs)
        return program[::-1]

    def draws(
        self, known: Mapping[Expr, Value], shape: tuple[int, ...], rng: np.random.Generator
    ) -> Iterator[tuple[Expr, Floats]]:
        """Of every step in turn, given the unknowns."""
        values = dict(known)
        for chain, parts, inputs, done in self._program:
            drawn = chain.given({own: values[own] for own in inputs}).draw(list(parts.values()), shape, rng)
            values |= zip(parts, drawn, strict=True)
            yield from zip(parts, drawn, strict=True)
            for own in done:
                del values[own]


class _Walked(Simulated):
    """Its expressions stand for the unknowns of a walk, and a draw has the wanted steps along its last axis."""

    name = "a path"

    def __init__(self, walk: Walk, expressions: tuple[Expr, ...]) -> None:
        self._walk, self.expressions, self.steps = walk, expressions, len(walk.steps)

    def log_density(self, *x: Expr) -> Expr:
        raise QuestionError("A simulated path has no formula for its density.")

    def map(self, rewrite: Rewriter) -> Law:
        return _Walked(self._walk, tuple(map(rewrite, self.expressions)))

    def simulate(self, value: Evaluator, shape: tuple[int, ...], rng: np.random.Generator) -> Floats:
        known: dict[Expr, Value] = dict(zip(self._walk.unknowns, map(value, self.expressions), strict=True))
        found: dict[Expr, Floats] = dict.fromkeys(self._walk.wanted, np.empty(0))
        found |= ((step, own) for step, own in self._walk.draws(known, shape, rng) if step in found)
        return np.stack(list(found.values()), axis=-1)

"""A few random variables, each with its law given the earlier ones: what a question is reduced to."""

from __future__ import annotations

from abc import abstractmethod
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import partial

import numpy as np

from priorly.algebra.expression import ONE, ZERO, Expr, Replacements, Symbol, evaluate, substitute
from priorly.algebra.ranges import Range, range_of
from priorly.distributions.base import Distribution
from priorly.distributions.normal import Normal
from priorly.model.laws import Evaluator, Law, Named, Rewriter
from priorly.numerics.arrays import Floats, Value

STANDARD_NORMAL = Named(Normal, ZERO, ONE)


class Fixed(Law):
    """A distribution that depends on no variable. Its batch is that of the chain's constants."""

    name = "a posterior"
    expressions = ()

    def __init__(self, distribution: Distribution) -> None:
        self.distribution, self.discrete = distribution, distribution.discrete

    def log_density(self, *x: Expr) -> Expr:
        return self.method("log_density", x[0])

    def map(self, rewrite: Rewriter) -> Law:
        return self

    def realise(self, value: Evaluator) -> Distribution:
        return self.distribution


class Simulated(Law):
    """One that can only be drawn from, in so many `steps`. No algebra or integral may be tried on it."""

    steps: int

    @abstractmethod
    def simulate(self, value: Evaluator, shape: tuple[int, ...], rng: np.random.Generator) -> Floats: ...


class Chain:
    """Constants and variables. Every array broadcasts to (points, groups), so one chain serves them all."""

    def __init__(self) -> None:
        self.constants: dict[Expr, Floats] = {}
        self.variables: dict[Symbol, Law] = {}
        self._count = 0

    def _symbol(self) -> Symbol:
        self._count += 1
        return Symbol(f"#{self._count:06}")

    def constant(self, values: Value) -> Symbol:
        symbol = self._symbol()
        self.constants[symbol] = np.asarray(values, dtype=float)
        return symbol

    def variable(self, law: Law | Distribution) -> Symbol:
        symbol = self._symbol()
        self.variables[symbol] = law if isinstance(law, Law) else Fixed(law)
        return symbol

    def copy(self) -> Chain:
        other = Chain()
        other.constants, other.variables, other._count = dict(self.constants), dict(self.variables), self._count
        return other

    def given(self, constants: Mapping[Expr, Floats]) -> Chain:
        """With values for symbols from outside."""
        other = self.copy()
        other.constants |= constants
        return other

    def is_constant(self, expr: Expr) -> bool:
        return expr.symbols.keys() <= self.constants.keys()

    def ranges(self, expr: Expr) -> Range | None:
        """The range of a constant or a variable, over all points and groups."""
        if expr in self.constants:
            return float(self.constants[expr].min()), float(self.constants[expr].max())
        if not isinstance(expr, Symbol) or expr not in self.variables:
            return None
        law = self.variables[expr]
        if isinstance(law, Fixed):
            return float(law.distribution.lower.min()), float(law.distribution.upper.max())
        lower, upper = law.bounds()
        return range_of(lower, self.ranges)[0], range_of(upper, self.ranges)[1]

    def inputs(self, expressions: Sequence[Expr]) -> list[Expr]:
        """The expressions, and those in the laws of the variables that they depend on."""
        laws = [self.variables[symbol] for symbol in self.ancestry(expressions)]
        return list(dict.fromkeys([*expressions, *(expr for law in laws for expr in law.expressions)]))

    def rewrite(self, expressions: Sequence[Expr], rewriter: Callable[[Sequence[Expr]], Sequence[Expr]]) -> list[Expr]:
        """Rewrite all the inputs of the expressions at once, and return the new expressions."""
        symbols, before = self.ancestry(expressions), self.inputs(expressions)
        after = dict(zip(before, rewriter(before), strict=True))
        for symbol in symbols:
            self.variables[symbol] = self.variables[symbol].map(after.__getitem__)
        return [after[expr] for expr in expressions]

    def substitute(self, expressions: Sequence[Expr], replacements: Replacements) -> list[Expr]:
        return self.rewrite(expressions, lambda inputs: [substitute(expr, replacements) for expr in inputs])

    def ancestry(self, expressions: Iterable[Expr]) -> list[Symbol]:
        """The variables that the expressions depend on, each after its parents."""
        found: dict[Symbol, None] = {}
        pending = [(symbol, False) for expr in expressions for symbol in expr.symbols][::-1]
        while pending:
            symbol, ready = pending.pop()
            if ready:
                found[symbol] = None
            elif symbol in self.variables and symbol not in found:
                parents = [parent for expr in self.variables[symbol].expressions for parent in expr.symbols]
                pending += [(symbol, True), *((parent, False) for parent in parents[::-1])]
        return list(found)

    def draw(self, expressions: Sequence[Expr], shape: tuple[int, ...], rng: np.random.Generator) -> list[Floats]:
        """One joint draw of the expressions for each entry of `shape`, to which the constants must broadcast."""
        values = dict(self.constants)
        for symbol in self.ancestry(expressions):
            law, value = self.variables[symbol], partial(evaluate, values=values)
            if isinstance(law, Simulated):
                values[symbol] = law.simulate(value, shape, rng)
            else:
                values[symbol] = law.realise(value).map(lambda array: np.broadcast_to(array, shape)).draw(rng)
        return [np.broadcast_to(evaluate(expr, values), shape) for expr in expressions]

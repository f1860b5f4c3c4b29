"""Proofs that an expression has one value, whatever its unknowns are.

The expression is brought to a polynomial in atoms, by cases if need be. Every step is an identity, so a proof can be
missed, but not invented.
"""

from __future__ import annotations

from collections.abc import Callable, Hashable, Sequence
from typing import NamedTuple

from priorly.algebra.expression import ONE, ZERO, Call, Expr, Number, Symbol, add, call, head, product, substitute, walk
from priorly.algebra.operations import TESTS
from priorly.algebra.separation import CONSTANT, canonical, separate, taking_branch

_HIGHEST_POWER = 64
_MOST_WORK, _DEEPEST = 200_000, 50
"""Terms in all the cases together, and cases within cases."""


class Equation(NamedTuple):
    """Where `when` holds, `value` must equal `wanted`. None of them holds an unknown."""

    value: Expr
    wanted: Expr
    when: Expr = ONE


class Prover:
    """`values` lists those of an unknown that has few. A coefficient within `tolerance` of 0 counts as 0."""

    def __init__(
        self, is_unknown: Callable[[Symbol], bool], values: Callable[[Symbol], Sequence[int]], tolerance: float
    ) -> None:
        self._is_unknown, self._values, self._tolerance, self._work = is_unknown, values, tolerance, 0

    def equals_one(self, expr: Expr, depth: int = 0) -> list[Equation] | None:
        """Equations in the data and in numbers under which the expression is 1. None if there is no such proof."""
        self._work += expr.size * bool(depth)
        if self._work > _MOST_WORK or depth > _DEEPEST:
            return None
        found = self._coefficients(expr)
        if found is not None and len(found) == 1:
            return found
        for node in reversed(list(walk(expr))):
            if head(node) == "where" and self._unknowns(node):
                return self._by_cases(expr, node.args[0], depth)
            if head(node) in TESTS and self._unknowns(node):
                return self._by_cases(expr, node, depth)
        if found is not None:
            return found
        numerator, denominator = _Fractions(self._unknowns).of(expr)
        return self._coefficients(numerator - denominator + 1)

    def _unknowns(self, expr: Expr) -> list[Symbol]:
        return list(filter(self._is_unknown, expr.symbols))

    def _coefficients(self, polynomial: Expr) -> list[Equation] | None:
        terms = separate(polynomial, set(self._unknowns(polynomial)), lambda _: None)
        constant = terms.pop(CONSTANT, ZERO)
        if any(isinstance(rest, Number) and not abs(rest.value) <= self._tolerance for rest in terms.values()):
            return None
        return [Equation(constant, ONE), *(Equation(rest, ZERO) for rest in terms.values() if rest.symbols)]

    def _by_cases(self, expr: Expr, condition: Expr, depth: int) -> list[Equation] | None:
        """One for each value of an unknown in the condition; or else one where it holds, and one where it does not."""
        unknowns = self._unknowns(condition)
        if few := next((unknown for unknown in unknowns if self._values(unknown)), None):
            cases = ((substitute(expr, {few: Number(value)}), ONE) for value in self._values(few))
        else:
            cases = (
                (_assuming(expr, condition, truth), ONE if unknowns else call("!=" if truth else "==", condition, 0))
                for truth in (True, False)
            )
        equations: list[Equation] = []
        for case, when in cases:
            if (found := self.equals_one(case, depth + 1)) is None:
                return None
            equations += [own._replace(when=own.when * when) for own in found if own.value != own.wanted]
        return list(dict.fromkeys(equations))


def _assuming(expr: Expr, condition: Expr, truth: bool) -> Expr:
    case = taking_branch(expr, condition, truth)
    return substitute(case, {condition: Number(truth)}) if head(condition) in TESTS else case


class _Fractions:
    """Writes expressions as one numerator over one denominator, with their whole powers multiplied out."""

    def __init__(self, unknowns: Callable[[Expr], Sequence[Symbol]]) -> None:
        self._unknowns = unknowns
        self._done: dict[Expr, tuple[Expr, Expr]] = {}
        self._atoms: dict[Hashable, Expr] = {}

    def of(self, expr: Expr) -> tuple[Expr, Expr]:
        if expr not in self._done:
            self._done[expr] = self._split(expr) if expr.args and self._unknowns(expr) else (expr, ONE)
        return self._done[expr]

    def _split(self, expr: Expr) -> tuple[Expr, Expr]:
        first, last = expr.args[0], expr.args[-1]
        match head(expr):
            case "+":
                over: dict[Expr, list[Expr]] = {}
                for numerator, denominator in map(self.of, expr.args):
                    over.setdefault(denominator, []).append(numerator)
                above, below = ZERO, ONE
                for denominator, numerators in over.items():
                    above, below = above * denominator + add(*numerators) * below, below * denominator
                return above, below
            case "neg":
                above, below = self.of(first)
                return -above, below
            case "*" | "/":
                (a, b), (c, d) = self.of(first), self.of(last)
                return (a * c, b * d) if head(expr) == "*" else (a * d, b * c)
            case "^" if isinstance(last, Number) and last.value.is_integer() and abs(last.value) <= _HIGHEST_POWER:
                above, below = (product(*[part] * int(abs(last.value))) for part in self.of(first))
                return (above, below) if last.value > 0 else (below, above)
            case name if isinstance(expr, Call) and expr.operation.reflection:
                if (mirror := self._atoms.get((name, canonical(-first)))) not in (None, expr):
                    return self.of(expr.operation.reflection(mirror or expr))
                return self._atoms.setdefault((name, canonical(first)), expr), ONE
        return expr, ONE

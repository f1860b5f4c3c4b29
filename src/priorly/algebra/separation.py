"""Write an expression as a sum of coefficients times monomials in chosen symbols.

Every rule is an identity. What no rule takes apart stays whole, as an atom, so the analysis can miss a structure
but cannot invent one.
"""

import math
from collections.abc import Callable, Container, Hashable, Iterable
from fractions import Fraction
from typing import TypeAlias

from priorly.algebra.expression import ONE, ZERO, Call, Expr, Number, Symbol, add, call, head, product, substitute, walk
from priorly.algebra.ranges import Ranges, range_of

Monomial: TypeAlias = frozenset[tuple[Expr, Fraction]]
"""A product of powers of atoms."""
Terms: TypeAlias = dict[Monomial, Expr]

CONSTANT: Monomial = frozenset()
MAX_PRODUCT_TERMS = 4000
MAX_CASES = 200


def monomial_of(atom: Expr, power: int | Fraction = 1) -> Monomial:
    return frozenset([(atom, Fraction(power))])


def as_expression(monomial: Monomial) -> Expr:
    ordered = sorted(monomial, key=lambda factor: (factor[0].size, [s.name for s in factor[0].symbols], factor[1]))
    return product(*(atom**power for atom, power in ordered))


def assemble(terms: Terms) -> Expr:
    return add(*(call("weigh", coefficient, as_expression(monomial)) for monomial, coefficient in terms.items()))


def separate(
    expr: Expr, chosen: Container[Symbol], ranges: Ranges, whole: Callable[[Expr], bool] = lambda _: False
) -> Terms:
    """The terms of `expr`: coefficients hold no `chosen` symbol, and every atom holds one.

    Subexpressions for which `whole` is true are left as atoms, and so is `square(...)`, which marks a residual that
    would lose its digits if multiplied out.
    """
    return _Separation(chosen, ranges, whole).terms(expr)


def affine_form(
    expr: Expr, chosen: Container[Symbol], ranges: Ranges, by_branch: bool = False
) -> tuple[Expr, dict[Symbol, Expr]] | None:
    """The intercept and the slopes of `expr` in the chosen symbols, if it is affine in them.

    `by_branch` takes each `where` apart from the outside in, which has no limit on the number of cases.
    """
    terms = (_Branches if by_branch else _Separation)(chosen, ranges, lambda _: False).terms(expr)
    intercept, slopes = terms.pop(CONSTANT, ZERO), {}
    for monomial, coefficient in terms.items():
        (atom, power), *others = monomial
        if others or power != 1 or not isinstance(atom, Symbol):
            return None
        slopes[atom] = coefficient
    return intercept, slopes


def power_form(expr: Expr, symbol: Symbol, ranges: Ranges) -> tuple[Expr, Fraction] | None:
    """The factor c and the power k for which `expr` is c * symbol^k, if there are any."""
    terms = separate(expr, {symbol}, ranges)
    if len(terms) != 1:
        return None
    ((monomial, coefficient),) = terms.items()
    powers = dict(monomial)
    return (coefficient, powers.get(symbol, Fraction(0))) if set(powers) <= {symbol} else None


def cancelled(expr: Expr) -> Expr:
    """Without the factors that its numerator and denominator share, which must not be 0."""
    powers: dict[Expr, int] = {}

    def gather(node: Expr, power: int) -> None:
        if head(node) in ("*", "/"):
            gather(node.args[0], power)
            gather(node.args[1], power if head(node) == "*" else -power)
            return
        if head(node) == "+" and power < 0:
            terms = separate(node, node.symbols, lambda _: None, lambda own: head(own) not in ("+", "neg", "*"))
            if len(terms) == 1 and head(only := product(*terms.values(), *map(as_expression, terms))) != "+":
                gather(only, power)
                return
        powers[node] = powers.get(node, 0) + power

    gather(expr, 1)
    above, below = (product(*(own ** (sign * k) for own, k in powers.items() if sign * k > 0)) for sign in (1, -1))
    return above / below


def _sum(*parts: Terms) -> Terms:
    gathered: dict[Monomial, list[Expr]] = {}
    for part in parts:
        for monomial, coefficient in part.items():
            gathered.setdefault(monomial, []).append(coefficient)
    totals = {monomial: add(*coefficients) for monomial, coefficients in gathered.items()}
    return {monomial: total for monomial, total in totals.items() if total != ZERO}


def _times(a: Monomial, b: Monomial) -> Monomial:
    powers = dict(a)
    for atom, power in b:
        powers[atom] = powers.get(atom, Fraction(0)) + power
    return frozenset(item for item in powers.items() if item[1])


def _multiply(a: Terms, b: Terms, operation: str = "*") -> Terms:
    return _sum(*({_times(m, n): call(operation, c, d)} for m, c in a.items() for n, d in b.items()))


class _Separation:
    def __init__(self, chosen: Container[Symbol], ranges: Ranges, whole: Callable[[Expr], bool]) -> None:
        self.chosen, self.ranges, self.whole = chosen, ranges, whole
        self.done: dict[Expr, Terms] = {}
        self.conditions: dict[Expr, Expr | None] = {}
        self.cases = 0

    def involved(self, expr: Expr) -> bool:
        return any(symbol in self.chosen for symbol in expr.symbols)

    def terms(self, expr: Expr) -> Terms:
        if expr not in self.done:
            if not self.involved(expr):
                found = {} if expr == ZERO else {CONSTANT: expr}
            elif isinstance(expr, Symbol) or self.whole(expr):
                found = {monomial_of(expr): ONE}
            else:
                expanded = self.expand(expr)
                found = self.atom(expr) if expanded is None else expanded
            self.done[expr] = found
        return self.done[expr]

    def expand(self, expr: Expr) -> Terms | None:
        first, last = expr.args[0], expr.args[-1]
        match head(expr):
            case "+":
                return _sum(*map(self.terms, expr.args))
            case "neg":
                return {monomial: -coefficient for monomial, coefficient in self.terms(first).items()}
            case "*" | "weigh":
                a, b = self.terms(first), self.terms(last)
                return _multiply(a, b, head(expr)) if len(a) * len(b) <= MAX_PRODUCT_TERMS else None
            case "/":
                return _multiply(self.terms(first), self.power(last, Fraction(-1)))
            case "sqrt":
                return self.power(first, Fraction(1, 2))
            case "^" if isinstance(last, Number) and last.exact is not None:
                return self.power(first, last.exact)
            case "^" if not self.involved(last):
                return self.cancelling_power(first, last)
            case "log" if (
                head(first) == "^" and not self.involved(first.args[1]) and range_of(first.args[0], self.ranges)[0] >= 0
            ):
                return self.terms(first.args[1] * call("log", first.args[0]))
            case "log":
                return self.logarithm(first)
            case "log1p":
                return self.logarithm(1 + first)
        return None

    def positive(self, monomial: Monomial) -> bool:
        return all(range_of(atom, self.ranges)[0] >= 0 for atom, _ in monomial)

    def power(self, base: Expr, exponent: Fraction) -> Terms:
        terms = self.terms(base)
        if len(terms) == 1:
            ((monomial, coefficient),) = terms.items()
            if exponent.denominator == 1 or self.positive(monomial):
                raised = 1 / coefficient if exponent == -1 else coefficient**exponent
                return {frozenset((atom, power * exponent) for atom, power in monomial): raised}
        return self.atom(base**exponent)

    def cancelling_power(self, base: Expr, exponent: Expr) -> Terms | None:
        """(c t^e)^k, where e and k are not numbers but their product is, as in (x / t^(-1 / k))^k."""
        terms = self.terms(base)
        if len(terms) != 1 or len(monomial := next(iter(terms))) != 1:
            return None
        ((atom, power),) = monomial
        if head(atom) != "^" or self.involved(atom.args[1]) or range_of(atom.args[0], self.ranges)[0] < 0:
            return None
        total = atom.args[1] * exponent * power
        found = separate(total, total.symbols, self.ranges)
        if found.keys() != {CONSTANT} or not isinstance(number := found[CONSTANT], Number) or number.exact is None:
            return None
        return _multiply({CONSTANT: terms[monomial] ** exponent}, self.power(atom.args[0], number.exact))

    def logarithm(self, argument: Expr) -> Terms | None:
        terms = self.terms(argument)
        if len(terms) != 1:
            if head(argument) not in ("*", "/") or any(range_of(arg, self.ranges)[0] < 0 for arg in argument.args):
                return None
            first, second = (call("log", arg) for arg in argument.args)
            return self.terms(first + second if head(argument) == "*" else first - second)
        ((monomial, coefficient),) = terms.items()
        if not self.positive(monomial):
            return None
        logs = [(call("log", as_expression(monomial_of(atom))), power) for atom, power in monomial]
        logs.sort(key=lambda item: (item[0].size, [symbol.name for symbol in item[0].symbols]))
        # log(exp(u)) has become u, which may come apart further.
        parts = [
            _multiply(self.atom(log) if head(log) == "log" else self.terms(log), {CONSTANT: Number(power)})
            for log, power in logs
        ]
        return _sum({CONSTANT: call("log", coefficient)}, *parts)

    def atom(self, expr: Expr) -> Terms:
        """An atom; or two cases, if it holds a `where` whose condition is free of the chosen symbols."""
        condition = self.condition(expr) if self.cases < MAX_CASES and not self.whole(expr) else None
        if condition is None or _picks_from_long_array(expr):
            return {monomial_of(expr): ONE}
        self.cases += 1
        return self.by_cases(condition, (taking_branch(expr, condition, truth) for truth in (True, False)))

    def by_cases(self, condition: Expr, branches: Iterable[Expr]) -> Terms:
        """Of the first branch where the condition holds, and of the second where it does not."""
        tests = ({CONSTANT: call(test, condition, 0)} for test in ("!=", "=="))
        cases = zip(tests, map(self.terms, branches), strict=True)
        return _sum(*(_multiply(test, terms, "weigh") for test, terms in cases))

    def condition(self, expr: Expr) -> Expr | None:
        """That of the innermost such `where`."""
        if expr.args and expr not in self.conditions:
            found = next(filter(None, map(self.condition, expr.args)), None)
            if found is None and head(expr) == "where" and self.involved(expr) and not self.involved(expr.args[0]):
                found = expr.args[0]
            self.conditions[expr] = found
        return self.conditions.get(expr)


class _Branches(_Separation):
    def expand(self, expr: Expr) -> Terms | None:
        if head(expr) != "where" or self.involved(condition := expr.args[0]):
            return super().expand(expr)
        return self.by_cases(condition, expr.args[1:])


def _picks_from_long_array(expr: Expr) -> bool:
    """Its cases would be too many to list, and each of them as opaque as the whole."""
    calls = [node for node in walk(expr) if isinstance(node, Call)]
    conditions = {node.args[0] for node in calls if head(node) == "where"}
    return 2 ** len(conditions) > MAX_CASES and any(node.operation.work for node in calls)


def taking_branch(expr: Expr, condition: Expr, truth: bool) -> Expr:
    """With each `where` on this condition replaced by one of its branches."""

    def choose(node: Expr) -> Expr | None:
        chosen = head(node) == "where" and node.args[0] == condition
        return substitute(node.args[1 if truth else 2], choose) if chosen else None

    return substitute(expr, choose)


def canonical(expr: Expr) -> Hashable:
    """The same for expressions that differ only in the order and the grouping of their terms and factors."""
    return frozenset(separate(expr, expr.symbols, lambda _: None).items())


def alike(a: Expr, b: Expr) -> bool:
    """Whether they differ only by rounding, or by the order of their terms and factors."""
    if isinstance(a, Number) and isinstance(b, Number):
        return math.isclose(a.value, b.value, rel_tol=1e-12)
    return a == b or canonical(a) == canonical(b)

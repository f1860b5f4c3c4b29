"""Algebra for a reader: like terms collected in the order in which they were written, and no product multiplied out.

A general simplifier would sort b + n - x by the alphabet, and put a precision-weighted mean over one denominator.
"""

from collections.abc import Callable, Iterable
from fractions import Fraction
from typing import NamedTuple

from priorly.algebra.expression import ONE, ZERO, Call, Expr, Number, Symbol, add, call, head, product, substitute
from priorly.algebra.operations import TESTS
from priorly.algebra.printing import Aggregate, Numeral

_SPELT_OUT: dict[str, Callable[..., Expr]] = {
    "log1p": lambda x: call("log", 1 + x),
    "expm1": lambda x: call("exp", x) - 1,
    "softplus": lambda x: call("log", 1 + call("exp", x)),
    "logaddexp": lambda x, y: call("log", call("exp", x) + call("exp", y)),
}
_PRODUCTS = ("*", "weigh", "/", "neg")


class Term(NamedTuple):
    """A number times powers of factors."""

    number: Fraction
    powers: dict[Expr, Fraction]

    def having(self, wanted: Callable[[Expr], bool]) -> Expr:
        """The product of some of the factors."""
        return _written(Term(Fraction(1), {base: power for base, power in self.powers.items() if wanted(base)}))


def simplified(expr: Expr) -> Expr:
    return _sum(terms_of(expr))


def terms_of(expr: Expr) -> list[Term]:
    collected: dict[frozenset[tuple[Expr, Fraction]], Term] = {}
    for term in (term for part in (expr.args if head(expr) == "+" else [expr]) for term in _terms(part)):
        key = frozenset(term.powers.items())
        before = collected.get(key, term._replace(number=Fraction(0)))
        collected[key] = before._replace(number=before.number + term.number)
    return [term for term in collected.values() if term.number]


def with_numerals(expr: Expr) -> Expr:
    """With each aggregate that has a value written as that, and no arithmetic done."""

    def replace(node: Expr) -> Expr | None:
        if not isinstance(node, Aggregate):
            return None
        if node.value is None:
            return node
        return Numeral(node.value.value) if isinstance(node.value, Number) else node.value

    return substitute(expr, replace)


def computed(expr: Expr) -> Expr:
    """With all the arithmetic done that the values allow."""

    def replace(node: Expr) -> Expr | None:
        if isinstance(node, Aggregate):
            return node.of(computed(node.body)) if node.value is None else node.value
        if head(node) == "*":  # It may stand for 0 log 0.
            return call("weigh", *(substitute(factor, replace) for factor in node.args))
        return Number(node.value) if isinstance(node, Numeral) else None

    return simplified(substitute(expr, replace))


def symbols_within(expr: Expr) -> Iterable[Symbol]:
    """Those within aggregates too."""
    for symbol in expr.symbols:
        yield from symbols_within(symbol.body) if isinstance(symbol, Aggregate) else [symbol]


def _terms(expr: Expr) -> list[Term]:
    """A number is multiplied into a sum, and nothing else is."""
    powers: dict[Expr, Fraction] = {}
    number = _gather(expr, Fraction(1), powers)
    powers = {base: power for base, power in powers.items() if power}
    if len(powers) == 1 and head(base := next(iter(powers))) == "+" and powers[base] == 1:
        return [Term(number * term.number, term.powers) for term in terms_of(base)]
    return [Term(number, powers)]


def _gather(expr: Expr, power: Fraction, powers: dict[Expr, Fraction]) -> Fraction:
    """Add the factors of expr^power to `powers`, and return its number."""
    name, whole = head(expr), power.denominator == 1
    if isinstance(expr, Number) and expr.exact is not None and (whole or expr == ONE) and (expr.exact or power > 0):
        return expr.exact ** int(power)
    if (exponent := _exponent(expr)) is not None and (whole or _is_positive(expr.args[0])):
        return _gather(expr.args[0], power * exponent, powers)
    if name in _PRODUCTS and (whole or _is_positive(expr)):
        first, last = (-ONE, *expr.args) if name == "neg" else expr.args
        return _gather(first, power, powers) * _gather(last, -power if name == "/" else power, powers)
    number = Fraction(1)
    if name == "+":
        terms = terms_of(expr)
        if whole and len(terms) > 1:
            common = _common_divisor(terms) * (-1 if all(term.number < 0 for term in terms) else 1)
            terms, number = [Term(term.number / common, term.powers) for term in terms], common ** int(power)
        base = _sum(terms)
    else:
        base = _with_simple_arguments(expr)
    if base != expr and head(base) != "+" and (whole or _is_positive(base)):
        return number * _gather(base, power, powers)
    powers[base] = powers.get(base, Fraction(0)) + power
    return number


def _exponent(expr: Expr) -> Fraction | None:
    """That of a power, if it is a small number."""
    last = expr.args[-1] if head(expr) == "^" else None
    exact = last.exact if isinstance(last, Number) and abs(last.value) < 50 else None
    return {"square": Fraction(2), "sqrt": Fraction(1, 2)}.get(head(expr), exact)


def _is_positive(expr: Expr) -> bool:
    """Whether a root of it is the product of the roots of its factors."""
    if head(expr) in ("*", "weigh", "/", "square", "^"):
        return all(map(_is_positive, expr.args[: 1 if head(expr) == "^" else 2]))
    if isinstance(expr, Number | Numeral):
        return expr.value > 0
    return head(expr) in ("sqrt", "exp") or getattr(expr, "positive", False)


def _with_simple_arguments(expr: Expr) -> Expr:
    if not isinstance(expr, Call) or expr.operation.work:
        return expr
    name, first = head(expr), expr.args[0]
    if name in ("==", "!=") and head(first) in TESTS and expr.args[1] == ZERO:
        opposite = {"==": "!=", "!=": "==", "<": ">=", ">=": "<", ">": "<=", "<=": ">"}.get(head(first))
        return first if name == "!=" else call(opposite, *first.args) if opposite else call("not", first)
    if name in TESTS:
        return expr
    if name in _PRODUCTS or _exponent(expr) is not None:
        return simplified(expr)
    arguments = [simplified(argument) for argument in expr.args]
    return _SPELT_OUT[name](*arguments) if name in _SPELT_OUT else call(expr.operation, *arguments)


def _common_divisor(terms: list[Term]) -> Fraction:
    """As the half in n / 2 - 1 / 2."""
    sizes = {abs(term.number) for term in terms}
    return Fraction(1, 2) if len(terms) > 1 and sizes == {Fraction(1, 2)} else Fraction(1)


def _sum(terms: list[Term]) -> Expr:
    if (common := _common_divisor(terms)) != 1:
        return _sum([Term(term.number / common, term.powers) for term in terms]) / (1 / common)
    first = next((at for at, term in enumerate(terms) if term.number > 0), 0)
    return add(*map(_written, [*terms[first : first + 1], *terms[:first], *terms[first + 1 :]]))


def _written(term: Term) -> Expr:
    """As a sign and one fraction, in which sums follow the other factors."""
    size, sides = abs(term.number), (list[Expr](), list[Expr]())
    if not term.powers:
        return Number(term.number)
    divides = size.denominator < 1000 and (size.numerator == 1 or 1000 % size.denominator)
    sides[0].append(Number(size.numerator if divides else size))
    sides[1].append(Number(size.denominator if divides else 1))
    for base, power in sorted(term.powers.items(), key=lambda factor: bool(factor[0].args)):
        sides[power < 0].append(call("sqrt", base) if abs(power) == 0.5 else base ** abs(power))
    fraction = product(*sides[0]) / product(*sides[1])
    return -fraction if term.number < 0 else fraction

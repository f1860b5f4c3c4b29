"""The logarithm of a formula as a sum, which shows its kernel and does not overflow."""

from collections.abc import Iterator
from functools import partial, reduce

from priorly.algebra.expression import ONE, Expr, Number, Symbol, add, call, head, substitute, walk
from priorly.algebra.ranges import Ranges, range_of


def log_of(formula: Expr, ranges: Ranges) -> Expr:
    """Of a formula that is nowhere negative, though its factors may be."""
    factors = list(_factors(formula, ONE))
    unsigned = [power for base, power in factors if range_of(base, ranges)[0] < 0]
    terms = []
    for base, power in factors:
        least, most = range_of(base, ranges)
        has_its_sign = unsigned == [ONE] and _multiplies(base, formula)
        size = base if least >= 0 or has_its_sign else -base if most <= 0 else call("abs", base)
        terms.append(call("weigh", power, _log_of_factor(size, ranges)))
    return add(*terms)


def _multiplies(factor: Expr, expr: Expr) -> bool:
    """As it is, and not through powers, which lose its sign."""
    return expr == factor or (head(expr) in ("*", "/") and any(_multiplies(factor, arg) for arg in expr.args))


def _factors(expr: Expr, power: Expr) -> Iterator[tuple[Expr, Expr]]:
    """Bases and their powers, whose product has the size of the expression."""
    match head(expr):
        case "*" | "/":
            yield from _factors(expr.args[0], power)
            yield from _factors(expr.args[1], power if head(expr) == "*" else -power)
        case "^":
            yield from _factors(expr.args[0], power * expr.args[1])
        case "sqrt":
            yield from _factors(expr.args[0], power / 2)
        case _:
            yield expr, power


def _log_of_factor(factor: Expr, ranges: Ranges) -> Expr:
    if head(factor) == "exp":
        return substitute(factor.args[0], _as_square)
    grows = head(factor) == "+" and any(head(node) == "exp" for node in walk(factor))
    if grows and all(range_of(term, ranges)[0] >= 0 for term in factor.args):
        return reduce(partial(call, "logaddexp"), (log_of(term, ranges) for term in factor.args))
    return call("log", factor)


def _as_square(node: Expr) -> Expr | None:
    """The form in which a Normal's formula holds its residual."""
    squared = head(node) == "^" and node.args[1] == Number(2) and not isinstance(node.args[0], Symbol)
    return call("square", node.args[0]) if squared else None

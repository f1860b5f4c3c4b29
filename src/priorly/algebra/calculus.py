"""Derivatives, zeros, and the places where an expression is not smooth."""

import math

from priorly.algebra.expression import MAX_SIZE, ONE, ZERO, Call, Expr, Number, Symbol, call, head, lift, walk
from priorly.algebra.operations import TESTS
from priorly.algebra.ranges import Ranges, range_of
from priorly.algebra.separation import affine_form

_MOST_EQUATIONS = 300
"""Each `abs`, square or `where` doubles the equations, so the search for zeros must stop somewhere."""
_LONGEST_ROOT = MAX_SIZE // 100
"""Terms. Undoing a square root doubles them, and no step may reach the limit on an expression."""


class NoDerivative(Exception):
    """The symbol enters an opaque operation, whose name is the message."""


def derivative(expr: Expr, symbol: Symbol) -> Expr:
    """The derivative wherever there is one, by the chain rule. That of a test or of `floor` is 0."""

    def is_constant(node: Expr) -> bool:
        return symbol not in node.symbols or head(node) in TESTS

    slopes: dict[Expr, Expr] = {}
    for node in walk(expr, is_constant):
        if is_constant(node) or not isinstance(node, Call):
            slopes[node] = ONE if node == symbol else ZERO
        elif all(slopes[arg] == ZERO for arg in node.args):
            slopes[node] = ZERO
        elif node.operation.differential:
            slopes[node] = lift(node.operation.differential(call, node, node.args, [slopes[a] for a in node.args]))
        elif node.operation.formula:
            slopes[node] = derivative(node.operation.formula(*node.args), symbol)
        else:
            raise NoDerivative(node.operation.name)
    return slopes[expr]


def direction(expr: Expr, symbol: Symbol, ranges: Ranges) -> int:
    """1 if `expr` provably rises with the symbol, -1 if it falls, else 0. It must be continuous and nowhere flat."""
    if kinks(expr, symbol):
        return 0
    for divisor in divisors(expr, symbol):
        lower, upper = range_of(divisor, ranges)
        if lower < 0 < upper:
            return 0
    for node in walk(expr):
        if isinstance(node, Call) and node.operation.rising:
            (lower, upper), (least, most) = range_of(node.args[0], ranges), node.operation.domain
            if lower < least or upper > most:
                return 0
    lower, upper = range_of(derivative(expr, symbol), ranges)
    return int(lower >= 0 and upper > 0) - int(upper <= 0 and lower < 0)


def zeros(expr: Expr, symbol: Symbol, ranges: Ranges, target: Expr = ZERO) -> list[Expr] | None:
    """Expressions among which are all values of the symbol where `expr` crosses `target`; None if none are found.

    A candidate may be spurious, or NaN.
    """
    pending, seen = [(expr, target)], {}
    while pending:
        if (equation := pending.pop()) not in seen:
            seen[equation] = simpler = [] if equation[0] == symbol else _simpler(*equation, symbol, ranges)
            if simpler is None or len(seen) > _MOST_EQUATIONS or equation[1].size > _LONGEST_ROOT:
                return None
            pending += simpler[::-1]
    return [root for side, root in seen if side == symbol]


def _simpler(expr: Expr, target: Expr, symbol: Symbol, ranges: Ranges) -> list[tuple[Expr, Expr]] | None:
    """Equations that are one step nearer to the symbol than expr = target, and have all its roots."""
    name = head(expr)
    inside = [position for position, arg in enumerate(expr.args) if symbol in arg.symbols]
    if not inside or name in TESTS or not isinstance(expr, Call):
        return []
    if name in ("min", "max", "where"):
        return [(arg, target) for arg in expr.args[-2:]]
    if len(inside) > 1:
        if form := affine_form(expr, {symbol}, ranges):
            return [(symbol, (target - form[0]) / slope) for slope in form[1].values()]
        return [(expr.args[0] - target * expr.args[1], ZERO)] if name == "/" else None
    if expr.operation.inverse is None:
        return None
    others = [arg for arg in expr.args if symbol not in arg.symbols]
    return [(expr.args[inside[0]], x) for x in expr.operation.inverse(call, target, inside[0], *others)]


def kinks(expr: Expr, symbol: Symbol) -> list[Expr]:
    """Expressions at whose zeros `expr` may jump or bend as the symbol moves, inner ones first."""
    found: list[Expr] = []
    for node in walk(expr):
        if isinstance(node, Call) and node.operation.kink:
            found.append(node.operation.kink(call, *node.args))
        elif head(node) in ("where", "and", "or", "not"):
            found += [arg for arg in node.args[: 1 if head(node) == "where" else 2] if head(arg) not in TESTS]
    return [switch for switch in dict.fromkeys(found) if symbol in switch.symbols]


def divisors(expr: Expr, symbol: Symbol) -> list[Expr]:
    """Expressions at whose zeros `expr` may be infinite, or cease to be defined."""
    found: list[Expr] = []
    for node in walk(expr):
        last = node.args[-1] if node.args else node
        if isinstance(node, Call) and math.isfinite(least := node.operation.domain[0]):
            most = node.operation.domain[1]
            found += [last - least, most - last] if math.isfinite(most) else [last - least]
        elif head(node) == "/":
            found.append(last)
        elif head(node) == "^" and not (isinstance(last, Number) and last.value >= 0 and last.value.is_integer()):
            found.append(node.args[0])
    return [divisor for divisor in dict.fromkeys(found) if symbol in divisor.symbols]


def landmarks(expr: Expr, symbol: Symbol, ranges: Ranges) -> list[Expr]:
    """Values of the symbol where `expr` may not be smooth, or where a power's base is 0, as amid a narrow bump."""
    bases = [node.args[0] for node in walk(expr) if head(node) in ("^", "square")]
    switches = dict.fromkeys([*kinks(expr, symbol), *divisors(expr, symbol), *bases])
    return [root for switch in switches for root in zeros(switch, symbol, ranges) or ()]


def is_stepwise(expr: Expr, symbol: Symbol) -> bool:
    """Whether the symbol enters through tests alone, so that `expr` is constant between its kinks."""
    if symbol not in expr.symbols or head(expr) in TESTS:
        return True
    args = expr.args[1:] if head(expr) == "where" else expr.args
    return bool(args) and all(is_stepwise(arg, symbol) for arg in args)

"""Derivatives, zeros, and the places where an expression is not smooth."""

import math
from collections.abc import Callable

from priorly.algebra.expression import ONE, ZERO, Expr, Number, Symbol, add, call, head, walk
from priorly.algebra.operations import COMPARISONS, TESTS
from priorly.algebra.ranges import RISING, Ranges, range_of
from priorly.algebra.separation import affine_form


def _normal_density(z: Expr) -> Expr:
    return call("exp", -z * z / 2) / math.sqrt(2 * math.pi)


# The derivative of y = f(x), from x and y.
_SLOPES: dict[str, Callable[[Expr, Expr], Expr]] = {
    "neg": lambda x, y: -ONE,
    "square": lambda x, y: 2 * x,
    "sqrt": lambda x, y: 0.5 / y,
    "abs": lambda x, y: call("where", call("<", x, 0), -1, 1),
    "exp": lambda x, y: y,
    "expm1": lambda x, y: call("exp", x),
    "log": lambda x, y: 1 / x,
    "log1p": lambda x, y: 1 / (1 + x),
    "log10": lambda x, y: 1 / (x * math.log(10)),
    "softplus": lambda x, y: call("logistic", x),
    "logistic": lambda x, y: y * call("logistic", -x),
    "logit": lambda x, y: 1 / (x * (1 - x)),
    "Phi": lambda x, y: _normal_density(x),
    "log_Phi": lambda x, y: call("exp", -x * x / 2 - y) / math.sqrt(2 * math.pi),
    "probit": lambda x, y: 1 / _normal_density(y),
}

_MOST_EQUATIONS = 300

# The solutions x of f(x) = y.
_INVERSES: dict[str, Callable[[Expr], list[Expr]]] = {
    "neg": lambda y: [-y],
    "square": lambda y: [call("sqrt", y), -call("sqrt", y)],
    "sqrt": lambda y: [y * y],
    "abs": lambda y: [y, -y],
    "exp": lambda y: [call("log", y)],
    "log": lambda y: [call("exp", y)],
    "log10": lambda y: [10**y],
    "softplus": lambda y: [y + call("log", -call("expm1", -y))],
    "logistic": lambda y: [call("logit", y)],
    "logit": lambda y: [call("logistic", y)],
    "Phi": lambda y: [call("probit", y)],
    "probit": lambda y: [call("Phi", y)],
}


def derivative(expr: Expr, symbol: Symbol) -> Expr:
    """The derivative of anything that the notation can spell, wherever it has one."""
    slopes: dict[Expr, Expr] = {}
    for node in walk(expr):
        constant = symbol not in node.symbols or head(node) in TESTS
        slopes[node] = ZERO if constant else _slope(node, [slopes[arg] for arg in node.args]) if node.args else ONE
    return slopes[expr]


def _slope(node: Expr, slopes: list[Expr]) -> Expr:
    a, b, da, db = node.args[0], node.args[-1], slopes[0], slopes[-1]
    match head(node):
        case "+":
            return add(*slopes)
        case "*" | "weigh":
            return da * b + a * db
        case "/":
            return da / b if db == ZERO else (da * b - a * db) / b**2
        case "^":
            return b * a ** (b - 1) * da + node * call("log", a) * db
        case "logaddexp":
            return call("logistic", a - b) * da + call("logistic", b - a) * db
        case "min" | "max":
            return call("where", call("<" if head(node) == "min" else ">", a, b), da, db)
        case "where":
            return call("where", a, slopes[1], slopes[2])
    return _SLOPES[head(node)](a, node) * da


def direction(expr: Expr, symbol: Symbol, ranges: Ranges) -> int:
    """1 if `expr` provably rises with the symbol, -1 if it falls, else 0. It must be continuous and nowhere flat."""
    if kinks(expr, symbol):
        return 0
    for divisor in divisors(expr, symbol):
        lower, upper = range_of(divisor, ranges)
        if lower < 0 < upper:
            return 0
    for node in walk(expr):
        if head(node) in RISING:
            lower, upper = range_of(node.args[0], ranges)
            if lower < RISING[head(node)][0] or upper > RISING[head(node)][1]:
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
            if simpler is None or len(seen) > _MOST_EQUATIONS:
                return None
            pending += simpler[::-1]
    return [root for side, root in seen if side == symbol]


def _simpler(expr: Expr, target: Expr, symbol: Symbol, ranges: Ranges) -> list[tuple[Expr, Expr]] | None:
    """Equations that are one step nearer to the symbol than expr = target, and have all its roots."""
    name = head(expr)
    inside = [position for position, arg in enumerate(expr.args) if symbol in arg.symbols]
    if not inside or name in TESTS:
        return []
    if name in ("min", "max", "where"):
        return [(arg, target) for arg in expr.args[-2:]]
    if len(inside) > 1:
        if form := affine_form(expr, {symbol}, ranges):
            return [(symbol, (target - form[0]) / slope) for slope in form[1].values()]
        return [(expr.args[0] - target * expr.args[1], ZERO)] if name == "/" else None
    inner, others = expr.args[inside[0]], [arg for arg in expr.args if symbol not in arg.symbols]
    match name, inside[0]:
        case "+", _:
            targets = [target - add(*others)]
        case "*" | "weigh", _:
            targets = [target / others[0]]
        case "/", position:
            targets = [others[0] / target if position else target * others[0]]
        case "^", 0:
            root = call("abs", target) ** (1 / others[0])
            targets = [root, -root]
        case "^", _:
            targets = [call("log", target) / call("log", others[0])]
        case "logaddexp", _:
            targets = [target + call("log", -call("expm1", others[0] - target))]
        case _ if name in _INVERSES:
            targets = _INVERSES[name](target)
        case _:
            return None
    return [(inner, value) for value in targets]


def kinks(expr: Expr, symbol: Symbol) -> list[Expr]:
    """Expressions at whose zeros `expr` may jump or bend as the symbol moves, inner ones first."""
    found: list[Expr] = []
    for node in walk(expr):
        if head(node) in (*COMPARISONS, "min", "max"):
            found.append(node.args[0] - node.args[1])
        elif head(node) == "abs":
            found.append(node.args[0])
        elif head(node) in ("where", "and", "or", "not"):
            found += [arg for arg in node.args[: 1 if head(node) == "where" else 2] if head(arg) not in TESTS]
    return [switch for switch in dict.fromkeys(found) if symbol in switch.symbols]


def divisors(expr: Expr, symbol: Symbol) -> list[Expr]:
    """Expressions at whose zeros `expr` may be infinite, or cease to be defined."""
    found: list[Expr] = []
    for node in walk(expr):
        last = node.args[-1] if node.args else node
        if head(node) in ("/", "log", "log10", "sqrt"):
            found.append(last)
        elif head(node) in ("logit", "probit"):
            found += [last, 1 - last]
        elif head(node) == "^" and not (isinstance(last, Number) and last.value >= 0 and last.value.is_integer()):
            found.append(node.args[0])
    return [divisor for divisor in dict.fromkeys(found) if symbol in divisor.symbols]


def is_stepwise(expr: Expr, symbol: Symbol) -> bool:
    """Whether the symbol enters through tests alone, so that `expr` is constant between its kinks."""
    if symbol not in expr.symbols or head(expr) in TESTS:
        return True
    args = expr.args[1:] if head(expr) == "where" else expr.args
    return bool(args) and all(is_stepwise(arg, symbol) for arg in args)

"""Expressions as Narwhals expressions, which every engine runs.

Engines disagree on log(0) and 1 / 0: some give null, some infinity, and some fail. Here every operation is kept within
its domain, infinities are those of NumPy, and null stands for NaN, which SQL would rank above every number.
"""

from __future__ import annotations

import math
import operator
from collections.abc import Callable
from functools import reduce

import narwhals as nw

from priorly.algebra.expression import Expr, Number, head
from priorly.algebra.operations import COMPARISONS, TESTS


def number(value: float) -> nw.Expr:
    """By way of text, since PostgreSQL takes a bare 1.0 for a decimal."""
    text = repr(value).replace("inf", "Infinity")
    return nw.lit(None, nw.Float64) if math.isnan(value) else nw.lit(text).cast(nw.Float64)


def indicator(test: nw.Expr) -> nw.Expr:
    return test.cast(nw.Int32).cast(nw.Float64)


def _within(domain: nw.Expr, x: nw.Expr) -> nw.Expr:
    return nw.when(domain).then(x)


def _log(x: nw.Expr) -> nw.Expr:
    return nw.when(x > 0).then(x.log()).otherwise(_within(x == 0, number(-math.inf)))


def _exp(x: nw.Expr) -> nw.Expr:
    return nw.when(x.abs() < 709).then(x.exp()).otherwise(_choice(x < 0, number(0.0), number(math.inf)))


def _quotient(a: nw.Expr, b: nw.Expr) -> nw.Expr:
    return nw.when(b == 0).then(a * number(math.inf)).otherwise(a / _within(b != 0, b))


def _log1p(x: nw.Expr) -> nw.Expr:
    return nw.when(x.abs() < 1e-4).then(x * (1 - x * (1 / 2 - x * (1 / 3 - x / 4)))).otherwise(_log(1 + x))


def _expm1(x: nw.Expr) -> nw.Expr:
    return nw.when(x.abs() < 1e-4).then(x * (1 + x * (1 / 2 + x * (1 / 6 + x / 24)))).otherwise(_exp(x) - 1)


def _power(x: nw.Expr, y: nw.Expr) -> nw.Expr:
    power = _within((x > 0) | ((x == 0) & (y >= 0)) | ((x < 0) & (y.floor() == y)), x) ** y
    return nw.when((x == 0) & (y < 0)).then(number(math.inf)).otherwise(power)


def _choice(condition: nw.Expr, a: nw.Expr, b: nw.Expr) -> nw.Expr:
    """Undefined where the condition is."""
    return nw.when(condition).then(a).otherwise(_within(~condition, b))


def _comparison(test: Callable[[nw.Expr, nw.Expr], nw.Expr]) -> Callable[..., nw.Expr]:
    return lambda a, b: indicator(test(a, b))


_OPERATIONS: dict[str, Callable[..., nw.Expr]] = {
    "+": lambda *terms: reduce(operator.add, terms),
    "neg": lambda x: x * -1.0,
    "*": operator.mul,
    "weigh": lambda a, b: nw.coalesce((a * b).fill_nan(None), _within((a == 0) | (b == 0), number(0.0))),
    "/": _quotient,
    "^": _power,
    "square": lambda x: x * x,
    "sqrt": lambda x: _within(x >= 0, x).sqrt(),
    "abs": lambda x: x.abs(),
    "floor": lambda x: nw.when(x.abs() < 1e16).then(x.floor().cast(nw.Float64)).otherwise(x),
    "exp": _exp,
    "expm1": _expm1,
    "log": _log,
    "log1p": _log1p,
    "log10": lambda x: _log(x) / math.log(10),
    "sin": lambda x: _within(x.abs() < number(math.inf), x).sin(),
    "cos": lambda x: _within(x.abs() < number(math.inf), x).cos(),
    "softplus": lambda x: _choice(x > 0, x, number(0.0)) + _log1p(_exp(x.abs() * -1.0)),
    "logistic": lambda x: 1 / (1 + _exp(x * -1.0)),
    "logit": lambda x: _log(x) - _log1p(x * -1.0),
    "min": lambda a, b: _choice(a < b, a, b),
    "max": lambda a, b: _choice(a > b, a, b),
    "where": lambda condition, a, b: _choice(condition != 0, a, b),
    "and": lambda a, b: indicator(a != 0) * indicator(b != 0),
    "or": lambda a, b: indicator(a.abs() + b.abs() != 0),
    "not": lambda x: indicator(x == 0),
    **{name: _comparison(test) for name, test in COMPARISONS.items()},
}


_TAME = frozenset(["+", "neg", "*", "weigh", "square", "abs", "floor", "min", "max", "where", *TESTS])
"""Operations that give finite numbers of finite numbers."""


def may_be_infinite(expr: Expr) -> bool:
    """Or undefined, in a row that has all its cells."""
    if isinstance(expr, Number):
        return not math.isfinite(expr.value)
    return bool(expr.args) and (head(expr) not in _TAME or any(map(may_be_infinite, expr.args)))


def translate(expr: Expr, symbols: Callable[[Expr], nw.Expr]) -> nw.Expr:
    if not expr.args:
        return number(expr.value) if isinstance(expr, Number) else symbols(expr)
    name, arguments = head(expr), [translate(arg, symbols) for arg in expr.args]
    wild = list(map(may_be_infinite, expr.args))
    if name == "weigh" and not wild[0]:
        return nw.when(arguments[0] == 0).then(number(0.0)).otherwise(arguments[0] * arguments[1])
    result = _OPERATIONS[name](*arguments)
    makes_nan = {"/": True, "+": sum(wild) > 1, "*": any(wild)}.get(name)
    return result.fill_nan(None) if makes_nan else result


def is_translatable(expr: Expr) -> bool:
    return not expr.args or (head(expr) in _OPERATIONS and all(map(is_translatable, expr.args)))


def frontier(expr: Expr) -> list[Expr]:
    """Keys that an engine can compute, and from which the expression follows."""
    if not is_translatable(expr):
        return [key for arg in expr.args for key in frontier(arg)]
    return [*expr.symbols] if len(expr.symbols) < 2 and head(expr) not in TESTS else [expr]

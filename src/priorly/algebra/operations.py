"""The operations of expressions. Each is one entry of the table below, which holds all its rules.

A rule that builds expressions is handed `f`, with which `f("exp", x)` is exp(x), and has Python's arithmetic besides.
"""

import math
import operator
from collections.abc import Callable, Sequence
from dataclasses import KW_ONLY, dataclass
from fractions import Fraction
from functools import partial, reduce
from typing import Any

import numpy as np
from scipy import special

from priorly.algebra import intervals
from priorly.algebra.intervals import EVERYTHING, Range
from priorly.numerics.arrays import Value
from priorly.numerics.logarithms import softplus

Rule = Callable[..., Any]


@dataclass(frozen=True, slots=True, eq=False)
class Operation:
    """y = name(x...), in each row. One with no rules is opaque: it is computed, and nothing is proved about it."""

    name: str
    compute: Callable[..., Value]
    _: KW_ONLY
    rational: Callable[..., Fraction] | None = None
    """The same on exact fractions, where it stays among them."""
    formula: Rule | None = None
    """For an opaque one: (x...) to the same in other operations, which may keep fewer digits."""
    jax: Callable[..., Value] | str | None = None
    """The path of the same function within `jax`, or (jax.numpy, x...) to y."""
    differential: Rule | None = None
    """(f, y, xs, dxs) to dy."""
    inverse: Rule | None = None
    """(f, y, position, the other xs) to a list that holds every solution for the x in that position."""
    rising: bool = False
    """Whether y never falls as any x grows."""
    curvature: int = 0
    """1 if y is convex in the xs, and -1 if it is concave."""
    domain: Range = EVERYTHING
    """Where the xs must lie. At a finite end, y or its slope may be infinite."""
    bounds: Callable[..., Range] | None = None
    """For one that is not rising: the ranges of the xs to that of y."""
    log_magnitude: Callable[[Sequence[Value], Sequence[Value]], Value] | None = None
    """(xs, log |xs|) to log |y|, where y itself overflows or underflows."""
    kink: Rule | None = None
    """(f, x...) to what is 0 where y jumps or bends."""
    reflection: Rule | None = None
    """y to the value at -x."""
    spoken: bool = False
    """Whether it is a function of one number that a model may call by its name."""
    work: int = 0
    """For one whose value is a whole array: about how many numbers it holds at once."""
    terms: int = 0
    """For a sum over rows: the operations behind each value."""
    cost: int = 0
    """For the solution of an equation: the operations behind all the values at one point."""

    def under_jax(self) -> Callable[..., Value]:
        import jax.scipy.special

        assert self.jax is not None
        return operator.attrgetter(self.jax)(jax) if isinstance(self.jax, str) else partial(self.jax, jax.numpy)


def weigh(a: Value, b: Value) -> Value:
    """A product in which zero wins over infinity and NaN, as in 0 log 0."""
    result = a * b
    undefined = np.isnan(result)
    return np.where(undefined & ((a == 0) | (b == 0)), 0.0, result) if undefined.any() else result


def _unary(
    name: str, compute: Callable[..., Value], slope: Rule, inverse: Rule | None = None, **rules: Any
) -> Operation:
    """`slope` takes (f, x, y) to dy/dx, and `inverse` takes (f, y) to every x."""
    return Operation(
        name,
        compute,
        differential=lambda f, y, xs, dxs: slope(f, xs[0], y) * dxs[0],
        inverse=inverse and (lambda f, y, *_: inverse(f, y)),
        **{"jax": f"numpy.{name}", **rules},
    )


def _product(name: str, compute: Callable[..., Value], jax: Rule) -> Operation:
    return Operation(
        name,
        compute,
        rational=operator.mul,
        jax=jax,
        differential=lambda f, y, xs, dxs: f(name, dxs[0], xs[1]) + f(name, xs[0], dxs[1]),
        inverse=lambda f, y, _, other: [y / other],
        bounds=intervals.multiply,
        log_magnitude=lambda _, logs: np.where(np.minimum(*logs) == -np.inf, -np.inf, logs[0] + logs[1]),
    )


def _extreme(name: str, compute: np.ufunc, first_wins: str) -> Operation:
    return Operation(
        name,
        compute,
        jax=f"numpy.{compute.__name__}",
        differential=lambda f, y, xs, dxs: f("where", f(first_wins, *xs), *dxs),
        rising=True,
        curvature=1 if first_wins == ">" else -1,
        log_magnitude=lambda xs, logs: np.where(COMPARISONS[first_wins](*xs), *logs),
        kink=lambda f, a, b: a - b,
    )


def _test(name: str, test: Callable[..., Value], jax: Rule, kink: Rule | None = None) -> Operation:
    """It is worth 1 or 0, and is undefined where an argument is."""
    return Operation(
        name,
        lambda *xs: np.where(reduce(np.logical_or, map(np.isnan, xs)), np.nan, test(*xs)),
        jax=lambda jnp, *xs: jax(jnp, *xs) * 1.0,
        differential=lambda *_: 0,
        bounds=lambda *_: (0.0, 1.0),
        kink=kink,
    )


def _comparison(name: str, test: Callable[..., Value]) -> Operation:
    return _test(name, test, lambda _, a, b: test(a, b), lambda f, a, b: a - b)


def _connective(name: str) -> Operation:
    function = operator.attrgetter(f"logical_{name}")
    return _test(name, function(np), lambda jnp, *xs: function(jnp)(*xs))


def _power_inverse(f: Rule, y: Any, position: int, other: Any) -> list[Any]:
    if position:
        return [f("log", y) / f("log", other)]
    root = f("abs", y) ** (1 / other)
    return [root, -root]


def _log_of_log(xs: Sequence[Value], logs: Sequence[Value]) -> Value:
    return np.where(xs[0] < 0, np.nan, np.log(np.abs(logs[0])))


COMPARISONS = {
    "<": operator.lt,
    "<=": operator.le,
    ">": operator.gt,
    ">=": operator.ge,
    "==": operator.eq,
    "!=": operator.ne,
}
TESTS = frozenset([*COMPARISONS, "and", "or", "not"])
_POSITIVE, _UNIT = (0.0, math.inf), (0.0, 1.0)
_ROOT_TWO_PI, _LOG_TEN = math.sqrt(2 * math.pi), math.log(10)

_TABLE = [
    Operation(
        "+",
        lambda *xs: reduce(operator.add, xs),
        rational=operator.add,
        jax=lambda _, *xs: reduce(operator.add, xs),
        differential=lambda f, y, xs, dxs: f("+", *dxs),
        inverse=lambda f, y, _, *others: [y - f("+", *others)],
        rising=True,
        log_magnitude=lambda _, logs: np.max(np.broadcast_arrays(*logs), axis=0),
    ),
    _unary(
        "neg",
        operator.neg,
        lambda f, x, y: -1,
        lambda f, y: [-y],
        rational=operator.neg,
        jax=lambda _, x: -x,
        bounds=lambda x: (-x[1], -x[0]),
        log_magnitude=lambda _, logs: logs[0],
    ),
    _product("*", operator.mul, lambda _, a, b: a * b),
    _product("weigh", weigh, lambda jnp, a, b: jnp.where(jnp.isfinite(a * b) | ((a != 0) & (b != 0)), a * b, 0.0)),
    Operation(
        "/",
        operator.truediv,
        rational=operator.truediv,
        jax=lambda _, a, b: a / b,
        differential=lambda f, y, xs, dxs: (dxs[0] - y * dxs[1]) / xs[1],
        inverse=lambda f, y, position, other: [other / y if position else y * other],
        bounds=lambda a, b: intervals.multiply(a, intervals.reciprocal(b)),
        log_magnitude=lambda _, logs: logs[0] - logs[1],
    ),
    Operation(
        "^",
        operator.pow,
        jax=lambda _, a, b: a**b,
        differential=lambda f, y, xs, dxs: (
            xs[1] * xs[0] ** (xs[1] - 1) * dxs[0] + f("weigh", y, f("log", xs[0])) * dxs[1]
        ),
        inverse=_power_inverse,
        bounds=intervals.power,
        log_magnitude=lambda xs, logs: logs[0] * xs[1],
    ),
    _unary(
        "square",
        np.square,
        lambda f, x, y: 2 * x,
        lambda f, y: [f("sqrt", y), -f("sqrt", y)],
        bounds=lambda x: intervals.power(x, (2.0, 2.0)),
        log_magnitude=lambda _, logs: 2 * logs[0],
        curvature=1,
    ),
    _unary(
        "sqrt",
        np.sqrt,
        lambda f, x, y: 0.5 / y,
        lambda f, y: [y * y],
        rising=True,
        domain=_POSITIVE,
        log_magnitude=lambda _, logs: logs[0] / 2,
        spoken=True,
        curvature=-1,
    ),
    _unary(
        "abs",
        np.abs,
        lambda f, x, y: f("where", f("<", x, 0), -1, 1),
        lambda f, y: [y, -y],
        bounds=intervals.magnitude,
        log_magnitude=lambda _, logs: logs[0],
        kink=lambda f, x: x,
        spoken=True,
        curvature=1,
    ),
    _unary(
        "floor",
        np.floor,
        lambda f, x, y: 0,
        lambda f, y: [-f("floor", -y), f("floor", y) + 1],  # Where it reaches y, and where it passes y.
        rising=True,
        kink=lambda f, x: f("sin", math.pi * x),
        spoken=True,
    ),
    _unary(
        "exp",
        np.exp,
        lambda f, x, y: y,
        lambda f, y: [f("log", y)],
        rising=True,
        log_magnitude=lambda xs, _: xs[0],
        reflection=lambda y: 1 / y,
        spoken=True,
        curvature=1,
    ),
    _unary("expm1", np.expm1, lambda f, x, y: f("exp", x), lambda f, y: [f("log1p", y)], rising=True, curvature=1),
    _unary(
        "log",
        np.log,
        lambda f, x, y: 1 / x,
        lambda f, y: [f("exp", y)],
        rising=True,
        domain=_POSITIVE,
        log_magnitude=_log_of_log,
        spoken=True,
        curvature=-1,
    ),
    _unary(
        "log1p",
        np.log1p,
        lambda f, x, y: 1 / (1 + x),
        lambda f, y: [f("expm1", y)],
        rising=True,
        domain=(-1.0, math.inf),
        curvature=-1,
    ),
    _unary(
        "log10",
        np.log10,
        lambda f, x, y: 1 / (x * _LOG_TEN),
        lambda f, y: [10**y],
        rising=True,
        domain=_POSITIVE,
        log_magnitude=lambda xs, logs: _log_of_log(xs, logs) - math.log(_LOG_TEN),
        spoken=True,
        curvature=-1,
    ),
    Operation(
        "logaddexp",
        np.logaddexp,
        jax="numpy.logaddexp",
        differential=lambda f, y, xs, dxs: (
            f("weigh", f("logistic", xs[0] - xs[1]), dxs[0]) + f("weigh", f("logistic", xs[1] - xs[0]), dxs[1])
        ),
        inverse=lambda f, y, _, other: [y + f("log", -f("expm1", other - y))],
        rising=True,
        curvature=1,
    ),
    _unary(
        "softplus",
        softplus,
        lambda f, x, y: f("logistic", x),
        lambda f, y: [y + f("log", -f("expm1", -y))],
        jax="nn.softplus",
        rising=True,
        curvature=1,
    ),
    _unary(
        "logistic",
        special.expit,
        lambda f, x, y: y * f("logistic", -x),
        lambda f, y: [f("logit", y)],
        jax="scipy.special.expit",
        rising=True,
        log_magnitude=lambda xs, _: -softplus(-xs[0]),
        reflection=lambda y: 1 - y,
        spoken=True,
    ),
    _unary(
        "logit",
        special.logit,
        lambda f, x, y: 1 / (x * (1 - x)),
        lambda f, y: [f("logistic", y)],
        jax="scipy.special.logit",
        rising=True,
        domain=_UNIT,
        spoken=True,
    ),
    _unary(
        "Phi",
        special.ndtr,
        lambda f, x, y: f("exp", -x * x / 2) / _ROOT_TWO_PI,
        lambda f, y: [f("probit", y)],
        jax="scipy.special.ndtr",
        rising=True,
        reflection=lambda y: 1 - y,
        spoken=True,
    ),
    _unary(
        "log_Phi",
        special.log_ndtr,
        lambda f, x, y: f("exp", -x * x / 2 - y) / _ROOT_TWO_PI,
        jax="scipy.special.log_ndtr",
        rising=True,
        curvature=-1,
    ),
    _unary(
        "probit",
        special.ndtri,
        lambda f, x, y: 1 / (f("exp", -y * y / 2) / _ROOT_TWO_PI),
        lambda f, y: [f("Phi", y)],
        jax="scipy.special.ndtri",
        rising=True,
        domain=_UNIT,
        spoken=True,
    ),
    _unary("sin", np.sin, lambda f, x, y: f("cos", x), bounds=intervals.sine, spoken=True),
    _unary("cos", np.cos, lambda f, x, y: -f("sin", x), bounds=intervals.cosine, spoken=True),
    _unary("arctan", np.arctan, lambda f, x, y: 1 / (1 + x * x), rising=True, spoken=True),
    _unary(
        "tanh", np.tanh, lambda f, x, y: 1 - y * y, lambda f, y: [f("logit", (1 + y) / 2) / 2], rising=True, spoken=True
    ),
    _unary("gammaln", special.gammaln, lambda f, x, y: f("digamma", x), jax="scipy.special.gammaln", spoken=True),
    _unary("digamma", special.digamma, lambda f, x, y: f("trigamma", x), jax="scipy.special.digamma"),
    Operation("trigamma", lambda x: special.zeta(2, x)),
    _extreme("min", np.minimum, "<"),
    _extreme("max", np.maximum, ">"),
    Operation(
        "where",
        lambda condition, a, b: np.where(np.isnan(condition), np.nan, np.where(condition != 0, a, b)),
        jax=lambda jnp, condition, a, b: jnp.where(condition != 0, a, b),
        differential=lambda f, y, xs, dxs: f("where", xs[0], dxs[1], dxs[2]) if dxs[1] != dxs[2] else dxs[1],
        bounds=lambda _, a, b: intervals.hull(a, b),
        log_magnitude=lambda xs, logs: np.where(xs[0] != 0, logs[1], logs[2]),
    ),
    *map(_connective, ("and", "or", "not")),
    *(_comparison(name, test) for name, test in COMPARISONS.items()),
]
OPERATIONS = {operation.name: operation for operation in _TABLE}

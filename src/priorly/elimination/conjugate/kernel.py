"""A log density as a function of one unknown t: a sum of coefficients times powers and logarithms of t."""

from __future__ import annotations

from fractions import Fraction
from typing import NamedTuple, TypeAlias

from priorly.algebra.expression import ZERO, Expr, Number, add, call, head
from priorly.algebra.printing import spell
from priorly.algebra.ranges import Ranges
from priorly.algebra.separation import CONSTANT, Monomial, affine_form, as_expression, assemble, separate
from priorly.elimination.step import Declined
from priorly.model.graph import Factor, Unknown
from priorly.model.sums import RowSum


class Power(NamedTuple):
    """t^exponent."""

    exponent: Fraction

    def of(self, t: Expr) -> Expr:
        return t**self.exponent


class Logarithm(NamedTuple):
    """log(t - root) if `above`, else log(root - t)."""

    root: float
    above: bool

    def of(self, t: Expr) -> Expr:
        return call("log", t - self.root if self.above else self.root - t)


Statistic: TypeAlias = Power | Logarithm

LOG = Logarithm(0.0, True)
LINEAR, QUADRATIC = Power(Fraction(1)), Power(Fraction(2))


class Kernel(NamedTuple):
    coefficients: dict[Statistic, Expr]
    own: Expr
    """The terms that hold t, as they were written. They differ from the sum above by terms free of t."""
    rest: Expr
    """The other terms."""


class Source(NamedTuple):
    """One factor's part in the kernel."""

    factor: Factor
    t: Unknown
    coefficients: dict[Statistic, Expr]
    """In one row."""
    sums: dict[Statistic, RowSum]
    log_density: RowSum


def find_kernel(log_density: Expr, t: Unknown, ranges: Ranges) -> Kernel:
    terms = separate(log_density, {t}, ranges)
    rest = terms.pop(CONSTANT, ZERO)
    gathered: dict[Statistic, list[Expr]] = {}
    for monomial, coefficient in terms.items():
        statistics = _statistics(monomial, t, ranges)
        if statistics is None:
            raise Declined(f"the term {spell(as_expression(monomial))} is not a power or a logarithm of {t.name}")
        for statistic, factor in statistics.items():
            if factor != ZERO:
                gathered.setdefault(statistic, []).append(call("weigh", coefficient, factor))
    return Kernel({statistic: add(*parts) for statistic, parts in gathered.items()}, assemble(terms), rest)


def _statistics(monomial: Monomial, t: Unknown, ranges: Ranges) -> dict[Statistic, Expr] | None:
    (atom, power), *others = monomial
    if others or (atom != t and (power != 1 or head(atom) not in ("square", "log", "log1p"))):
        return None
    if atom == t:
        return {Power(power): Number(1)}
    form = affine_form(1 + atom.args[0] if head(atom) == "log1p" else atom.args[0], {t}, ranges)
    if form is None:
        return None
    intercept, slope = form[0], form[1].get(t, ZERO)
    if head(atom) == "square":
        return {QUADRATIC: slope * slope, LINEAR: 2 * slope * intercept}
    if isinstance(root := -intercept / slope, Number) and isinstance(slope, Number) and slope.value:
        return {Logarithm(root.value + 0.0, slope.value > 0): Number(1)}
    return None

"""A formula as a function of one number, at given values of its parameters: its sign, its integral and its law."""

import math
from collections.abc import Mapping, Sequence
from contextlib import suppress
from functools import cached_property

import numpy as np

from priorly.algebra.calculus import landmarks
from priorly.algebra.complements import complements
from priorly.algebra.expression import ZERO, Expr, add, call, evaluate, head, substitute, walk
from priorly.algebra.logarithms import log_of
from priorly.algebra.ranges import Range, Ranges, log_magnitude
from priorly.distributions.base import Distribution
from priorly.distributions.profiled import Profiled
from priorly.elimination.conjugate.kernel import Logarithm, Statistic, find_kernel
from priorly.elimination.conjugate.recognition import recognise
from priorly.elimination.step import Declined
from priorly.errors import MethodError, ModelError
from priorly.model.formula import parameter
from priorly.model.graph import Unknown
from priorly.model.laws import X
from priorly.numerics.arrays import Floats, Value
from priorly.numerics.elementwise import floats, quiet
from priorly.numerics.profile import Profile

_MOST_PROFILES = 1_000
"""For one batch of laws. Each takes some milliseconds."""


class Curve:
    """The formula is in `X` and in parameters, of which the first two are its bounds."""

    def __init__(self, name: str, formula: Expr, ranges: Sequence[Range], discrete: bool) -> None:
        self.name, self.formula, self.discrete = name, complements(formula), discrete
        self._ranges: dict[Expr, Range] = {parameter(at): own for at, own in enumerate(ranges)}
        self._ranges[X] = self._ranges[Unknown(name)] = ranges[0][0], ranges[1][1]
        self.log = complements(log_of(self.formula, self.ranges))
        self._breaks = landmarks(self.formula, X, self.ranges)

    @property
    def ranges(self) -> Ranges:
        return self._ranges.get

    @cached_property
    def _kernel(self) -> dict[Statistic, Expr] | None:
        with suppress(Declined):
            t = Unknown(self.name)
            return None if self.discrete else find_kernel(substitute(self.log, {X: t}), t, self.ranges).coefficients
        return None

    def log_at(self, x: Value, values: Sequence[Value]) -> Floats:
        given = {X: floats(x), **_by_symbol(values)}
        plain = evaluate(self.log, given)
        if np.isfinite(plain).all():
            return floats(plain)
        by_size = log_magnitude(self.formula, lambda leaf: evaluate(leaf, given))[1]
        return np.where(np.isfinite(plain), plain, by_size)

    def profile(self, values: Sequence[float], checked: bool = False, given: str = "") -> Profile:
        lower, upper = values[:2]
        roots = {float(evaluate(root, _by_symbol(values))) for root in self._breaks}

        def log_function(x: Floats) -> Floats:
            if checked:
                refuse_negative(self.formula, {X: x, **_by_symbol(values)}, {X: self.name}, given)
            return self.log_at(x, values)

        if checked:  # So that a refusal names an ordinary value, if it can.
            ordinary = spread_over((lower, upper), np.linspace(0.2, 0.8, 40))
            log_function(np.round(ordinary) if self.discrete else ordinary)
        return Profile(log_function, [lower, *sorted(x for x in roots if lower < x < upper), upper], self.discrete)

    @quiet
    def family(self, *values: Value) -> Distribution | None:
        """The normalised kernel, if it is that of a family and its integral is finite."""
        if self._kernel is None:
            return None
        lower, upper, *_ = (floats(own) for own in np.broadcast_arrays(*values))
        with suppress(Declined):
            shape = recognise(self._kernel, lower, upper, self.name)
            coefficients = {
                own: np.zeros(lower.shape)
                + evaluate(self._kernel.get(own, ZERO) + isinstance(own, Logarithm), _by_symbol(values))
                for own in shape.statistics
            }
            return None if np.any(shape.diverges(coefficients)) else shape.law(coefficients)
        return None

    def distribution(self, *values: Value) -> Distribution:
        if (found := self.family(*values)) is not None:
            return found
        table = np.stack(np.broadcast_arrays(*values), axis=-1)
        distinct, rows = np.unique(table.reshape(-1, len(values)), axis=0, return_inverse=True)
        if len(distinct) > _MOST_PROFILES:
            raise MethodError(
                f"This needs the Density of {self.name} to be integrated {len(distinct):,} times; the limit is "
                f"{_MOST_PROFILES:,}. Write it as a named distribution, or as a mixture or truncation of some."
            )
        profiles = [self.profile(own.tolist()) for own in distinct]
        if not all(math.isfinite(own.log_total) for own in profiles):
            raise MethodError(
                f"The Density of {self.name} cannot be integrated at the extremes of its unknowns. Write it as a named "
                "distribution, or narrow the priors."
            )
        return Profiled(profiles, rows.reshape(table.shape[:-1]))


def _by_symbol(values: Sequence[Value]) -> dict[Expr, Value]:
    return {parameter(at): floats(value) for at, value in enumerate(values)}


@quiet
def refuse_negative(formula: Expr, values: Mapping[Expr, Value], names: Mapping[Expr, str], given: str = "") -> None:
    """Or undefined, as the root of a negative number is, where that does not come from rounding or overflow."""
    value = evaluate(formula, values)
    faults = {"negative": value < -1e-13 * evaluate(_size(formula), values), "undefined": np.isnan(value)}
    if faults["undefined"].any():
        roots = [node for node in walk(formula) if head(node) in ("sqrt", "log", "log10", "^", "logit", "probit")]
        spoilt = [np.isnan(evaluate(node, values)) & np.isfinite(evaluate(node.args[0], values)) for node in roots]
        faults["undefined"] &= sum(spoilt) > 0
    for fault, where in faults.items():
        if where.any():
            places = [np.broadcast_arrays(values[symbol], where)[0][where] for symbol in names]
            at = np.argmin(sum(np.abs(np.log(np.abs(own) / 1.5)) for own in places))
            point = ", ".join(f"{name} = {own[at]:.3g}" for name, own in zip(names.values(), places, strict=True))
            raise ModelError(
                f"This density is {fault} at {point}{f', {given}' * bool(given)}. Correct the formula, or give the "
                f"bounds within which it holds, as in 0 < {next(iter(names.values()))} < 1."
            )


def _size(expr: Expr) -> Expr:
    """What its rounding error is proportional to."""
    if head(expr) == "+":
        return add(*map(_size, expr.args))
    return _size(expr.args[0]) * _size(expr.args[1]) if head(expr) == "*" else call("abs", expr)


def spread_over(ends: Range, shares: Floats) -> Floats:
    """Values within a range, for shares between 0 and 1. Those near 0 and 1 come close to its ends, or go far out."""
    (lower, upper), odds = ends, (shares / (1 - shares)) ** 3
    if math.isfinite(upper - lower):
        return floats(lower + (upper - lower) * odds / (1 + odds))
    return floats(lower + odds if lower > -math.inf else upper - odds if upper < math.inf else odds - 1 / odds)

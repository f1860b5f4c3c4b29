"""Laws that are built from others: mixed, truncated or censored."""

from __future__ import annotations

from collections.abc import Sequence
from functools import reduce

import numpy as np

from priorly.algebra.expression import INFINITY, ONE, ZERO, Expr, Number, add, call
from priorly.distributions.base import Distribution
from priorly.distributions.domain import NON_NEGATIVE
from priorly.model.graph import is_known
from priorly.model.laws import Condition, Evaluator, Law, Named, PointMass, Rewriter, extreme, holds
from priorly.numerics.arrays import Value

_LEAST_LOG_MASS = -1e12
"""Below this, a log density less the log mass within the bounds is mostly rounding, so the density is taken as 0."""


class Mixed(Law):
    """One of several laws, chosen with given weights."""

    name = "the mixture"

    def __init__(self, weights: Sequence[Expr], components: Sequence[Law]) -> None:
        self.weights, self.components = tuple(weights), tuple(components)
        self.expressions = (*weights, *(expr for component in components for expr in component.expressions))
        self.points = [component for component in components if isinstance(component, PointMass)]
        whole = all(isinstance(point.value, Number) and point.value.value.is_integer() for point in self.points)
        self.discrete = whole and all(component.discrete or component in self.points for component in components)
        self.atomic = bool(self.points) and not self.discrete

    def log_density(self, *x: Expr) -> Expr:
        masses: list[Expr] = []
        densities: list[Expr] = []
        counts = any(component.discrete for component in self.components)
        for weight, component in zip(self.weights, self.components, strict=True):
            term = call("log", weight) + component.log_density(*x)
            if component not in self.points and len(self.components) - len(self.points) + counts > 1:
                inside = reduce(lambda a, b: call("and", a, b), map(holds, component.support(*x)), ONE)
                term = call("where", inside, term, -INFINITY)
            (masses if component in self.points and not counts else densities).append(term)
        if not masses or not densities:
            return _log_sum(masses + densities)
        # Beside a point mass, a density counts for nothing.
        places, density = [point.value for point in self.points], _log_sum(densities)
        if len(places) > 1 and len({place for place in places if isinstance(place, Number)}) < len(places):
            return call("where", self.on_point(x[0]), _log_sum(masses), density)
        # A value is on at most one of these points, so the weights keep a kernel.
        for point, weight in zip(self.components, self.weights, strict=True):
            if isinstance(point, PointMass):
                density = call("where", call("==", x[0], point.value), call("log", weight), density)
        return density

    def on_point(self, x: Expr) -> Expr:
        return reduce(lambda a, b: call("or", a, b), (call("==", x, point.value) for point in self.points))

    def map(self, rewrite: Rewriter) -> Law:
        return Mixed([rewrite(w) for w in self.weights], [component.map(rewrite) for component in self.components])

    def linked(self) -> dict[Expr, tuple[str, Expr]]:
        return {expr: link for component in self.components for expr, link in component.linked().items()}

    def realise(self, value: Evaluator) -> Distribution:
        from priorly.distributions.mixture import Mixture

        with np.errstate(all="ignore"):
            log_weights = [np.log(value(weight)) for weight in self.weights]
        return Mixture([component.realise(value) for component in self.components], log_weights)

    def bounds(self) -> tuple[Expr, Expr]:
        lowers, uppers = zip(*(component.bounds() for component in self.components), strict=True)
        return reduce(lambda a, b: extreme("min", a, b), lowers), reduce(lambda a, b: extreme("max", a, b), uppers)

    def support(self, *x: Expr) -> list[Condition]:
        spread = [component for component in self.components if component not in self.points]
        fixed = bool(self.points) and all(is_known(point.value) for point in self.points)
        if len(spread) == 1 and fixed and not any(expr.symbols for expr in spread[0].bounds()):
            return [c._replace(when=call("not", self.on_point(x[0]))) for c in spread[0].support(*x)]
        return super().support(*x)


class Bounded(Law):
    """A law within bounds, which it includes."""

    def __init__(self, base: Law, lower: Expr, upper: Expr) -> None:
        self.base, self.lower, self.upper = base, lower, upper
        self.name, self.discrete = f"Truncated({base.name})", base.discrete
        self.expressions = (*base.expressions, lower, upper)

    def log_density(self, *x: Expr) -> Expr:
        return self.base.log_density(*x) - self.log_normaliser()

    def log_normaliser(self) -> Expr:
        if self.upper == INFINITY and isinstance(self.base, Named) and self.base.family.survival_formula is not None:
            return self.base.log_survival(-call("floor", -self.lower) - 1 if self.discrete else self.lower)
        return self.opaque("log_mass", lambda law: np.where(law.log_mass < _LEAST_LOG_MASS, np.inf, law.log_mass))

    def expectation(self, part: int = 0) -> Expr:
        """Where x times the density is that of a like law, the size-biased one, the mean is a ratio of two masses.

        For a Normal, (x - μ) f(x) = -σ² f'(x).
        """
        match base := self.base:
            case Named(name="Normal", expressions=(mean, sd)):
                ends = [(1, self.lower), (-1, self.upper)]
                logs = [(sign, base.log_density(end)) for sign, end in ends if end not in (INFINITY, -INFINITY)]
                return mean + sd**2 * add(*(sign * call("exp", log - self.log_normaliser()) for sign, log in logs))
            case Named(name="Poisson"):
                biased = base
            case Named(name="Binomial", expressions=(n, p)):
                biased = Named(base.family, n - 1, p)
            case Named(name="NegativeBinomial" | "Gamma", expressions=(shape, other)):
                biased = Named(base.family, shape + 1, other)
            case Named(name="LogNormal", expressions=(mean, sd)):
                biased = Named(base.family, mean + sd**2, sd)
            case _:
                return super().expectation()
        shifted = Bounded(biased, self.lower - int(self.discrete), self.upper - int(self.discrete))
        above, below = (law.opaque("log_mass", lambda own: own.log_mass) for law in (shifted, self))
        return base.expectation() * call("exp", above - below)

    def map(self, rewrite: Rewriter) -> Law:
        return Bounded(self.base.map(rewrite), rewrite(self.lower), rewrite(self.upper))

    def linked(self) -> dict[Expr, tuple[str, Expr]]:
        return self.base.linked()

    def realise(self, value: Evaluator) -> Distribution:
        from priorly.distributions.truncated import Truncated

        return Truncated(self.base.realise(value), value(self.lower), value(self.upper))

    def bounds(self) -> tuple[Expr, Expr]:
        lower, upper = self.base.bounds()
        return extreme("max", lower, self.lower), extreme("min", upper, self.upper)

    def includes_ends(self) -> tuple[bool, bool]:
        ends = zip(self.bounds(), self.base.bounds(), self.base.includes_ends(), strict=True)
        lower, upper = (end != own or closed for end, own, closed in ends)
        return lower, upper


class Censored(Law):
    """Where `right` holds the true value is at least the recorded one, and where `left` holds it is at most that.

    With an `upper` end, the recorded value is a lower end that is left out, unless the two are equal. Then
    `right` and `left` say which end is missing.
    """

    def __init__(self, base: Law, right: Expr, left: Expr, upper: Expr | None = None) -> None:
        self.base, self.right, self.left, self.upper = base, right, left, upper
        self.name, self.discrete = base.name, base.discrete
        self.expressions = (*base.expressions, right, left, *([upper] if upper else []))

    def between(self, x: Expr) -> Expr:
        """The test that a row has two ends that differ."""
        return call("where", call("or", self.right, self.left), 0, call(">", self.upper, x)) if self.upper else ZERO

    def exact(self, x: Expr) -> Expr:
        one_sided = call("or", self.right, self.left)
        return call("not", call("or", one_sided, self.between(x)) if self.upper else one_sided)

    def intervals(self, x: Expr) -> list[tuple[Expr, Expr, Expr]]:
        """For each kind of censoring: its test, the end that the value is above, and the end that it is at most."""
        if self.upper is None:
            return [(self.right, x - self.discrete, INFINITY), (self.left, -INFINITY, x)]
        return [(self.right, x, INFINITY), (self.left, -INFINITY, self.upper), (self.between(x), x, self.upper)]

    def log_density(self, *x: Expr) -> Expr:
        """A case that is not taken is given arguments at which it has derivatives."""
        if self.upper is None:
            exact_or_left = call("where", self.left, self.base.method("log_cdf", x[0]), self.base.log_density(*x))
            return call("where", self.right, self.base.log_survival(x[0] - self.discrete), exact_or_left)
        lower, end = x[0], self.right * x[0] + call("not", self.right) * self.upper
        above = call("where", call(">", end, lower), end, lower + 1)
        mass = self.base.opaque("log_mass", _log_mass, lower, above, spelt=_spelt)
        density = call("where", self.between(*x), mass, self.base.log_density(end))
        one_end = call("where", self.left, self.base.method("log_cdf", end), density)
        return call("where", self.right, self.base.log_survival(end), one_end)

    def map(self, rewrite: Rewriter) -> Law:
        return Censored(
            self.base.map(rewrite), rewrite(self.right), rewrite(self.left), self.upper and rewrite(self.upper)
        )

    def support(self, *x: Expr) -> list[Condition]:
        own = [Condition(-call("and", self.right, self.left), NON_NEGATIVE, "cannot be censored on both sides")]
        if self.upper:
            both_ends = call("not", call("or", self.right, self.left))
            own.append(Condition(self.upper - x[0], NON_NEGATIVE, "must be at most its upper end", both_ends))
        return own + [c if c.domain.integer else c._replace(when=self.exact(*x)) for c in self.base.support(*x)]


def _log_mass(law: Distribution, lower: Value, upper: Value) -> Value:
    """Above one end and up to the other."""
    from priorly.distributions.truncated import log_mass_between

    lower, upper, _ = np.broadcast_arrays(lower, upper, np.empty(law.batch))
    law = law.broadcast(lower.shape)
    with np.errstate(all="ignore"):
        return log_mass_between(law, *((end, law.log_cdf(end), law.log_sf(end)) for end in (lower, upper)))


def _spelt(law: Law, lower: Expr, upper: Expr) -> Expr:
    """The same by the survival function, which is kept from the start of the support, where it may have no slope."""
    inside = call(">=" if law.discrete or law.atomic else ">", lower, law.bounds()[0])
    upper = call("floor", upper) if law.discrete else upper
    beyond = call("where", inside, law.log_survival(call("where", inside, lower, upper)), 0)
    return beyond + call("log", -call("expm1", law.log_survival(upper) - beyond))


def _log_sum(terms: Sequence[Expr]) -> Expr:
    return reduce(lambda a, b: call("logaddexp", a, b), terms) if terms else call("log", ZERO)

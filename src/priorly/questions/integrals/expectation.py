"""Expectations over one or two variables of a chain, by nested integration.

A continuous variable is integrated over its normal score z, with x the quantile at Φ(z), which makes every law alike:
no mode is narrow and no density infinite. The range is cut wherever the integrand jumps or bends. The innermost
variable often needs no quadrature at all: an event is a sum of tail areas, and a linear function needs only moments.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.special import log_ndtr, ndtr

from priorly.algebra.calculus import derivative, divisors, is_stepwise, kinks, zeros
from priorly.algebra.expression import Expr, Symbol, substitute
from priorly.algebra.operations import weigh
from priorly.algebra.ranges import range_of
from priorly.algebra.separation import affine_form
from priorly.distributions.base import Distribution
from priorly.distributions.mixture import Mixture
from priorly.model.chain import Fixed
from priorly.numerics.arrays import EPSILON, Floats, Integers
from priorly.numerics.elementwise import TINY
from priorly.numerics.panels import Panels, between, by_owner, integrate
from priorly.questions.integrals.cases import Cases, from_score, to_score
from priorly.questions.integrals.crossings import crossings
from priorly.questions.work import NoIntegral

_EDGES = np.array([-37.5, -28, -20, -13, -9, -6, -3, 0, 3, 6, 9, 13, 20, 28, 37.5])
_LANDMARKS = (-6.0, 0.0, 6.0)
_CASES_AT_ONCE = 4_000
_MOST_MEETING = 6
"""The most kinks whose meetings are sought, pair by pair."""
_MOST_TERMS = 20_000_000
_FIRST_TAIL = 1e-30
_FAR_SCORES = np.array([6.0, 9, 13, 20, 28])
"""Edges at which a tail is compared with a power law."""
_POWER_LAW = 1e-4
"""The most relative error with which the tail of an integral is taken from one."""
_NEGLIGIBLE_SCORE = 8.0
"""Beyond this, a value that is undefined or overflows is left out, and the values beside it count as error."""
_BESIDE_A_CUT, _OFF_CENTRE = 1e-3, 0.3719
"""With less than this mass between the median and a cut, a quantile that no question asks for stands in for it."""


class Task(NamedTuple):
    """The expectations of the first `powers` powers of an expression or, if that is 0, its density at zero."""

    expr: Expr
    powers: int = 1

    def switches(self, variable: Symbol) -> list[Expr]:
        own = [self.expr] if not self.powers and variable in self.expr.symbols else []
        return [*kinks(self.expr, variable), *divisors(self.expr, variable), *own]


Result = tuple[Floats, Floats]
"""Values and error bounds, by case and power."""


def expect(task: Task, variables: Sequence[Symbol], cases: Cases, tolerance: float) -> Result:
    """Integrate over the variables, the first outermost."""
    if not variables:
        values = cases.evaluate(task.expr)[:, None] ** np.arange(1, task.powers + 1)
        return values, np.zeros(values.shape)
    if len(cases) > _CASES_AT_ONCE:
        blocks = np.array_split(np.arange(len(cases)), -(-len(cases) // _CASES_AT_ONCE))
        results = [expect(task, variables, cases.take(block), tolerance) for block in blocks]
        return np.concatenate([result[0] for result in results]), np.concatenate([result[1] for result in results])
    with np.errstate(all="ignore"):
        return _Integral(task, variables, cases, tolerance).over(cases.law(variables[0]))


def _narrow_mass(law: Distribution, start: Floats, end: Floats, mass: Floats, noise: Floats) -> Result:
    """A difference of tail areas that has lost its digits, replaced by Simpson's rule where that is better."""
    left, middle, right = np.exp(law.log_density(np.stack([start, start / 2 + end / 2, end])))
    correction = (end - start) * (left - 2 * middle + right) / 6
    simpson = (end - start) * middle + correction
    error = np.abs(correction) + 1e-14 * simpson + 2 * EPSILON * middle * (np.abs(start) + np.abs(end))
    better = (error < noise) & (np.abs(simpson - mass) <= noise)
    return np.where(better, simpson, mass), np.where(better, error, noise)


def _within(law: Distribution, start: Floats, end: Floats, below: Floats) -> Floats:
    """By case and stretch, a point that is near the mass, and so far from the ends that rounding cannot cross them.

    `below` holds the cdf at all those ends.
    """
    is_cut_in_half = (np.abs(below - 0.5) < _BESIDE_A_CUT).any(axis=1)
    centre = law.quantile(np.where(is_cut_in_half, _OFF_CENTRE, 0.5))[:, None]
    reach = np.maximum(np.abs(np.where(np.isfinite(start), start, end) - centre), law.discrete)
    reach = np.where(reach > 0, reach, np.maximum(np.abs(centre), 1.0))
    outward = np.where(np.isfinite(start), start + reach, end - reach)
    inside = np.where(np.isfinite(end - start), start / 2 + end / 2, outward)
    inside = np.where((start < centre) & (centre < end), centre, inside)
    return np.where((inside > start) & (inside < end), inside, np.nextafter(start, end))


class _Integral:
    def __init__(self, task: Task, variables: Sequence[Symbol], cases: Cases, tolerance: float) -> None:
        self.task, self.variable, self.inner = task, variables[0], variables[1:]
        self.cases, self.tolerance = cases, tolerance

    def over(self, law: Distribution) -> Result:
        if isinstance(law, Mixture):
            weights = [np.exp(log_weight)[:, None] for log_weight in law.log_weights]
            values, errors = zip(*map(self.over, law.components), strict=True)
            return np.sum([*map(weigh, weights, values)], axis=0), np.sum([*map(weigh, weights, errors)], axis=0)
        expr, powers = self.task
        listed = law.atoms()[0].size > 0
        if not self.inner:
            if not powers:
                nothing = np.zeros((len(self.cases), 1))
                return (nothing, nothing) if listed else self._density(law)
            if form := affine_form(expr, {self.variable}, self.cases.chain.ranges):
                return self._linear(law, form[0], form[1].get(self.variable, 0 * expr))
            if is_stepwise(expr, self.variable) and not listed:
                return self._steps(law)
        return self._sum(law) if law.discrete or listed else self._quadrature(law)

    def _at(self, x: Floats, owners: Integers | None = None) -> Result:
        """The inner integrals at values of the variable, by owner, value and power."""
        cases = (self.cases if owners is None else self.cases.take(owners)).repeat(x.shape[1])
        values, errors = expect(self.task, self.inner, cases.given(self.variable, x.ravel()), self.tolerance)
        return values.reshape(*x.shape, -1), errors.reshape(*x.shape, -1)

    def _linear(self, law: Distribution, intercept: Expr, slope: Expr) -> Result:
        a, b = self.cases.evaluate(intercept), self.cases.evaluate(slope)
        mean, sd = a + weigh(b, law.mean), weigh(np.abs(b), law.sd)
        noise = 4 * EPSILON * (np.abs(a) + np.abs(mean))
        values, errors = [mean, mean**2 + sd**2], [noise, 2 * noise * (np.abs(mean) + sd)]
        return np.stack(values[: self.task.powers], axis=1), np.stack(errors[: self.task.powers], axis=1)

    def _density(self, law: Distribution) -> Result:
        """The density of the variable over the slope of the expression, at each root."""
        expr, variable = self.task.expr, self.variable
        roots = crossings([expr], variable, law, self.cases)
        at = self.cases.repeat(roots.shape[1]).given(variable, roots.ravel())
        first = derivative(expr, variable)
        miss, slope, bend, *terms = (
            np.abs(at.evaluate(part)).reshape(roots.shape)
            for part in (expr, first, derivative(first, variable), *expr.args)
        )
        size = sum(terms) + slope * np.abs(roots)
        true = (miss <= 1e-9 * size) & np.isfinite(miss) & (slope > 0)
        density = np.where(true, np.exp(law.log_density(roots.T).T - np.log(slope)), 0.0)
        # Beside a turning point of the expression or an end of the support, the rounding of a root matters.
        room = np.minimum(roots - law.lower[:, None], law.upper[:, None] - roots)
        noise = 1e-14 + np.fmin(np.nan_to_num(2 * EPSILON * size / slope * (bend / slope + 1 / room)), 1)
        return density.sum(axis=1, keepdims=True), (noise * density).sum(axis=1, keepdims=True)

    def _steps(self, law: Distribution) -> Result:
        """The value on each stretch between kinks, times the stretch's probability."""
        cuts = crossings(self.task.switches(self.variable), self.variable, law, self.cases)
        if law.discrete:
            # Each stretch holds the integers above its start, up to its end; the one nearest a kink stands alone.
            cuts = np.hstack([np.round(cuts), np.round(cuts) - 1])
        lower, upper = law.lower[:, None] - law.discrete, law.upper[:, None]
        edges = np.sort(np.hstack([lower, np.clip(np.where(np.isnan(cuts), upper, cuts), lower, upper), upper]), axis=1)
        start, end = edges[:, :-1], edges[:, 1:]
        below, above = law.cdf(edges.T).T, law.sf(edges.T).T
        mass = np.maximum(np.where(below[:, :-1] < 0.5, np.diff(below), -np.diff(above)), 0.0)
        noise = 1e-14 * np.where(below[:, :-1] < 0.5, below[:, 1:], above[:, :-1]) * (end > start)
        if not law.discrete and (narrow := (mass < 1e10 * noise) & np.isfinite(end - start)).any():
            mass[narrow], noise[narrow] = _narrow_mass(
                law[np.nonzero(narrow)[0]], start[narrow], end[narrow], mass[narrow], noise[narrow]
            )
        if not law.discrete and self.cases.values.keys().isdisjoint(self.cases.chain.variables):
            # Far from zero, the rounding of a cut or of the law's own location moves a probability.
            inner = (edges > lower) & (edges < upper)
            shift = np.where(inner, 2 * EPSILON * np.abs(edges) * np.exp(law.log_density(edges.T)).T, 0.0)
            noise += np.nan_to_num(shift[:, 1:] + shift[:, :-1], posinf=0.0)
        inside = _within(law, start, end, below)
        values, _ = self._at(np.clip(np.ceil(inside), start + 1, end) if law.discrete else inside)
        values = np.where(np.isnan(values) & (mass < ndtr(-_NEGLIGIBLE_SCORE))[..., None], 0.0, values)
        return weigh(mass[..., None], values).sum(axis=1), weigh(noise[..., None], np.abs(values)).sum(axis=1)

    def _sum(self, law: Distribution, left_out: float = _FIRST_TAIL) -> Result:
        """Over all but a negligible tail at each end, or as far as doubles reach if the terms there still matter."""
        x, mass = law.atoms()
        if not (listed := x.size > 0):
            first, last = law.quantile(left_out), law.upper_quantile(left_out)
            count = np.max(last - first) + 1
            if not count * len(first) * 100 ** len(self.inner) <= _MOST_TERMS * 20 ** bool(self.inner):
                raise NoIntegral
            x = first[:, None] + np.arange(count)
            mass = np.where(x <= last[:, None], np.exp(law.log_density(x.T)).T, 0.0)
        values, errors = self._at(np.minimum(x, law.upper[:, None]))
        terms, cut_off = weigh(mass[..., None], values), np.zeros(1)
        if not listed:
            ends = (x == first[:, None]) & (x > law.lower[:, None]) | (x == last[:, None]) & (x < law.upper[:, None])
            cut_off = np.where(ends[..., None], np.abs(terms), 0.0).sum(axis=1) * x.shape[1]
            if left_out == _FIRST_TAIL and (cut_off > self.tolerance * np.abs(terms).sum(axis=1)).any():
                return self._sum(law, TINY)
        return terms.sum(axis=1), (weigh(mass[..., None], errors) + 1e-14 * np.abs(terms)).sum(axis=1) + cut_off

    def _singularities(self, law: Distribution) -> Floats:
        """The poles, and the places where a kink in the inner variable meets another, or an end of its support."""
        found = [pole for pole in divisors(self.task.expr, self.variable) if pole.symbols.keys().isdisjoint(self.inner)]
        for inner in self.inner:
            switches = self.task.switches(inner)[-_MOST_MEETING:]
            for at, switch in enumerate(switches):
                for other in (derivative(switch, inner), *switches[:at]):
                    lower, upper = range_of(other, self.cases.chain.ranges)
                    places = (lower < 0 < upper and zeros(other, inner, self.cases.chain.ranges)) or []
                    found += [substitute(switch, {inner: place}) for place in places]
        found = [switch for switch in dict.fromkeys(found) if self.variable in switch.symbols]
        return np.hstack([crossings(found, self.variable, law, self.cases), self._meetings(law, (-np.inf, np.inf))])

    def _meetings(self, law: Distribution, scores: Sequence[float]) -> Floats:
        """Where the kinks in both variables lie when the inner one has each of these scores."""
        cases, found = self.cases, [np.empty((len(self.cases), 0))]
        joint = [switch for switch in self.task.switches(self.variable) if switch.symbols.keys() & self.inner]
        if joint and isinstance(cases.chain.variables[self.inner[0]], Fixed):
            inner_law = cases.law(self.inner[0])
            for z in scores:
                x = from_score(inner_law, np.full(len(cases), z))
                found.append(crossings(joint, self.variable, law, cases.given(self.inner[0], x)))
        return np.hstack(found)

    def _cuts(self, law: Distribution) -> Floats:
        """The kinks, with an inner variable that takes part in them set to its middle and its flanks."""
        cases, variable, chain = self.cases, self.variable, self.cases.chain
        switches = self.task.switches(variable)
        for inner in self.inner:
            inner_law = chain.variables[inner]
            switches += [kink for expr in inner_law.expressions for kink in kinks(expr, variable)]
            if not isinstance(inner_law, Fixed):
                joint = [kink for kink in self.task.switches(inner) if variable not in kink.symbols]
                ends = [end for end in inner_law.bounds() if variable in end.symbols]
                switches += [substitute(kink, {inner: end}) for kink in joint for end in ends]
        alone = [switch for switch in switches if switch.symbols.keys().isdisjoint(self.inner)]
        return np.hstack([crossings(alone, variable, law, cases), self._meetings(law, _LANDMARKS)])

    def _quadrature(self, law: Distribution) -> Result:
        count = len(self.cases)
        cuts, singular = (
            np.clip(to_score(law, x.T).T, _EDGES[0], _EDGES[-1]) for x in (self._cuts(law), self._singularities(law))
        )
        cuts = np.where((np.abs(cuts[..., None] - singular[:, None]) < 1e-13).any(axis=2), np.nan, cuts)
        panels = between(np.hstack([np.broadcast_to(_EDGES, (count, len(_EDGES))), cuts]), singular)
        shared = isinstance(self.cases.chain.variables[self.variable], Fixed) and bool(self.cases.values)

        def values_at(panels: Panels, fractions: Floats) -> tuple[Floats, Floats, Floats]:
            # Cases of one origin share their law, and most of their panels.
            first = back = np.arange(len(panels.owner))
            if shared:
                kind = 4 * self.cases.origin[panels.owner] + panels.singular @ [1, 2]
                key = np.stack([kind, panels.start, panels.end], axis=1)
                _, first, back = np.unique(key.view("V24").ravel(), return_index=True, return_inverse=True)
            z, owners = panels.at(fractions), np.repeat(panels.owner[first], len(fractions))
            x = from_score(law[owners], z[first].ravel()).reshape(-1, len(fractions))[back]
            return z[..., None], *self._at(x, panels.owner)

        def integrand(panels: Panels, fractions: Floats) -> Result:
            z, values, errors = values_at(panels, fractions)
            density = np.exp(-z * z / 2) / math.sqrt(2 * math.pi)
            sliver = (panels.end - panels.start < 1e-8)[:, None, None]
            lost = ~np.isfinite(values + errors) & ((np.abs(z) > _NEGLIGIBLE_SCORE) | sliver)
            values, errors = (np.where(lost, 0.0, array * density) for array in (values, errors))
            at_edge = lost.any(axis=1, keepdims=True) | (np.abs(z) > _EDGES[-1] - 0.1)
            return values, errors + 30 * np.abs(values) * at_edge

        # A first look drops the panels that cannot matter.
        z, values, _ = values_at(panels, np.array([0.001, 0.5, 0.999]))
        mass = np.abs(ndtr(-np.abs(panels.start)) - ndtr(-np.abs(panels.end)))[:, None]
        sizes = np.nan_to_num(np.abs(values), nan=0.0, posinf=0.0)
        width = (panels.end - panels.start)[:, None]
        rough = by_owner(panels.owner, (sizes * np.exp(-z * z / 2))[:, 1] * np.minimum(width, 1) / 3, count)
        bound = sizes.max(axis=1) * mass
        matters = (bound >= self.tolerance / 100 * rough[panels.owner]).any(axis=1) | (np.abs(z[:, 1, 0]) < 6)
        reach, (rest, rest_error) = np.full((2, count), np.inf), np.zeros((2, 1, 1))
        if self.task.powers and (matters | ~np.isfinite(values).all(axis=(1, 2)))[np.abs(z[:, 1, 0]) > 20].any():
            reach, rest, rest_error = self._power_tails(law, np.hstack([cuts, singular]))
        within = (panels.start >= -reach[0, panels.owner]) & (panels.end <= reach[1, panels.owner])
        total, error = integrate(integrand, panels.take(np.flatnonzero(matters & within)), count, self.tolerance)
        dropped = ~matters & within
        return total + rest, error + rest_error + by_owner(panels.owner[dropped], bound[dropped], count)

    def _power_tails(self, law: Distribution, cuts: Floats) -> tuple[Floats, Floats, Floats]:
        """Where the integrand f is a power p^-r of the tail probability, the integral beyond p is p f / (1 - r).

        For r near 1 most of it lies past the range of doubles. This gives, by side and case, the score from which that
        formula is used; and by case and power, its value and error.
        """
        count, log_p = len(self.cases), log_ndtr(-_FAR_SCORES)[:, None]
        reach, (rest, error) = np.full((2, count), np.inf), np.zeros((2, count, self.task.powers))
        for side, sign in enumerate((-1, 1)):
            x = from_score(law, sign * _FAR_SCORES[:, None]).T
            values = self._at(x)[0]
            rates = -np.diff(np.log(np.abs(values)), axis=1) / np.diff(log_p, axis=0)
            for at in reversed(range(2, len(_FAR_SCORES))):
                rate, earlier = rates[:, at - 1], rates[:, at - 2]
                beyond = values[:, at] * np.exp(log_p[at]) / (1 - rate)
                doubt = (np.abs(rate - earlier) + 8 * EPSILON) / (1 - rate)
                fits = (rate < 1).all(axis=1) & (rate[:, -1] > 0.5) & (doubt[:, -1] < _POWER_LAW)
                fits &= np.isinf(reach[side]) & ~(sign * cuts > _FAR_SCORES[at - 2]).any(axis=1)
                reach[side, fits] = _FAR_SCORES[at]
                rest[fits], error[fits] = (rest + beyond)[fits], (error + np.abs(beyond) * doubt)[fits]
        return reach, rest, error

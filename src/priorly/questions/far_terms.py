"""What far values of the unknowns add to the moments of a quantity that outgrows every power, as exp(σ²/2) does.

No tail index decides such a moment, no draw or node reaches the values that do, and the quantity overflows there. So
the integrand |f|^k × mass is taken in logarithms, at points far out along each unknown. Each is a lower bound on the
k-th moment. Normal noise z is put where it adds most, which is at z = k ∇log |f| if log |f| is linear in it.
"""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from functools import partial
from itertools import combinations
from typing import NamedTuple

import numpy as np

from priorly.algebra.expression import Call, Expr, Number, Symbol, call, evaluate, head, substitute, walk
from priorly.algebra.ranges import log_magnitude
from priorly.algebra.separation import affine_form
from priorly.distributions.base import Distribution
from priorly.distributions.log_normal import LogNormal
from priorly.distributions.normal import Normal
from priorly.inference.points import FAR_STOPS, Part, Walk
from priorly.model.cells import take_points
from priorly.model.chain import Chain, Fixed
from priorly.model.graph import picked, unknowns_in
from priorly.model.laws import Named
from priorly.numerics.arrays import Booleans, Floats
from priorly.numerics.elementwise import finite_or, quiet
from priorly.questions.moments import Moments
from priorly.questions.query import Query

_LOG_OF_LARGEST = float(np.log(np.finfo(float).max))
_UNDRAWN = 20.0
"""No draw is expected where the log of the mass has fallen by this."""
_ROUGH = 3.0
"""The log of the factor by which the mass around a point may be misjudged."""
_ROUNDING = 1e-6
"""Of the log of a mass. A quantity that grows just as fast as the mass falls is not decided by rounding."""
_MOST_MOVED = 12
"""Variables. The others stay at their centres."""
_MOST_PAIRED = 4
_AT_ONCE = 2_000_000


class FarTerms(NamedTuple):
    """By group, the log of the most that one far place adds: to the mean upwards and downwards, and to the square."""

    up: Floats
    down: Floats
    square: Floats

    def verdicts(self) -> Booleans:
        """By term and group: whether it matters, and then whether it is beyond all doubles."""
        terms = np.array([self.up, self.down, self.square / 2])
        return np.vstack([terms >= 0, terms > _LOG_OF_LARGEST])

    @quiet
    def settle(self, found: Moments, is_drawn: bool, scale: float = 0.0) -> Moments:
        """A moment is infinite if a term is beyond all doubles, and unsettled if one outweighs what was found.

        Draws miss the smaller terms too, which add to their error. `scale` stands in for an sd that was not sought.
        """
        if np.isneginf(self).all():
            return found
        size = np.log(np.abs(finite_or(found.mean, 0.0)) + finite_or(found.sd, 0.0) + scale)
        up, down, root = self.up, self.down, self.square / 2
        terms, is_found = np.array([np.maximum(up, down), root]), np.isfinite([found.mean, found.sd])
        outweighs = is_found & (terms > size + _ROUGH)
        if is_drawn:
            shift, width = np.where(is_found & ~outweighs, np.exp(terms), 0.0)
            widening = finite_or(np.hypot(found.sd, width) - found.sd, 0.0)
            found = found._replace(mean_error=found.mean_error + shift, sd_error=found.sd_error + widening)
        found = found.unsettled(*outweighs)
        known = np.array(found.divergences())
        endless = np.array([up, down, root]) > _LOG_OF_LARGEST + np.maximum(size, 0)
        up, down, variance = known | (endless & ~known[:2].any(axis=0))
        return found.diverging(up, down, variance, found.tail_index)


def _may_explode(query: Query) -> bool:
    """Whether the quantity has no bounds, and holds an exponential."""

    def is_exponential(node: Expr) -> bool:
        is_sum = isinstance(node, Call) and node.operation.terms > 0
        return is_sum or head(node) == "exp" or (head(node) == "^" and not isinstance(node.args[1], Number))

    chain, expr = query.chain, query.expr
    is_log_normal = any(chain.variables[variable].name == "LogNormal" for variable in chain.ancestry([expr]))
    nodes = (node for own in chain.inputs([expr]) for node in walk(own))
    return (is_log_normal or any(map(is_exponential, nodes))) and not np.isfinite(query.range).all()


@quiet
def far_terms(query: Query) -> FarTerms:
    query, found = query.for_tails, np.full((3, query.groups), -np.inf)
    if _may_explode(query):
        for expr, values, noise, rarity in _far_places(query):
            found = np.maximum(found, _terms(expr, values, noise, rarity).max(axis=1))
        lower, upper = query.range
        found[:2][[upper < np.inf, lower > -np.inf]] = -np.inf
    return FarTerms(*found)


def _far_places(query: Query) -> Iterator[tuple[Expr, Mapping[Expr, Floats], list[Symbol], Floats]]:
    """The quantity, its values and its noise; and minus the log of the mass there, by point and group.

    First the unknowns of the points run off, and then those that have a law of their own.
    """
    typical, size = query.heaviest, max(_AT_ONCE // query.cells, 1)
    names = {*query.given, *query.staying}
    walks = [own for part in query.parts for own in [*part.points.walks(names), *_diagonals(query, part)]]
    for points, log_masses in walks:
        undrawn = np.flatnonzero(np.isfinite(log_masses) & (log_masses < -_UNDRAWN))
        for chosen in (undrawn[start : start + size] for start in range(0, len(undrawn), size)):
            values = {name: np.repeat(own, len(chosen), axis=0) for name, own in typical.items()}
            if form := _standardised(*query.represent({**values, **take_points(points, chosen)}, {})):
                yield form.expr, form.values, form.noise, -log_masses[chosen, None]
    if query.variables and (form := _standardised(*query.represent(typical, {}))):
        for variable, law in list(form.laws.items())[:_MOST_MOVED]:
            for far, rarity in _stops(law) if not law.discrete else ():
                yield form.expr, {**form.values, variable: far}, form.noise, np.where(rarity > _UNDRAWN, rarity, np.inf)


def _diagonals(query: Query, part: Part) -> Iterator[Walk]:
    """Two unknowns run off together, towards ends that are infinite. exp(a b) grows along neither axis."""
    points, centre, ways = part.points, part.points.heaviest, []
    own = [unknown for unknown in unknowns_in(query.chain.inputs([query.expr])) if unknown.name in points.continuous]
    for unknown in own[:_MOST_PAIRED]:
        name, group = unknown.name, picked(unknown.index)[0]
        deviation = points.weights @ np.abs(points.values[name][:, group] - centre[name][0, group])
        ends = np.array(part.collapsed.parameters[name].range)
        ways += [(name, group, sign * deviation * np.exp(FAR_STOPS)) for sign in np.sign(ends[np.isinf(ends)])]
    if pairs := [(a, b) for a, b in combinations(ways, 2) if a[:2] != b[:2]]:
        values = {name: np.tile(value, (len(pairs), len(FAR_STOPS), 1)) for name, value in centre.items()}
        for at, pair in enumerate(pairs):
            for name, group, steps in pair:
                values[name][at, :, group] += steps
        values = {name: np.vstack(list(value)) for name, value in values.items()}
        yield Walk(values, part.collapsed.log_density(values) - part.collapsed.log_density(centre))


def _stops(law: Distribution) -> Iterator[tuple[Floats, Floats]]:
    """Towards each end: values by stop and group, and minus the log of the mass beyond them."""
    median, stretch = law.median, np.exp(FAR_STOPS)[:, None]
    for end, quartile, log_tail in ((law.lower, 0.25, law.log_cdf), (law.upper, 0.75, law.log_sf)):
        step = np.sign(quartile - 0.5) * np.maximum(np.abs(law.quantile(quartile) - median), np.abs(median))
        far = np.where(np.isinf(end), median + step * stretch, end + (median - end) / stretch)
        yield far, -log_tail(far)


class _Standardised(NamedTuple):
    expr: Expr
    values: dict[Expr, Floats]
    """Of the constants, and of each variable at its centre."""
    noise: list[Symbol]
    """Independent standard Normals."""
    laws: dict[Symbol, Distribution]
    """Of the other variables, which are independent too."""


def _standardised(expr: Expr, chain: Chain) -> _Standardised | None:
    """A variable with parents that is no function of a Normal gives way to its mean, which by Jensen's inequality can
    only lower the moments of a quantity that is linear in it. Of any other quantity nothing can be said."""
    noise: list[Symbol] = []
    laws: dict[Symbol, Distribution] = {}
    for variable in reversed(chain.ancestry([expr])):
        if variable not in expr.symbols:
            continue
        law = chain.variables[variable]
        if isinstance(law, Fixed) and isinstance(own := law.distribution, Normal | LogNormal):
            law = Named(type(own), *map(chain.constant, own.arguments))
        if isinstance(law, Named) and law.family in (Normal, LogNormal):
            noise.append(z := chain.constant(np.zeros((1, 1))))
            value = law.expressions[0] + law.expressions[1] * z
            expr = substitute(expr, {variable: value if law.family is Normal else call("exp", value)})
        elif isinstance(law, Fixed) or not any(own.symbols for own in law.expressions):
            laws[variable] = law.realise(partial(evaluate, values={}))
        elif affine_form(expr, {variable}, lambda _: None):
            expr = substitute(expr, {variable: law.expectation()})
        else:
            return None
    return _Standardised(expr, chain.constants | {own: law.median for own, law in laws.items()}, noise, laws)


def _terms(expr: Expr, values: Mapping[Expr, Floats], noise: list[Symbol], rarity: Floats) -> Floats:
    """The three fields of `FarTerms`, by point and group. Where overflow hides the sign, it may be either."""
    found = np.full((3, 1, 1), -np.inf)

    def probe(scores: Mapping[Expr, Floats]) -> Floats:
        nonlocal found
        value, log = log_magnitude(expr, partial(evaluate, values={**values, **scores}))
        cost = (rarity + sum(z**2 for z in scores.values()) / 2) * (1 + _ROUNDING)
        first = np.where(np.isfinite(log), log - cost, -np.inf)
        terms = np.where(value < 0, -np.inf, first), np.where(value > 0, -np.inf, first), first + log
        found = np.fmax(found, np.broadcast_arrays(*terms))
        return log

    probe({})
    one, moved = np.ones((1, 1)), noise[:_MOST_MOVED]
    slopes: dict[Expr, Floats] = {z: finite_or(probe({z: one}) - probe({z: -one}), 0.0) / 2 for z in moved}
    for order in (1, 2) if slopes else ():
        probe({z: order * slope for z, slope in slopes.items()})
    return found

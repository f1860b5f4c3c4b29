"""What the form of a log density proves, so that a search or a probe need not be trusted with it.

Concavity follows from the composition rules of Boyd and Vandenberghe (2004, section 3.2). They may miss a concave
function, but never accept another.
"""

from __future__ import annotations

from collections.abc import Collection, Container, Iterator, Sequence
from contextlib import suppress
from functools import cache, partial
from typing import NamedTuple

import numpy as np

from priorly.algebra.calculus import zeros
from priorly.algebra.expression import ONE, ZERO, Call, Expr, Number, Symbol, add, head, walk
from priorly.algebra.forms import extract_forms
from priorly.algebra.operations import COMPARISONS
from priorly.algebra.ranges import Range, Ranges, range_of
from priorly.algebra.separation import Monomial, separate
from priorly.distributions.base import Distribution
from priorly.elimination.collapse import Collapsed, remembered
from priorly.errors import DataError
from priorly.model.built_laws import Mixed
from priorly.model.cells import CellValues, Values, keys_of
from priorly.model.graph import Factor, Unknown, names_in, ranges_in, unknowns_in
from priorly.model.linked import Linked, Series
from priorly.model.ordered import Ordinal
from priorly.numerics.arrays import Floats, Integers

_CENTRED = ("square", "abs", "^", "logistic", "Phi", "softplus")
"""Operations that do most of their bending where their argument is 0."""
_LIGHT_FAMILIES = ("Normal", "Laplace", "Logistic", "Gumbel")
_POLYNOMIAL = ("+", "neg", "*", "square", "sqrt", "abs", "min", "max")
FEW_EFFECTS = 20
"""Beyond this, the weights of joint draws scatter too much under a scale that is unknown."""
_MOST_WITH_ROOTS = 12
"""Unknowns of one factor. Among more, a row is seldom fitted by moving one alone, and each costs a pass of algebra."""


class _Curvature(NamedTuple):
    """What is affine is both."""

    convex: bool
    concave: bool


_AFFINE, _NEITHER = _Curvature(True, True), _Curvature(False, False)


def is_concave(expr: Expr, names: Container[str], ranges: Ranges) -> bool:
    """Jointly in these unknowns, whatever the values of the others."""
    return _curvature(expr, {u for u in unknowns_in([expr]) if u.name in names}, ranges).concave


def is_concave_factor(collapsed: Collapsed, factor: Factor, names: Container[str]) -> bool:
    """An ordered category's chance is a log-concave density's mass between two ends, and so is log-concave in them
    (Prékopa 1973), which its formula does not show.
    """
    ranges = ranges_of(collapsed, factor)
    if isinstance(factor.law, Ordinal) and factor.observed:
        chosen = {u for u in factor.symbols if u.name in names}
        if all(_curvature(expr, chosen, ranges) == _AFFINE for expr in factor.law.expressions):
            return True
    return is_concave(factor.log_density, names, ranges)


def _curvature(expr: Expr, chosen: Container[Symbol], ranges: Ranges) -> _Curvature:
    convex = concave = True
    for monomial, coefficient in separate(expr, chosen, ranges).items():
        own = _of_monomial(monomial, chosen, ranges)
        if own.convex != own.concave:
            lower, upper = range_of(coefficient, ranges)
            keeps, flips = lower >= 0, upper <= 0
            own = _Curvature(*((keeps and same) or (flips and other) for same, other in (own, own[::-1])))
        if not any((convex := convex and own.convex, concave := concave and own.concave)):
            break
    return _Curvature(convex, concave)


def _of_monomial(monomial: Monomial, chosen: Container[Symbol], ranges: Ranges) -> _Curvature:
    if not monomial:
        return _AFFINE
    if all(head(atom) == "exp" for atom, _ in monomial):
        exponent = add(*(power * atom.args[0] for atom, power in monomial))
        return _Curvature(_curvature(exponent, chosen, ranges).convex, False)
    (atom, power), *others = monomial
    if others:
        return _NEITHER
    if head(atom) == "^" and isinstance(atom.args[1], Number) and power == 1:
        return _of_power(atom.args[0], atom.args[1].value, chosen, ranges)
    if power != 1:
        return _of_power(atom, float(power), chosen, ranges)
    if isinstance(atom, Symbol):
        return _AFFINE
    if not isinstance(atom, Call) or not atom.operation.curvature:
        return _NEITHER
    inner = [_curvature(arg, chosen, ranges) for arg in atom.args]
    if atom.operation.curvature < 0:
        return _Curvature(False, all(own.concave and (own.convex or atom.operation.rising) for own in inner))
    return _Curvature(all(own.convex and (own.concave or atom.operation.rising) for own in inner), False)


def _of_power(base: Expr, power: float, chosen: Container[Symbol], ranges: Ranges) -> _Curvature:
    if _curvature(base, chosen, ranges) != _AFFINE:
        return _NEITHER
    if power > 0 and power % 2 == 0:
        return _Curvature(True, False)
    return _Curvature(not 0 < power < 1, 0 < power < 1) if range_of(base, ranges)[0] >= 0 else _NEITHER


def residual_roots(expr: Expr, unknown: Unknown, ranges: Ranges) -> list[Expr]:
    """The values of the unknown at which a residual, or another centred difference such as x - c, vanishes.

    They are expressions in data and other unknowns. Some may be spurious, or NaN.
    """
    differences = [
        node.args[0] - node.args[1] if head(node) in COMPARISONS else node.args[0]
        for node in walk(expr)
        if unknown in node.symbols and head(node) in (*_CENTRED, *COMPARISONS)
    ]
    sums = [own for own in differences if any(head(n) == "+" and unknown in n.symbols for n in walk(own))]
    return list(dict.fromkeys(root for own in dict.fromkeys(sums) for root in zeros(own, unknown, ranges) or ()))


def ranges_of(collapsed: Collapsed, factor: Factor) -> Ranges:
    """A saved fit may lack the range of some function of its rows, which then proves nothing."""
    known = ranges_in(collapsed.parameters, factor.rows)

    def found(expr: Expr) -> Range | None:
        with suppress(DataError):
            return known(expr)
        return None

    return found


def is_log_concave(collapsed: Collapsed, given: Container[str] = ()) -> bool:
    """At any values of the `given` unknowns it then has one mode, also in the logs of distances from its bounds."""
    return _is_concave_in_all(collapsed, *(name for name in collapsed.free if name not in given))


@remembered
def _is_concave_in_all(collapsed: Collapsed, *names: str) -> bool:
    in_steps = any(set(step.given) & set(names) for step in collapsed.steps)
    if in_steps or any(collapsed.parameters[name].discrete for name in names):
        return False
    holding = [factor for factor in collapsed.factors if not set(names).isdisjoint(factor.unknowns)]
    margins = ((own.margin, factor) for factor in collapsed.factors for own in factor.restrictions)
    return all(is_concave_factor(collapsed, factor, names) for factor in holding) and all(
        is_concave(margin, names, ranges_of(collapsed, factor)) for margin, factor in margins
    )


def has_bounded_likelihood(collapsed: Collapsed) -> bool:
    """Under proper priors the posterior is then proper, and has every moment that the prior has."""
    return all(
        factor.law.discrete or range_of(factor.log_density, ranges_of(collapsed, factor))[1] < float("inf")
        for factor in collapsed.factors
        if factor.observed
    )


class Roots(NamedTuple):
    """The places to which the rows of a factor pull an unknown."""

    factor: Factor
    unknown: Unknown
    places: list[Expr]

    def at(self, values: Values) -> tuple[Integers, Floats]:
        """The group and the place for each distinct row, given the others at one point. Collapsed ones give none."""
        usable = [place for place in self.places if set(names_in([place])) <= set(values)]
        keys = keys_of([*usable, index := self.unknown.index or ZERO])
        cells = CellValues(dict(zip(keys, self.factor.rows.keys(keys), strict=True)))
        pairs = [np.broadcast_arrays(cells.positions(index), cells.evaluate(place, values)[0]) for place in usable]
        groups, places = np.hstack([np.zeros((2, 0)), *pairs])
        return groups[np.isfinite(places)].astype(np.intp), places[np.isfinite(places)]

    def commonest(self) -> tuple[int, float, int] | None:
        """If the places are data: the group and place that most rows share, and how many, unless none are tied."""
        keys = keys_of([place := self.places[0], index := self.unknown.index or ZERO])
        counts = self.factor.rows.totals(keys, ONE)
        columns = [column[[np.argmax(counts)]] for column in self.factor.rows.keys(keys)]
        cell = CellValues(dict(zip(keys, columns, strict=True)))
        found = int(cell.positions(index)[0]), float(cell.evaluate(place, {})[0, 0]), int(counts.max())
        return found if found[2] > 1 and np.isfinite(found[1]) else None


def positive_names(collapsed: Collapsed) -> list[str]:
    """The continuous unknowns that can come near 0 from above, as a scale can."""
    return [n for n in collapsed.free if collapsed.parameters[n].range[0] == 0 and not collapsed.parameters[n].discrete]


def rival_roots(collapsed: Collapsed) -> Iterator[Roots]:
    """Where a factor is not concave in an unknown, each row can make a mode of its own, as narrow as its scale.

    A prior that depends on nothing is left out: its own quantiles show where it pulls.
    """
    for factor in (factor for factor in collapsed.factors if factor.observed or len(factor.unknowns) > 1):
        ranges = ranges_of(collapsed, factor)
        unknowns = [u for u in factor.symbols if u.name in collapsed.free][:_MOST_WITH_ROOTS]
        concave = cache(partial(is_concave_factor, collapsed, factor))
        for unknown in unknowns:
            if (places := residual_roots(factor.log_density, unknown, ranges)) and not concave((unknown.name,)):
                yield Roots(factor, unknown, places)


def ungrouped_names(collapsed: Collapsed) -> list[str]:
    """The single unknowns, and the vectors that are used only part by part, as the sds s[1] and s[2]."""
    used = unknowns_in(expr for factor in collapsed.factors for expr in factor.law.expressions)
    by_part = set(names_in(used)) - {u.name for u in used if not isinstance(u.index, Number)}
    return [name for name in collapsed.free if name in by_part or collapsed.parameters[name].size == 1]


def linked_steps(collapsed: Collapsed) -> int:
    """How many continuous steps of series, or areas of maps, stay. Their joint modes are too many to search for."""
    linked = (name for name in collapsed.free if isinstance(collapsed.prior(name).law, Linked))
    return sum(own.size for own in map(collapsed.parameters.__getitem__, linked) if not own.discrete)


def has_linked_funnel(collapsed: Collapsed) -> bool:
    """Whether steps or areas stay under an unknown scale. Their density may have no bound where that is 0."""
    laws = (collapsed.prior(name).law for name in collapsed.free if not collapsed.parameters[name].discrete)
    scales = set(positive_names(collapsed)).intersection(ungrouped_names(collapsed))
    return any(isinstance(law, Linked) and not scales.isdisjoint(names_in(law.expressions)) for law in laws)


def autoregressive_names(collapsed: Collapsed) -> list[str]:
    """The single unknowns that multiply earlier steps of a series. Like scales, they shape its covariance."""
    singles = set(ungrouped_names(collapsed))
    series = [factor for factor in collapsed.factors if isinstance(factor.law, Series)]
    expressions, names = [e for f in series for e in f.law.expressions], {n for f in series for n in f.defines}
    steps = {unknown for unknown in unknowns_in(expressions) if unknown.name in names}
    forms = extract_forms(expressions, steps, lambda expr: singles.issuperset(names_in([expr])))[1]
    return names_in(slope for form in forms.values() for _, slope in form.slopes)


@remembered
def may_have_rival_modes(collapsed: Collapsed) -> bool:
    """Beyond those of its scales: through a mixture, a row's residual, or a product of unknowns."""
    given = collapsed.parameters
    scales = {name for name in ungrouped_names(collapsed) if np.isfinite(given[name].range).any()}
    scales.update(autoregressive_names(collapsed))
    if is_log_concave(collapsed, scales):
        return False
    laws = [factor.law for factor in collapsed.factors]
    nodes = (node for law in laws for expr in law.expressions for node in walk(expr) if head(node) in ("*", "/", "^"))
    held = [(head(node), [not scales.issuperset(names_in([arg])) for arg in node.args]) for node in nodes]
    curved = any(any(own) if operation == "^" else all(own) for operation, own in held)
    mixed = any(isinstance(law, Mixed) and not law.points for law in laws)
    return curved or mixed or any(rival_roots(collapsed))


def are_bare_arguments(collapsed: Collapsed, names: Sequence[str]) -> bool:
    """Whether these are positive, and stand alone wherever a law takes them, as an sd or a shape does."""
    arguments = [expr for factor in collapsed.factors for expr in factor.law.expressions]
    bare = all(isinstance(expr, Unknown) or set(names).isdisjoint(names_in([expr])) for expr in arguments)
    return bare and set(names) <= set(positive_names(collapsed))


def scales_for_concavity(collapsed: Collapsed) -> list[str] | None:
    """Positive unknowns given which the density is log-concave. A gap between cutpoints need not be among them."""
    positive = positive_names(collapsed)
    bare = [name for name in positive if are_bare_arguments(collapsed, [name])]
    return next((own for own in [bare, positive][bare == positive :] if is_log_concave(collapsed, own)), None)


def is_polynomial(expr: Expr, variables: Collection[Symbol], ranges: Ranges) -> bool:
    """Whether it grows no faster than one in these variables, and has no pole. What is bounded counts as a constant."""

    def is_constant(node: Expr) -> bool:
        return node.symbols.keys().isdisjoint(variables)

    def is_plain(node: Expr) -> bool:
        if head(node) == "^":
            return isinstance(power := node.args[1], Number) and power.value >= 0
        return not node.args or head(node) in _POLYNOMIAL or (head(node) == "/" and is_constant(node.args[1]))

    others = [node for node in walk(expr, lambda node: is_constant(node) or not is_plain(node)) if not is_plain(node)]
    return all(is_constant(node) or np.isfinite(range_of(node, ranges)).all() for node in others)


def has_light_tails(law: Distribution) -> bool:
    """Whether every law of the batch has every moment."""
    return bool(np.isinf(np.where(np.isinf([law.lower, law.upper]), law.tail_indices, np.inf)).all())


def has_light_prior(collapsed: Collapsed, name: str) -> bool:
    """Whether its prior has every moment, as a Normal has whose mean and sd are polynomials in such unknowns."""
    prior, ends = collapsed.known_prior(name), collapsed.parameters[name].range
    if prior is not None or np.isfinite(ends).all():
        return prior is None or has_light_tails(prior)
    law = collapsed.prior(name).law
    parents = unknowns_in(law.expressions)
    plain = law.name in _LIGHT_FAMILIES and np.isinf(ends).all()
    polynomial = plain and all(is_polynomial(expr, parents, lambda _: None) for expr in law.expressions)
    return bool(polynomial) and all(has_light_prior(collapsed, parent) for parent in names_in(law.expressions))

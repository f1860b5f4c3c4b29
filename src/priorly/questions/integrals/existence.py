"""Whether the moments of an expression exist, from how it grows where each variable's tails and poles lie.

If |f| grows like (tail probability)^-r, the moments of order 1/r and above are infinite. The growth is measured far
beyond the mass, and the tail is that which the family declares.
"""

import itertools
import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import partial
from typing import NamedTuple

import numpy as np

from priorly.algebra.calculus import divisors
from priorly.algebra.expression import Expr, Symbol
from priorly.algebra.ranges import log_magnitude
from priorly.distributions.base import Distribution
from priorly.distributions.tabulated import Tabulated
from priorly.inference.structure import has_light_tails, is_polynomial
from priorly.model.chain import Chain, Fixed
from priorly.model.laws import Law
from priorly.numerics.arrays import Booleans, Floats
from priorly.numerics.elementwise import quiet
from priorly.questions.integrals.cases import Cases, from_score
from priorly.questions.integrals.crossings import crossings
from priorly.questions.moments import Moments

_DEEP = np.array([150.0, 300.0, 600.0])
_SHALLOW = np.array([26.0, 34.0, 42.0])
"""Distances in powers of two. Beside an end that is not zero, doubles allow only the shallow ones."""
SLACK = 1e-4
"""The relative error allowed in a growth or a tail index that could be measured only roughly."""
_ROUNDING = 1e-10
_LARGEST = 1e300
_MOST_PROBED = 20
"""At each end of a long chain, whose middle holds copies of these."""


class Growth(NamedTuple):
    """By case, the largest r with which the expression runs off upwards, and downwards."""

    up: Floats
    down: Floats

    @classmethod
    def none(cls, count: int) -> "Growth":
        return cls(np.zeros(count), np.zeros(count))

    @property
    def rate(self) -> Floats:
        return np.maximum(self.up, self.down)

    def exists(self, order: int) -> Booleans:
        return np.asarray(order * self.rate < 1 - _ROUNDING)

    @quiet
    def settle(self, found: Moments) -> Moments:
        """Replace the moments that do not exist."""
        return found.diverging(self.up >= 1 - _ROUNDING, self.down >= 1 - _ROUNDING, ~self.exists(2), 1 / self.rate)


def growth(expr: Expr, variables: Sequence[Symbol], cases: Cases) -> Growth:
    up, down = Growth.none(len(cases))
    if _has_every_moment(expr, variables, cases.chain):
        return Growth(up, down)
    with np.errstate(all="ignore"):
        for sign, ratio in _paths(expr, variables, cases):
            ratio = np.nan_to_num(ratio, nan=0.0, posinf=np.inf)
            up = np.where(sign < 0, up, np.maximum(up, ratio))
            down = np.where(sign > 0, down, np.maximum(down, ratio))
    return Growth(up, down)


def _has_every_moment(expr: Expr, variables: Sequence[Symbol], chain: Chain) -> bool:
    """By Hölder's inequality, a polynomial has them all if each of its variables does."""

    def is_light(law: Law) -> bool:
        if isinstance(law, Fixed):
            return has_light_tails(law.distribution)
        return law.name == "Normal" and all(is_polynomial(own, variables, chain.ranges) for own in law.expressions)

    return is_polynomial(expr, variables, chain.ranges) and all(is_light(chain.variables[v]) for v in variables)


class _Approach(NamedTuple):
    """By case, three points on the way to an end or a pole."""

    points: Floats
    distances: Floats
    """In logarithms."""
    tail_index: Floats
    rarity: Callable[[], Floats]
    """Minus the log of the mass beyond the first point."""


def _paths(expr: Expr, variables: Sequence[Symbol], cases: Cases) -> Iterator[tuple[Floats, Floats]]:
    """The sign and the growth as each variable runs off while the others stay put, and as two run off together."""
    few = 1 < len(variables) < 6

    def probe(others: Cases, score: float, points: Mapping[Symbol, Floats]) -> tuple[Floats, Floats]:
        probes = others.repeat(next(iter(points.values())).shape[1])
        for variable, x in points.items():
            probes = probes.given(variable, x.ravel())
        children = [v for v in variables if v not in points and points.keys() & cases.chain.ancestry([v])]
        probes = placed(probes, children, float(np.clip(score, -0.7, 0.7)))
        values, logs = (np.broadcast_to(a, len(probes)) for a in log_magnitude(expr, probes.evaluate))
        return values.reshape(len(others), -1)[:, -1], logs.reshape(len(others), -1)

    for score in (-0.7, 0.6, -30.0, 30.0) if few else (0.6,):
        others = placed(cases, variables, score, stay=True)
        for at, variable in enumerate(variables):
            if _MOST_PROBED <= at < len(variables) - _MOST_PROBED:
                continue
            law = others.law(variable)
            for approach in (*_ends(law), *_poles(law, crossings(divisors(expr, variable), variable, law, others))):
                sign, logs = probe(others, score, {variable: approach.points})
                ratio = _ratio(logs, approach)
                if (overflows := (logs[:, 0] == np.inf) & np.isinf(approach.tail_index)).any():
                    rungs = _ladder(law, approach.points[:, 0])
                    ratio = np.where(
                        overflows, _last_ratio(probe(others, score, {variable: rungs})[1], rungs, law), ratio
                    )
                yield sign, ratio
    free = [v for v in variables if few and isinstance(cases.chain.variables[v], Fixed)]
    ways = {v: [*_ends(cases.law(v), 0.999**at), *_origin(cases.law(v), 0.999**at)] for at, v in enumerate(free)}
    others = placed(cases, variables, 0.6, stay=True) if len(free) > 1 else cases
    for first, second in itertools.combinations(free, 2):
        for a, b in itertools.product(ways[first], ways[second]):
            sign, logs = probe(others, 0.6, {first: a.points, second: b.points})
            yield sign, _ratio(logs, _together(a, b))


def _ladder(law: Distribution, far: Floats) -> Floats:
    """By case, the median and then points that double their distance from it, towards `far`."""
    median, step = law.median, np.maximum(law.upper_quantile(0.1) - law.quantile(0.1), law.discrete)
    rungs = median[:, None] + (np.sign(far - median) * step)[:, None] * (2.0 ** np.arange(60) - 1)
    return np.asarray(np.clip(rungs, law.lower[:, None], law.upper[:, None]))


def _last_ratio(logs: Floats, rungs: Floats, law: Distribution) -> Floats:
    """The growth as far out as the expression can be computed, for one that overflows where it is first probed."""
    last = np.arange(len(logs)), np.maximum(np.argmax(logs == np.inf, axis=1) - 1, 0)
    rarity = -np.minimum(law.log_cdf(rungs[last]), law.log_sf(rungs[last]))
    return np.asarray(np.where(last[1] > 0, (logs[last] - np.maximum(logs[:, 0], 0)) / rarity, np.nan) * (1 + SLACK))


def _together(a: _Approach, b: _Approach) -> _Approach:
    in_step = (a.distances == b.distances).all(axis=1)
    return _Approach(
        a.points, a.distances, np.where(in_step, a.tail_index + b.tail_index, np.nan), lambda: a.rarity() + b.rarity()
    )


def placed(cases: Cases, variables: Sequence[Symbol], score: float, stay: bool = False) -> Cases:
    """The cases with each variable at a quantile of its law, or for a count near there."""
    for variable in variables:
        law = cases.law(variable)
        if law.discrete:
            x = np.clip(np.ceil(law.mean + abs(score) * law.sd), law.lower, law.upper)
            # A count with no sd is placed by a search, unless it overflows.
            if (heavy := np.flatnonzero(~np.isfinite(law.mean + law.sd))).size:
                x[heavy], heavy = np.inf, heavy[law[heavy].cdf(_LARGEST) > 0.5]
                x[heavy] = from_score(law[heavy], np.full(len(heavy), np.clip(score, -1, 1)))
        else:
            x = from_score(law, np.full(len(cases), score))
            x = np.where(np.isfinite(x) & (x > law.lower) & (x < law.upper), x, law.median) if abs(score) > 1 else x
            if stay and not law.atoms()[0].size:
                # A variable that stays put must lie much further from its ends than the one that runs off.
                room = np.minimum(law.upper - law.lower, 1e30) / 4
                first, last = (np.minimum(1e-20 + 1e-3 * np.abs(end), room) for end in (law.lower, law.upper))
                x = np.clip(np.clip(x, -1e20, 1e20), law.lower + first, law.upper - last)
        cases = cases.given(variable, x)
    return cases


def _ends(law: Distribution, skew: float = 1.0) -> Iterator[_Approach]:
    """`skew` scales the distances, so that two variables do not run off along their diagonal."""
    for end, index, inward, log_tail in zip(
        (law.lower, law.upper), law.tail_indices, (1, -1), (law.log_cdf, law.log_sf), strict=True
    ):
        points, distances = _towards(end, inward * skew)
        infinite = np.isinf(end)[:, None]
        points = np.where(infinite, -inward * skew * 2.0**_DEEP, np.where(law.discrete, np.nan, points))
        distances = np.where(infinite, _DEEP * math.log(2), distances)
        index = index / (1 + SLACK * isinstance(law, Tabulated))
        yield _Approach(points, distances, index, partial(_rarity, log_tail, points[:, 0]))


def _rarity(log_tail: Callable[[Floats], Floats], x: Floats) -> Floats:
    return -log_tail(x)


def _poles(law: Distribution, poles: Floats, skew: float = 1.0) -> Iterator[_Approach]:
    for pole in () if law.discrete else poles.T:
        index = np.where(law.log_density(pole) > -np.inf, 1.0, np.inf)
        for direction in (-skew, skew):
            yield _Approach(*_towards(pole, direction), index, partial(np.ones, len(pole)))


def _origin(law: Distribution, skew: float) -> Iterator[_Approach]:
    """Zero is where a pole that is a single point, as that of 1 / (x^2 + y^2), usually lies."""
    inside = (law.lower < 0) & (law.upper > 0)
    return _poles(law, np.where(inside, 0.0, np.nan)[:, None][:, : int(inside.any())], skew)


def _towards(end: Floats, direction: float) -> tuple[Floats, Floats]:
    depths = np.where(end[:, None] == 0, _DEEP, _SHALLOW)
    unit = np.where(end == 0, 1.0, 2.0 ** np.ceil(np.log2(np.abs(end))))
    return end[:, None] + direction * unit[:, None] * 2.0**-depths, depths * math.log(2)


def _ratio(logs: Floats, approach: _Approach) -> Floats:
    """Fit log |f| = p s + l log s + c, so that a logarithm is not taken for a small power."""
    _, s, index, rarity = approach
    rise, run, bend = np.diff(logs), np.diff(s), np.diff(np.log(s))
    power = (rise[:, 1] * bend[:, 0] - rise[:, 0] * bend[:, 1]) / (run[:, 1] * bend[:, 0] - run[:, 0] * bend[:, 1])
    slopes = rise / run
    # A shifted logarithm fits with a small power too, but it bends, and rises less than a logarithm's cube does.
    straight = np.abs(slopes[:, 1] - slopes[:, 0]) < 1e-3 * slopes[:, 1]
    grows = (power > 0.1 * slopes[:, 1]) & (slopes[:, 1] > 1e-6) & (straight | (rise[:, 1] > 3 * bend[:, 1]))
    # The gap between the two slopes shows how well the power is known, and one that may reach 1 is taken to.
    gap = np.abs(slopes[:, 1] - slopes[:, 0])
    ratio = np.where(gap < 1e-5, slopes[:, 1] + 10 * gap, power * (1 + SLACK)) / index
    ratio = np.where(grows, ratio, 0.0)
    explosive = ((slopes[:, 1] > 50 * np.abs(slopes[:, 0])) & (slopes[:, 1] > 100)) | (logs[:, 2] == np.inf)
    if explosive.any():
        against_light = np.where(logs[:, 0] < np.inf, logs[:, 0] / rarity(), np.nan)
        ratio = np.where(explosive, np.where(np.isinf(index), against_light, index * np.inf), ratio)
    return ratio

"""The upper envelope of utilities that are functions of one number: where on its line each action is best."""

from collections.abc import Sequence
from functools import partial, reduce
from typing import NamedTuple

import numpy as np
from scipy.special import ndtr

from priorly.algebra.calculus import NoDerivative, derivative, landmarks
from priorly.algebra.expression import ONE, Expr, Symbol, call, evaluate
from priorly.distributions.base import Distribution
from priorly.numerics.arrays import EPSILON, Booleans, Floats
from priorly.numerics.elementwise import quiet

_SCORES = np.concatenate([np.linspace(0, 6, 200), [9, 15, 25, 37]])
"""Normal scores of the quantiles that are tried first, on each side of the median."""
_MOST_CHANGES = 400
"""Far more than actions could have, unless rounding alone decides between two of them."""


class Stretch(NamedTuple):
    inside: Expr
    """The event that the number lies in it."""
    unbeaten: Booleans
    """By action."""


@quiet
def envelope(utilities: Sequence[Expr], x: Symbol, law: Distribution) -> list[Stretch] | None:
    """The stretches in which the same actions are best, in order; None if they are too many.

    The utilities are compared at quantiles of the law, at their own kinks, and where each comes nearest to the best.
    Each change between neighbours is then bisected down to adjacent values, so a tie at one value is a stretch too.
    """

    def at(expressions: Sequence[Expr], points: Floats) -> Floats:
        return np.array([np.broadcast_to(evaluate(own, {x: points}), points.shape) for own in expressions])

    def unbeaten(points: Floats) -> Booleans:
        return are_largest(at(utilities, points)).T

    try:
        slopes = [derivative(own, x) for own in utilities]
    except NoDerivative:
        return None
    marks = np.array([evaluate(mark, {}) for own in utilities for mark in landmarks(own, x, lambda _: None)])
    beside = [np.floor(marks), np.ceil(marks)] if law.discrete else [marks, *np.nextafter(marks, [[-np.inf], [np.inf]])]
    tails = ndtr(-_SCORES)[:, None]
    points = np.unique(np.concatenate([law.quantile(tails), law.upper_quantile(tails), *beside], axis=None))
    points = points[np.isfinite(points) & (points >= law.lower) & (points <= law.upper)]
    points = np.union1d(points, _halfway(points[:-1], points[1:], law.discrete))
    # Between two neighbours, an action can pass the best and fall back only if it first gains on it and then loses.
    lower, upper = points[:-1], points[1:]
    while lower.size:
        leaders, gains = at(utilities, lower).argmax(axis=0), [at(slopes, lower), at(slopes, upper)]
        before, after = (own - own[leaders, np.arange(len(lower))] for own in gains)
        middles = _halfway(lower, upper, law.discrete)
        turns = ((before > 0) & (after < 0)).any(axis=0) & (lower < middles) & (middles < upper)
        if turns.sum() > _MOST_CHANGES:
            return None
        points = np.union1d(points, middles := middles[turns])
        lower, upper = np.append(lower[turns], middles), np.append(middles, upper[turns])
    best = unbeaten(points)
    while (changes := np.flatnonzero((best[1:] != best[:-1]).any(axis=1))).size <= _MOST_CHANGES:
        middles = _halfway(points[changes], points[changes + 1], law.discrete)
        if not (apart := (points[changes] < middles) & (middles < points[changes + 1])).any():
            lowers = [ONE, *(call(">", x, end) for end in points[changes].tolist())]
            uppers = [*(call("<=", x, end) for end in points[changes].tolist()), ONE]
            return list(map(Stretch, map(_both, lowers, uppers), best[[*changes, -1]]))
        places, middles = changes[apart] + 1, middles[apart]
        points, best = np.insert(points, places, middles), np.insert(best, places, unbeaten(middles), axis=0)
    return None


def are_largest(values: Floats) -> Booleans:
    """Along the first axis. Those that differ by rounding alone are tied, as 0.1 × 3 and 0.3 are."""
    top = values.max(axis=0)
    return np.asarray((values == top) | (values >= top - 4 * EPSILON * np.abs(top)))


def _halfway(lower: Floats, upper: Floats, whole: bool) -> Floats:
    return np.floor(lower / 2 + upper / 2) if whole else lower / 2 + upper / 2


def _both(*events: Expr) -> Expr:
    return reduce(partial(call, "and"), [event for event in events if event != ONE] or [ONE])

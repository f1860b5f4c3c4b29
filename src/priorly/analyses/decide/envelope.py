"""The upper envelope of utilities that are functions of one number: where on its line each action is best."""

from collections.abc import Sequence
from functools import partial, reduce
from typing import NamedTuple

import numpy as np
from scipy.special import ndtr

from priorly.algebra.calculus import landmarks
from priorly.algebra.expression import ONE, Expr, Symbol, call, evaluate
from priorly.distributions.base import Distribution
from priorly.numerics.arrays import Booleans, Floats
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

    The utilities are compared at quantiles of the law, and at their own kinks and peaks. Each change between
    neighbours is then bisected down to adjacent values, so that a tie at a single value is a stretch too.
    """

    def unbeaten(points: Floats) -> Booleans:
        values = np.array([np.broadcast_to(evaluate(own, {x: points}), points.shape) for own in utilities])
        return np.asarray(values >= values.max(axis=0)).T

    marks = np.array([evaluate(mark, {}) for own in utilities for mark in landmarks(own, x, lambda _: None)])
    beside = [np.floor(marks), np.ceil(marks)] if law.discrete else [marks, *np.nextafter(marks, [[-np.inf], [np.inf]])]
    tails = ndtr(-_SCORES)[:, None]
    points = np.unique(np.concatenate([law.quantile(tails), law.upper_quantile(tails), *beside], axis=None))
    points = points[np.isfinite(points) & (points >= law.lower) & (points <= law.upper)]
    points = np.union1d(points, _halfway(points[:-1], points[1:], law.discrete))
    best = unbeaten(points)
    while (changes := np.flatnonzero((best[1:] != best[:-1]).any(axis=1))).size <= _MOST_CHANGES:
        middles = _halfway(points[changes], points[changes + 1], law.discrete)
        if not (apart := (points[changes] < middles) & (middles < points[changes + 1])).any():
            lowers = [ONE, *(call(">", x, end) for end in points[changes].tolist())]
            uppers = [*(call("<=", x, end) for end in points[changes].tolist()), ONE]
            return list(map(Stretch, map(_both, lowers, uppers), best[[*changes, -1]]))
        at, middles = changes[apart] + 1, middles[apart]
        points, best = np.insert(points, at, middles), np.insert(best, at, unbeaten(middles), axis=0)
    return None


def _halfway(lower: Floats, upper: Floats, whole: bool) -> Floats:
    return np.floor(lower / 2 + upper / 2) if whole else lower / 2 + upper / 2


def _both(*events: Expr) -> Expr:
    return reduce(partial(call, "and"), [event for event in events if event != ONE] or [ONE])

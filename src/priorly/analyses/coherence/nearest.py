"""The nearest coherent prices: those whose largest change is least, then the next largest, and so on.

This is no program for a numerical solver: a conditional price is a ratio, and the result must pass the exact check.
"""

import math
from collections.abc import Mapping, Sequence
from fractions import Fraction
from typing import NamedTuple

import numpy as np

from priorly.analyses.coherence.prices import Book, Price, check
from priorly.analyses.coherence.simplex import Exact, exact

TOLERANCE = Fraction(1, 1000)
"""Of the largest change, relatively. With conditions, the least one can be irrational."""
MOST_WORK = 10_000_000
"""A check of r prices on n outcomes counts as r (4 n + r^2), which is about its time in microseconds."""
_NEWTON_STEPS = 4


class _Conflict(NamedTuple):
    prices: set[int]
    """Those in a Dutch book that can still move."""
    shortfall: Fraction
    """The further change in each at which the book stops being one."""


def nearest(prices: Sequence[Price]) -> list[Fraction] | None:
    """A value for each price, with strict inequalities read as weak ones; None if that takes too much work.

    The prices of the worst conflict are allowed the least change that settles it, then those of the next, and so on.
    Each book shows how much further its prices must move. That is tried first, and then bisection.
    """
    rows = sum(1 if price.side else 2 for price in prices)
    attempts = MOST_WORK // (rows * (4 * len(prices[0].payoff) + rows**2))
    allowed: dict[int, Fraction] = {}
    while isinstance(found := _attempt(prices, allowed), _Conflict):
        conflict, low, high, steps = found, found.shortfall, None, 0
        while high is None or high - low > high * TOLERANCE:
            if (steps := steps + 1) > attempts:
                return None
            if high is None:
                trial = low if steps <= _NEWTON_STEPS and low.denominator < 10**30 else _rounded(2 * low)
            else:
                trial = _rounded((low + high) / 2)
            if isinstance(found := _attempt(prices, allowed, trial), _Conflict):
                low, conflict = trial + found.shortfall, found
            else:
                high = trial
        allowed |= dict.fromkeys(conflict.prices, high)
        attempts -= steps
    values = [price.under(found) for price in prices]
    return [p.value if (value - p.value) * p.side > 0 else value for p, value in zip(prices, values, strict=True)]


def _attempt(
    prices: Sequence[Price], allowed: Mapping[int, Fraction], others: Fraction = Fraction(0)
) -> list[Exact] | _Conflict:
    """Checks the prices, each widened by the change that it is `allowed`, or else by that of the `others`."""
    owners, loose = [], []
    for at, price in enumerate(prices):
        change = allowed.get(at, others)
        for side in (price.side,) if price.side or not change else (1, -1):
            owners.append(at)
            loose.append(price._replace(relation=("=", ">=", "<=")[side], value=price.value - side * change))
    if not isinstance(found := check(loose), Book):
        return found
    free = [at for at in np.flatnonzero(found.stakes) if owners[at] not in allowed]
    staked = abs(found.stakes[free]) @ exact(np.array([loose[at].condition for at in free]))
    return _Conflict({owners[at] for at in free}, (found.losses[staked > 0] / staked[staked > 0]).min())


def _rounded(value: Fraction) -> Fraction:
    """To five digits, which keeps the integers of the simplex method short."""
    return round(value, 4 - math.floor(math.log10(value.numerator) - math.log10(value.denominator)))

"""Interval arithmetic (Moore, 1966): bounds on a result that may be too wide, but never too narrow."""

import math
from collections.abc import Callable

import numpy as np

Range = tuple[float, float]

EVERYTHING: Range = (-math.inf, math.inf)


def hull(*ranges: Range) -> Range:
    return min(lower for lower, _ in ranges), max(upper for _, upper in ranges)


def multiply(a: Range, b: Range) -> Range:
    """An infinite end is never reached, so zero times it is zero."""
    corners = [x * y if x and y else 0.0 for x in a for y in b]
    return min(corners), max(corners)


def reciprocal(a: Range) -> Range:
    lower, upper = a
    if lower < 0 < upper:
        return EVERYTHING
    return (1 / upper if upper else -math.inf), (1 / lower if lower else math.inf)


def magnitude(a: Range) -> Range:
    return max(a[0], -a[1], 0.0), max(-a[0], a[1])


def power(base: Range, exponent: Range) -> Range:
    if base[0] < 0:
        if exponent[0] != exponent[1]:
            return EVERYTHING
        if exponent[0] % 2 == 1:
            lower, upper = base if exponent[0] > 0 else reciprocal(base)
            return np.float64(lower) ** abs(exponent[0]), np.float64(upper) ** abs(exponent[0])
        base = magnitude(base)
    corners = [np.float64(abs(x)) ** y for x in base for y in exponent]
    return min(corners), max(corners)


def sine(a: Range) -> Range:
    return _wave(math.sin, a, math.pi / 2)


def cosine(a: Range) -> Range:
    return _wave(math.cos, a, 0.0)


def _wave(function: Callable[[float], float], a: Range, crest: float) -> Range:
    if not a[1] - a[0] < math.tau or max(-a[0], a[1]) > 1e6:
        return -1.0, 1.0
    ends = function(a[0]), function(a[1])
    has_trough, has_crest = ((own - a[0]) % math.tau <= a[1] - a[0] for own in (crest + math.pi, crest))
    return -1.0 if has_trough else min(ends), 1.0 if has_crest else max(ends)

"""The tails of the beta distribution, in logarithms, and their inverses.

SciPy serves the bulk at moderate shapes. Far tails come from the continued fraction of DiDonato and Morris (1992), and
the bulk at large shapes from an integral of the saddle-point density. SciPy's inverse is not used: it can be far off.
"""

import numpy as np
from scipy import special

from priorly.numerics.arrays import Booleans, Floats, Integers, Value
from priorly.numerics.elementwise import TINY, floats, patch, quiet
from priorly.numerics.gauss import unit_rule
from priorly.numerics.inversion import Local, invert_tail
from priorly.numerics.logarithms import log_complement
from priorly.numerics.saddle_point import (
    Split,
    binomial_deviance,
    binomial_excess,
    deviance,
    log_beta,
    log_beta_peak,
    log_beta_term,
    log_scaled_rising,
)

_LARGE = 1e4
_VAST = 1e100
_FAR = 30.0
"""The deviance beyond which `_DEPTH` terms of the fraction give every digit."""
_DEPTH = 16


@quiet
def log_beta_tail(a: Value, b: Value, split: Split, upper: Value) -> Floats:
    """log P(X > x) where `upper`, and log P(X <= x) elsewhere."""
    # From here on x is the smaller share, which is the one that determines both.
    swap = split.x > split.y
    a, b, split, upper = np.where(swap, b, a), np.where(swap, a, b), split.swapped(swap), swap != upper
    large = np.minimum(a, b) > _LARGE
    # At a small whole a, SciPy raises a rounded 1 - x to the power b. The next double takes a sounder route.
    a = np.where((b > 1e3) & (a < 50), np.nextafter(a, np.inf), a)
    # SciPy gives NaN at a vast b, where only the product b x matters.
    capped, x = np.minimum(b, _VAST), np.minimum(split.x * np.maximum(b / _VAST, 1.0), 1.0)
    lower_mass = special.betainc(a, capped, np.where(large, np.nan, x))
    upper_mass = patch(1 - lower_mass, lower_mass > 0.999, _upper_mass, a, capped, x, split.y)
    smaller = np.minimum(lower_mass, upper_mass)
    result = np.where((upper_mass < lower_mass) == upper, np.log(smaller), np.log1p(-smaller))
    result = patch(result, ~(smaller > 1e-30) & (split.x > 0), _difficult_tail, a, b, upper, result, *split)
    return patch(result, (split.x < TINY) & (b * split.x < 1e-17), _leading_term, a, b, split.log_x, upper)


def _upper_mass(a: Floats, b: Floats, x: Floats, y: Floats) -> Floats:
    """SciPy's complement is slow, and needed only where the rounding of y would show."""
    needs_x = (b > 1e3) | (x < 1e-3)
    return patch(special.betainc(b, a, np.where(needs_x, np.nan, y)), needs_x, special.betaincc, a, b, x)


def _leading_term(a: Floats, b: Floats, log_x: Floats, upper: Booleans) -> Floats:
    log_lower = a * (log_x + np.log(b)) + log_scaled_rising(b, a) - special.gammaln(a + 1)
    return np.where(upper, log_complement(log_lower), log_lower)


def _difficult_tail(a: Floats, b: Floats, upper: Booleans, fallback: Floats, *shares: Floats) -> Floats:
    split = Split(*shares)
    above = b * split.x > a * split.y
    a, b, split = np.where(above, b, a), np.where(above, a, b), split.swapped(above)
    distance = binomial_deviance(a, b, split)
    far, large = distance > _FAR, np.minimum(a, b) > _LARGE
    log_tail = patch(np.nan, far, _log_fraction, a, b, split.x, split.y) - distance
    log_tail = patch(log_tail, large & ~far, _log_integral, a, b, split.x, split.y) + log_beta_peak(a, b)
    return np.where(far | large, np.where(above == upper, log_tail, log_complement(log_tail)), fallback)


def _log_fraction(a: Floats, b: Floats, x: Floats, y: Floats) -> Value:
    """The lower tail, for x below the mean, as a multiple of x^a y^b / B(a, b)."""
    unit = 1 - binomial_excess(a, b, x, y)
    j = np.arange(1.0, _DEPTH + 1)[:, None]
    middle = a + (2 * j - 1)
    shared = j * ((b - j) * x / middle) / unit
    numerators = shared * ((a + (j - 1)) / middle) * ((a + b + (j - 1)) * x / unit)
    denominators = j / unit + shared + (a + j) / (middle + 2) * (1 + j * (1 + y) / unit)
    rest = 0.0
    for index in reversed(range(_DEPTH)):
        rest = numerators[index] / (denominators[index] + rest)
    return -np.log(a / (a + 1) + rest) - np.log(unit)


def _log_integral(a: Floats, b: Floats, x: Floats, y: Floats) -> Value:
    """The lower tail, for x below the mean, as a multiple of the peak of x^a y^b / B(a, b).

    The variable is the shortfall a - (a + b) x, which keeps its digits however narrow the law is.
    """
    start, variance = -binomial_excess(a, b, x, y), 1 / (1 / a + 1 / b)
    length = np.sqrt(start * start + 80 * variance) - start
    nodes, weights = unit_rule(28)
    shortfall = start + length * nodes[:, None]
    # Shortfalls are small beside a and b, so the deviance has no use for the logarithm of the mean.
    height = np.exp(-deviance(a, -shortfall, np.nan) - deviance(b, shortfall, np.nan))
    return np.log(length * (weights @ (height * (1 / (a - shortfall) + 1 / (b + shortfall)))))


@quiet
def beta_odds_quantile(a: Value, b: Value, tail: Value, upper: Value) -> tuple[Floats, Floats]:
    """The odds x / (1 - x), and their logarithm, where the lower or `upper` tail holds `tail`, at most a half."""
    arrays = np.broadcast_arrays(a, b, tail, upper)
    a, b, tail, upper = (array.ravel() for array in arrays)

    def local(u: Floats, which: Integers) -> Local:
        first, second, split = a[which], b[which], Split.from_odds(np.exp(u), u)
        return Local(
            log_beta_tail(first, second, split, upper[which]),
            log_beta_term(first, second, split),
            first * split.y - second * split.x,
            -(first + second) * split.x * split.y,
        )

    start = np.where(upper, -1, 1) * _guess(floats(np.where(upper, b, a)), floats(np.where(upper, a, b)), tail)
    odds, log_odds = invert_tail(local, start, np.log(tail), upper)
    return odds.reshape(arrays[0].shape), log_odds.reshape(arrays[0].shape)


def cornish_fisher_log_odds(a: Floats, b: Floats, z: Floats) -> Floats:
    """About the log odds at the quantile Φ(z), for shapes of at least 1 (Abramowitz and Stegun 26.5.22)."""
    first, second = 1 / (a - 0.5), 1 / (b - 0.5)
    total, correction = first + second, (z * z - 3) / 6
    expansion = z * np.sqrt(total * (1 + correction * total / 4)) - (first - second) * (correction + 5 / 6 - total / 6)
    return floats(np.log(a / b) + expansion)


def _guess(a: Floats, b: Floats, tail: Floats) -> Floats:
    """The log odds of a lower quantile."""
    z = special.ndtri(tail)
    beyond_expansion = (np.minimum(a, b) < 1) | (z * z > 4 * a)
    return patch(cornish_fisher_log_odds(a, b, z), beyond_expansion, _guess_from_ends, a, b, tail)


def _guess_from_ends(a: Floats, b: Floats, tail: Floats) -> Floats:
    """The tails lie below their asymptotes odds^a / (a B) and odds^-b / (b B), which bounds the root on both sides."""
    log_norm = log_beta(a, b)
    at_least, at_most = (np.log(tail) + np.log(a) + log_norm) / a, -(np.log1p(-tail) + np.log(b) + log_norm) / b
    return floats(np.where(at_least > 0, at_most, at_least))

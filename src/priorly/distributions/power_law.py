"""PowerLaw(exponent, lower, upper): f(x) ∝ x^(exponent - 1), for 0 <= lower <= x <= upper < ∞.

The logarithm of x is then an Exponential cut to an interval, or Uniform if the exponent is 0.
"""

import math
from typing import Any, ClassVar

import numpy as np
from scipy.special import exprel

from priorly.distributions.domain import NON_NEGATIVE, POSITIVE, REAL
from priorly.distributions.family import Family
from priorly.distributions.moments import numerical_moments
from priorly.numerics.arrays import Booleans, Floats, Value
from priorly.numerics.logarithms import log_complement
from priorly.numerics.namespace import Namespace


def _log_area(exponent: Floats, start: Floats, end: Floats) -> Floats:
    """The log of the integral of x^(exponent - 1) from start to end, less exponent times the log of its heavier end."""
    width = np.log1p((end - start) / start)
    return np.where(np.isinf(width), -np.log(exponent), np.log(width * exprel(-np.abs(exponent) * width)))


class PowerLaw(Family):
    name = "PowerLaw"
    parameters: ClassVar = {"exponent": REAL, "lower": NON_NEGATIVE, "upper": POSITIVE}
    support = NON_NEGATIVE

    exponent: Floats

    @staticmethod
    def formula(xp: Namespace, x: Value, exponent: Value, lower: Value, upper: Value) -> Value:
        # The exponent is moved off 0, where the normaliser is a limit, by less than rounding error elsewhere.
        k = exponent + 1e-200
        return xp.xlogy(exponent - 1, x) - exponent * xp.log(upper) - xp.log(-xp.expm1(k * xp.log(lower / upper)) / k)

    @staticmethod
    def bounds(exponent: Value, lower: Value, upper: Value) -> tuple[Value, Value]:
        return lower, upper

    @staticmethod
    def ordered(exponent: Value, lower: Value, upper: Value) -> tuple[tuple[Value, Value], ...]:
        return ((lower, upper),)

    def _relative_to_heavier_end(self, x: Floats) -> Floats:
        """The log of (x / heavier end)^exponent, over the whole area."""
        heavier = np.where(self.exponent > 0, self.upper, self.lower)
        ratio = np.where(np.abs(x - heavier) < heavier / 2, np.log1p((x - heavier) / heavier), np.log(x / heavier))
        return np.asarray(self.exponent * ratio - _log_area(self.exponent, self.lower, self.upper))

    def _log_density(self, x: Floats) -> Value:
        at_zero = np.where(self.exponent == 1, -np.log(self.upper), (1 - self.exponent) * math.inf)
        return np.where(x == 0, at_zero, self._relative_to_heavier_end(x) - np.log(x))

    def _log_tail(self, x: Floats, upper: bool) -> Value:
        own, other = self._log_share(x, upper), self._log_share(x, not upper)
        return np.where(own < other, own, log_complement(other))

    def _log_share(self, x: Floats, upper: bool) -> Value:
        start, end = (x, self.upper) if upper else (self.lower, x)
        heavier = np.where(self.exponent > 0, end, start)
        return np.minimum(_log_area(self.exponent, start, end) + self._relative_to_heavier_end(heavier), 0.0)

    def _quantile(self, tail: Floats, upper: Booleans) -> Floats:
        """Measured from the heavier end, where the mass up to a log distance d is a share of 1 - exp(-|k| d)."""
        k, width, rising = np.abs(self.exponent), np.log1p((self.upper - self.lower) / self.lower), self.exponent > 0
        near, far = np.where(upper == rising, tail, 1 - tail), np.where(upper == rising, 1 - tail, tail)
        lost = near * np.expm1(-k * width)
        distance = np.where(lost > -0.5, np.log1p(lost), np.logaddexp(np.log(far), np.log(near) - k * width)) / -k
        distance = np.where(k == 0, near * width, distance)
        return np.where(rising, self.upper * np.exp(-distance), self.lower * np.exp(distance))

    def _moments(self) -> tuple[Value, Value]:
        return numerical_moments(self)

    def _tail_indices(self) -> tuple[Value, Value]:
        return np.where(self.lower == 0, self.exponent, 1.0), 1.0

    def _scipy(self, stats: Any) -> Any:
        if np.all(self.lower == 0):
            return stats.powerlaw(self.exponent, scale=self.upper)
        if np.all(self.exponent < 0):
            return stats.truncpareto(-self.exponent, self.upper / self.lower, scale=self.lower)
        return None

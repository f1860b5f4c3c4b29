"""GeneralisedGamma(shape, scale, power): f(x) = |power| g^shape exp(-g) / (x Γ(shape)), for x > 0.

Here g = (x / scale)^power, which is Gamma(shape, 1). The power may have either sign; its attribute is `exponent`.
"""

from typing import Any, ClassVar

import numpy as np
from scipy import special

from priorly.distributions.base import Distribution
from priorly.distributions.catalogue import find_family
from priorly.distributions.domain import POSITIVE, REAL
from priorly.distributions.family import Family, log_power_at_zero, only_stretches
from priorly.distributions.stretched import LogOfGamma
from priorly.numerics.arrays import Booleans, Floats, Value
from priorly.numerics.elementwise import TINY, patch, quiet
from priorly.numerics.incomplete_gamma import gamma_quantile, log_gamma_tail
from priorly.numerics.namespace import Namespace
from priorly.numerics.saddle_point import log_gamma_curvature, log_gamma_term, log_scaled_rising

_SIMPLER = {1: "Gamma", -1: "InverseGamma"}
"""By power."""


class GeneralisedGamma(Family):
    name = "GeneralisedGamma"
    aliases = ("GeneralizedGamma", "GenGamma")
    parameters: ClassVar = {"shape": POSITIVE, "scale": POSITIVE, "power": REAL}
    support = POSITIVE
    attributes = ("shape", "scale", "exponent")

    shape: Floats
    scale: Floats
    exponent: Floats

    @staticmethod
    def formula(xp: Namespace, x: Value, shape: Value, scale: Value, power: Value) -> Value:
        constant = xp.log(xp.abs(power)) - shape * power * xp.log(scale) - xp.gammaln(shape)
        return xp.xlogy(shape * power - 1, x) - (x / scale) ** power + constant

    def _standardised(self, x: Floats) -> tuple[Floats, Floats]:
        """g and log g."""
        ratio = x / self.scale
        in_range = (ratio > TINY) & (ratio < np.inf)
        log_g = self.exponent * np.where(in_range, np.log(ratio), np.log(x) - np.log(self.scale))
        return np.where(in_range, ratio**self.exponent, np.exp(log_g)), log_g

    def _log_density(self, x: Floats) -> Value:
        log_slope = np.log(np.abs(self.exponent))
        inside = log_gamma_term(self.shape, *self._standardised(x)) + log_slope - np.log(x)
        coefficient = log_slope - np.log(self.scale) - special.gammaln(self.shape)
        return patch(inside, x == 0, log_power_at_zero, self._tail_indices()[0], coefficient)

    def _log_tail(self, x: Floats, upper: bool) -> Value:
        return log_gamma_tail(self.shape, *self._standardised(x), (self.exponent < 0) != upper)

    def _quantile(self, tail: Floats, upper: Booleans) -> Floats:
        g, log_g = gamma_quantile(self.shape, tail, (self.exponent < 0) != upper)
        ratio = g ** (1 / self.exponent)
        in_range = (g > TINY) & (ratio > TINY) & (ratio < np.inf)
        return np.where(in_range, self.scale * ratio, np.exp(np.log(self.scale) + log_g / self.exponent))

    def _moments(self) -> tuple[Value, Value]:
        step = 1 / self.exponent
        correction = log_scaled_rising(self.shape, step)
        mean = self.scale * self.shape**step * np.exp(correction)
        log_mean = np.log(self.scale) + step * np.log(self.shape) + correction
        mean = np.where((mean > 0) & (mean < np.inf), mean, np.exp(log_mean))
        curvature = log_gamma_curvature(self.shape, step)
        sd = mean * np.exp(curvature / 2) * np.sqrt(-np.expm1(-curvature))
        return np.where(self.shape + step > 0, mean, np.inf), np.where(self.shape + 2 * step > 0, sd, np.inf)

    def _turning_point(self) -> Value:
        g = self.shape - 1 / self.exponent
        return np.where(g > 0, self.scale * g ** (1 / self.exponent), np.nan)

    def _tail_indices(self) -> tuple[Value, Value]:
        index = self.shape * np.abs(self.exponent)
        return np.where(self.exponent > 0, index, np.inf), np.where(self.exponent > 0, np.inf, index)

    def _draw(self, rng: np.random.Generator, shape: tuple[int, ...]) -> Value:
        return self.scale * np.exp(LogOfGamma(self.shape)._draw(rng, shape) / self.exponent)

    def _affine(self, shift: Floats, scale: Floats) -> Distribution | None:
        return power_of_gamma(self.shape, self.scale * scale, self.exponent) if only_stretches(shift, scale) else None

    @quiet
    def power(self, k: float) -> Distribution | None:
        return power_of_gamma(self.shape, self.scale**k, self.exponent / k) if k else None

    def _scipy(self, stats: Any) -> Any:
        return stats.gengamma(self.shape, self.exponent, scale=self.scale)


def power_of_gamma(shape: Value, scale: Value, power: Value) -> Family | None:
    """GeneralisedGamma(shape, scale, power) under its simplest name, or None if the scale has over- or underflowed."""
    if np.any((scale == 0) | (scale == np.inf)):
        return None
    for sign, name in _SIMPLER.items():
        if np.all(np.abs(power - sign) < 1e-15) and (family := find_family(name)):
            return family(shape, 1 / scale if sign > 0 else scale)
    return GeneralisedGamma(shape, scale, power)

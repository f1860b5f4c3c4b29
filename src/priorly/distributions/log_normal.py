"""LogNormal(mean, sd): f(x) = exp(-(log x - mean)^2 / (2 sd^2)) / (x sd √(2π)), for x > 0.

The parameters are the mean and sd of log X; their attributes are `location` and `scale`.
"""

import math
from typing import Any, ClassVar

import numpy as np

from priorly.distributions.base import Distribution
from priorly.distributions.domain import POSITIVE, REAL
from priorly.distributions.family import Family, information_of_location, information_of_scale, only_stretches
from priorly.distributions.normal import SPREAD_KEYWORDS, Normal
from priorly.numerics.arrays import Booleans, Floats, Value
from priorly.numerics.elementwise import SMALLEST, quiet
from priorly.numerics.logarithms import LOG_ROOT_TWO_PI
from priorly.numerics.namespace import Namespace


class LogNormal(Family):
    name = "LogNormal"
    aliases = ("Lognormal", "LogN")
    parameters: ClassVar = {"mean": REAL, "sd": POSITIVE}
    support = POSITIVE
    alternatives: ClassVar = SPREAD_KEYWORDS
    attributes = ("location", "scale")
    remark = "mean and sd of the log"
    log_information: ClassVar = {"mean": information_of_location, "sd": information_of_scale(1)}

    location: Floats
    scale: Floats

    @staticmethod
    def formula(xp: Namespace, x: Value, mean: Value, sd: Value) -> Value:
        return -0.5 * xp.square(xp.log(x) - mean) / sd**2 - xp.log(sd) - xp.log(x) - LOG_ROOT_TWO_PI

    @staticmethod
    def mean_formula(xp: Namespace, mean: Value, sd: Value) -> Value:
        return xp.exp(mean + sd**2 / 2)

    @staticmethod
    def survival_formula(xp: Namespace, x: Value, mean: Value, sd: Value) -> Value:
        return xp.log_ndtr((mean - xp.log(x)) / sd)

    @property
    def logarithm(self) -> Normal:
        return Normal(self.location, self.scale)

    def _log_density(self, x: Floats) -> Value:
        return np.where(x == 0, -np.inf, self.logarithm._log_density(np.log(x)) - np.log(x))

    def _log_tail(self, x: Floats, upper: bool) -> Value:
        return self.logarithm._log_tail(np.log(x), upper)

    def _quantile(self, tail: Floats, upper: Booleans) -> Floats:
        return np.exp(self.logarithm._quantile(tail, upper))

    def _moments(self) -> tuple[Value, Value]:
        variance = self.scale**2
        return np.exp(self.location + variance / 2), np.exp(self.location + variance) * np.sqrt(-np.expm1(-variance))

    def _turning_point(self) -> Value:
        return np.maximum(np.exp(self.location - self.scale**2), SMALLEST)

    def _tail_indices(self) -> tuple[Value, Value]:
        return math.inf, math.inf

    def _affine(self, shift: Floats, scale: Floats) -> Distribution | None:
        return LogNormal(self.location + np.log(scale), self.scale) if only_stretches(shift, scale) else None

    @quiet
    def power(self, k: float) -> Distribution | None:
        return LogNormal(k * self.location, abs(k) * self.scale) if k else None

    def _scipy(self, stats: Any) -> Any:
        return stats.lognorm(self.scale, scale=np.exp(self.location))

"""HalfNormal(sd): f(x) = 2 exp(-x^2 / (2 sd^2)) / (sd √(2π)), for x >= 0. The sd is that of the whole Normal."""

import math
from typing import Any, ClassVar

import numpy as np
from scipy import special

from priorly.distributions.domain import NON_NEGATIVE, POSITIVE
from priorly.distributions.family import information_of_scale
from priorly.distributions.location_scale import Scaled
from priorly.distributions.normal import SPREAD_KEYWORDS
from priorly.numerics.arrays import Booleans, Floats, Value
from priorly.numerics.elementwise import floats
from priorly.numerics.logarithms import LOG_ROOT_TWO_PI, LOG_TWO, log_complement
from priorly.numerics.namespace import Namespace


class HalfNormal(Scaled):
    name = "HalfNormal"
    parameters: ClassVar = {"sd": POSITIVE}
    support = NON_NEGATIVE
    alternatives: ClassVar = SPREAD_KEYWORDS
    attributes = ("scale",)
    log_information: ClassVar = {"sd": information_of_scale(0)}

    @staticmethod
    def formula(xp: Namespace, x: Value, sd: Value) -> Value:
        return -0.5 * xp.square(x) / sd**2 - xp.log(sd) + (LOG_TWO - LOG_ROOT_TWO_PI)

    def _log_density(self, x: Floats) -> Value:
        return -0.5 * np.square(x / self.scale) - np.log(self.scale) + (LOG_TWO - LOG_ROOT_TWO_PI)

    def _log_tail(self, x: Floats, upper: bool) -> Value:
        z = x / self.scale
        below, log_above = special.erf(z / math.sqrt(2)), LOG_TWO + special.log_ndtr(-z)
        if upper:
            return np.where(z < 1, np.log1p(-below), log_above)
        return np.where(z < 1, np.log(below), log_complement(log_above))

    def _quantile(self, tail: Floats, upper: Booleans) -> Floats:
        return floats(self.scale * np.where(upper, -special.ndtri(tail / 2), math.sqrt(2) * special.erfinv(tail)))

    def _moments(self) -> tuple[Value, Value]:
        return self.scale * math.sqrt(2 / math.pi), self.scale * math.sqrt(1 - 2 / math.pi)

    def _scipy(self, stats: Any) -> Any:
        return stats.halfnorm(scale=self.scale)

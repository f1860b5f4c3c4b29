"""Gumbel(location, scale): f(x) = exp(-z - exp(-z)) / scale, where z = (x - location) / scale."""

import math
from typing import Any, ClassVar

import numpy as np

from priorly.distributions.domain import POSITIVE, REAL
from priorly.distributions.family import log_survival
from priorly.distributions.location_scale import LocationScale
from priorly.numerics.arrays import Booleans, Floats, Value
from priorly.numerics.elementwise import floats
from priorly.numerics.logarithms import log_complement
from priorly.numerics.namespace import Namespace

_FAR = 36.0
"""Beyond this z, the upper tail is exp(-z) to the last digit."""


class Gumbel(LocationScale):
    name = "Gumbel"
    parameters: ClassVar = {"location": REAL, "scale": POSITIVE}
    remark = "of maxima"

    @staticmethod
    def formula(xp: Namespace, x: Value, location: Value, scale: Value) -> Value:
        z = (x - location) / scale
        return -z - xp.exp(-z) - xp.log(scale)

    @staticmethod
    def survival_formula(xp: Namespace, x: Value, location: Value, scale: Value) -> Value:
        z = (x - location) / scale
        beyond = xp.softplus(z - _FAR)  # It is taken out of z, so that exp(-z) cannot underflow.
        return xp.log(-xp.expm1(-xp.exp(beyond - z))) - beyond

    def _log_tail(self, x: Floats, upper: bool) -> Value:
        z = (x - self.location) / self.scale
        return np.where(z > _FAR, -z, log_complement(-np.exp(-z))) if upper else -np.exp(-z)

    def _quantile(self, tail: Floats, upper: Booleans) -> Floats:
        return floats(self.location - self.scale * np.log(-log_survival(tail, ~upper)))

    def _moments(self) -> tuple[Value, Value]:
        return self.location + np.euler_gamma * self.scale, math.pi / math.sqrt(6) * self.scale

    def _scipy(self, stats: Any) -> Any:
        return stats.gumbel_r(self.location, self.scale)

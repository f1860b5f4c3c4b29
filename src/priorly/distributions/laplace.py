"""Laplace(location, scale): f(x) = exp(-|x - location| / scale) / (2 scale)."""

import math
from typing import Any, ClassVar

import numpy as np

from priorly.distributions.domain import POSITIVE, REAL
from priorly.distributions.family import reciprocal_of
from priorly.distributions.location_scale import LocationScale
from priorly.numerics.arrays import Booleans, Floats, Value
from priorly.numerics.elementwise import floats
from priorly.numerics.logarithms import LOG_TWO, log_complement
from priorly.numerics.namespace import Namespace


class Laplace(LocationScale):
    name = "Laplace"
    aliases = ("DoubleExponential",)
    parameters: ClassVar = {"location": REAL, "scale": POSITIVE}
    alternatives: ClassVar = {"rate": reciprocal_of("scale")}
    symmetric = True

    @staticmethod
    def formula(xp: Namespace, x: Value, location: Value, scale: Value) -> Value:
        return -xp.abs(x - location) / scale - xp.log(scale) - LOG_TWO

    def _log_tail(self, x: Floats, upper: bool) -> Value:
        log_outer = -np.abs(x - self.location) / self.scale - LOG_TWO
        return np.where((x > self.location) == upper, log_outer, log_complement(log_outer))

    def _quantile(self, tail: Floats, upper: Booleans) -> Floats:
        return floats(self.location + self.scale * np.where(upper, -1, 1) * np.log(2 * tail))

    def _moments(self) -> tuple[Value, Value]:
        return self.location, math.sqrt(2) * self.scale

    def _scipy(self, stats: Any) -> Any:
        return stats.laplace(self.location, self.scale)

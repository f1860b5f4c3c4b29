"""Logistic(location, scale): f(x) = exp(-z) / (scale (1 + exp(-z))^2), where z = (x - location) / scale."""

import math
from typing import Any, ClassVar

import numpy as np
from scipy import special

from priorly.distributions.domain import POSITIVE, REAL
from priorly.distributions.location_scale import LocationScale
from priorly.numerics.arrays import Booleans, Floats, Value
from priorly.numerics.elementwise import floats
from priorly.numerics.namespace import Namespace


class Logistic(LocationScale):
    name = "Logistic"
    parameters: ClassVar = {"location": REAL, "scale": POSITIVE}
    symmetric = True

    @staticmethod
    def formula(xp: Namespace, x: Value, location: Value, scale: Value) -> Value:
        return -xp.softplus((x - location) / scale) - xp.softplus((location - x) / scale) - xp.log(scale)

    @staticmethod
    def survival_formula(xp: Namespace, x: Value, location: Value, scale: Value) -> Value:
        return -xp.softplus((x - location) / scale)

    def _log_tail(self, x: Floats, upper: bool) -> Value:
        return special.log_expit((self.location - x if upper else x - self.location) / self.scale)

    def _quantile(self, tail: Floats, upper: Booleans) -> Floats:
        return floats(self.location + self.scale * np.where(upper, -1, 1) * special.logit(tail))

    def _moments(self) -> tuple[Value, Value]:
        return self.location, math.pi / math.sqrt(3) * self.scale

    def _scipy(self, stats: Any) -> Any:
        return stats.logistic(self.location, self.scale)

"""Cauchy(location, scale): f(x) = 1 / (π scale (1 + z^2)), where z = (x - location) / scale."""

import math
from typing import Any, ClassVar

import numpy as np

from priorly.distributions.domain import POSITIVE, REAL
from priorly.distributions.location_scale import LocationScale
from priorly.numerics.arrays import Booleans, Floats, Value
from priorly.numerics.elementwise import floats
from priorly.numerics.namespace import Namespace


class Cauchy(LocationScale):
    name = "Cauchy"
    parameters: ClassVar = {"location": REAL, "scale": POSITIVE}
    symmetric = True

    @staticmethod
    def formula(xp: Namespace, x: Value, location: Value, scale: Value) -> Value:
        return -xp.log1p(((x - location) / scale) ** 2) - xp.log(scale) - math.log(math.pi)

    def _log_density(self, x: Floats) -> Value:
        return np.log(self.scale / math.pi) - 2 * np.log(np.hypot(x - self.location, self.scale))

    def _log_tail(self, x: Floats, upper: bool) -> Value:
        outer = np.arctan2(self.scale, np.abs(x - self.location)) / math.pi
        return np.where((x > self.location) == upper, np.log(outer), np.log1p(-outer))

    def _quantile(self, tail: Floats, upper: Booleans) -> Floats:
        z = np.where(tail < 0.25, 1 / np.tan(math.pi * tail), np.tan(math.pi * (0.5 - tail)))
        return floats(self.location + self.scale * np.where(upper, z, -z))

    def _moments(self) -> tuple[Value, Value]:
        return math.nan, math.nan

    def _tail_indices(self) -> tuple[Value, Value]:
        return 1.0, 1.0

    def _scipy(self, stats: Any) -> Any:
        return stats.cauchy(self.location, self.scale)

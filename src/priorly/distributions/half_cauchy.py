"""HalfCauchy(scale): f(x) = 2 / (π scale (1 + (x / scale)^2)), for x >= 0."""

import math
from typing import Any, ClassVar

import numpy as np

from priorly.distributions.domain import NON_NEGATIVE, POSITIVE
from priorly.distributions.family import information_of_scale
from priorly.distributions.location_scale import Scaled
from priorly.numerics.arrays import Booleans, Floats, Value
from priorly.numerics.namespace import Namespace


class HalfCauchy(Scaled):
    name = "HalfCauchy"
    parameters: ClassVar = {"scale": POSITIVE}
    support = NON_NEGATIVE
    log_information: ClassVar = {"scale": information_of_scale(0)}

    @staticmethod
    def formula(xp: Namespace, x: Value, scale: Value) -> Value:
        return -xp.log1p((x / scale) ** 2) - xp.log(scale) + math.log(2 / math.pi)

    def _log_density(self, x: Floats) -> Value:
        return np.log(2 / math.pi * self.scale) - 2 * np.log(np.hypot(x, self.scale))

    def _log_tail(self, x: Floats, upper: bool) -> Value:
        smaller = 2 / math.pi * np.arctan2(np.minimum(x, self.scale), np.maximum(x, self.scale))
        return np.where((x > self.scale) == upper, np.log(smaller), np.log1p(-smaller))

    def _quantile(self, tail: Floats, upper: Booleans) -> Floats:
        z = np.tan(math.pi / 2 * tail)
        return np.where(upper, self.scale / z, self.scale * z)

    def _moments(self) -> tuple[Value, Value]:
        return math.inf, math.inf

    def _tail_indices(self) -> tuple[Value, Value]:
        return 1.0, 1.0

    def _scipy(self, stats: Any) -> Any:
        return stats.halfcauchy(scale=self.scale)

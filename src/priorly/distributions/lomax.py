"""Lomax(shape, scale): f(x) = (shape / scale) (1 + x / scale)^(-shape - 1), for x >= 0."""

from typing import Any, ClassVar

import numpy as np

from priorly.distributions.domain import NON_NEGATIVE, POSITIVE
from priorly.distributions.family import information_of_scale, log_survival
from priorly.distributions.location_scale import Scaled
from priorly.numerics.arrays import Booleans, Floats, Value
from priorly.numerics.elementwise import floats
from priorly.numerics.logarithms import log1p_ratio, log_complement
from priorly.numerics.namespace import Namespace


class Lomax(Scaled):
    name = "Lomax"
    parameters: ClassVar = {"shape": POSITIVE, "scale": POSITIVE}
    support = NON_NEGATIVE
    log_information: ClassVar = {"shape": information_of_scale(0), "scale": information_of_scale(1)}

    shape: Floats

    @staticmethod
    def formula(xp: Namespace, x: Value, shape: Value, scale: Value) -> Value:
        return xp.log(shape) - xp.log(scale) - (shape + 1) * xp.log1p(x / scale)

    @staticmethod
    def survival_formula(xp: Namespace, x: Value, shape: Value, scale: Value) -> Value:
        return -shape * xp.log1p(x / scale)

    def _log_density(self, x: Floats) -> Value:
        return np.log(self.shape) - np.log(self.scale) - (self.shape + 1) * log1p_ratio(x, self.scale)

    def _log_tail(self, x: Floats, upper: bool) -> Value:
        log_above = -self.shape * log1p_ratio(x, self.scale)
        return log_above if upper else log_complement(log_above)

    def _quantile(self, tail: Floats, upper: Booleans) -> Floats:
        return floats(self.scale * np.expm1(-log_survival(tail, upper) / self.shape))

    def _moments(self) -> tuple[Value, Value]:
        mean = self.scale / np.maximum(self.shape - 1, 0.0)
        return mean, mean * np.sqrt(self.shape / np.maximum(self.shape - 2, 0.0))

    def _tail_indices(self) -> tuple[Value, Value]:
        return 1.0, self.shape

    def _scipy(self, stats: Any) -> Any:
        return stats.lomax(self.shape, scale=self.scale)

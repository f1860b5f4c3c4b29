"""Normal(mean, sd): f(x) = exp(-(x - mean)^2 / (2 sd^2)) / (sd √(2π))."""

import math
from typing import Any, ClassVar

import numpy as np
from scipy import special

from priorly.distributions.domain import POSITIVE, REAL
from priorly.distributions.family import Alternative, information_of_location, information_of_scale
from priorly.distributions.location_scale import LocationScale
from priorly.numerics.arrays import Booleans, Floats, Value
from priorly.numerics.elementwise import floats, quiet
from priorly.numerics.logarithms import LOG_ROOT_TWO_PI
from priorly.numerics.namespace import Namespace

SPREAD_KEYWORDS = {
    "var": Alternative("sd", POSITIVE, lambda xp, variance, others: variance**0.5),
    "precision": Alternative("sd", POSITIVE, lambda xp, precision, others: precision**-0.5),
}


class Normal(LocationScale):
    name = "Normal"
    aliases = ("N", "Norm", "Gaussian")
    parameters: ClassVar = {"mean": REAL, "sd": POSITIVE}
    alternatives: ClassVar = SPREAD_KEYWORDS
    attributes = ("location", "scale")
    ambiguous = frozenset({"N"})
    log_information: ClassVar = {"mean": information_of_location, "sd": information_of_scale(1)}
    symmetric = True

    @staticmethod
    def formula(xp: Namespace, x: Value, mean: Value, sd: Value) -> Value:
        return -0.5 * xp.square(x - mean) / sd**2 - xp.log(sd) - LOG_ROOT_TWO_PI

    @staticmethod
    def survival_formula(xp: Namespace, x: Value, mean: Value, sd: Value) -> Value:
        return xp.log_ndtr((mean - x) / sd)

    def _log_density(self, x: Floats) -> Value:
        return -0.5 * np.square((x - self.location) / self.scale) - (np.log(self.scale) + LOG_ROOT_TWO_PI)

    @quiet
    def quick_log_density(self, x: Floats, offset: Floats) -> Floats:
        logs = x - self.location
        logs *= math.sqrt(0.5) / self.scale
        np.subtract(-np.log(self.scale) - LOG_ROOT_TWO_PI, np.square(logs, out=logs), out=logs)
        logs += offset
        return logs

    def _log_tail(self, x: Floats, upper: bool) -> Value:
        return special.log_ndtr((self.location - x if upper else x - self.location) / self.scale)

    def _quantile(self, tail: Floats, upper: Booleans) -> Floats:
        return floats(self.location + self.scale * np.where(upper, -1, 1) * special.ndtri(tail))

    def _moments(self) -> tuple[Value, Value]:
        return self.location, self.scale

    def _draw(self, rng: np.random.Generator, shape: tuple[int, ...]) -> Value:
        return self.location + self.scale * rng.standard_normal(shape)

    def _scipy(self, stats: Any) -> Any:
        return stats.norm(self.location, self.scale)

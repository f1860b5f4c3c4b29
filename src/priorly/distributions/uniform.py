"""Uniform(lower, upper): f(x) = 1 / (upper - lower), for lower <= x <= upper."""

import math
from typing import Any, ClassVar

import numpy as np

from priorly.distributions.base import Distribution
from priorly.distributions.domain import REAL
from priorly.distributions.family import Family
from priorly.numerics.arrays import Booleans, Floats, Value
from priorly.numerics.logarithms import log_share
from priorly.numerics.namespace import Namespace


class Uniform(Family):
    name = "Uniform"
    aliases = ("Unif", "U")
    parameters: ClassVar = {"lower": REAL, "upper": REAL}
    support = REAL

    @staticmethod
    def formula(xp: Namespace, x: Value, lower: Value, upper: Value) -> Value:
        return -xp.log(upper - lower)

    @staticmethod
    def mean_formula(xp: Namespace, lower: Value, upper: Value) -> Value:
        return (lower + upper) / 2

    @staticmethod
    def bounds(lower: Value, upper: Value) -> tuple[Value, Value]:
        return lower, upper

    @staticmethod
    def ordered(lower: Value, upper: Value) -> tuple[tuple[Value, Value], ...]:
        return ((lower, upper),)

    def _log_density(self, x: Floats) -> Value:
        return np.where(np.isnan(x), np.nan, -np.log(self.upper - self.lower))

    _interior_log_density = _log_density  # The formula holds no x, and so would lack its axes.

    def _log_tail(self, x: Floats, upper: bool) -> Value:
        return log_share(self.upper - x, x - self.lower) if upper else log_share(x - self.lower, self.upper - x)

    def _quantile(self, tail: Floats, upper: Booleans) -> Floats:
        distance = tail * (self.upper - self.lower)
        return np.where(upper, self.upper - distance, self.lower + distance)

    def _moments(self) -> tuple[Value, Value]:
        return (self.lower + self.upper) / 2, (self.upper - self.lower) / math.sqrt(12)

    def _affine(self, shift: Floats, scale: Floats) -> Distribution | None:
        first, second = shift + scale * self.lower, shift + scale * self.upper
        return Uniform(np.minimum(first, second), np.maximum(first, second))

    def _scipy(self, stats: Any) -> Any:
        return stats.uniform(self.lower, self.upper - self.lower)

"""DiscreteUniform(lower, upper): P(x) = 1 / (upper - lower + 1), for x = lower, ..., upper."""

from typing import Any, ClassVar

import numpy as np

from priorly.distributions.domain import INTEGER
from priorly.distributions.family import Family
from priorly.numerics.arrays import Booleans, Floats, Value
from priorly.numerics.logarithms import log_share
from priorly.numerics.namespace import Namespace


class DiscreteUniform(Family):
    name = "DiscreteUniform"
    aliases = ("DUnif",)
    parameters: ClassVar = {"lower": INTEGER, "upper": INTEGER}
    support = INTEGER

    @staticmethod
    def formula(xp: Namespace, x: Value, lower: Value, upper: Value) -> Value:
        return -xp.log(upper - lower + 1)

    @staticmethod
    def bounds(lower: Value, upper: Value) -> tuple[Value, Value]:
        return lower, upper

    @staticmethod
    def ordered(lower: Value, upper: Value) -> tuple[tuple[Value, Value], ...]:
        return ((lower, upper),)

    def _log_density(self, x: Floats) -> Value:
        return np.where(np.isnan(x), np.nan, -np.log(self.upper - self.lower + 1))

    def _log_tail(self, x: Floats, upper: bool) -> Value:
        below, above = x - self.lower + 1, self.upper - x
        return log_share(above, below) if upper else log_share(below, above)

    def _quantile(self, tail: Floats, upper: Booleans) -> Floats:
        count = tail * (self.upper - self.lower + 1)
        # A count within rounding of a whole number is that number.
        count = np.where(np.abs(count - np.round(count)) < 1e-14 * count, np.round(count), count)
        return np.where(upper, self.upper - np.floor(count), self.lower + np.ceil(count) - 1)

    def _moments(self) -> tuple[Value, Value]:
        width = self.upper - self.lower
        return (self.lower + self.upper) / 2, np.sqrt(width * (width + 2) / 12)

    def _scipy(self, stats: Any) -> Any:
        return stats.randint(self.lower, self.upper + 1)

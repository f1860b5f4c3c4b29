"""Pareto(shape, scale): f(x) = shape scale^shape / x^(shape + 1), for x >= scale."""

import math
from typing import Any, ClassVar

from priorly.distributions.domain import POSITIVE
from priorly.distributions.family import information_of_scale
from priorly.distributions.location_scale import Scaled
from priorly.distributions.lomax import Lomax
from priorly.numerics.arrays import Booleans, Floats, Value
from priorly.numerics.namespace import Namespace


class Pareto(Scaled):
    name = "Pareto"
    parameters: ClassVar = {"shape": POSITIVE, "scale": POSITIVE}
    support = POSITIVE
    ambiguous = frozenset({"Pareto"})
    log_information: ClassVar = {"shape": information_of_scale(0)}

    shape: Floats

    @staticmethod
    def formula(xp: Namespace, x: Value, shape: Value, scale: Value) -> Value:
        return xp.log(shape) + shape * xp.log(scale) - (shape + 1) * xp.log(x)

    @staticmethod
    def survival_formula(xp: Namespace, x: Value, shape: Value, scale: Value) -> Value:
        return shape * (xp.log(scale) - xp.log(x))

    @staticmethod
    def bounds(shape: Value, scale: Value) -> tuple[Value, Value]:
        return scale, math.inf

    @property
    def excess(self) -> Lomax:
        """The law of X - scale."""
        return Lomax(self.shape, self.scale)

    def _log_density(self, x: Floats) -> Value:
        return self.excess._log_density(x - self.scale)

    def _log_tail(self, x: Floats, upper: bool) -> Value:
        return self.excess._log_tail(x - self.scale, upper)

    def _quantile(self, tail: Floats, upper: Booleans) -> Floats:
        return self.scale + self.excess._quantile(tail, upper)

    def _moments(self) -> tuple[Value, Value]:
        return self.scale + self.excess.mean, self.excess.sd

    def _tail_indices(self) -> tuple[Value, Value]:
        return 1.0, self.shape

    def _scipy(self, stats: Any) -> Any:
        return stats.pareto(self.shape, scale=self.scale)

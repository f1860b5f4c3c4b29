"""Poisson(rate): P(x) = rate^x exp(-rate) / x!, for x = 0, 1, ..."""

from functools import cached_property
from typing import Any, ClassVar, Self

import numpy as np

from priorly.distributions.base import Rearrangement
from priorly.distributions.domain import COUNT, NON_NEGATIVE
from priorly.distributions.family import Alternative, Family
from priorly.numerics.arrays import Floats, Value
from priorly.numerics.elementwise import floats, quiet
from priorly.numerics.incomplete_gamma import log_gamma_tail
from priorly.numerics.namespace import Namespace
from priorly.numerics.saddle_point import log_poisson_term


class Poisson(Family):
    name = "Poisson"
    aliases = ("Pois", "Poi", "Po")
    parameters: ClassVar = {"rate": NON_NEGATIVE}
    support = COUNT
    alternatives: ClassVar = {"mean": Alternative("rate", NON_NEGATIVE, lambda xp, mean, others: mean)}
    link = "exp"
    log_information: ClassVar = {"rate": lambda xp, rate: -xp.log(rate)}

    rate: Floats

    @staticmethod
    def formula(xp: Namespace, x: Value, rate: Value) -> Value:
        return xp.xlogy(x, rate) - rate - xp.gammaln(x + 1)

    @staticmethod
    def mean_formula(xp: Namespace, rate: Value) -> Value:
        return rate

    @classmethod
    @quiet
    def from_link(cls, eta: Value, *others: Value) -> Self:
        law = cls(np.exp(eta))
        law.log_rate = floats(eta)
        return law

    @cached_property
    @quiet
    def log_rate(self) -> Floats:
        return np.log(self.rate)

    def map(self, function: Rearrangement) -> Self:
        law = super().map(function)
        if "log_rate" in vars(self):
            law.log_rate = function(self.log_rate)
        return law

    def _log_density(self, x: Floats) -> Value:
        return log_poisson_term(x, self.rate, self.log_rate)

    def _log_tail(self, x: Floats, upper: bool) -> Value:
        return log_gamma_tail(x + 1, self.rate, self.log_rate, not upper)

    def _moments(self) -> tuple[Value, Value]:
        return self.rate, np.sqrt(self.rate)

    def _turning_point(self) -> Value:
        return np.floor(self.rate)

    def _draw(self, rng: np.random.Generator, shape: tuple[int, ...]) -> Value:
        return rng.poisson(self.rate, shape) if np.all(self.rate < 1e9) else super()._draw(rng, shape)

    def _scipy(self, stats: Any) -> Any:
        return stats.poisson(self.rate)

"""Gamma(shape, rate): f(x) = rate^shape x^(shape - 1) exp(-rate x) / Γ(shape), for x > 0."""

import math
from typing import Any, ClassVar

import numpy as np

from priorly.distributions.base import Distribution
from priorly.distributions.domain import POSITIVE
from priorly.distributions.family import Family, information_of_scale, log_power_at_zero, only_stretches, reciprocal_of
from priorly.distributions.generalised_gamma import power_of_gamma
from priorly.numerics.arrays import Booleans, Floats, Value
from priorly.numerics.elementwise import TINY, patch, quiet
from priorly.numerics.incomplete_gamma import gamma_quantile, log_gamma_tail
from priorly.numerics.namespace import Namespace
from priorly.numerics.saddle_point import log_gamma_term


class Gamma(Family):
    name = "Gamma"
    aliases = ("Gam", "Ga")
    parameters: ClassVar = {"shape": POSITIVE, "rate": POSITIVE}
    support = POSITIVE
    alternatives: ClassVar = {"scale": reciprocal_of("rate")}
    log_information: ClassVar = {"rate": information_of_scale(1)}

    shape: Floats
    rate: Floats

    @staticmethod
    def formula(xp: Namespace, x: Value, shape: Value, rate: Value) -> Value:
        return shape * xp.log(rate) + xp.xlogy(shape - 1, x) - rate * x - xp.gammaln(shape)

    @staticmethod
    def mean_formula(xp: Namespace, shape: Value, rate: Value) -> Value:
        return shape / rate

    @staticmethod
    def from_moments(mean: Value, variance: Value) -> tuple[Value, ...]:
        return mean * mean / variance, mean / variance

    def _log_density(self, x: Floats) -> Value:
        log_x, log_rate = np.log(x), np.log(self.rate)
        inside = log_gamma_term(self.shape, self.rate * x, log_rate + log_x) - log_x
        return patch(inside, x == 0, log_power_at_zero, self.shape, log_rate)

    def _log_tail(self, x: Floats, upper: bool) -> Value:
        return log_gamma_tail(self.shape, self.rate * x, np.log(self.rate) + np.log(x), upper)

    def _quantile(self, tail: Floats, upper: Booleans) -> Floats:
        standard, log_standard = gamma_quantile(self.shape, tail, upper)
        return np.where(standard < TINY, np.exp(log_standard - np.log(self.rate)), standard / self.rate)

    def _moments(self) -> tuple[Value, Value]:
        return self.shape / self.rate, np.sqrt(self.shape) / self.rate

    def _turning_point(self) -> Value:
        return (self.shape - 1) / self.rate

    def _tail_indices(self) -> tuple[Value, Value]:
        return self.shape, math.inf

    def _draw(self, rng: np.random.Generator, shape: tuple[int, ...]) -> Value:
        return rng.standard_gamma(self.shape, shape) / self.rate

    def _affine(self, shift: Floats, scale: Floats) -> Distribution | None:
        return Gamma(self.shape, self.rate / scale) if only_stretches(shift, scale) else None

    @quiet
    def power(self, k: float) -> Distribution | None:
        return power_of_gamma(self.shape, self.rate**-k, 1 / k) if k else None

    def _scipy(self, stats: Any) -> Any:
        return stats.gamma(self.shape, scale=1 / self.rate)

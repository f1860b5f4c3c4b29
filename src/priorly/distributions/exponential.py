"""Exponential(rate): f(x) = rate exp(-rate x), for x >= 0."""

from typing import Any, ClassVar

import numpy as np

from priorly.distributions.base import Distribution
from priorly.distributions.domain import NON_NEGATIVE, POSITIVE
from priorly.distributions.family import Family, information_of_scale, log_survival, only_stretches, reciprocal_of
from priorly.distributions.gamma import Gamma
from priorly.distributions.special_case import SpecialCase
from priorly.numerics.arrays import Booleans, Floats, Value
from priorly.numerics.elementwise import TINY
from priorly.numerics.logarithms import log_complement
from priorly.numerics.namespace import Namespace


class Exponential(SpecialCase):
    name = "Exponential"
    aliases = ("Exp", "Expo")
    parameters: ClassVar = {"rate": POSITIVE}
    support = NON_NEGATIVE
    alternatives: ClassVar = {"scale": reciprocal_of("rate"), "mean": reciprocal_of("rate")}
    log_information: ClassVar = {"rate": information_of_scale(0)}

    rate: Floats

    @staticmethod
    def formula(xp: Namespace, x: Value, rate: Value) -> Value:
        return xp.log(rate) - rate * x

    @staticmethod
    def mean_formula(xp: Namespace, rate: Value) -> Value:
        return 1 / rate

    @staticmethod
    def survival_formula(xp: Namespace, x: Value, rate: Value) -> Value:
        return -rate * x

    def _generalise(self) -> Family:
        return Gamma(1.0, self.rate)

    def _log_density(self, x: Floats) -> Value:
        return np.log(self.rate) - self.rate * x

    def _log_tail(self, x: Floats, upper: bool) -> Value:
        hazard = self.rate * x
        return -hazard if upper else np.where(hazard < TINY, np.log(self.rate) + np.log(x), log_complement(-hazard))

    def _quantile(self, tail: Floats, upper: Booleans) -> Floats:
        return -log_survival(tail, upper) / self.rate

    def _affine(self, shift: Floats, scale: Floats) -> Distribution | None:
        return Exponential(self.rate / scale) if only_stretches(shift, scale) else None

    def _scipy(self, stats: Any) -> Any:
        return stats.expon(scale=1 / self.rate)

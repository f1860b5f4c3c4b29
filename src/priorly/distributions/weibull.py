"""Weibull(shape, scale): f(x) = (shape / scale) (x / scale)^(shape - 1) exp(-(x / scale)^shape), for x > 0.

With `rate=`, the survival function is exp(-rate x^shape).
"""

from typing import Any, ClassVar

from priorly.distributions.domain import POSITIVE
from priorly.distributions.family import Alternative, Family, information_of_scale, log_survival
from priorly.distributions.generalised_gamma import GeneralisedGamma
from priorly.distributions.location_scale import Scaled
from priorly.distributions.special_case import SpecialCase
from priorly.numerics.arrays import Booleans, Floats, Value
from priorly.numerics.elementwise import floats
from priorly.numerics.namespace import Namespace


class Weibull(Scaled, SpecialCase):
    name = "Weibull"
    parameters: ClassVar = {"shape": POSITIVE, "scale": POSITIVE}
    support = POSITIVE
    alternatives: ClassVar = {
        "rate": Alternative("scale", POSITIVE, lambda xp, rate, others: rate ** (-1 / others["shape"]))
    }
    log_information: ClassVar = {"scale": information_of_scale(1)}

    shape: Floats

    @staticmethod
    def formula(xp: Namespace, x: Value, shape: Value, scale: Value) -> Value:
        return xp.log(shape) - shape * xp.log(scale) + xp.xlogy(shape - 1, x) - (x / scale) ** shape

    @staticmethod
    def mean_formula(xp: Namespace, shape: Value, scale: Value) -> Value:
        return scale * xp.exp(xp.gammaln(1 + 1 / shape))

    @staticmethod
    def survival_formula(xp: Namespace, x: Value, shape: Value, scale: Value) -> Value:
        return -((x / scale) ** shape)

    def _generalise(self) -> Family:
        return GeneralisedGamma(1.0, self.scale, self.shape)

    def _quantile(self, tail: Floats, upper: Booleans) -> Floats:
        return floats(self.scale * (-log_survival(tail, upper)) ** (1 / self.shape))

    def _scipy(self, stats: Any) -> Any:
        return stats.weibull_min(self.shape, scale=self.scale)

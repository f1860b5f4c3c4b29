"""InverseGamma(shape, scale): f(x) = scale^shape x^(-shape - 1) exp(-scale / x) / Γ(shape), for x > 0."""

from typing import Any, ClassVar

import numpy as np

from priorly.distributions.domain import POSITIVE
from priorly.distributions.family import Family, information_of_scale
from priorly.distributions.generalised_gamma import GeneralisedGamma
from priorly.distributions.special_case import SpecialCase
from priorly.numerics.arrays import Floats, Value
from priorly.numerics.namespace import Namespace


class InverseGamma(SpecialCase):
    name = "InverseGamma"
    aliases = ("InvGamma", "IG")
    parameters: ClassVar = {"shape": POSITIVE, "scale": POSITIVE}
    support = POSITIVE
    log_information: ClassVar = {"scale": information_of_scale(1)}

    shape: Floats
    scale: Floats

    @staticmethod
    def formula(xp: Namespace, x: Value, shape: Value, scale: Value) -> Value:
        return shape * xp.log(scale) - (shape + 1) * xp.log(x) - scale / x - xp.gammaln(shape)

    def _generalise(self) -> Family:
        return GeneralisedGamma(self.shape, self.scale, -1.0)

    def _moments(self) -> tuple[Value, Value]:
        mean = self.scale / np.maximum(self.shape - 1, 0.0)
        return mean, mean / np.sqrt(np.maximum(self.shape - 2, 0.0))

    def _scipy(self, stats: Any) -> Any:
        return stats.invgamma(self.shape, scale=self.scale)

"""ScaledInverseChiSquared(df, scale_squared): the law of df s² / X, where X is ChiSquared(df).

f(x) ∝ x^(-df/2 - 1) exp(-df s² / (2x)), for x > 0. Books write it Inv-χ²(ν, s²).
"""

from typing import Any, ClassVar

from priorly.distributions.domain import POSITIVE
from priorly.distributions.family import Alternative, Family, information_of_scale
from priorly.distributions.inverse_gamma import InverseGamma
from priorly.distributions.special_case import SpecialCase
from priorly.numerics.arrays import Floats, Value
from priorly.numerics.namespace import Namespace


class ScaledInverseChiSquared(SpecialCase):
    name = "ScaledInverseChiSquared"
    parameters: ClassVar = {"df": POSITIVE, "scale_squared": POSITIVE}
    alternatives: ClassVar = {"scale": Alternative("scale_squared", POSITIVE, lambda xp, scale, others: scale**2)}
    support = POSITIVE
    log_information: ClassVar = {"scale_squared": information_of_scale(1)}

    df: Floats
    scale_squared: Floats

    @staticmethod
    def formula(xp: Namespace, x: Value, df: Value, scale_squared: Value) -> Value:
        return InverseGamma.formula(xp, x, df / 2, df / 2 * scale_squared)

    def _generalise(self) -> Family:
        return InverseGamma(self.df / 2, self.df / 2 * self.scale_squared)

    def _scipy(self, stats: Any) -> Any:
        return self.general._scipy(stats)

"""ChiSquared(df): f(x) = x^(df/2 - 1) exp(-x / 2) / (2^(df/2) Γ(df/2)), for x > 0."""

from typing import Any, ClassVar

from priorly.distributions.domain import POSITIVE
from priorly.distributions.family import Family
from priorly.distributions.gamma import Gamma
from priorly.distributions.special_case import SpecialCase
from priorly.numerics.arrays import Floats, Value
from priorly.numerics.logarithms import LOG_TWO
from priorly.numerics.namespace import Namespace


class ChiSquared(SpecialCase):
    name = "ChiSquared"
    aliases = ("ChiSquare", "ChiSq", "Chi2")
    parameters: ClassVar = {"df": POSITIVE}
    support = POSITIVE

    df: Floats

    @staticmethod
    def formula(xp: Namespace, x: Value, df: Value) -> Value:
        return xp.xlogy(df / 2 - 1, x) - x / 2 - df / 2 * LOG_TWO - xp.gammaln(df / 2)

    def _generalise(self) -> Family:
        return Gamma(self.df / 2, 0.5)

    def _scipy(self, stats: Any) -> Any:
        return stats.chi2(self.df)

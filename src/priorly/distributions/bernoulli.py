"""Bernoulli(p): P(x) = p^x (1 - p)^(1 - x), for x = 0, 1."""

from typing import Any, ClassVar

import numpy as np

from priorly.distributions.binomial import Binomial
from priorly.distributions.counts import Trials
from priorly.distributions.domain import PROBABILITY, Domain
from priorly.distributions.family import Family
from priorly.distributions.special_case import SpecialCase
from priorly.numerics.arrays import Floats, Value
from priorly.numerics.namespace import Namespace


class Bernoulli(SpecialCase, Trials):
    name = "Bernoulli"
    aliases = ("Bern", "Ber")
    parameters: ClassVar = {"p": PROBABILITY}
    support = Domain(0.0, 1.0, True, True, True, "0 or 1")
    log_information: ClassVar = {"p": lambda xp, p: -xp.log(p) - xp.log1p(-p)}

    @staticmethod
    def formula(xp: Namespace, x: Value, p: Value) -> Value:
        return xp.xlogy(x, p) + xp.xlog1py(1 - x, -p)

    @staticmethod
    def mean_formula(xp: Namespace, p: Value) -> Value:
        return p

    def _generalise(self) -> Family:
        return Binomial.from_split(self.split, 1.0)

    def _log_density(self, x: Floats) -> Value:
        return np.where(x == 1, self.split.log_x, np.where(x == 0, self.split.log_y, np.nan))

    def _log_tail(self, x: Floats, upper: bool) -> Value:
        return self._log_density(x + upper)

    def _scipy(self, stats: Any) -> Any:
        return stats.bernoulli(self.p)

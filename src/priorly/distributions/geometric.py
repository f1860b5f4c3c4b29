"""Geometric(p): P(x) = p (1 - p)^x, for x = 0, 1, ... It counts the failures before the first success."""

from typing import Any, ClassVar

import numpy as np

from priorly.distributions.counts import Trials
from priorly.distributions.domain import COUNT, NON_ZERO_PROBABILITY
from priorly.distributions.family import Family
from priorly.distributions.negative_binomial import NegativeBinomial
from priorly.distributions.special_case import SpecialCase
from priorly.numerics.arrays import Floats, Value
from priorly.numerics.logarithms import log_complement
from priorly.numerics.namespace import Namespace


class Geometric(SpecialCase, Trials):
    name = "Geometric"
    aliases = ("Geom", "Geo")
    parameters: ClassVar = {"p": NON_ZERO_PROBABILITY}
    support = COUNT
    remark = "counts failures"
    log_information: ClassVar = {"p": lambda xp, p: -2 * xp.log(p) - xp.log1p(-p)}

    @staticmethod
    def formula(xp: Namespace, x: Value, p: Value) -> Value:
        return xp.log(p) + xp.xlog1py(x, -p)

    @staticmethod
    def mean_formula(xp: Namespace, p: Value) -> Value:
        return (1 - p) / p

    @staticmethod
    def survival_formula(xp: Namespace, x: Value, p: Value) -> Value:
        return xp.xlog1py(x + 1, -p)

    def _generalise(self) -> Family:
        return NegativeBinomial.from_split(self.split, 1.0)

    def _log_density(self, x: Floats) -> Value:
        return self.split.log_x + np.where(x == 0, 0.0, x * self.split.log_y)

    def _log_tail(self, x: Floats, upper: bool) -> Value:
        log_above = (x + 1) * self.split.log_y
        return log_above if upper else log_complement(log_above)

    def _scipy(self, stats: Any) -> Any:
        return stats.geom(self.p, loc=-1)

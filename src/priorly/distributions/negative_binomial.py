"""NegativeBinomial(r, p): P(x) = Γ(r + x) p^r (1 - p)^x / (Γ(r) x!), for x = 0, 1, ...

It counts the failures before success number r, which need not be whole.
"""

from typing import Any, ClassVar

import numpy as np

from priorly.distributions.counts import Trials
from priorly.distributions.domain import COUNT, NON_NEGATIVE, NON_ZERO_PROBABILITY, POSITIVE
from priorly.distributions.family import Alternative
from priorly.distributions.poisson import Poisson
from priorly.numerics.arrays import Floats, Value
from priorly.numerics.incomplete_beta import log_beta_tail
from priorly.numerics.logarithms import log1p_ratio
from priorly.numerics.namespace import Namespace
from priorly.numerics.saddle_point import log_binomial_term


class NegativeBinomial(Trials):
    name = "NegativeBinomial"
    aliases = ("NegBin", "NegBinomial", "NB")
    parameters: ClassVar = {"r": POSITIVE, "p": NON_ZERO_PROBABILITY}
    support = COUNT
    alternatives: ClassVar = {
        "mean": Alternative("p", NON_NEGATIVE, lambda xp, mean, others: others["r"] / (others["r"] + mean))
    }
    remark = "counts failures"
    log_information: ClassVar = {"p": lambda xp, r, p: -2 * xp.log(p) - xp.log1p(-p)}

    r: Floats

    @staticmethod
    def formula(xp: Namespace, x: Value, r: Value, p: Value) -> Value:
        return r * xp.log(p) + xp.xlog1py(x, -p) + xp.gammaln(r + x) - xp.gammaln(r) - xp.gammaln(x + 1)

    @staticmethod
    def mean_formula(xp: Namespace, r: Value, p: Value) -> Value:
        return r * (1 - p) / p

    def _log_density(self, x: Floats) -> Value:
        return log_binomial_term(self.r, x, self.split) - log1p_ratio(x, self.r)

    def _log_tail(self, x: Floats, upper: bool) -> Value:
        return log_beta_tail(self.r, x + 1, self.split, upper)

    def _moments(self) -> tuple[Value, Value]:
        return self.r * self.split.y / self.p, np.sqrt(self.r * self.split.y) / self.p

    def _turning_point(self) -> Value:
        return np.floor((self.r - 1) * self.split.y / self.p)

    def _draw(self, rng: np.random.Generator, shape: tuple[int, ...]) -> Value:
        return Poisson(rng.standard_gamma(self.r, shape) * self.split.y / self.p).draw(rng)

    def _scipy(self, stats: Any) -> Any:
        return stats.nbinom(self.r, self.p)

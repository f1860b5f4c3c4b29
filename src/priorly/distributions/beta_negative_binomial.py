"""BetaNegativeBinomial(r, a, b): P(x) = Γ(r + x) B(a + r, b + x) / (Γ(r) x! B(a, b)), for x = 0, 1, ...

It counts the failures before success number r, when the chance of success is Beta(a, b).
"""

import math
from typing import Any, ClassVar

import numpy as np

from priorly.distributions.beta_prime import BetaPrime
from priorly.distributions.counts import log_tail_by_summing
from priorly.distributions.domain import COUNT, POSITIVE
from priorly.distributions.family import Family
from priorly.distributions.poisson import Poisson
from priorly.numerics.arrays import EPSILON, Floats, Value
from priorly.numerics.logarithms import log1p_ratio
from priorly.numerics.namespace import Namespace
from priorly.numerics.saddle_point import log_beta_binomial_term

_WELL_BEYOND = 30


class BetaNegativeBinomial(Family):
    name = "BetaNegativeBinomial"
    aliases = ("BetaNegBin",)
    parameters: ClassVar = {"r": POSITIVE, "a": POSITIVE, "b": POSITIVE}
    support = COUNT
    remark = "counts failures"

    r: Floats
    a: Floats
    b: Floats

    @staticmethod
    def formula(xp: Namespace, x: Value, r: Value, a: Value, b: Value) -> Value:
        ways = xp.gammaln(r + x) - xp.gammaln(r) - xp.gammaln(x + 1)
        after = xp.gammaln(a + r) + xp.gammaln(b + x) - xp.gammaln(a + b + r + x)
        return ways + after - (xp.gammaln(a) + xp.gammaln(b) - xp.gammaln(a + b))

    def _log_density(self, x: Floats) -> Value:
        return log_beta_binomial_term(self.r, x, self.a, self.b) - log1p_ratio(x, self.r)

    def _log_tail(self, x: Floats, upper: bool) -> Value:
        # At m times this start, the terms are a power of x to about 1 / m, and what lies beyond is m^-a of the tail.
        start = _WELL_BEYOND * (x + 1 + (self.r + 1) * (self.b + 1) + self.a)
        return log_tail_by_summing(self, x, upper, start * (_WELL_BEYOND * EPSILON) ** (-1 / (self.a + 1)))

    def _moments(self) -> tuple[Value, Value]:
        mean = self.r * (self.b / np.maximum(self.a - 1, 0.0))
        inflation = (1 + self.r / (self.a - 1)) * ((self.a - 1 + self.b) / (self.a - 2))
        return mean, np.where(self.a > 2, np.sqrt(mean * inflation), np.inf)

    def _turning_point(self) -> Value:
        return np.floor(np.maximum(self.r - 1, 0.0) * (self.b - 1) / (self.a + 1))

    def _tail_indices(self) -> tuple[Value, Value]:
        return math.inf, self.a

    def _draw(self, rng: np.random.Generator, shape: tuple[int, ...]) -> Value:
        odds = BetaPrime(self.b, self.a, 1.0)._draw(rng, shape)
        rate = rng.standard_gamma(self.r, shape) * odds
        # Past 1e32 the Poisson noise is below the spacing of doubles.
        return np.where(
            rate < 1e32, Poisson(np.where(rate < 1e32, rate, 0.0)).draw(rng), np.where(odds == np.inf, np.inf, rate)
        )

    def _scipy(self, stats: Any) -> Any:
        return stats.betanbinom(self.r.astype(np.int64), self.a, self.b) if COUNT.contains(self.r).all() else None

"""BetaBinomial(n, a, b): P(x) = C(n, x) B(a + x, b + n - x) / B(a, b), for x = 0, ..., n."""

from typing import Any, ClassVar

import numpy as np

from priorly.distributions.binomial import Binomial
from priorly.distributions.counts import log_tail_by_summing
from priorly.distributions.domain import COUNT, POSITIVE
from priorly.distributions.family import Family
from priorly.numerics.arrays import Floats, Value
from priorly.numerics.namespace import Namespace
from priorly.numerics.saddle_point import log_beta_binomial_term


class BetaBinomial(Family):
    name = "BetaBinomial"
    aliases = ("BetaBin",)
    parameters: ClassVar = {"n": COUNT, "a": POSITIVE, "b": POSITIVE}
    support = COUNT

    n: Floats
    a: Floats
    b: Floats

    @staticmethod
    def formula(xp: Namespace, x: Value, n: Value, a: Value, b: Value) -> Value:
        ways = xp.gammaln(n + 1) - xp.gammaln(x + 1) - xp.gammaln(n - x + 1)
        after = xp.gammaln(a + x) + xp.gammaln(b + (n - x)) - xp.gammaln(a + b + n)
        return ways + after - (xp.gammaln(a) + xp.gammaln(b) - xp.gammaln(a + b))

    @staticmethod
    def bounds(n: Value, a: Value, b: Value) -> tuple[Value, Value]:
        return 0.0, n

    def _log_density(self, x: Floats) -> Value:
        return log_beta_binomial_term(x, self.n - x, self.a, self.b)

    def _log_tail(self, x: Floats, upper: bool) -> Value:
        return log_tail_by_summing(self, x, upper)

    def _moments(self) -> tuple[Value, Value]:
        total = self.a + self.b
        mean = self.n * (self.a / total)
        return mean, np.sqrt(mean * (self.b / total) * ((total + self.n) / (total + 1)))

    def _turning_point(self) -> Value:
        left, right = self.a - 1, self.b - 1
        return np.where(left * right > 0, np.floor((self.n + 1) * (left / (left + right))), np.nan)

    def _draw(self, rng: np.random.Generator, shape: tuple[int, ...]) -> Value:
        return Binomial(self.n, rng.beta(self.a, self.b, shape)).draw(rng)

    def _scipy(self, stats: Any) -> Any:
        return stats.betabinom(self.n.astype(np.int64), self.a, self.b)

"""Binomial(n, p): P(x) = C(n, x) p^x (1 - p)^(n - x), for x = 0, ..., n."""

from typing import Any, ClassVar

import numpy as np

from priorly.distributions.counts import Trials
from priorly.distributions.domain import COUNT, PROBABILITY
from priorly.numerics.arrays import Floats, Value
from priorly.numerics.incomplete_beta import log_beta_tail
from priorly.numerics.namespace import Namespace
from priorly.numerics.saddle_point import log_binomial_term


class Binomial(Trials):
    name = "Binomial"
    aliases = ("Bin", "Binom")
    parameters: ClassVar = {"n": COUNT, "p": PROBABILITY}
    support = COUNT
    log_information: ClassVar = {"p": lambda xp, n, p: -xp.log(p) - xp.log1p(-p)}

    n: Floats

    @staticmethod
    def formula(xp: Namespace, x: Value, n: Value, p: Value) -> Value:
        return xp.xlogy(x, p) + xp.xlog1py(n - x, -p) + xp.gammaln(n + 1) - xp.gammaln(x + 1) - xp.gammaln(n - x + 1)

    @staticmethod
    def mean_formula(xp: Namespace, n: Value, p: Value) -> Value:
        return n * p

    @staticmethod
    def bounds(n: Value, p: Value) -> tuple[Value, Value]:
        return 0.0, n

    def _log_density(self, x: Floats) -> Value:
        return log_binomial_term(x, self.n - x, self.split)

    def _log_tail(self, x: Floats, upper: bool) -> Value:
        return log_beta_tail(x + 1, self.n - x, self.split, not upper)

    def _moments(self) -> tuple[Value, Value]:
        return self.n * self.p, np.sqrt(self.n * self.p * self.split.y)

    def _turning_point(self) -> Value:
        return np.floor((self.n + 1) * self.p)

    def _draw(self, rng: np.random.Generator, shape: tuple[int, ...]) -> Value:
        return (
            rng.binomial(self.n.astype(np.int64), self.p, shape) if np.all(self.n < 1e15) else super()._draw(rng, shape)
        )

    def _scipy(self, stats: Any) -> Any:
        return stats.binom(self.n.astype(np.int64), self.p)

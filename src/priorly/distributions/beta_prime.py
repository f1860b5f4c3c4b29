"""BetaPrime(a, b, scale): f(x) = z^(a - 1) (1 + z)^(-a - b) / (scale B(a, b)), for z = x / scale > 0."""

from typing import Any, ClassVar

import numpy as np

from priorly.distributions.domain import POSITIVE
from priorly.distributions.family import log_power_at_zero
from priorly.distributions.location_scale import Scaled
from priorly.numerics.arrays import Booleans, Floats, Value
from priorly.numerics.elementwise import patch
from priorly.numerics.incomplete_beta import beta_odds_quantile, log_beta_tail
from priorly.numerics.namespace import Namespace
from priorly.numerics.saddle_point import Split, log_beta_term


class BetaPrime(Scaled):
    name = "BetaPrime"
    parameters: ClassVar = {"a": POSITIVE, "b": POSITIVE, "scale": POSITIVE}
    support = POSITIVE

    a: Floats
    b: Floats

    @staticmethod
    def formula(xp: Namespace, x: Value, a: Value, b: Value, scale: Value) -> Value:
        constant = xp.gammaln(a + b) - xp.gammaln(a) - xp.gammaln(b) - a * xp.log(scale)
        return xp.xlogy(a - 1, x) - (a + b) * xp.log1p(x / scale) + constant

    def _log_density(self, x: Floats) -> Value:
        inside = log_beta_term(self.a, self.b, Split.between(x, self.scale)) - np.log(x)
        return patch(inside, x == 0, log_power_at_zero, self.a, np.log(self.b / self.scale))

    def _log_tail(self, x: Floats, upper: bool) -> Value:
        return log_beta_tail(self.a, self.b, Split.between(x, self.scale), upper)

    def _quantile(self, tail: Floats, upper: Booleans) -> Floats:
        odds, log_odds = beta_odds_quantile(self.a, self.b, tail, upper)
        return np.where(np.abs(log_odds) < 690, self.scale * odds, np.exp(np.log(self.scale) + log_odds))

    def _moments(self) -> tuple[Value, Value]:
        mean = self.scale * (self.a / np.maximum(self.b - 1, 0.0))
        return mean, np.where(self.b > 2, mean * np.sqrt((1 + (self.b - 1) / self.a) / (self.b - 2)), np.inf)

    def _turning_point(self) -> Value:
        return self.scale * (self.a - 1) / (self.b + 1)

    def _tail_indices(self) -> tuple[Value, Value]:
        return self.a, self.b

    def _scipy(self, stats: Any) -> Any:
        return stats.betaprime(self.a, self.b, scale=self.scale)

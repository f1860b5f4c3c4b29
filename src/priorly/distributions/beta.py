"""Beta(a, b): f(x) = x^(a - 1) (1 - x)^(b - 1) / B(a, b), for 0 < x < 1."""

from typing import Any, ClassVar

import numpy as np
from scipy import special

from priorly.distributions.base import Distribution
from priorly.distributions.domain import POSITIVE, Domain
from priorly.distributions.family import Family, log_power_at_zero
from priorly.numerics.arrays import Booleans, Floats, Value
from priorly.numerics.elementwise import floats, patch
from priorly.numerics.incomplete_beta import beta_odds_quantile, cornish_fisher_log_odds, log_beta_tail
from priorly.numerics.namespace import Namespace
from priorly.numerics.saddle_point import Split, log_beta_term

_NEARLY_NORMAL = 3.0
"""From these shapes on, an expansion of the log odds about the Normal finds the bulk to within 0.02 in the cdf."""


class Beta(Family):
    name = "Beta"
    aliases = ("Be",)
    parameters: ClassVar = {"a": POSITIVE, "b": POSITIVE}
    support = Domain(0.0, 1.0, False, False, False, "strictly between 0 and 1")

    a: Floats
    b: Floats

    @staticmethod
    def formula(xp: Namespace, x: Value, a: Value, b: Value) -> Value:
        return xp.xlogy(a - 1, x) + xp.xlog1py(b - 1, -x) + xp.gammaln(a + b) - xp.gammaln(a) - xp.gammaln(b)

    @staticmethod
    def mean_formula(xp: Namespace, a: Value, b: Value) -> Value:
        return a / (a + b)

    @staticmethod
    def from_moments(mean: Value, variance: Value) -> tuple[Value, ...]:
        total = mean * (1 - mean) / variance - 1
        return mean * total, (1 - mean) * total

    def _log_density(self, x: Floats) -> Value:
        split = Split.at(x)
        inside = log_beta_term(self.a, self.b, split) - split.log_x - split.log_y
        inside = patch(inside, x == 0, lambda a, b: log_power_at_zero(a, np.log(b)), self.a, self.b)
        return patch(inside, x == 1, lambda a, b: log_power_at_zero(b, np.log(a)), self.a, self.b)

    def _interior_log_density(self, x: Floats) -> Value:
        """Natural parameters times statistics, so that each pair of a law and a point costs one dot product."""
        log_normaliser = special.gammaln(self.a) + special.gammaln(self.b) - special.gammaln(self.a + self.b)
        natural = np.array([self.a - 1, self.b - 1, -log_normaliser])
        return np.einsum("k...,k...->...", natural, np.array([np.log(x), np.log1p(-x), np.ones(x.shape)]))

    def _log_tail(self, x: Floats, upper: bool) -> Value:
        return log_beta_tail(self.a, self.b, Split.at(x), upper)

    def _quantile(self, tail: Floats, upper: Booleans) -> Floats:
        odds, _ = beta_odds_quantile(self.a, self.b, tail, upper)
        return np.where(odds < 1, odds / (1 + odds), 1 - 1 / (1 + odds))

    def bulk(self) -> Floats:
        if not (np.minimum(self.a, self.b) >= _NEARLY_NORMAL).all():
            return super().bulk()
        z = np.array([-1.0, 0.0, 1.0]).reshape(-1, *(1,) * len(self.batch))
        return floats(special.expit(cornish_fisher_log_odds(self.a, self.b, z)))

    def _moments(self) -> tuple[Value, Value]:
        total = self.a + self.b
        return self.a / total, np.sqrt(self.a / total) * np.sqrt(self.b / total) / np.sqrt(total + 1)

    def _turning_point(self) -> Value:
        left, right = self.a - 1, self.b - 1
        # A mode that rounds to 1 is still a mode, with the density falling to 0 beyond it.
        return np.where(left * right > 0, np.minimum(left / (left + right), np.nextafter(1, 0)), np.nan)

    def _tail_indices(self) -> tuple[Value, Value]:
        return self.a, self.b

    def _draw(self, rng: np.random.Generator, shape: tuple[int, ...]) -> Value:
        return rng.beta(self.a, self.b, shape)

    def _affine(self, shift: Floats, scale: Floats) -> Distribution | None:
        return Beta(self.b, self.a) if shift.ndim == scale.ndim == 0 and shift == 1 and scale == -1 else None

    def _scipy(self, stats: Any) -> Any:
        return stats.beta(self.a, self.b)

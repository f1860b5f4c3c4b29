"""StudentT(df, location, scale): f(x) = (1 + z^2 / df)^(-(df + 1) / 2) / (scale √df B(df/2, 1/2)).

Here z = (x - location) / scale.
"""

import math
from typing import Any, ClassVar

import numpy as np

from priorly.distributions.domain import POSITIVE, REAL
from priorly.distributions.location_scale import LocationScale
from priorly.numerics.arrays import Booleans, Floats, Value
from priorly.numerics.elementwise import floats
from priorly.numerics.incomplete_beta import beta_odds_quantile, log_beta_tail
from priorly.numerics.logarithms import LOG_ROOT_TWO_PI, LOG_TWO, log_complement
from priorly.numerics.namespace import Namespace
from priorly.numerics.saddle_point import Split, log_scaled_rising


class StudentT(LocationScale):
    name = "StudentT"
    aliases = ("t", "T", "Student")
    parameters: ClassVar = {"df": POSITIVE, "location": REAL, "scale": POSITIVE}
    symmetric = True

    df: Floats

    @staticmethod
    def formula(xp: Namespace, x: Value, df: Value, location: Value, scale: Value) -> Value:
        constant = xp.gammaln((df + 1) / 2) - xp.gammaln(df / 2) - 0.5 * xp.log(math.pi * df) - xp.log(scale)
        return constant - (df + 1) / 2 * xp.log1p(((x - location) / scale) ** 2 / df)

    def _split(self, x: Floats) -> Split:
        """The odds z^2 / df are those of a Beta(1/2, df/2)."""
        distance, unit = np.abs(x - self.location), self.scale * np.sqrt(self.df)
        return Split.from_odds(np.square(distance / unit), 2 * (np.log(distance) - np.log(unit)))

    def _log_density(self, x: Floats) -> Value:
        constant = log_scaled_rising(self.df / 2, 0.5) - np.log(self.scale) - LOG_ROOT_TWO_PI
        return constant + (self.df + 1) / 2 * self._split(x).log_y

    def _log_tail(self, x: Floats, upper: bool) -> Value:
        log_outer = log_beta_tail(0.5, self.df / 2, self._split(x), True) - LOG_TWO
        return np.where((x > self.location) == upper, log_outer, log_complement(log_outer))

    def _quantile(self, tail: Floats, upper: Booleans) -> Floats:
        outer = tail < 0.25
        both_sides = np.where(outer, 2 * tail, 1 - 2 * tail)
        odds, log_odds = beta_odds_quantile(0.5, self.df / 2, np.where(both_sides > 0, both_sides, np.nan), outer)
        root = np.where(np.abs(log_odds) < 690, np.sqrt(odds), np.exp(log_odds / 2))
        z = np.where(both_sides == 0, 0.0, np.sqrt(self.df) * root)
        return floats(self.location + self.scale * np.where(upper, z, -z))

    def _moments(self) -> tuple[Value, Value]:
        sd = self.scale * np.sqrt(self.df / np.maximum(self.df - 2, 0.0))
        return np.where(self.df > 1, self.location, np.nan), np.where(self.df > 1, sd, np.nan)

    def _tail_indices(self) -> tuple[Value, Value]:
        return self.df, self.df

    def _draw(self, rng: np.random.Generator, shape: tuple[int, ...]) -> Value:
        return self.location + self.scale * rng.standard_t(self.df, shape)

    def _scipy(self, stats: Any) -> Any:
        return stats.t(self.df, self.location, self.scale)

"""The logarithm of a Gamma and the logit of a Beta, which keep the mass that doubles would round to 0 or 1."""

from abc import abstractmethod
from typing import Self

import numpy as np
from numpy.typing import ArrayLike
from scipy import special

from priorly.distributions.base import Distribution, Rearrangement
from priorly.numerics.arrays import Booleans, Floats, Value
from priorly.numerics.elementwise import floats, quiet
from priorly.numerics.incomplete_beta import beta_odds_quantile, log_beta_tail
from priorly.numerics.incomplete_gamma import gamma_quantile, log_gamma_tail
from priorly.numerics.saddle_point import Split, log_beta_term, log_gamma_term


class _OnTheLine(Distribution):
    def __init__(self, *shapes: ArrayLike) -> None:
        self.shapes = np.broadcast_arrays(*map(floats, shapes))
        self.batch = self.shapes[0].shape
        self.lower, self.upper = np.full(self.batch, -np.inf), np.full(self.batch, np.inf)

    def map(self, function: Rearrangement) -> Self:
        return type(self)(*map(function, self.shapes))

    @abstractmethod
    def _log_density(self, x: Floats) -> Value: ...

    @abstractmethod
    def _log_tail(self, x: Floats, upper: bool) -> Value: ...

    @quiet
    def log_density(self, x: ArrayLike) -> Floats:
        return np.where(np.isinf(x), -np.inf, self._log_density(floats(x)))

    @quiet
    def log_tail(self, x: Floats, upper: bool) -> Floats:
        inside = self._log_tail(np.where(np.isfinite(x), x, 0.0), upper)
        return np.where(np.isfinite(x), inside, np.where(np.isnan(x), np.nan, np.log(1.0 * ((x < 0) == upper))))


class LogOfGamma(_OnTheLine):
    """log X, for X ~ Gamma(shape, 1)."""

    def _log_density(self, x: Floats) -> Value:
        return log_gamma_term(self.shapes[0], np.exp(x), x)

    def _log_tail(self, x: Floats, upper: bool) -> Value:
        return log_gamma_tail(self.shapes[0], np.exp(x), x, upper)

    def _quantile(self, tail: Floats, upper: Booleans) -> Floats:
        return gamma_quantile(self.shapes[0], tail, upper)[1]

    def _draw(self, rng: np.random.Generator, shape: tuple[int, ...]) -> Value:
        # Gamma(a) is Gamma(a + 1) U^(1 / a).
        return np.log(rng.standard_gamma(self.shapes[0] + 1, shape)) - rng.standard_exponential(shape) / self.shapes[0]

    @property
    def mean(self) -> Floats:
        return floats(special.digamma(self.shapes[0]))

    @property
    def sd(self) -> Floats:
        return floats(np.sqrt(special.polygamma(1, self.shapes[0])))


class LogitOfBeta(_OnTheLine):
    """log(X / (1 - X)), for X ~ Beta(a, b)."""

    def _log_density(self, x: Floats) -> Value:
        return log_beta_term(self.shapes[0], self.shapes[1], Split.from_odds(np.exp(x), x))

    def _log_tail(self, x: Floats, upper: bool) -> Value:
        return log_beta_tail(self.shapes[0], self.shapes[1], Split.from_odds(np.exp(x), x), upper)

    def _quantile(self, tail: Floats, upper: Booleans) -> Floats:
        return beta_odds_quantile(self.shapes[0], self.shapes[1], tail, upper)[1]

    def _draw(self, rng: np.random.Generator, shape: tuple[int, ...]) -> Value:
        a, b = (LogOfGamma(own)._draw(rng, shape) for own in self.shapes)
        return a - b

    @property
    def mean(self) -> Floats:
        return LogOfGamma(self.shapes[0]).mean - LogOfGamma(self.shapes[1]).mean

    @property
    def sd(self) -> Floats:
        return np.hypot(LogOfGamma(self.shapes[0]).sd, LogOfGamma(self.shapes[1]).sd)

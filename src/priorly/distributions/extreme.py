"""The largest or smallest of n independent copies, or one in between."""

import numpy as np
from numpy.typing import ArrayLike

from priorly.distributions.base import Distribution, Rearrangement
from priorly.distributions.regions import packed
from priorly.numerics.arrays import Booleans, Floats
from priorly.numerics.elementwise import SMALLEST, TINY, floats, quiet, spread
from priorly.numerics.incomplete_beta import beta_odds_quantile, log_beta_tail
from priorly.numerics.logarithms import log_complement
from priorly.numerics.saddle_point import Split, log_binomial_term


class Extreme(Distribution):
    """The maximum of n copies of `base` if `largest`, else their minimum.

    The inner tail is the one that all n copies must fall in: the cdf for a maximum, the sf for a minimum.
    """

    def __init__(self, base: Distribution, n: ArrayLike, largest: bool) -> None:
        self.batch = np.broadcast_shapes(base.batch, np.shape(n))
        self.base = base.broadcast(self.batch)
        self.n: Floats = spread(floats(n), self.batch)
        self.largest = largest
        self.discrete, self.lower, self.upper = base.discrete, self.base.lower, self.base.upper

    def map(self, function: Rearrangement) -> "Extreme":
        return Extreme(self.base.map(function), function(self.n), self.largest)

    # Probabilities

    def _log_any(self, log_p: Floats) -> Floats:
        """log(1 - (1 - p)^n), even where p underflows."""
        return np.where(log_p < np.log(TINY), log_p + np.log(self.n), log_complement(self.n * log_complement(log_p)))

    def _log_point_mass(self, x: Floats, log_p: Floats) -> Floats:
        """The chance that no copy is beyond x and some copy is at x, where each is with probability p."""
        inner = self.base.log_cdf(x) if self.largest else np.logaddexp(self.base.log_sf(x), log_p)
        return np.where(log_p == -np.inf, -np.inf, self.n * np.minimum(inner, 0.0) + self._log_any(log_p - inner))

    @quiet
    def log_density(self, x: ArrayLike) -> Floats:
        x = floats(x)
        single = self.base.log_density(x)
        if self.discrete:
            return self._log_point_mass(x, single)
        inner = self.base.log_tail(x, not self.largest)
        result = np.log(self.n) + single + np.where(self.n == 1, 0.0, (self.n - 1) * inner)
        # At an end where the base is infinite and the inner tail empty, the index of the result decides the limit.
        index = self.tail_indices[0 if self.largest else 1]
        undecided = (single == np.inf) & (inner == -np.inf)
        if not undecided.any():
            return floats(result)
        near = np.where(
            x == 0, 1e-200 if self.largest else -1e-200, x + (1e-15 if self.largest else -1e-15) * np.abs(x)
        )
        finite = self.log_density(np.where(undecided, near, np.nan))
        return np.where(undecided, np.where(index == 1, finite, np.where(index < 1, np.inf, -np.inf)), result)

    @quiet
    def log_tail(self, x: Floats, upper: bool) -> Floats:
        single = self.base.log_tail(x, upper)
        return self._log_any(single) if upper == self.largest else floats(self.n * single)

    @quiet
    def atoms(self) -> tuple[Floats, Floats]:
        values, probabilities = self.base.atoms()
        if not values.size:
            return values, probabilities
        log_masses = self._log_point_mass(np.moveaxis(values, -1, 0), np.log(np.moveaxis(probabilities, -1, 0)))
        return values, np.moveaxis(np.exp(log_masses), 0, -1)

    def _quantile(self, tail: Floats, upper: Booleans) -> Floats:
        log_inner = np.where(upper == self.largest, np.log1p(-tail), np.log(tail)) / self.n
        inner, outer = np.exp(log_inner), np.maximum(-np.expm1(log_inner), SMALLEST)
        return self.base._quantile(np.minimum(inner, outer), (outer < inner) == self.largest)

    # Summaries

    def landmarks(self) -> Floats:
        return np.concatenate([super().landmarks(), self.base.landmarks()])

    def turning_points(self) -> Floats:
        """The density inherits the kinks and jumps of the base, which lie at the base's turning points."""
        return packed(np.concatenate([super().turning_points(), self.base.turning_points()], axis=-1))

    @property
    def tail_indices(self) -> tuple[Floats, Floats]:
        lower, upper = self.base.tail_indices
        return (floats(self.n * lower), upper) if self.largest else (lower, floats(self.n * upper))


class OrderStatistic(Distribution):
    """The one of some copies of a continuous `base` that has so many others `below` it, and so many `above`.

    The base's cdf at it is Beta(below + 1, above + 1).
    """

    def __init__(self, base: Distribution, below: int, above: int) -> None:
        self.base, self.below, self.above = base, below, above
        self.batch, self.discrete, self.lower, self.upper = base.batch, False, base.lower, base.upper

    def map(self, function: Rearrangement) -> "OrderStatistic":
        return OrderStatistic(self.base.map(function), self.below, self.above)

    def _split(self, x: Floats) -> Split:
        log_cdf, log_sf = self.base.log_cdf(x), self.base.log_sf(x)
        return Split(np.exp(log_cdf), np.exp(log_sf), log_cdf, log_sf)

    @quiet
    def log_density(self, x: ArrayLike) -> Floats:
        others = log_binomial_term(floats(self.below), floats(self.above), self._split(floats(x)))
        return np.where(
            others == -np.inf, others, others + self.base.log_density(x) + np.log1p(self.below + self.above)
        )

    @quiet
    def log_tail(self, x: Floats, upper: bool) -> Floats:
        return log_beta_tail(self.below + 1.0, self.above + 1.0, self._split(x), upper)

    def _quantile(self, tail: Floats, upper: Booleans) -> Floats:
        split = Split.from_odds(*beta_odds_quantile(self.below + 1.0, self.above + 1.0, tail, upper))
        return self.base._quantile(np.maximum(np.minimum(split.x, split.y), SMALLEST), split.y < split.x)

    def turning_points(self) -> Floats:
        return packed(np.concatenate([super().turning_points(), self.base.turning_points()], axis=-1))

    @property
    def tail_indices(self) -> tuple[Floats, Floats]:
        lower, upper = self.base.tail_indices
        return floats((self.below + 1) * lower), floats((self.above + 1) * upper)

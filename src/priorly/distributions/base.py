"""What every law of one real number can do."""

import copy
from functools import cached_property
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from priorly.distributions.hpd import highest_density_region
from priorly.distributions.moments import numerical_moments
from priorly.distributions.probabilities import Probabilities
from priorly.distributions.probabilities import Rearrangement as Rearrangement
from priorly.distributions.quantiles import search_quantile
from priorly.distributions.turning_points import scan_turning_points, spaced_quantiles
from priorly.errors import PriorlyError
from priorly.numerics.arrays import Booleans, Floats, Integers, Value
from priorly.numerics.elementwise import floats, quiet


class Distribution(Probabilities):
    """A subclass writes `map`, `log_density` and `log_tail`. It replaces any default for which it has a formula."""

    def _quantile(self, tail: Floats, upper: Booleans) -> Floats:
        return search_quantile(self, np.log(tail), upper, *self._quantile_bracket(tail, upper))

    def _quantile_bracket(self, tail: Floats, upper: Booleans) -> tuple[Floats, Floats]:
        """Where to look for a quantile first: within Cantelli's bounds, widened. NaN means anywhere."""
        mean, sd = self.mean, self.sd
        outer, inner = 1.1 * sd / np.sqrt(tail), 1.1 * sd * np.sqrt(tail / (1 - tail))
        return mean - np.where(upper, inner, outer), mean + np.where(upper, outer, inner)

    # Summaries

    @cached_property
    def _mean_and_sd(self) -> tuple[Floats, Floats]:
        return numerical_moments(self)

    @property
    def mean(self) -> Floats:
        """Infinite where one tail makes it so, and NaN where both do."""
        return self._mean_and_sd[0]

    @property
    def sd(self) -> Floats:
        """Infinite where the variance or the mean is, and NaN where the mean is."""
        return self._mean_and_sd[1]

    @property
    def error(self) -> Floats:
        """A bound on the error of the mean and sd, beyond rounding."""
        return np.zeros(self.batch)

    @property
    def median(self) -> Floats:
        return self.quantile(0.5)

    def bulk(self) -> Floats:
        """About where the mass lies: the median and a quantile one sd to each side, along a new first axis."""
        return self.quantile(np.array([0.16, 0.5, 0.84]).reshape(-1, *(1,) * len(self.batch)))

    def hpd(self, level: float, interval: Floats | None = None) -> Floats:
        """The smallest region that holds `level`: ascending disjoint intervals, batch + (k, 2), padded with NaN.

        The equal-tailed `interval`, (2,) + batch, saves a search if the caller has it.
        """
        return highest_density_region(self, level, interval)

    def turning_points(self) -> Floats:
        return scan_turning_points(self, self.landmarks())

    def landmarks(self) -> Floats:
        """Points, (count,) + batch, between which the density has no room for a mode. They may hold NaN."""
        return spaced_quantiles(self)

    # Draws

    @quiet
    def draw(self, rng: np.random.Generator, size: int | tuple[int, ...] = ()) -> Floats:
        """Independent draws, of shape size + batch."""
        return floats(self._draw(rng, (*np.atleast_1d(size).astype(int).tolist(), *self.batch)))

    def _draw(self, rng: np.random.Generator, shape: tuple[int, ...]) -> Value:
        return self.quantile(np.maximum(rng.random(shape), 2.0**-54))

    # Related laws

    def _affine(self, shift: Floats, scale: Floats) -> "Distribution | None":
        """The named law of shift + scale * X, if there is one. No scale is 0."""
        return None

    def power(self, k: float) -> "Distribution | None":
        """The named law of X ** k, if there is one."""
        return None

    # Names

    def descriptions(self) -> list[str | None]:
        """`describe` for each law of a 1-D batch."""
        return [self[at].describe() for at in range(self.batch[0])]

    def to_scipy(self) -> Any:
        """The same law as a frozen `scipy.stats` distribution."""
        raise PriorlyError(
            f"SciPy has no counterpart of {self.describe() or 'this distribution'}. Use its cdf, quantiles or draws."
        )

    def __repr__(self) -> str:
        return self.describe() or f"<{type(self).__name__} of shape {self.batch}>"


class Indexed(Distribution):
    """Laws that are held by row. Rearranged copies share the tables, and differ in which row each entry reads."""

    _ends: tuple[Floats, Floats]
    """Of the support: by row, or one for all rows."""

    def _point_at(self, rows: Integers) -> None:
        self._rows, self.batch = np.asarray(rows), np.shape(rows)
        self.lower, self.upper = (
            np.full(self.batch, end.item()) if end.size == 1 else floats(end[rows]) for end in self._ends
        )

    def map(self, function: Rearrangement) -> Self:
        law = copy.copy(self)
        law._point_at(function(self._rows))
        return law

    @cached_property
    def _moments_by_row(self) -> tuple[Floats, Floats]:
        raise NotImplementedError

    @property
    def mean(self) -> Floats:
        return floats(self._moments_by_row[0][self._rows])

    @property
    def sd(self) -> Floats:
        return floats(self._moments_by_row[1][self._rows])


def written(number: ArrayLike) -> str:
    """One number as `describe` shows it."""
    return f"{floats(number).item() + 0.0:.14g}"

"""What every law of one real number can do."""

# The algorithms and wrappers that serve as defaults are built on this class, so methods import them when called.

import math
from abc import ABC, abstractmethod
from collections.abc import Callable
from functools import cached_property
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import ArrayLike

from priorly.errors import MethodError, PriorlyError
from priorly.numerics.arrays import Booleans, Floats, Integers, Value
from priorly.numerics.elementwise import clip, floats, quiet, spread

Rearrangement: TypeAlias = Callable[[Value], Value]
"""Indexes, reshapes or broadcasts an array, without looking at its values."""

_MOST_POINT_MASSES = 1_000_000


class Distribution(ABC):
    """An array of laws, of shape `batch`. Every method broadcasts its argument against that shape.

    A subclass sets `batch`, `lower` and `upper` (the ends of the support, each of shape `batch`) and writes the
    abstract methods. A `discrete` law lives on the integers. Any other has a density, `atoms`, or both.
    """

    batch: tuple[int, ...]
    discrete: bool = False
    cdf_tolerance = 0.0
    """The relative error of its probabilities, where they are integrals."""
    expensive = False
    """Whether each of them is an integral across many jumps, so that a search for quantiles would take minutes."""
    lower: Floats
    upper: Floats

    # The batch

    @abstractmethod
    def map(self, function: Rearrangement) -> "Distribution":
        """The same law, with `function` applied to each parameter after broadcasting it to `batch`."""

    def __getitem__(self, index: Any) -> "Distribution":
        return self.map(lambda array: array[index])

    def flattened(self, shape: tuple[int, ...] | None = None) -> "Distribution":
        """The laws in one row, after broadcasting them to `shape`."""
        return self.map(lambda array: spread(array, self.batch if shape is None else shape).reshape(-1))

    def subset(self, which: Integers) -> "Distribution":
        """The laws of a 1-D batch at some positions, or something that broadcasts as they would."""
        return self if self.batch == (1,) else self[which]

    # Probabilities

    @abstractmethod
    def log_density(self, x: ArrayLike) -> Floats:
        """The log probability if the law is discrete, else the log density of its continuous part."""

    def quick_log_density(self, x: Floats, offset: Floats) -> Floats:
        """A new array of log densities plus an offset, to about 1e-10, for laws along a first axis at shared points."""
        return self.log_density(x) + offset

    @abstractmethod
    def log_cdf(self, x: ArrayLike) -> Floats:
        """log P(X <= x)."""

    @abstractmethod
    def log_sf(self, x: ArrayLike) -> Floats:
        """log P(X > x)."""

    @quiet
    def cdf(self, x: ArrayLike) -> Floats:
        return np.exp(self.log_cdf(x))

    @quiet
    def sf(self, x: ArrayLike) -> Floats:
        return np.exp(self.log_sf(x))

    def atoms(self) -> tuple[Floats, Floats]:
        """The values and probabilities, each of shape batch + (k,), of the point masses of a law that is not discrete.

        Values within a row are distinct, except where the probability is 0.
        """
        return np.empty((*self.batch, 0)), np.empty((*self.batch, 0))

    @quiet
    def point_masses(self) -> tuple[Floats, Floats]:
        """Like `atoms`, but a discrete law lists its integers too, leaving out tails that hold under 1e-17."""
        if not self.discrete:
            return self.atoms()
        first = self.quantile(1e-17)
        count = np.max(self.upper_quantile(1e-17) - first, initial=0) + 1
        if not count <= _MOST_POINT_MASSES:
            raise MethodError(
                f"{self.describe() or 'A discrete law'} has too many values to list. "
                "Ask about the count itself, not about a multiple of it or a mixture with a continuous law."
            )
        values = np.add.outer(np.arange(count), first)
        return np.moveaxis(values, 0, -1), np.moveaxis(np.exp(self.log_density(values)), 0, -1)

    def just_below(self, x: ArrayLike) -> Floats:
        """A point whose cdf is P(X < x)."""
        x = floats(x)
        if self.discrete:
            return floats(np.ceil(x) - 1)
        return np.where(np.any(self.atoms()[0] == x[..., None], axis=-1), np.nextafter(x, -np.inf), x)

    # Quantiles

    def quantile(self, p: ArrayLike) -> Floats:
        """The least x with P(X <= x) >= p."""
        return self.either_quantile(floats(p), False)

    def upper_quantile(self, q: ArrayLike) -> Floats:
        """The least x with P(X > x) <= q."""
        return self.either_quantile(floats(q), True)

    @quiet
    def either_quantile(self, mass: Floats, from_above: Booleans | bool) -> Floats:
        """`quantile` or, where `from_above`, `upper_quantile`."""
        tail, upper = np.minimum(mass, 1 - mass), np.asarray((mass > 0.5) != from_above)
        if tail.size and tail.min() > 0:
            return clip(self._quantile(tail, upper), self.lower, self.upper)
        x = self._quantile(np.where(tail > 0, tail, np.nan), upper)
        x = np.where(tail > 0, clip(x, self.lower, self.upper), np.nan)
        return np.where(tail == 0, np.where(upper, self.upper, self.lower), x)

    def _quantile(self, tail: Floats, upper: Booleans) -> Floats:
        """The point with mass `tail` below it, or above it where `upper`. The tail is in (0, 1/2], or NaN."""
        from priorly.distributions.quantiles import search_quantile

        return search_quantile(self, np.log(tail), upper, *self._quantile_bracket(tail, upper))

    def _quantile_bracket(self, tail: Floats, upper: Booleans) -> tuple[Floats, Floats]:
        """Where to look for a quantile first: within Cantelli's bounds, widened. NaN means anywhere."""
        mean, sd = self.mean, self.sd
        outer, inner = 1.1 * sd / np.sqrt(tail), 1.1 * sd * np.sqrt(tail / (1 - tail))
        return mean - np.where(upper, inner, outer), mean + np.where(upper, outer, inner)

    # Summaries

    @cached_property
    def _mean_and_sd(self) -> tuple[Floats, Floats]:
        from priorly.distributions.moments import numerical_moments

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

    def interval(self, level: float) -> tuple[Floats, Floats]:
        """The interval that leaves out (1 - level) / 2 on each side."""
        return self.quantile((1 - level) / 2), self.upper_quantile((1 - level) / 2)

    def hpd(self, level: float) -> Floats:
        """The smallest region that holds `level`: ascending disjoint intervals, batch + (k, 2), padded with NaN."""
        from priorly.distributions.hpd import highest_density_region

        return highest_density_region(self, level)

    def turning_points(self) -> Floats:
        """Points, batch + (m,) and padded with NaN, that cut the support into stretches of monotone density."""
        from priorly.distributions.turning_points import landmarks, scan_turning_points

        return scan_turning_points(self, landmarks(self))

    @property
    def tail_indices(self) -> tuple[Floats, Floats]:
        """For each end, the α such that the mass is like d^α within d of a finite end, or like |x|^-α beyond x.

        It is infinite for a tail lighter than every power, and at a finite end of a discrete law. The default suits a
        density that is positive at its finite ends and light towards its infinite ones.
        """
        at_finite_end = math.inf if self.discrete else 1.0
        lower, upper = (np.where(np.isfinite(end), at_finite_end, math.inf) for end in (self.lower, self.upper))
        return lower, upper

    # Draws

    @quiet
    def draw(self, rng: np.random.Generator, size: int | tuple[int, ...] = ()) -> Floats:
        """Independent draws, of shape size + batch."""
        return floats(self._draw(rng, (*np.atleast_1d(size).astype(int).tolist(), *self.batch)))

    def _draw(self, rng: np.random.Generator, shape: tuple[int, ...]) -> Value:
        return self.quantile(np.maximum(rng.random(shape), 2.0**-54))

    # Related laws

    @quiet
    def affine(self, shift: ArrayLike, scale: ArrayLike) -> "Distribution":
        """The law of shift + scale * X."""
        from priorly.distributions.affine import shifted_and_scaled

        shift, scale = floats(shift), floats(scale)
        named = self._affine(shift, scale) if np.all(scale != 0) else None
        return shifted_and_scaled(self, shift, scale) if named is None else named

    def _affine(self, shift: Floats, scale: Floats) -> "Distribution | None":
        """The named law of shift + scale * X, if there is one. No scale is 0."""
        return None

    def power(self, k: float) -> "Distribution | None":
        """The named law of X ** k, if there is one."""
        return None

    def summed(self, n: ArrayLike) -> "Distribution | None":
        """The named law of the sum of n independent copies, if there is one."""
        return None

    # Names

    def describe(self) -> str | None:
        """The law in the notation, if it is a single one and has a name."""
        return None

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


def written(number: ArrayLike) -> str:
    """One number as `describe` shows it."""
    return f"{floats(number).item() + 0.0:.14g}"

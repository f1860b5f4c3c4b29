"""The probabilities and quantiles of a law of one real number: all that the algorithms for its summaries may ask."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import Any, Self, TypeAlias

import numpy as np
from numpy.typing import ArrayLike

from priorly.errors import MethodError
from priorly.numerics.arrays import Booleans, Floats, Integers, Value
from priorly.numerics.elementwise import clip, floats, quiet, spread

Rearrangement: TypeAlias = Callable[[Value], Value]
"""Indexes, reshapes or broadcasts an array, without looking at its values."""

_MOST_POINT_MASSES = 1_000_000


class Probabilities(ABC):
    """An array of laws, of shape `batch`. Every method broadcasts its argument against that shape.

    A subclass sets `batch`, `lower` and `upper` (the ends of the support, each of shape `batch`) and writes the
    abstract methods. A `discrete` law lives on the integers. Any other has a density, `atoms`, or both.
    """

    batch: tuple[int, ...]
    discrete: bool = False
    cdf_tolerance = 0.0
    """The relative error of its probabilities, where they are integrals."""
    lower: Floats
    upper: Floats

    # The batch

    @abstractmethod
    def map(self, function: Rearrangement) -> Self:
        """The same law, with `function` applied to each parameter after broadcasting it to `batch`."""

    def __getitem__(self, index: Any) -> Self:
        return self.map(lambda array: array[index])

    def broadcast(self, shape: tuple[int, ...]) -> Self:
        return self if self.batch == shape else self.map(lambda array: spread(array, shape))

    def flattened(self, shape: tuple[int, ...] | None = None) -> Self:
        """The laws in one row, after broadcasting them to `shape`."""
        return self.map(lambda array: spread(array, self.batch if shape is None else shape).reshape(-1))

    def subset(self, which: Integers) -> Self:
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
    def log_tail(self, x: Floats, upper: bool) -> Floats:
        """log P(X > x) if `upper`, else log P(X <= x)."""

    def log_cdf(self, x: ArrayLike) -> Floats:
        return self.log_tail(floats(x), False)

    def log_sf(self, x: ArrayLike) -> Floats:
        return self.log_tail(floats(x), True)

    @quiet
    def cdf(self, x: ArrayLike) -> Floats:
        return np.exp(self.log_cdf(x))

    @quiet
    def sf(self, x: ArrayLike) -> Floats:
        return np.exp(self.log_sf(x))

    def mass_outside(self, ends: Floats) -> Floats:
        """P(X <= ends[0]) + P(X > ends[1])."""
        return self.cdf(ends[0]) + self.sf(ends[1])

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

    @abstractmethod
    def _quantile(self, tail: Floats, upper: Booleans) -> Floats:
        """The point with mass `tail` below it, or above it where `upper`. The tail is in (0, 1/2], or NaN."""

    def interval(self, level: float) -> tuple[Floats, Floats]:
        """The interval that leaves out (1 - level) / 2 on each side."""
        return self.quantile((1 - level) / 2), self.upper_quantile((1 - level) / 2)

    # Shape

    @abstractmethod
    def turning_points(self) -> Floats:
        """Points, batch + (m,) and padded with NaN, that cut the support into stretches of monotone density."""

    @property
    def tail_indices(self) -> tuple[Floats, Floats]:
        """For each end, the α such that the mass is like d^α within d of a finite end, or like |x|^-α beyond x.

        It is infinite for a tail lighter than every power, and at a finite end of a discrete law. The default suits a
        density that is positive at its finite ends and light towards its infinite ones.
        """
        at_finite_end = math.inf if self.discrete else 1.0
        lower, upper = (np.where(np.isfinite(end), at_finite_end, math.inf) for end in (self.lower, self.upper))
        return lower, upper

    def describe(self) -> str | None:
        """The law in the notation, if it is a single one and has a name."""
        return None

"""A mean and an sd, each with its own error; and why one is missing.

If P(|X| > x) falls like x^-α, the moments of order α and above are infinite, and α is the tail index. A mean to which
both tails add an infinite amount is undefined. A moment that could be neither computed nor shown to be infinite is
unsettled: its value and its error are both NaN.
"""

from __future__ import annotations

import math
from abc import abstractmethod
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from priorly.distributions.base import Distribution
from priorly.numerics.arrays import Booleans, Floats
from priorly.numerics.elementwise import finite_or, floats


class Moments(NamedTuple):
    """By group. An infinite error says that the quantity itself is often undefined."""

    mean: Floats
    sd: Floats
    mean_error: Floats
    sd_error: Floats
    tail_index: Floats
    """Of the heavier tail, where it is known and a moment is missing. Otherwise it may be infinite."""
    method: str = ""

    @classmethod
    def of(cls, mean: Floats, sd: Floats, error: Floats | float = 0.0, method: str = "") -> Moments:
        errors = np.zeros(np.shape(mean)) + error
        return cls(mean, sd, errors, errors, np.full(np.shape(mean), np.inf), method)

    @property
    def error(self) -> Floats:
        """Of either."""
        return np.fmax(self.mean_error, self.sd_error)

    def map(self, function: Callable[[Floats], Floats]) -> Moments:
        mean, sd, mean_error, sd_error, tail_index = map(function, self[:5])
        return Moments(mean, sd, mean_error, sd_error, tail_index, self.method)

    def unsettled(self, mean: Booleans, sd: Booleans) -> Moments:
        """Without these moments. An sd needs its mean, and what is known to be infinite stays so."""
        if not (mean.any() or sd.any()):
            return self
        mean = mean & ~np.isinf(self.mean)
        sd = (sd | mean) & ~np.isinf(self.sd)
        return self._replace(
            mean=np.where(mean, np.nan, self.mean),
            sd=np.where(sd, np.nan, self.sd),
            mean_error=np.where(mean, np.nan, self.mean_error),
            sd_error=np.where(sd, np.nan, self.sd_error),
        )

    def diverging(self, up: Booleans, down: Booleans, variance: Booleans, tail_index: Floats) -> Moments:
        """Given where the upper tail's part of the mean is shown to be infinite, the lower's, and the variance."""
        if not (variance := variance | up | down).any():
            return self
        return self._replace(
            mean=np.select([up & down, up, down], [np.nan, np.inf, -np.inf], self.mean),
            sd=np.select([up & down, variance], [np.nan, np.inf], self.sd),
            mean_error=np.where((up | down) & ~np.isinf(self.mean_error), 0.0, self.mean_error),
            sd_error=np.where(variance, 0.0, self.sd_error),
            tail_index=np.fmin(self.tail_index, tail_index),
        )

    def divergences(self) -> tuple[Booleans, Booleans, Booleans]:
        """The first three arguments of `diverging`."""
        both = np.isnan(self.mean) & np.isfinite(self.mean_error)
        return both | (self.mean == np.inf), both | (self.mean == -np.inf), np.isinf(self.sd)

    def reason(self, at: int, source: str, of_mean: bool = True, of_sd: bool = True) -> str | None:
        """One line on the first of these moments that is not a number. `source` is what they were computed from."""
        mean, sd, mean_error, sd_error, index = (float(column[at]) for column in self[:5])
        if of_mean and not math.isfinite(mean):
            name, value, error = "mean", mean, mean_error
        elif of_sd and not math.isfinite(sd):
            name, value, error = "sd", sd, sd_error
        else:
            return None
        if math.isnan(error):
            return f"The {name} is not settled by {source}: too much of it rests on rare, far values."
        tails = "both tails are" if math.isnan(value) else "a tail is"
        tails = {math.inf: "the upper tail is", -math.inf: "the lower tail is"}.get(mean, tails)
        order = 2 if name == "sd" and not math.isnan(value) else 1
        known = f" (tail index {index:.3g}, where more than {order} is needed)" if index < order + 0.005 else ""
        return f"The {name} is {'undefined' if math.isnan(value) else 'infinite'}: {tails} too heavy{known}."


class Numerical(Distribution):
    """A law whose probabilities and moments are sums or integrals."""

    cost: float
    """The work of one probability or density."""
    moment_cost: float

    @abstractmethod
    def moments(self, order: int) -> Moments:
        """For order 1, the sd may be left out."""

    @property
    def mean(self) -> Floats:
        return self.moments(1).mean

    @property
    def sd(self) -> Floats:
        return self.moments(2).sd


def unit_near(size: Floats) -> Floats:
    """A power of two, by which division is exact; 1 for a size that is 0 or no number."""
    return floats(np.ldexp(1.0, np.frexp(finite_or(size, 0.0))[1].clip(-1000, 1000)))


def moments_of(law: Distribution, order: int) -> Moments:
    if isinstance(law, Numerical):
        return law.moments(order)
    # The sd comes first, since it may bring the mean with it.
    sd = law.sd if order == 2 else np.zeros(law.batch)
    found = Moments.of(law.mean, sd, law.error)
    if np.isfinite(found.mean + sd).all():
        return found
    indices = np.where(np.isinf([law.lower, law.upper]), law.tail_indices, np.inf)
    return found._replace(tail_index=indices.min(axis=0))

"""A law conditioned on lying within bounds, and the probability of an interval, however narrow or far out."""

from functools import cached_property
from typing import TypeAlias

import numpy as np
from numpy.typing import ArrayLike

from priorly.distributions.base import Distribution, Rearrangement, written
from priorly.distributions.gamma import Gamma
from priorly.distributions.generalised_gamma import GeneralisedGamma
from priorly.distributions.log_normal import LogNormal
from priorly.distributions.moments import numerical_moments
from priorly.distributions.normal import Normal
from priorly.distributions.quantiles import search_quantile
from priorly.distributions.regions import packed
from priorly.distributions.special_case import SpecialCase
from priorly.numerics.arrays import Booleans, Floats
from priorly.numerics.elementwise import TINY, clip, floats, quiet, spread
from priorly.numerics.gauss import unit_rule
from priorly.numerics.logarithms import LOG_TWO, log_complement, log_difference, log_sum
from priorly.numerics.saddle_point import log_scaled_rising

Mark: TypeAlias = tuple[Floats, Floats, Floats]
"""A point, with the log cdf and the log sf there."""

_LOG_NARROW = -7.0
"""An interval with a smaller share of the tail in which it lies loses three digits as a difference of tails."""
_LEAST_VARIANCE = 1e-4
"""Of a truncated standard Normal, beside the terms of its formula, which then keeps about eleven digits."""
_TAIL, _TERMS = 4.0, 40
"""Beyond so many sds, so many terms of a continued fraction give every digit."""
_LEAST_SPREAD, _GAMMA_TAIL = 1e-4, 5.0
"""The same for a variance over a squared mean; and the multiple of a Gamma's bulk from which Laguerre serves."""


class Truncated(Distribution):
    """`base` given lower <= X <= upper, which has the log probability `log_mass`, however small."""

    @quiet
    def __init__(self, base: Distribution, lower: ArrayLike = -np.inf, upper: ArrayLike = np.inf) -> None:
        lower, upper = floats(lower), floats(upper)
        self.batch = np.broadcast_shapes(base.batch, lower.shape, upper.shape)
        self.base = base.broadcast(self.batch)
        self.discrete = base.discrete
        self.lower = floats(np.maximum(np.ceil(lower) if self.discrete else lower, self.base.lower))
        self.upper = floats(np.minimum(np.floor(upper) if self.discrete else upper, self.base.upper))
        self._start = self.base.just_below(self.lower)
        self._log_before, self._log_from = self.base.log_cdf(self._start), self.base.log_sf(self._start)
        self._log_through, self._log_after = self.base.log_cdf(self.upper), self.base.log_sf(self.upper)
        self.log_mass = self._log_mass_from_start(self.upper, self._log_through, self._log_after)

    def map(self, function: Rearrangement) -> "Truncated":
        law = object.__new__(Truncated)
        for name in ("lower", "upper", "log_mass", "_start", "_log_before", "_log_from", "_log_through", "_log_after"):
            setattr(law, name, floats(function(getattr(self, name))))
        law.base = self.base.map(function)
        law.batch, law.discrete = law.base.batch, self.discrete
        return law

    def _log_mass_from_start(self, x: Floats, log_cdf: Floats, log_sf: Floats) -> Floats:
        return log_mass_between(self.base, (self._start, self._log_before, self._log_from), (x, log_cdf, log_sf))

    # Probabilities

    @quiet
    def log_density(self, x: ArrayLike) -> Floats:
        x = floats(x)
        return np.where((x < self.lower) | (x > self.upper), -np.inf, self.base.log_density(x) - self.log_mass)

    @quiet
    def log_tail(self, x: Floats, upper: bool) -> Floats:
        x = clip(x, self._start, self.upper)
        here = x, self.base.log_cdf(x), self.base.log_sf(x)
        below = self._log_mass_from_start(*here) - self.log_mass
        above = log_mass_between(self.base, here, (self.upper, self._log_through, self._log_after)) - self.log_mass
        small = below < -LOG_TWO
        smaller = np.where(small, below, above)
        return np.where(small != upper, smaller, log_complement(smaller))

    @quiet
    def atoms(self) -> tuple[Floats, Floats]:
        values, probabilities = self.base.atoms()
        inside = (values >= self.lower[..., None]) & (values <= self.upper[..., None])
        return values, np.where(inside, np.exp(np.log(probabilities) - self.log_mass[..., None]), 0.0)

    def _quantile(self, tail: Floats, upper: Booleans) -> Floats:
        """A quantile of the base, unless the bounds are so close that its cdf cannot resolve what lies between."""
        log_near, log_far = np.log(tail) + self.log_mass, np.log1p(-tail) + self.log_mass
        below = np.logaddexp(self._log_before, np.where(upper, log_far, log_near))
        above = np.logaddexp(self._log_after, np.where(upper, log_near, log_far))
        target, from_above = np.minimum(np.minimum(below, above), -LOG_TWO), np.asarray(above < below)
        narrow, underflows = self.log_mass - target < _LOG_NARROW, target < np.log(TINY)
        x = self.base._quantile(np.where(narrow | underflows, np.nan, np.exp(target)), from_above)
        for law, log_tail, side, where in (
            (self.base, target, from_above, underflows & ~narrow),
            (self, np.log(tail), upper, narrow),
        ):
            if where.any():
                found = search_quantile(law, np.where(where, log_tail, np.nan), side, self.lower, self.upper)
                x = np.where(where, found, x)
        return clip(x, self.lower, self.upper)

    # Summaries

    @cached_property
    @quiet
    def _mean_and_sd(self) -> tuple[Floats, Floats]:
        """Those of a Normal have a formula, which serves unless its terms cancel."""
        if not isinstance(self.base, Normal):
            return self._by_size_bias()
        law = self.flattened()
        centre, scale = law.base.mean, law.base.sd
        ends = (np.stack([law.lower, law.upper]) - centre) / scale
        hazards = np.exp(-(ends**2) / 2 - law.log_mass) / np.sqrt(2 * np.pi)
        first, second = np.subtract(*hazards), 1 + np.subtract(*np.where(hazards > 0, ends * hazards, 0.0))
        mean, sd = centre + scale * first, scale * np.sqrt(variance := second - first**2)
        near, far = np.sort(np.abs(ends), axis=0)
        if (in_tail := (ends[0] * ends[1] > 0) & (near > _TAIL) & np.isinf(far)).any():
            excess, deviation = scale[in_tail] * _normal_excess(near[in_tail])
            mean[in_tail] = np.where(ends[0, in_tail] > 0, law.lower[in_tail] + excess, law.upper[in_tail] - excess)
            sd[in_tail] = deviation
        if (rest := np.flatnonzero(~in_tail & ~(variance > _LEAST_VARIANCE * (1 + first**4)))).size:
            mean[rest], sd[rest] = numerical_moments(law.subset(rest))
        return mean.reshape(self.batch), sd.reshape(self.batch)

    def _by_size_bias(self) -> tuple[Floats, Floats]:
        """Where x^k times the density is that of a like law, a moment is a ratio of two masses."""
        law = self.flattened()
        if not (biased := [found for order in (1, 2) if (found := _size_biased(law.base, order))]):
            return numerical_moments(self)
        first, second = (log + Truncated(own, law.lower, law.upper).log_mass - law.log_mass for own, log in biased)
        spread, rounding = np.expm1(second - 2 * first), 1 + np.abs(law.log_mass) + np.abs(biased[1][1])
        mean, sd = np.exp(first), np.exp(first + np.log(spread) / 2)
        is_found = (spread > _LEAST_SPREAD * rounding) & np.isfinite(second)
        if isinstance(base := _general(law.base), GeneralisedGamma):
            start = (law.lower / base.scale) ** base.exponent
            if (far := np.isinf(law.upper) & (start > _GAMMA_TAIL * (1 + base.shape + 2 / base.exponent))).any():
                mean[far], sd[far] = law.lower[far] * _gamma_excess(start[far], base.shape[far], base.exponent[far])
            is_found |= far
        if (rest := np.flatnonzero(~is_found)).size:
            mean[rest], sd[rest] = numerical_moments(law.subset(rest))
        return mean.reshape(self.batch), sd.reshape(self.batch)

    def turning_points(self) -> Floats:
        points = self.base.turning_points()
        inside = (points > (self.lower - self.discrete)[..., None]) & (points < self.upper[..., None])
        return packed(np.where(inside, points, np.nan))

    @property
    def tail_indices(self) -> tuple[Floats, Floats]:
        (lower, upper), at_cut = self.base.tail_indices, np.inf if self.discrete else 1.0
        cut_below, cut_above = self.lower > self.base.lower, self.upper < self.base.upper
        return np.where(cut_below, at_cut, lower), np.where(cut_above, at_cut, upper)

    # Related laws

    def _affine(self, shift: Floats, scale: Floats) -> Distribution | None:
        base = None if self.discrete else self.base._affine(shift, scale)
        first, second = shift + scale * self.lower, shift + scale * self.upper
        return None if base is None else Truncated(base, np.minimum(first, second), np.maximum(first, second))

    @quiet
    def power(self, k: float) -> Distribution | None:
        base = self.base.power(k) if np.all(self.base.lower >= 0) else None
        first, second = self.lower**k, self.upper**k
        return None if base is None else Truncated(base, np.minimum(first, second), np.maximum(first, second))

    def describe(self) -> str | None:
        name = self.base.describe()
        if name is None:
            return None
        lower = f", lower={written(self.lower)}" if self.lower > self.base.lower else ""
        upper = f", upper={written(self.upper)}" if self.upper < self.base.upper else ""
        return f"Truncated({name}{lower}{upper})" if lower or upper else name


def _normal_excess(a: Floats) -> Floats:
    """The mean and sd of Z - a, given Z > a, by Laplace's continued fraction for the Mills ratio."""
    rest = np.zeros(a.shape)
    for k in range(_TERMS, 1, -1):
        rest = k / (a + rest)
    mean = 1 / (a + rest)
    return np.stack([mean, np.sqrt(mean * (rest - mean))])


@quiet
def log_mass_between(law: Distribution, start: Mark, end: Mark) -> Floats:
    """log P(start < X <= end): a difference of the smaller tails or, where that cancels, an integral of the density."""
    from_below = end[1] < start[2]
    log_tail = np.where(from_below, end[1], start[2])
    log_mass = np.where(end[0] <= start[0], -np.inf, log_difference(log_tail, np.where(from_below, start[1], end[2])))
    narrow = (log_mass - log_tail < _LOG_NARROW) & (end[0] > start[0]) & np.isfinite(end[0] - start[0])
    if law.discrete or not narrow.any():
        return log_mass
    part = law.map(lambda array: spread(array, narrow.shape)[narrow])
    first, last = spread(start[0], narrow.shape)[narrow], spread(end[0], narrow.shape)[narrow]
    rough, fine = _log_integral(part, first, last, 6), _log_integral(part, first, last, 12)
    # A singularity, a jump or an atom would make the two rules disagree, or both disagree with the difference.
    slack = 1e-12 * (1 + np.abs(fine))
    gap = np.abs(np.exp(fine - log_tail[narrow]) - np.exp(log_mass[narrow] - log_tail[narrow]))
    log_mass[narrow] = np.where((np.abs(fine - rough) < 10 * slack) & (gap < 100 * slack), fine, log_mass[narrow])
    return log_mass


def _log_integral(law: Distribution, first: Floats, last: Floats, count: int) -> Floats:
    nodes, weights = (array[:, None] for array in unit_rule(count))
    return log_sum(law.log_density(first + (last - first) * nodes) + np.log(weights)) + np.log(last - first)


def _general(law: Distribution) -> Distribution:
    law = _general(law.general) if isinstance(law, SpecialCase) else law
    return GeneralisedGamma(law.shape, 1 / law.rate, 1.0) if isinstance(law, Gamma) else law


def _size_biased(law: Distribution, order: int) -> tuple[Distribution, Floats] | None:
    """The law whose density is x^order times this one's, and the log of the moment by which that is divided."""
    if isinstance(law := _general(law), LogNormal):
        shift = order * law.scale**2
        return LogNormal(law.location + shift, law.scale), order * (law.location + shift / 2)
    if isinstance(law, GeneralisedGamma) and (law.exponent > 0).all():
        step = order / law.exponent
        log_moment = order * np.log(law.scale) + step * np.log(law.shape) + log_scaled_rising(law.shape, step)
        return GeneralisedGamma(law.shape + step, law.scale, law.exponent), log_moment
    return None


def _gamma_excess(start: Floats, shape: Floats, power: Floats) -> Floats:
    """The mean and sd of (G / start)^(1 / power), for a Gamma far beyond its mode. Its excess is nearly Exponential."""
    nodes, weights = np.polynomial.laguerre.laggauss(24)
    logs = np.log1p(nodes[:, None] / start)
    weights, excess = weights[:, None] * np.exp((shape - 1) * logs), np.expm1(logs / power)
    mean = np.average(excess, axis=0, weights=weights)
    return np.array([1 + mean, mean * np.sqrt(np.average(np.square(excess / mean - 1), axis=0, weights=weights))])

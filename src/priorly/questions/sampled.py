"""The law of a quantity that had to be simulated, with the Monte Carlo error of each summary."""

from __future__ import annotations

import numpy as np
from numpy.typing import ArrayLike

from priorly.distributions.finite import Finite, merge_ties
from priorly.distributions.moments import weighted_moments
from priorly.inference.draws import BATCHES, batch_error, resampled
from priorly.numerics.arrays import Booleans, Floats, Integers
from priorly.numerics.elementwise import finite_or, floats, quiet
from priorly.questions.moments import Moments

_SQUARES_UNDERFLOW = 1e-140
_STRETCHES = 200
"""Of equal mass, from which a region of several intervals is put together."""
_WORTH_SPLITTING = 0.9
"""Several intervals are given only if they are shorter than this share of one."""
_SIGNIFICANT = 4
"""Standard errors."""


class Sampled(Finite):
    """Draws, by group and draw: independent ones, or a sampler's, with their weights and effective number.

    Errors come from the scatter among `BATCHES` runs of the draws.
    """

    def __init__(self, draws: Floats, weights: Floats | None = None, effective: float | None = None) -> None:
        count = draws.shape[-1] // BATCHES * BATCHES
        self._draws = values = np.ascontiguousarray(draws[:, :count])
        self.count = effective or count
        self._weights = weights = np.full(count, 1 / count) if weights is None else weights / weights.sum()
        if not weights.all():  # A draw of no weight may be NaN, and must not widen the support.
            values = np.where(weights > 0, values, values[:, [weights.argmax()]])
        with np.errstate(all="ignore"):
            origin = finite_or(values[:, weights.argmax()], 0.0)
            offset = (deviations := values - origin[:, None]) @ weights
            sd = np.sqrt(np.square(deviations - offset[:, None]) @ weights)
            self._moments_by_row = origin + offset, sd
            if not np.isfinite(sd).all() or deviations[sd < _SQUARES_UNDERFLOW].any():
                self._moments_by_row = weighted_moments(values, np.broadcast_to(weights, values.shape))
        if np.ptp(weights):
            order = np.argsort(values, axis=1)
            values, masses = np.take_along_axis(values, order, 1), weights[order]
            self._below, self._above = np.zeros((2, len(values), count + 1))
            self._below[:, 1:], self._above[:, -2::-1] = masses.cumsum(axis=1), masses[:, ::-1].cumsum(axis=1)
            self._below /= self._below[:, -1:].copy()
            self._above /= self._above[:, :1].copy()
        else:  # No permutation is needed, and all groups share their running sums.
            values, masses, below = (
                np.sort(values, axis=1),
                np.broadcast_to(weights, values.shape),
                np.arange(count + 1) / count,
            )
            self._below, self._above = (np.broadcast_to(own, (len(values), count + 1)) for own in (below, below[::-1]))
        self._hold(values, merge_ties(values, masses), draws.shape[:-1])

    @property
    def _own_draws(self) -> Floats:
        """Not copied, unless the groups have been rearranged."""
        return self._draws if np.array_equal(self._rows, np.arange(len(self._draws))) else self._draws[self._rows]

    def _error(self, terms: Floats | Booleans) -> Floats:
        """The standard error of the mean of terms, by draw."""
        weights = self._weights.reshape(BATCHES, -1)
        sums = np.vecdot(floats(terms).reshape(*terms.shape[:-1], BATCHES, -1), weights)
        return batch_error(sums - sums.sum(axis=-1, keepdims=True) * weights.sum(axis=1), axis=-1)

    def without(self, value: float, fewest: int) -> Sampled | None:
        """Of the first group: the draws other than this value, unless they are worth too few."""
        draws = self._draws[self._rows.flat[0]]
        weights = self._weights * (draws != value)
        if (effective := self.count * weights.sum()) < fewest:
            return None
        return Sampled(np.where(weights > 0, draws, draws[np.argmax(weights)])[None], weights, effective)

    def histograms(self, edges: Floats) -> Floats:
        """Of the first group: the mass between the edges, by batch."""
        batches = (own.reshape(BATCHES, -1) for own in (self._draws[self._rows.flat[0]], self._weights))
        return np.array([np.histogram(x, edges, weights=weights)[0] for x, weights in zip(*batches, strict=True)])

    def deviations(self, centre: Floats | None = None) -> Floats:
        """Each draw's weighted distance from a centre, or from the mean."""
        return (self._own_draws - (self.mean if centre is None else centre)[..., None]) * self._weights

    @quiet
    def moments(self, method: str) -> Moments:
        """With their standard errors. That of a rare event is never zero."""
        z = self._own_draws - self.mean[..., None]
        z /= self.sd[..., None]
        least = (self.upper - self.lower <= self.discrete) / self.count
        mean_error = np.fmax(self.sd * self._error(z), least)
        sd_error = np.fmax(self.sd * self._error(np.square(z, out=z)) / 2, least)
        return Moments(self.mean, self.sd, mean_error, sd_error, np.full(self.batch, np.inf), method)

    def cdf_error(self, x: Floats) -> Floats:
        """Never zero: an event that no draw showed may still have a probability of a few in `count`."""
        return np.hypot(self._error(self._own_draws <= np.asarray(x)[..., None]), 1 / self.count)

    def quantile_error(self, p: float) -> Floats:
        """How far the quantile moves if the cdf is off by its error.

        The few draws within that error may lie close together by chance, so the slope over a wider stretch counts too.
        """
        gap = self.cdf_error(self.quantile(p))
        near, wide = (
            (self.quantile(np.minimum(p + half, 1)) - self.quantile(np.maximum(p - half, 0))) * gap / (2 * half)
            for half in (gap, np.maximum(gap, min(p / 3, (1 - p) / 3, 0.05)))
        )
        return np.where(near > 0, np.maximum(near, wide), 0.0)

    @quiet
    def density(self, x: ArrayLike) -> tuple[Floats, Floats]:
        """The density and its error, from the spacing of the nearest draws. Twice as many show the bias of that."""
        if self.discrete:
            mass = np.exp(self.log_density(x))
            return mass, np.sqrt((mass * (1 - mass) + 1 / self.count) / self.count)
        p = self.cdf(x)
        half = np.maximum(np.minimum(0.13 * self.count**-0.2, np.minimum(p, 1 - p) / 8), 2 / self.count)
        lower, upper = (np.clip(p + sign * np.array([half, 2 * half]), 0, 1) for sign in (-1, 1))
        density, wider = (upper - lower) / (self.quantile(upper) - self.quantile(lower))
        outside = (np.asarray(x) < self.lower) | (np.asarray(x) > self.upper)
        noise = density / np.sqrt((upper - lower)[0] * self.count)
        return np.where(outside, 0.0, density), np.fmax(noise, 2 * np.abs(wider - density) - 2 * noise)

    def hpd(self, level: float, interval: Floats | None = None) -> Floats:
        """The stretches between every so many draws, densest first, for a law with several modes; else the shortest."""
        if self.discrete:
            return super().hpd(level)
        count = len(self._weights)
        even = [row[resampled(masses, count)] for row, masses in zip(*self.flattened().atoms(), strict=True)]
        regions = [_region(row, level, self.count) for row in even]
        padded = np.full((len(regions), max(map(len, regions)), 2), np.nan)
        for row, region in zip(padded, regions, strict=True):
            row[: len(region)] = region
        return padded.reshape(*self.batch, -1, 2)


@quiet
def _shortest(points: Floats, steps: int) -> list[float]:
    """The shortest interval that spans so many steps between ascending points."""
    start = int(np.argmin(finite_or(points[steps:] - points[:-steps], np.inf)))
    return [points[start], points[start + steps]]


@quiet
def _region(draws: Floats, level: float, effective: float) -> Floats:
    shortest = np.array([_shortest(draws, min(int(np.ceil(level * len(draws))), len(draws) - 1))])
    edges = draws[np.linspace(0, len(draws) - 1, _STRETCHES + 1).astype(int)]
    chosen = np.sort(np.argsort(np.diff(edges), kind="stable")[: int(np.ceil(level * _STRETCHES))])
    if not np.diff(edges)[chosen].sum() < _WORTH_SPLITTING * np.diff(shortest).sum():
        return shortest
    runs = _distinct(np.split(chosen, np.flatnonzero(np.diff(chosen) > 1) + 1), edges, effective / _STRETCHES)
    union = np.array([_shortest(edges[run[0] : run[-1] + 2], len(run)) for run in runs])
    return union if np.diff(union).sum() < _WORTH_SPLITTING * np.diff(shortest).sum() else shortest


@quiet
def _distinct(runs: list[Integers], edges: Floats, each: float) -> list[Integers]:
    """Runs of stretches, joined unless the draws between them are significantly sparser than those in both.

    A stretch holds `each` effective draws, and the spacing of n draws has a relative error of 1 / sqrt(n).
    """
    while len(runs) > 1:
        bounds = np.ravel([(run[0], run[-1] + 1) for run in runs])
        counts = np.diff(bounds)
        spacings, variances = np.log(np.diff(edges[bounds]) / counts), 1 / (counts * each)
        left, right = (
            (spacings[1::2] - spacings[side]) / np.sqrt(variances[1::2] + variances[side])
            for side in (slice(0, -1, 2), slice(2, None, 2))
        )
        at = int(np.argmin(scores := np.minimum(left, right)))
        if scores[at] > _SIGNIFICANT:
            break
        runs[at : at + 2] = [np.concatenate(runs[at : at + 2])]
    return runs

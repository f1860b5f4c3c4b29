"""The weighted average of a quantity's laws at many points."""

from __future__ import annotations

import copy
from collections.abc import Callable, Iterator
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike

from priorly.algebra.operations import weigh
from priorly.distributions.base import Distribution, Rearrangement
from priorly.distributions.finite import Finite
from priorly.inference.points import Points
from priorly.numerics.arrays import Floats, Integers
from priorly.numerics.elementwise import finite_or, quiet
from priorly.numerics.logarithms import log_sum
from priorly.questions.divergence import beyond

_AT_ONCE = 250_000
_MOST_KEPT = 5_000_000
_MOST_MISSED = 1e-3
"""Of a moment, beyond the finest points."""

LawAt = Callable[[Points, slice], Distribution]
"""The laws, by point and group, at a block of some points."""


class PosteriorMixture(Distribution):
    """The laws are made for a block of points at a time, and kept only if they are few."""

    @quiet
    def __init__(self, law_at: LawAt, points: Points, groups: int, cells: int) -> None:
        self.points, self._law_at, self._groups = points, law_at, groups
        size = max(8 * _AT_ONCE // max(cells, groups), 1)
        self._slices = [slice(start, min(start + size, len(points))) for start in range(0, len(points), size)]
        self._kept: dict[int, Distribution] = {}
        self._whole, self.is_kept = self, len(points) * groups <= _MOST_KEPT
        ends, kinds = [], []
        for _, law in self.blocks():
            ends.append([law.lower.min(0), law.lower.max(0), law.upper.min(0), law.upper.max(0)])
            kinds.append((law.discrete, law.expensive))
        (lowest, _, lowest_upper, _), (_, highest_lower, _, highest) = np.min(ends, axis=0), np.max(ends, axis=0)
        self._ends, self.discrete, self.expensive = (
            (lowest, highest),
            all(k for k, _ in kinds),
            any(d for _, d in kinds),
        )
        fixed_ends = (highest_lower == lowest) & (lowest_upper == highest) & np.isfinite(highest - lowest)
        self._bounded = bool(fixed_ends.all())
        self._point_at(np.arange(groups))

    def _point_at(self, columns: Integers) -> None:
        self._columns, self.batch = np.asarray(columns), np.shape(columns)
        self.lower, self.upper = (end[columns] for end in self._ends)

    def map(self, function: Rearrangement) -> PosteriorMixture:
        law = copy.copy(self)
        law._point_at(function(self._columns))
        return law

    def blocks(self) -> Iterator[tuple[slice, Distribution]]:
        for at, block in enumerate(self._slices):
            law = self._kept.get(at) or self._law_at(self.points, block)
            if self.is_kept:
                self._kept[at] = law
            yield block, law

    @cached_property
    def heaviest(self) -> Distribution:
        """The law, by group, at the point with the most weight."""
        at = int(np.argmax(self.points.weights))
        if not self._kept:
            return self._law_at(self.points, slice(at, at + 1))[0]
        return next(law[at - block.start] for block, law in self.blocks() if at < block.stop)

    def pieces(self, x: Floats) -> Iterator[tuple[slice, Distribution]]:
        """The laws in blocks that broadcast against x, with the points along a new first axis."""
        columns = self._columns.reshape((1,) * (x.ndim - self._columns.ndim) + self.batch)
        size = max(_AT_ONCE // max(np.broadcast(x, columns).size, 1), 1)
        for block, law in self.blocks():
            for start in range(0, law.batch[0], size):
                end = min(start + size, law.batch[0])
                yield slice(block.start + start, block.start + end), law[start:end, columns]

    @quiet
    def _log_average(self, method: str, x: ArrayLike) -> Floats:
        x, log_weights = np.asarray(x, dtype=float), np.log(self.points.weights)
        total = np.full(np.broadcast_shapes(x.shape, self.batch), -np.inf)
        for block, law in self.pieces(x):
            if method != "log_density" or law.discrete == self.discrete:
                total = np.logaddexp(total, log_sum(getattr(law, method)(x).T + log_weights[block], axis=-1).T)
        return total

    def log_density(self, x: ArrayLike) -> Floats:
        return self._log_average("log_density", x)

    def log_cdf(self, x: ArrayLike) -> Floats:
        return np.minimum(self._log_average("log_cdf", x), 0.0)

    def log_sf(self, x: ArrayLike) -> Floats:
        return np.minimum(self._log_average("log_sf", x), 0.0)

    def cdf_error(self, x: Floats) -> Floats:
        """How far the cruder rules are from this one."""
        gaps = sum(np.tensordot(self.points.checks[:, block], law.cdf(x), 1) for block, law in self.pieces(x))
        return np.asarray(np.abs(gaps).max(axis=0, initial=0))

    def atoms(self) -> tuple[Floats, Floats]:
        values, probabilities = self._whole._atoms
        return values[self._columns], probabilities[self._columns]

    @cached_property
    def _atoms(self) -> tuple[Floats, Floats]:
        found = [(block, *(law.atoms() if self.discrete else law.point_masses())) for block, law in self.blocks()]
        if not any(values.size for _, values, _ in found):
            return np.empty((self._groups, 0)), np.empty((self._groups, 0))
        values = np.hstack([np.moveaxis(v, 0, 1).reshape(self._groups, -1) for _, v, _ in found])
        masses = np.hstack(
            [(np.moveaxis(p, 0, 1) * self.points.weights[b, None]).reshape(self._groups, -1) for b, _, p in found]
        )
        total = masses.sum(axis=1, keepdims=True)
        merged = Finite(values, np.where(total > 0, masses, 1.0))
        order = np.argsort(-merged.probabilities, axis=1)[:, : (merged.probabilities > 0).sum(axis=1).max()]
        return np.take_along_axis(merged.values, order, 1), np.take_along_axis(merged.probabilities, order, 1) * total

    @cached_property
    @quiet
    def moments(self) -> tuple[Floats, Floats, Floats]:
        """The mean, the sd, and the error of either, by group."""
        return self._moments(2)

    @cached_property
    @quiet
    def first_moment(self) -> tuple[Floats, Floats]:
        """The mean and its error, where the sd is not worth computing."""
        return self._moments(1)[::2]

    def _moments(self, order: int) -> tuple[Floats, Floats, Floats]:
        rules = np.vstack([self.points.weights, self.points.checks])
        rules = np.vstack([rules, np.where(rules[0] > 1e-3 * rules[0].max(), rules[0], 0.0)])
        sums, inner = np.zeros((order, len(rules), self._groups)), np.zeros(self._groups)
        unseen = np.zeros((order, self._groups))
        origin = finite_or(self.heaviest.mean, 0.0) if order == 2 else np.zeros(self._groups)
        for block, law in self.blocks():
            for k, power in enumerate(_powers(law, origin, order)):
                finite = np.isfinite(power)
                sums[k] += rules[:, block] @ np.where(finite, power, 0.0)
                sums[k, 0] += np.where(finite, 0.0, power).sum(axis=0)
            inner += weigh(self.points.weights[block, None], law.error).sum(axis=0)
        # The last rule covers only the bulk, which gives the scale against which growth is told from rounding.
        sums, bulk = sums[:, :-1], np.abs(sums[-1, -1]) ** (np.arange(1, order + 1)[:, None] / order)
        if self.points.rays and not self._bounded and not np.isnan(sums[0, 0]).all():
            missed = beyond(self.points, lambda some: self._law_at(some, slice(0, len(some))), origin, bulk)
            large = finite_or(np.abs(missed), 0.0) > _MOST_MISSED * (np.abs(sums[:, 0]) + bulk)
            if large.any() and not self.points.refined():
                missed[large] = np.nan
            sums[:, 0] += np.where(np.isfinite(missed), 0.0, missed)
            unseen = finite_or(np.abs(missed), 0.0)
        shift, second = sums[0, 0], sums[-1, 0]
        sd = np.where(
            np.isinf(shift), np.inf, np.where(np.isnan(shift), np.nan, np.sqrt(np.maximum(second - shift**2, 0)))
        )
        error = self.points.error_of(sums[0, 1:]) + unseen[0]
        if order == 2:
            of_variance = self.points.error_of(sums[1, 1:] - 2 * shift * sums[0, 1:]) + unseen[1]
            error = np.fmax(error, of_variance / (2 * sd + error))
        return origin + shift, sd, error + inner

    @property
    def mean(self) -> Floats:
        return self._whole.moments[0][self._columns]

    @property
    def sd(self) -> Floats:
        return self._whole.moments[1][self._columns]


def _powers(law: Distribution, origin: Floats, order: int) -> list[Floats]:
    """The moments about the origin. The sd comes first, since it brings the mean with it."""
    sd = law.sd if order == 2 else None
    shift = law.mean - origin
    return [shift] if sd is None else [shift, shift**2 + sd**2]

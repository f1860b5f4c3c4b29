"""The law of a quantity as a mixture over the points of a posterior: F(x) = Σ w_i F(x | point i)."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from functools import cached_property, partial
from operator import itemgetter

import numpy as np
from numpy.typing import ArrayLike

from priorly.algebra.operations import weigh
from priorly.distributions.base import Distribution, Indexed
from priorly.distributions.finite import merged_atoms
from priorly.distributions.normal import Normal
from priorly.inference.points import Points
from priorly.numerics.arrays import Floats
from priorly.numerics.elementwise import finite_or, quiet
from priorly.numerics.logarithms import log_sum
from priorly.numerics.threads import in_threads
from priorly.questions import work
from priorly.questions.divergence import LawAt, beyond
from priorly.questions.moments import Moments, Numerical, moments_of, unit_near

_AT_ONCE = 250_000
_SUMMED = 256
"""Points in one product of matrices."""
_MOST_KEPT = 5_000_000
_MOST_MISSED = 1e-3
"""Of a moment. If more lies beyond the points, it is unsettled."""
_BULK = 1e-3
"""Points with this share of the greatest weight give the scale against which growth is told from rounding."""

Term = Callable[[Distribution, slice, slice], Floats]
"""From the laws at some points and groups, and which those are: an array by point, value and group."""


class PosteriorMixture(Numerical, Indexed):
    """The laws are made for a block of points at a time, and kept only if they are few."""

    @quiet
    def __init__(
        self, law_at: LawAt, points: Points, groups: int, cells: int, tails: tuple[LawAt, Points] | None = None
    ) -> None:
        """`tails` are the laws and the points on whose rays the moments are judged, if the quantity has no bounds."""
        self.points, self._law_at, self._groups, self._tails = points, law_at, groups, tails
        size = 1 << max(8 * _AT_ONCE // max(cells, groups), 1).bit_length() - 1  # So that quantities share blocks.
        self._slices = [slice(start, min(start + size, len(points))) for start in range(0, len(points), size)]
        self._kept: dict[int, Distribution] = {}
        self._whole, self.is_kept = self, len(points) * groups <= _MOST_KEPT
        self._found: dict[int, Moments] = {}
        self.far = False
        """Whether its moments are in doubt because of what lies beyond the points, and not between them."""
        if self.is_kept:
            self._kept = dict(enumerate(in_threads(quiet(partial(law_at, points)), self._slices)))
        ends, self.discrete, self.cost, self.moment_cost = [], True, 0.0, 0.0
        for _, law in self.blocks():
            ends.append([law.lower.min(0), law.upper.max(0)])
            self.discrete &= law.discrete
            self.cdf_tolerance = max(self.cdf_tolerance, law.cdf_tolerance)
            self.cost += law.batch[0] * work.cost_of(law)
            self.moment_cost += law.batch[0] * work.moment_cost_of(law)
        if len(normals := [law for law in self._kept.values() if type(law) is Normal]) == len(self._slices) > 1:
            means, sds = (np.vstack([getattr(law, moment) for law in normals]) for moment in ("mean", "sd"))
            self._slices, self._kept = [slice(0, len(points))], {0: Normal(means, sds)}
        self._ends = np.min(ends, axis=0)[0], np.max(ends, axis=0)[1]
        self._point_at(np.arange(groups))

    def blocks(self) -> Iterator[tuple[slice, Distribution]]:
        for at, block in enumerate(self._slices):
            yield block, self._kept.get(at) or self._law_at(self.points, block)

    @cached_property
    def heaviest(self) -> Distribution:
        """The law, by group, at the point with the most weight."""
        at = int(np.argmax(self.points.weights))
        if not self._kept:
            return self._law_at(self.points, slice(at, at + 1))[0]
        return next(law[at - block.start] for block, law in self.blocks() if at < block.stop)

    def pieces(self, x: Floats) -> Iterator[tuple[slice, Distribution]]:
        """The laws in blocks that broadcast against x, with the points along a new first axis."""
        columns = self._rows.reshape((1,) * (x.ndim - self._rows.ndim) + self.batch)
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

    def log_tail(self, x: Floats, upper: bool) -> Floats:
        return np.minimum(self._log_average("log_sf" if upper else "log_cdf", x), 0.0)

    @quiet
    def sums(self, function: Term, x: Floats) -> Floats:
        """A function of the laws, summed with the weights and with each of their checks: by rule, value and group.

        The batch must be one row, and x is by value and group. The groups are taken a few at a time, so that each
        product of matrices covers many points.
        """
        rules = np.vstack([self.points.weights, self.points.checks])
        total, size = np.zeros((len(rules), *x.shape)), max(_AT_ONCE // len(x) // min(len(self.points), _SUMMED), 1)
        for start in range(0, x.shape[1], size if self.is_kept else x.shape[1]):
            groups = slice(start, start + size if self.is_kept else None)
            for block, law in (self.map(itemgetter(groups)) if size < x.shape[1] else self).pieces(x[:, groups]):
                terms = function(law, block, groups)
                total[..., groups] += (rules[:, block] @ terms.reshape(len(terms), -1)).reshape(-1, *terms.shape[1:])
        return total

    def checked(self, function: Callable[[Distribution, Floats], Floats], x: ArrayLike) -> tuple[Floats, Floats]:
        """The average of a function of the laws at x, and its error by the checks of the points."""
        shape = np.broadcast_shapes(np.shape(x), self.batch)
        row = np.broadcast_to(np.asarray(x, dtype=float), shape).reshape(1, -1)
        sums = self.flattened(shape).sums(lambda law, _, groups: function(law, row[:, groups]), row)
        return sums[0].reshape(shape), self.points.error_of(sums[1:]).reshape(shape)

    def cdf_error(self, x: Floats) -> Floats:
        return self.checked(lambda law, at: law.cdf(at), x)[1]

    def atoms(self) -> tuple[Floats, Floats]:
        values, probabilities = self._whole._atoms
        return values[self._rows], probabilities[self._rows]

    @cached_property
    def _atoms(self) -> tuple[Floats, Floats]:
        found = [(block, *(law.atoms() if self.discrete else law.point_masses())) for block, law in self.blocks()]
        if not any(values.size for _, values, _ in found):
            return np.empty((self._groups, 0)), np.empty((self._groups, 0))
        values = np.hstack([np.moveaxis(v, 0, 1).reshape(self._groups, -1) for _, v, _ in found])
        masses = np.hstack(
            [(np.moveaxis(p, 0, 1) * self.points.weights[b, None]).reshape(self._groups, -1) for b, _, p in found]
        )
        values, masses = merged_atoms(values, masses)
        order = np.argsort(-masses, axis=1)[:, : max((masses > 0).sum(axis=1).max(), 1)]
        return np.take_along_axis(values, order, 1), np.take_along_axis(masses, order, 1)

    def moments(self, order: int) -> Moments:
        found = self._found.get(2) or self._found.get(order)
        found = found or self._found.setdefault(order, self._whole._moments(order))
        return found.map(lambda column: column[self._rows])

    @quiet
    def _moments(self, order: int) -> Moments:
        """From powers of (x - origin) / unit, whose squares neither cancel nor leave the range of doubles."""
        points, groups = self.points, self._groups
        rules = np.vstack(
            [points.weights, points.checks, points.weights * (points.weights > _BULK * points.weights.max())]
        )
        sums, errors = np.zeros((order, len(rules), groups)), np.zeros((2, groups))
        diverges, tail_index = np.zeros((3, groups), dtype=bool), np.full(groups, np.inf)
        origin = finite_or(moments_of(self.heaviest, 2).mean, 0.0) if order == 2 else np.zeros(groups)
        unit = np.ones(groups)
        for block, law in self.blocks():
            own = moments_of(law, order)
            if order == 2 and block.start == 0:
                sizes = finite_or(np.abs(own.mean - origin), 0.0) + finite_or(own.sd, 0.0)
                unit = unit_near(points.weights[block] @ sizes / points.weights[block].sum())
            powers = [shift := (own.mean - origin) / unit, *([shift**2 + (own.sd / unit) ** 2] if order == 2 else [])]
            if not np.isfinite(powers[-1]).all():
                # However small its weight, a point passes on an infinite moment.
                diverges |= np.any(own.divergences(), axis=1)
                tail_index, powers = (
                    np.fmin(tail_index, own.tail_index.min(axis=0)),
                    [finite_or(p, 0.0) for p in powers],
                )
            sums += [rules[:, block] @ power for power in powers]
            if own.mean_error.any() or own.sd_error.any():
                errors += weigh(points.weights[block, None], np.array([own.mean_error, own.sd_error])).sum(axis=1)
        sums, bulk = sums[:, :-1], np.abs(sums[-1, -1]) ** (np.arange(1, order + 1)[:, None] / order)
        missed = np.zeros((3, groups))
        if self._tails and self._tails[1].rays and not diverges[:2].all():
            missed[: order + 1] = beyond(*self._tails, origin, unit, bulk)
        diverges |= np.isinf(missed[[1, 0, 2]])
        unseen = np.where(np.isinf(missed), 0.0, missed)
        unseen = np.array([np.abs(unseen[1] - unseen[0]), unseen[2]])
        shift = sums[0, 0]
        sd, gaps = np.sqrt(np.maximum(sums[-1, 0] - shift**2, 0)), sums[:, 1:].copy()
        gaps[1:] -= 2 * shift * gaps[0]
        mean_error, sd_error = points.error_of(gaps[0]) + unseen[0], np.zeros(groups)
        if order == 2:
            sd_error = np.fmax((points.error_of(gaps[1]) + unseen[1]) / (2 * sd + mean_error), 0.0)
            sd_error = np.where(diverges[2], 0.0, sd_error)
            # Rules of a few nodes may agree on one moment of one group by chance, but hardly on all.
            if points.is_sparse:
                own_error = np.fmax(mean_error, sd_error)
                mean_error = sd_error = np.fmax(own_error, sd * finite_or(own_error / sd, 0.0).max())
        doubtful = ~(unseen[:order] <= _MOST_MISSED * (np.abs(sums[:, 0]) + bulk)) | np.isnan(errors[:order])
        exists = ~np.array([diverges[:2].any(axis=0), diverges.any(axis=0)])[:order]
        self.far = bool((doubtful & exists).any()) or any(points.is_short(gaps[k][:, exists[k]]) for k in range(order))
        found = Moments(
            origin + unit * shift, unit * sd, unit * mean_error + errors[0], unit * sd_error + errors[1], tail_index
        )
        up, down, variance = diverges
        return found.unsettled(doubtful[0], doubtful[-1]).diverging(up, down, variance, tail_index)

"""The Normal law of a factored least-squares problem: x = R⁻¹ (b + z) with standard Normal z, at many points."""

from __future__ import annotations

from collections.abc import Iterator
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy import sparse

from priorly.numerics.arrays import EPSILON, Booleans, Floats, Integers, Value
from priorly.numerics.elementwise import quiet
from priorly.numerics.givens import adding
from priorly.numerics.least_squares import Factored
from priorly.numerics.tape import distinct
from priorly.numerics.triangular import NARROW, inverted, solved

_AT_ONCE = 250_000
"""Loadings on the dense columns' noise, so that they stay in the processor's cache."""
_FEW_FORMS = 8
"""So many are solved for one by one, with no selected inverse."""


class Forms(NamedTuple):
    """Linear combinations of columns, as their terms in any order."""

    form: Integers
    column: Integers
    slope: Floats
    """By term and point."""

    def only(self, chosen: Booleans | Integers) -> Forms:
        return Forms(self.form[chosen], self.column[chosen], self.slope[chosen])

    def merged(self) -> Forms:
        """In order, with one term for each form and column."""
        first, place = distinct([self.form * (self.column.max(initial=0) + 1) + self.column])
        if len(first) == len(place):
            return self.only(first)
        return Forms(self.form[first], self.column[first], sums_by(place, self.slope, len(first)))


def sums_by(groups: Integers, values: Floats, size: int) -> Floats:
    """Of rows of values."""
    return np.asarray(adding(groups, size) @ values)


def together(parts: list[Forms]) -> Forms:
    return Forms(*map(np.concatenate, zip(*parts, strict=True)))


class PrecisionRoot:
    """Arrays are by column and point."""

    @quiet
    def __init__(self, factored: Factored) -> None:
        self._problem, self._slots, root = factored.problem, factored.slots, factored.root
        self._sds = [np.sqrt(level.gains.variances.at(self._slots)) for level in self._problem.levels]
        self._gains = [self._slots[level.terms.slots] for level in self._problem.levels]
        self._upper = np.ascontiguousarray(root[:-1, :-1].transpose(2, 0, 1)).transpose(1, 2, 0)
        self.log_determinant, self._band = factored.log_pivots, factored.band
        if band := self._problem.band:
            self._banded, self._border = band.columns, band.border
        self.mean = self._substituted(None, root[:-1, -1])

    def adopt(self, other: PrecisionRoot, points: Booleans) -> None:
        """Become the other at these points, as far as draws and gradients go."""
        if len(self.log_determinant) < len(points):  # It is the same at all.
            return
        for own, new in zip(self._arrays, other._arrays, strict=True):
            np.copyto(own, new, where=points)
        for at in np.flatnonzero(points):
            self._upper[:, :, at] = other._upper[:, :, at]
        if self._band and other._band:
            self._band.adopt(other._band, points)

    @property
    def _arrays(self) -> list[Floats]:
        return [*self._sds, *self._gains, self.log_determinant, self.mean]

    def _substituted(self, noise: Floats | None, dense: Floats) -> Floats:
        """Backwards from the dense columns. Without noise, the right-hand sides count."""
        problem, points = self._problem, max(dense.shape[1], self._upper.shape[2])
        x = np.empty((problem.levels[0].terms.matrix.shape[1] if problem.levels else problem.width + 1, points))
        x[problem.width :], x[problem.dense] = -(noise is None), solved(self._upper, dense[:, None])[:, 0]
        if self._band:
            known = np.einsum("jkp,kp->jp", self._band.shift, x[self._border])
            x[self._banded] = -known if noise is None else self._band.solved(noise[self._banded, None])[:, 0] - known
        for level, sds, gains in zip(problem.levels[::-1], self._sds[::-1], self._gains[::-1], strict=True):
            known = level.terms.applied(gains, x)
            x[level.columns] = -known if noise is None else sds * noise[level.columns] - known
        return x[: problem.width]

    @quiet
    def deviations(self, noise: Floats) -> Floats:
        """R⁻¹ z."""
        return self._substituted(noise, noise[self._problem.dense])

    @quiet
    def standardised(self, x: Floats) -> Floats:
        """The z of an x."""
        problem, gaps = self._problem, x - self.mean
        z, padded = np.empty(gaps.shape), np.vstack([gaps, np.zeros((1, gaps.shape[1]))])
        z[problem.dense] = np.einsum("ijp,jp->ip", self._upper, gaps[problem.dense])
        if self._band:
            known = np.einsum("jkp,kp->jp", self._band.shift, padded[self._border])
            z[self._banded] = self._band.times(gaps[self._banded] + known)
        for level, sds, gains in zip(problem.levels, self._sds, self._gains, strict=True):
            z[level.columns] = (gaps[level.columns] + level.terms.applied(gains, padded)) / sds
        return z

    @quiet
    def whitened(self, gradient: Floats) -> Floats:
        """R⁻ᵀ g, the gradient in z. The one that is given is overwritten."""
        problem = self._problem
        for level, sds, gains in zip(problem.levels, self._sds, self._gains, strict=True):
            own = gradient[level.columns]
            passed = gains * (own if level.terms.sums is None else own[level.terms.owners])
            gradient -= (level.terms.transposed @ passed)[: problem.width]
            gradient[level.columns] = sds * own
        if self._band:
            gradient[problem.dense] -= np.einsum("jkp,jp->kp", self._band.shift[:, :-1], own := gradient[self._banded])
            gradient[self._banded] = self._band.solved(own[:, None], transposed=True)[:, 0]
        gradient[problem.dense] = solved(self._upper, gradient[problem.dense, None], transposed=True)[:, 0]
        return gradient

    def _passed_on(self, forms: Forms) -> tuple[Forms, Forms, Forms]:
        """Their loadings on the levels' noise, and what they then have of the band and the dense columns, by place."""
        problem, loadings = self._problem, [forms.only(np.zeros(0, dtype=np.intp))]
        for level, sds in zip(problem.levels, self._sds, strict=True):
            place = np.full(problem.width, -1)
            place[level.columns] = np.arange(len(level.columns))
            if not (inside := place[forms.column] >= 0).any():
                continue
            own, gains = forms.only(inside).merged(), level.gains.only(level.gains.column < problem.width)
            rows = place[own.column]
            loadings.append(own._replace(slope=own.slope * sds[rows]))
            starts, ends = np.searchsorted(gains.row, rows), np.searchsorted(gains.row, rows, "right")
            term = np.repeat(np.arange(len(rows)), ends - starts)
            entry = np.arange(len(term)) + (ends - np.cumsum(ends - starts))[term]
            slopes = -own.slope[term] * gains.entries[entry].at(self._slots)
            forms = together([forms.only(~inside), Forms(own.form[term], gains.column[entry], slopes)])
        banded = loadings[0]
        if self._band:
            place = np.full(problem.width, -1)
            place[self._banded] = np.arange(len(self._banded))
            banded = forms._replace(column=place[forms.column]).only(inside := place[forms.column] >= 0).merged()
            used, form = np.unique(banded.form, return_inverse=True)
            slopes = -banded.slope[:, None] * self._band.shift[banded.column, :-1]
            points = forms.slope.shape[1]
            slopes = sums_by(form, slopes.reshape(len(form), len(problem.dense) * points), len(used))
            passed = Forms(
                np.repeat(used, len(problem.dense)), np.tile(problem.dense, len(used)), slopes.reshape(-1, points)
            )
            forms = together([forms.only(~inside), passed])
        return together(loadings), banded, forms._replace(column=np.searchsorted(problem.dense, forms.column))

    def _band_loadings(self, forms: Forms) -> Forms:
        """On the band's noise, from what they have of its columns."""
        if not (self._band and len(forms.form)):
            return forms
        (used, form), size = np.unique(forms.form, return_inverse=True), len(self._banded)
        right = np.zeros((size, len(used), forms.slope.shape[1]))
        right[forms.column, form] = forms.slope
        slopes = self._band.solved(right, transposed=True).reshape(-1, right.shape[2])
        return Forms(np.tile(used, size), np.repeat(self._banded, len(used)), slopes)

    def _band_variances(self, forms: Forms, count: int) -> Floats:
        """From a selected inverse, for many forms that each lie within the band."""
        found = np.zeros((count, forms.slope.shape[1]))
        if self._band and count > _FEW_FORMS:
            from priorly.numerics.banded import pairs_within

            last = forms.column[np.searchsorted(forms.form, forms.form, "right") - 1]
            wide = np.isin(forms.form, forms.form[last - forms.column >= self._band.upper.shape[2]])
            (form, column, slope), forms = forms.only(~wide), forms.only(wide)
            a, b = pairs_within(form)
            terms = slope[a] * slope[b] * self._band.inverse[:, column[a], column[b] - column[a]].T
            # A difference of neighbours may be smaller than the rounding of its terms.
            found += sums_by(form[a], terms * np.where(a == b, 1 + 64 * EPSILON, 2)[:, None], count)
        loadings = self._band_loadings(forms)
        return np.asarray(np.maximum(found, 0) + sums_by(loadings.form, np.square(loadings.slope), count))

    @cached_property
    def _inverse(self) -> Floats:
        return inverted(self._upper)

    def _dense_loadings(self, forms: Forms, count: int) -> Iterator[tuple[slice, slice, Floats]]:
        """For some of the forms and points at a time: by form, noise and point."""
        width, points, every = len(self._upper), forms.slope.shape[1], slice(None)
        if width <= NARROW:
            rows = sums_by(forms.form * width + forms.column, forms.slope, count * width).reshape(count, width, points)
            yield every, every, np.einsum("fjp,jkp->fkp", rows, self._inverse)
            return
        forms, shared = forms.merged(), self._upper.shape[2] == 1
        starts, size = np.searchsorted(forms.form, np.arange(count + 1)), _AT_ONCE // width + 1
        if count * width <= _AT_ONCE and not self._problem.remainder.split:
            rows = np.zeros((points, count, width))
            rows[:, forms.form, forms.column] = forms.slope.T
            yield every, every, (rows @ self._inverse.transpose(2, 0, 1)).transpose(1, 2, 0)
            return
        for at in range(points):
            matrix: Value = sparse.csr_array((forms.slope[:, at], forms.column, starts), (count, width))
            inverse = np.ascontiguousarray(self._inverse[:, :, 0 if shared else at])
            for block in (slice(start, start + size) for start in range(0, count, size)):
                yield block, slice(at, at + 1), (matrix[block] @ inverse)[:, :, None]

    def _widened(self, forms: Forms) -> Forms:
        shape = np.broadcast_shapes(forms.slope.shape, (1, self._upper.shape[2]))
        return forms._replace(slope=np.broadcast_to(forms.slope, shape))

    @quiet
    def variances(self, forms: Forms, count: int) -> Floats:
        """By form and point."""
        loadings, banded, dense = self._passed_on(self._widened(forms))
        found = sums_by(loadings.form, np.square(loadings.slope), count)
        if len(banded.form):
            found += self._band_variances(banded, count)
        for some, points, own in self._dense_loadings(dense, count):
            found[some, points] += np.einsum("fkp,fkp->fp", own, own)
        return found

    @property
    def sds(self) -> Floats:
        """Of each column."""
        every = np.arange(self._problem.width)
        return np.sqrt(self.variances(Forms(every, every, np.ones((len(every), 1))), len(every)))

    @quiet
    def loadings(self, forms: Forms, count: int) -> Forms:
        """The same forms less their means, in the columns of z."""
        loadings, banded, dense = self._passed_on(self._widened(forms))
        columns = self._problem.dense
        found = np.empty((count, len(columns), dense.slope.shape[1]))
        for some, points, own in self._dense_loadings(dense, count):
            found[some, :, points] = own
        places = np.repeat(np.arange(count), len(columns)), np.tile(columns, count)
        return together([loadings, self._band_loadings(banded), Forms(*places, found.reshape(-1, found.shape[2]))])

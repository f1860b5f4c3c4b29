"""Laws on a list of values, or on just one."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from priorly.distributions.base import Distribution, Indexed, written
from priorly.distributions.moments import weighted_moments
from priorly.distributions.quantiles import TIE
from priorly.distributions.regions import likeliest, packed, runs
from priorly.numerics.arrays import Booleans, Floats, Integers, Value
from priorly.numerics.elementwise import floats, quiet


class Finite(Indexed):
    """Values and their probabilities, along the last axis, in any order. Ties are merged and probabilities normalised.

    The law is `discrete` if every value is whole. `atoms` lists the values either way.
    """

    @quiet
    def __init__(self, values: ArrayLike, probabilities: ArrayLike) -> None:
        values, probabilities = np.broadcast_arrays(floats(values), floats(probabilities))
        batch, count = values.shape[:-1], values.shape[-1]
        values, probabilities = values.reshape(-1, count), probabilities.reshape(-1, count)
        # An impossible value, which may be NaN, is replaced by a possible one, so that it cannot widen the support.
        stand_in = np.take_along_axis(values, probabilities.argmax(axis=-1, keepdims=True), -1)
        values = np.where(probabilities > 0, values, stand_in)
        order = np.argsort(values, axis=-1)
        values = np.take_along_axis(values, order, -1)
        masses = merge_ties(values, np.take_along_axis(probabilities, order, -1))
        masses /= masses.sum(axis=-1, keepdims=True)
        # Column j holds the mass of the first j values, and of all the others.
        self._below, self._above = np.zeros((2, len(values), count + 1))
        self._below[:, 1:], self._above[:, -2::-1] = _running_sum(masses), _running_sum(masses[:, ::-1])
        self._moments_by_row = weighted_moments(values, masses)
        self._hold(values, masses, batch)

    def _hold(self, values: Floats, masses: Floats, batch: tuple[int, ...]) -> None:
        """Ascending values and their masses, by row."""
        self._values, self._masses, self._ends = values, masses, (values[:, 0], values[:, -1])
        self.discrete = all((np.isfinite(own) & (own == np.floor(own))).all() for own in (values[:, 0], values))
        self._point_at(np.arange(len(values)).reshape(batch))

    @property
    def values(self) -> Floats:
        """In ascending order."""
        return self._values[self._rows]

    @property
    def probabilities(self) -> Floats:
        """The last of several equal values has the probability of them all."""
        return self._masses[self._rows]

    def _count_up_to(self, table: Floats, x: Value) -> Integers:
        """How many entries of each ascending row are at most x."""
        x, rows = np.broadcast_arrays(x, self._rows)
        if len(table) == 1 or not table.strides[0]:
            return np.asarray(np.searchsorted(table[0], x, side="right"))
        count, width = np.zeros(x.shape, dtype=np.intp), table.shape[1]
        for bit in reversed(range(int(width).bit_length())):
            further = np.minimum(count + (1 << bit), width)
            count = np.where(table[rows, further - 1] <= x, further, count)
        return count

    # Probabilities

    @quiet
    def log_density(self, x: ArrayLike) -> Floats:
        x = floats(x)
        at = self._rows, self._count_up_to(self._values, x) - 1
        mass = np.where((self._values[at] == x) & self.discrete, self._masses[at], 0.0)
        return np.where(np.isnan(x), np.nan, np.log(mass))

    @quiet
    def log_tail(self, x: Floats, upper: bool) -> Floats:
        wanted, other = (self._above, self._below) if upper else (self._below, self._above)
        at = self._rows, self._count_up_to(self._values, x)
        return np.where(np.isnan(x), np.nan, np.where(wanted[at] < 0.5, np.log(wanted[at]), np.log1p(-other[at])))

    def atoms(self) -> tuple[Floats, Floats]:
        return self.values, self.probabilities

    def point_masses(self) -> tuple[Floats, Floats]:
        return self.atoms()

    def just_below(self, x: ArrayLike) -> Floats:
        return np.nextafter(floats(x), -np.inf)

    def _quantile(self, tail: Floats, upper: Booleans) -> Floats:
        from_below = self._count_up_to(self._below[:, 1:-1], tail * (1 - TIE))
        from_above = self._values.shape[1] - 1 - self._count_up_to(self._above[:, -2:0:-1], tail * (1 + TIE))
        return np.where(np.isnan(tail), np.nan, self._values[self._rows, np.where(upper, from_above, from_below)])

    # Summaries

    def hpd(self, level: float, interval: Floats | None = None) -> Floats:
        region = runs(likeliest(*self.flattened().atoms(), level)[0])
        return region.reshape(self.batch + region.shape[1:])

    def turning_points(self) -> Floats:
        """Each whole value is a stretch of its own."""
        if not self.discrete:
            return np.empty((*self.batch, 0))
        points = np.concatenate([self.values - 1, self.values], axis=-1)
        return packed(np.where((points >= self.lower[..., None]) & (points < self.upper[..., None]), points, np.nan))

    @property
    def tail_indices(self) -> tuple[Floats, Floats]:
        return np.full(self.batch, np.inf), np.full(self.batch, np.inf)

    # Related laws

    def _affine(self, shift: Floats, scale: Floats) -> Distribution | None:
        return Finite(shift[..., None] + scale[..., None] * self.values, self.probabilities)

    def to_scipy(self) -> Any:
        if self.batch or not self.discrete:
            return super().to_scipy()
        from scipy import stats

        possible = self.probabilities > 0
        return stats.rv_discrete(values=(self.values[possible].astype(np.int64), self.probabilities[possible]))()


def merge_ties(values: Floats, masses: Floats) -> Floats:
    """The masses of sorted rows, with that of each run of equal values moved onto its last."""
    closes = np.ones(values.shape, dtype=bool)
    closes[:, :-1] = values[:, 1:] != values[:, :-1]
    if closes.all():
        return masses
    merged = np.zeros(values.shape)
    merged[closes] = np.bincount(np.cumsum(closes) - closes.ravel(), masses.ravel())
    return merged


def merged_atoms(values: Floats, masses: Floats) -> tuple[Floats, Floats]:
    """Atoms, along the last axis, that need not hold all the mass: in order, and with ties merged."""
    total = masses.sum(axis=-1, keepdims=True)
    merged = Finite(values, np.where(total > 0, masses, 1.0))
    return merged.values, merged.probabilities * total


def _running_sum(masses: Floats) -> Floats:
    """Cumulative sums along rows, with the rounding of each addition added back (Knuth's two-sum)."""
    sums = np.cumsum(masses, axis=-1)
    added = np.diff(sums, axis=-1)
    errors = (sums[:, :-1] - (sums[:, 1:] - added)) + (masses[:, 1:] - added)
    sums[:, 1:] += np.cumsum(errors, axis=-1)
    return sums


class Point(Finite):
    """A known value. Like any `Finite` law, it is `discrete` if the value is whole, and lists its atom either way."""

    def __init__(self, value: ArrayLike) -> None:
        values = floats(value).flatten()
        self._below = np.zeros((len(values), 1)) + np.arange(2)
        self._above = 1 - self._below
        self._moments_by_row = values, np.where(np.isfinite(values), 0.0, np.abs(values))
        self._hold(values[:, None], self._below[:, 1:], np.shape(value))

    @property
    def value(self) -> Floats:
        return self.lower

    def _affine(self, shift: Floats, scale: Floats) -> Distribution | None:
        return Point(shift + scale * self.value)

    @quiet
    def power(self, k: float) -> Distribution | None:
        result = self.value**k
        return Point(result) if np.all(np.isfinite(result)) else None

    def describe(self) -> str | None:
        return None if self.batch else f"Point({written(self.value)})"

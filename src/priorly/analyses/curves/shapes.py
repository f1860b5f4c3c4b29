"""The stretch of an axis that is worth showing, and a law within it: its density's curve, and its point masses."""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np
from scipy import special

from priorly.distributions.base import Distribution
from priorly.numerics.arrays import Booleans, Floats
from priorly.numerics.elementwise import quiet
from priorly.questions.integrals.integrated import Integrated
from priorly.questions.sampled import Sampled

_FAR = 1e100
MOST_BARS = 60
NOTHING: Floats = np.empty(0)
_POINTS, _BINS = 301, 48
_SKEW, _DECADES = 30, 1e3
"""The ratio of the last decile to the median from which an axis is logarithmic, and the least that it then spans."""
_TAILS = special.ndtr(np.linspace(-4, 4, 41))


class Window(NamedTuple):
    lower: float
    upper: float
    log: bool = False
    """On a logarithmic axis a density is that of log10 x, so that areas are still probabilities."""

    def place(self, x: Floats) -> Floats:
        """Where values lie along the axis."""
        return np.log10(np.maximum(x, 1 / _FAR)) if self.log else x

    def value(self, place: Floats) -> Floats:
        return 10**place if self.log else place

    @property
    def width(self) -> float:
        return float(np.diff(self.place(np.array([self.lower, self.upper])))[0])

    def grid(self, count: int) -> Floats:
        return np.geomspace(self.lower, self.upper, count) if self.log else np.linspace(self.lower, self.upper, count)

    def holds(self, x: Floats) -> Booleans:
        return (self.lower <= x) & (x <= self.upper)

    def towards(self, lower: float, upper: float, reach: float) -> Window:
        """Widened to take in a stretch, but on each side by no more than `reach` times its width."""
        ends, wanted = self.place(np.array([self.lower, self.upper])), self.place(np.array([lower, upper]))
        outer = np.clip(ends + reach * self.width * np.array([-1, 1]), *((-100, 100) if self.log else (-_FAR, _FAR)))
        found = np.array(
            [np.fmin(ends[0], np.maximum(wanted[0], outer[0])), np.fmax(ends[1], np.minimum(wanted[1], outer[1]))]
        )
        lower, upper = self.value(found).tolist()
        return Window(lower, upper, self.log)

    def padded(self, share: float) -> Window:
        """A linear window with a margin on each side, and so never empty."""
        margin = share * self.width if self.width else abs(self.lower) / 10 or 1.0
        return Window(self.lower - margin, self.upper + margin)

    def snapped(self, law: Distribution, gap: float) -> Window:
        """Within the support of a law, and out to an end of it that is no further than `gap`."""
        lower, upper = float(np.nanmin(law.lower)), float(np.nanmax(law.upper))
        if lower == upper or self.log:
            return self
        return Window(
            lower if self.lower - lower < gap else self.lower, upper if upper - self.upper < gap else self.upper
        )


def equal_tails(level: float) -> Floats:
    """The probabilities below the lower end of an interval, the median and the upper end."""
    return np.array([(1 - level) / 2, 0.5, (1 + level) / 2])


def point_masses(law: Distribution) -> tuple[Floats, Floats]:
    """The values and probabilities of those beside a density. Among draws, they are the values that keep coming up."""
    values, masses = (np.empty(0), np.empty(0)) if law.discrete else law.atoms()
    real = masses > (0.01 if isinstance(law, Sampled) else 0)
    return values[real], masses[real]


def window_of(law: Distribution, may_be_log: bool = True) -> Window:
    """Nearly all of the mass, less the far part of a heavy tail. A law that spans many decades gets a log axis."""
    tails = [0.001, 0.02, 0.1, 0.5, 0.9, 0.98, 0.999]
    least, low, first, median, last, high, most = np.clip(law.quantile(tails), -_FAR, _FAR).tolist()
    spiked = point_masses(law)[0].size > 0
    if may_be_log and not law.discrete and not spiked and law.lower >= 0 and last >= min(_SKEW * median, _FAR):
        return Window(max(min(least, most / _DECADES), 1 / _FAR), max(most, _DECADES / _FAR), True)
    # A tail is cut at one and a half times the width of the bulk, as the whiskers of a box plot are.
    reach = 1.5 * (high - low if spiked or law.discrete else last - first) or math.inf
    lower, upper = max(least, first - reach), min(most, last + reach)
    margin = (upper - lower) / 20 or (1.0 if law.discrete else abs(median) / 10 or 1.0)
    return Window(lower - margin, upper + margin).snapped(law, 2 * margin)


class Shape(NamedTuple):
    x: Floats = NOTHING
    density: Floats = NOTHING
    """For a count with too many values for bars, its probabilities."""
    values: Floats = NOTHING
    masses: Floats = NOTHING
    binned: bool = False
    """Whether the curve is the outline of a histogram of draws."""

    @property
    def peak(self) -> float:
        """The height that an axis needs. A pole is cut off."""
        heights = self.density[np.isfinite(self.density)]
        if not heights.size:
            return 0.0 if self.x.size else float(self.masses.max(initial=0))
        inner = self.density[np.abs(self.x - (self.x[0] + self.x[-1]) / 2) < 0.48 * np.ptp(self.x)]
        at_edge = max(self.density[0], self.density[-1]) >= heights.max()
        pole = at_edge and not self.binned and heights.max() > 5 * (reach := np.nanmax(inner, initial=0)) > 0
        return float(1.5 * reach if pole else heights.max())


def whole_numbers(window: Window, most: int) -> Floats:
    """Those in the window, or as many of them as may be, evenly spaced."""
    first, last = np.ceil(window.lower), np.floor(window.upper)
    return np.unique(np.round(np.linspace(first, last, int(np.clip(last - first + 1, 1, most)))))


def has_bars(window: Window) -> bool:
    return window.width <= MOST_BARS


def bin_edges(window: Window, count: int, whole: bool) -> Floats:
    """Bins of whole numbers all hold equally many."""
    if not whole:
        return window.grid(count + 1)
    step = np.ceil(window.width / count)
    return np.asarray(np.ceil(window.lower) - 0.5 + step * np.arange(window.width // step + 2))


@quiet
def density_at(law: Distribution, x: Floats, window: Window) -> Floats:
    return np.exp(law.log_density(x) + (np.log(x * math.log(10)) if window.log else 0))


def shape_of(law: Distribution, window: Window, also: Floats = NOTHING) -> Shape:
    """The curve has points at `also`, and more where the mass is, so that it follows a narrow peak."""
    if law.discrete and has_bars(window):
        values = whole_numbers(window, MOST_BARS + 1)
        return Shape(values=values, masses=density_at(law, values, window))
    values, masses = point_masses(law)
    shown = window.holds(values)
    if masses.sum() > 1 - 1e-9:
        return Shape(values=values[shown], masses=masses[shown])
    if isinstance(law, Sampled):
        (draws, weights), edges = law.atoms(), bin_edges(window, _BINS, law.discrete)
        heights = np.histogram(draws, edges, weights=weights * ~np.isin(draws, values))[0] / np.diff(
            window.place(edges)
        )
        return Shape(np.repeat(edges, 2)[1:-1], np.repeat(heights, 2), values[shown], masses[shown], True)
    if law.discrete:
        x = np.union1d(whole_numbers(window, _POINTS), also[window.holds(also)])
    else:
        ends = np.array([end for end in (law.lower, law.upper) if window.lower < end < window.upper])
        beside = np.add.outer(ends, np.array([-1e-9, 1e-9]) * (window.upper - window.lower)).ravel()
        # A quantile of an integrated law costs as much as dozens of its densities.
        bulk = NOTHING if isinstance(law, Integrated) else law.quantile(_TAILS)
        x = np.concatenate([window.grid(_POINTS), bulk, beside, also])
        x = np.unique(x[window.holds(x)])
    return Shape(x, density_at(law, x, window), values[shown], masses[shown])

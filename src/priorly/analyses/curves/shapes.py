"""A law within a window: the curve of its density, and its point masses."""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np
from scipy import special

from priorly.analyses.curves.window import Window, point_masses
from priorly.distributions.base import Distribution
from priorly.numerics.arrays import Floats
from priorly.numerics.elementwise import quiet
from priorly.questions.integrals.integrated import Integrated
from priorly.questions.sampled import Sampled

MOST_BARS = 60
NOTHING: Floats = np.empty(0)
_POINTS, _BINS = 301, 48
_TAILS = special.ndtr(np.linspace(-4, 4, 41))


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

"""The stretch of an axis that is worth showing."""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np

from priorly.distributions.base import Distribution
from priorly.numerics.arrays import Booleans, Floats
from priorly.questions.sampled import Sampled

_FAR = 1e100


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
    if may_be_log and not law.discrete and not spiked and law.lower >= 0 and last >= min(30 * median, _FAR):
        return Window(max(min(least, most / 1e3), 1 / _FAR), max(most, 1e3 / _FAR), True)
    reach = 1.5 * (high - low if spiked or law.discrete else last - first) or math.inf
    lower, upper = max(least, first - reach), min(most, last + reach)
    margin = (upper - lower) / 20 or (1.0 if law.discrete else abs(median) / 10 or 1.0)
    return Window(lower - margin, upper + margin).snapped(law, 2 * margin)

"""Changes of variable that put a bounded, skewed or multimodal density on an even grid.

A `Transform` takes a value x to u on the whole line. Then a sinh stretches u to t, in which a step of 1 is one width of
the nearest mode and grows exponentially away from it. Where the density jumps, t lingers, so that the jump does no harm
(a periodising transformation, as in Sidi 1993).
"""

import copy
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
from scipy import special

from priorly.numerics.arrays import Floats, Integers, Value
from priorly.numerics.elementwise import quiet
from priorly.numerics.logarithms import softplus
from priorly.numerics.roots import find_root

_EVEN_WIDTHS = 5.0
"""The grid is nearly even within this many widths of a mode."""
_RAMP = 4.0
_FAR = 230.0
"""In u: the cube of e to this is still a double."""
_NEAR_AN_END = 2.0**-30
"""A gap this small, relative to the bound, still has seven digits."""


class Functions(NamedTuple):
    """Those that a transform needs, for arrays of some kind."""

    exp: Callable[[Value], Value]
    log: Callable[[Value], Value]
    logistic: Callable[[Value], Value]
    softplus: Callable[[Value], Value]
    by_sign: Callable[[Value, Value, Value], Value]
    """The second argument where the first is negative, and else the third."""


FUNCTIONS = Functions(np.exp, np.log, special.expit, softplus, lambda x, a, b: np.where(x < 0, a, b))


class Transform:
    """From u to x between bounds, by a logistic, an exponential or not at all. Bounds are all finite or all not."""

    def __init__(self, lower: Value, upper: Value) -> None:
        self.lower, self.upper = np.asarray(lower, dtype=float), np.asarray(upper, dtype=float)
        self.below, self.above = bool(np.isfinite(lower).all()), bool(np.isfinite(upper).all())
        self.logarithmic = self.below or self.above
        """Whether u is the logarithm of a distance, far out."""

    def take(self, rows: Integers) -> "Transform":
        if self.lower.size == self.upper.size == 1:
            return self
        return Transform(*(end if end.size == 1 else end[rows] for end in (self.lower, self.upper)))

    def with_ends(self, below: bool, above: bool) -> "Transform":
        """For bounds that are yet to be given."""
        ended = copy.copy(self)
        ended.below, ended.above, ended.logarithmic = below, above, below or above
        return ended

    def between(self, lower: Value, upper: Value) -> "Transform":
        """With the same kind of ends, at bounds that may be arrays of another library."""
        moved = copy.copy(self)
        moved.lower, moved.upper = lower, upper
        return moved

    @quiet
    def constrain(self, u: Floats, xp: Functions = FUNCTIONS) -> Floats:
        if self.below and self.above:
            # From the nearer bound, which keeps the digits of the gap.
            inward = xp.logistic(xp.by_sign(u, u, -u)) * (self.upper - self.lower)
            x: Floats = xp.by_sign(u, inward + self.lower, -inward + self.upper)
        else:
            x = xp.exp(u) + self.lower if self.below else -xp.exp(-u) + self.upper if self.above else u
        return x

    @quiet
    def log_slope(self, u: Floats, xp: Functions = FUNCTIONS) -> Floats:
        if self.below and self.above:
            both: Floats = -xp.softplus(u) - xp.softplus(-u) + xp.log(self.upper - self.lower)
            return both
        return u if self.below else -u if self.above else np.zeros(np.shape(u))

    @quiet
    def unconstrain(self, x: Floats) -> Floats:
        if not self.logarithmic:
            return x
        from_lower = np.log(np.maximum(x - self.lower, 0)) if self.below else 0.0
        return np.asarray(from_lower - (np.log(np.maximum(self.upper - x, 0)) if self.above else 0.0))

    @quiet
    def limits(self) -> tuple[Floats, Floats]:
        """The range of u within which doubles still tell x from its bounds, and squares of x do not overflow."""
        if not self.logarithmic:
            return np.asarray(-np.exp(_FAR)), np.asarray(np.exp(_FAR))
        unit = self.upper - self.lower if self.below and self.above else 1.0
        lower, upper = (
            np.clip(np.log(np.abs(end) * _NEAR_AN_END / unit), -_FAR, -8 if self.below and self.above else _FAR)
            if finite
            else np.asarray(-_FAR)
            for end, finite in ((self.lower, self.below), (self.upper, self.above))
        )
        return lower, -upper


class Stretch:
    """From t to u. `centres` and `widths` are by row and mode; only a single row may have several modes, or jumps."""

    def __init__(self, centres: Floats, widths: Floats, jumps: Sequence[float] = (), unit: float = 1.0) -> None:
        """Each jump, given in u, lies at a multiple of `unit` in t."""
        self.centres, self.widths = centres, widths
        self._overlap = float((widths * self._crowding(centres[0])).min()) if centres.shape[-1] > 1 else 1.0
        """Every mode would get at least this many times the nodes that it needs, since its neighbours add theirs."""
        self.knots: Floats = np.zeros(len(jumps))
        if len(jumps):
            self._jumps = np.sort(self._even(np.array(jumps, dtype=float), np.zeros(1, dtype=np.intp)))
            self.knots[1:] = np.cumsum(unit * np.maximum(np.ceil(2 * np.diff(self._jumps) / unit), 8))

    def shifted(self, offsets: Floats) -> "Stretch":
        """One row for each offset."""
        if not offsets.any():
            return self
        return Stretch(self.centres + offsets[:, None], np.broadcast_to(self.widths, (len(offsets), 1)))

    def _modes(self, rows: Integers) -> tuple[Floats, Floats]:
        return (self.centres[0], self.widths[0]) if len(self.centres) == 1 else (self.centres[rows], self.widths[rows])

    def _even(self, u: Floats, rows: Integers) -> Floats:
        centres, widths = self._modes(rows)
        each = np.arcsinh((u[..., None] - centres) / (_EVEN_WIDTHS * widths))
        return np.asarray(_EVEN_WIDTHS / self._overlap * each.sum(axis=-1))

    def _crowding(self, u: Floats) -> Floats:
        return np.asarray((1 / np.hypot(self.widths[0], (u[..., None] - self.centres[0]) / _EVEN_WIDTHS)).sum(axis=-1))

    def _linger(self, t: Floats) -> tuple[Floats, Floats]:
        """A map with slope 1 far out, whose first four derivatives vanish at each knot; and its slope."""
        piece = np.clip(np.searchsorted(self.knots, t) - 1, 0, max(len(self.knots) - 2, 0))
        beyond = t - np.clip(t, self.knots[0], self.knots[-1])
        ramp = 1 / (1 + (_RAMP / beyond) ** 4)
        value, slope = self._jumps[np.where(beyond > 0, -1, 0)] + beyond * ramp, ramp * (5 - 4 * ramp)
        if len(self.knots) > 1:
            length, rise = np.diff(self.knots)[piece], np.diff(self._jumps)[piece]
            s = np.clip((t - self.knots[piece]) / length, 0, 1)
            value = np.where(beyond == 0, self._jumps[piece] + rise * special.betainc(5, 5, s), value)
            slope = np.where(beyond == 0, rise / length * 630 * (s * (1 - s)) ** 4, slope)
        return value, slope

    @quiet
    def forward(self, t: Floats, rows: Integers) -> tuple[Floats, Floats, Floats]:
        """u, the log of du/dt, and the part of that log which comes from lingering."""
        even, slope = self._linger(t) if len(self.knots) else (t, np.ones(()))
        centres, widths = self._modes(rows)
        if centres.shape[-1] == 1:
            u = centres[..., 0] + _EVEN_WIDTHS * widths[..., 0] * np.sinh(even / _EVEN_WIDTHS)
            return u, np.log(widths[..., 0]) + np.log(np.cosh(even / _EVEN_WIDTHS) * slope), np.log(slope)
        goal = even.ravel()
        each = centres + _EVEN_WIDTHS * widths * np.sinh(goal[:, None] * self._overlap / _EVEN_WIDTHS / len(centres))
        u = find_root(lambda u, which: self._even(u, rows) - goal[which], each.min(axis=1), each.max(axis=1)).reshape(
            even.shape
        )
        return u, np.log(slope * self._overlap / self._crowding(u)), np.log(slope)

    @quiet
    def inverse(self, u: Floats, rows: Integers) -> Floats:
        even = self._even(u, rows)
        if not len(self.knots):
            return even
        goal = np.clip(even.ravel(), -1e6, 1e6)
        reach = np.abs(goal - self._jumps[0]) + self.knots[-1] + 2 * _RAMP
        return find_root(lambda t, which: self._linger(t)[0] - goal[which], -reach, reach).reshape(even.shape)

"""Many one-dimensional searches at once, each within its own bracket."""

import sys
from collections.abc import Callable

import numpy as np
from numpy.typing import ArrayLike

from priorly.numerics.arrays import EPSILON, Booleans, Floats, Integers
from priorly.numerics.elementwise import SMALLEST, floats, quiet

_PATIENCE = 16
"""After this many steps every other one halves the count of doubles in the bracket, so 128 more must end the search."""


@quiet
def find_root(
    function: Callable[[Floats, Integers], Floats], lower: ArrayLike, upper: ArrayLike, *, tolerance: ArrayLike = 0.0
) -> Floats:
    """Where each of many functions changes sign, to the last digits or to an absolute `tolerance`.

    `function(x, which)` gets the unfinished entries and their positions. It is called at both ends, and then only
    inside the current bracket. Ends and values may be infinite. Without a change of sign the answer is the end with
    the smaller absolute value; a NaN value gives NaN.

    The method is Chandrupatla's (1997) choice between inverse quadratic interpolation and bisection, except that a
    bracket spanning many magnitudes is bisected in the ordering of doubles.
    """
    new, far, slack = np.broadcast_arrays(np.atleast_1d(floats(lower)), floats(upper), floats(tolerance))
    roots = np.empty(new.shape)
    which = np.arange(new.size)
    if not which.size:
        return roots
    f_new, f_far = floats(function(new, which)), floats(function(far, which))
    old, f_old = new, f_new
    step = 0
    while True:
        # The root lies between `new` and `far`; `old` is the point that `new` displaced.
        best = np.where(np.abs(f_new) <= np.abs(f_far), new, far)
        margin = EPSILON * np.minimum(np.minimum(np.abs(new), np.abs(far)), 1e308) + (SMALLEST + 0.5 * slack)
        low, high = np.minimum(new, far), np.maximum(new, far)
        signs = np.sign(f_new) * np.sign(f_far)
        active = (signs < 0) & (high - low > 2 * margin) & (np.nextafter(low, high) < high)
        if not active.all():
            roots[which] = np.where(np.isnan(signs), np.nan, best)
            if not active.any():
                return roots
            which = which[active]
            new, far, old, f_new, f_far, f_old, slack, margin, low, high = (
                array[active] for array in (new, far, old, f_new, f_far, f_old, slack, margin, low, high)
            )
        x = _interpolate(new, far, old, f_new, f_far, f_old)
        usable = np.isfinite(x) & (step < _PATIENCE or step % 2 == 0)
        if not usable.all():
            x = np.where(usable, x, _bisect(low, high, slack, hopeful=step < _PATIENCE // 2))
        x = np.minimum(np.maximum(x, low + margin), high - margin)
        x = np.where(np.isfinite(x), x, middle_double(low, high))
        f_x = floats(function(x, which))
        same_side = (f_x < 0) == (f_new < 0)
        old, f_old = np.where(same_side, new, far), np.where(same_side, f_new, f_far)
        far, f_far = np.where(same_side, far, new), np.where(same_side, f_far, f_new)
        new, f_new = x, f_x
        step += 1


def _interpolate(new: Floats, far: Floats, old: Floats, f_new: Floats, f_far: Floats, f_old: Floats) -> Floats:
    """The root of the inverse parabola through three points, or NaN where that parabola is not monotone."""
    across, behind, beyond = f_far - f_new, f_old - f_new, f_old - f_far
    position, height = (new - far) / (old - far), -across / beyond
    monotone = (height * height < position) & ((1 - height) ** 2 < 1 - position)
    towards_old = f_new / behind * f_far / beyond
    # Measuring from the end with the smaller value keeps the digits of a root that is tiny beside the other end.
    from_new = new - (far - new) * (f_new / across * f_old / beyond) + (old - new) * towards_old
    from_far = far + (new - far) * (f_far / across * f_old / behind) + (old - far) * towards_old
    return np.where(monotone, np.where(np.abs(f_new) < np.abs(f_far), from_new, from_far), np.nan)


def _bisect(low: Floats, high: Floats, slack: Floats, hopeful: bool) -> Floats:
    """A bracket that touches 0 holds mostly tiny doubles, so at first it is halved by length, not by count."""
    width = high - low
    by_length = (width < 1e6 * slack) | (hopeful & (low <= 0) & (high >= 0) & (width < 1e30))
    return np.where(by_length, low + 0.5 * width, middle_double(low, high))


def middle_double(low: Floats, high: Floats) -> Floats:
    """The double that has as many doubles between it and `low` as between it and `high`."""
    first, last = (np.abs(end).view(np.int64) * np.where(end < 0, -1, 1) for end in (low, high))
    middle = (first >> 1) + (last >> 1) + (first & last & 1)
    return floats(np.copysign(np.abs(middle).view(np.float64), middle))


@quiet
def first_integer(holds: Callable[[Floats, Integers], Booleans], below: Floats, above: Floats) -> Floats:
    """The least integer in (below, above] at which a condition holds that, once true, stays true.

    The ends are 1-D, whole or infinite, and never tested: the condition is taken to fail at one and hold at the other.
    """
    below, above = np.array(below, dtype=np.float64), np.array(above, dtype=np.float64)
    which = np.arange(below.size)
    stride = 1.0
    while True:
        low, high = below[which], above[which]
        outwards = np.where(np.isfinite(low), low + stride, np.where(np.isfinite(high), high - stride, 0.0))
        k = np.where(np.isfinite(high - low), np.floor(0.5 * low + 0.5 * high), outwards)
        unusable = ~((low < k) & (k < high)) | (np.isfinite(high - low) & (high - low > 2.0**60))
        k = np.where(unusable, np.floor(middle_double(low, high)), k)
        k = np.where(k == low, low + 1, k)
        active = (low < k) & (k < high)
        if not active.any():
            return np.where(np.isnan(below), np.nan, above)
        which, k = which[active], k[active]
        reached = holds(k, which)
        above[which[reached]], below[which[~reached]] = k[reached], k[~reached]
        stride = min(stride * max(4.0, stride**0.5 // 1), sys.float_info.max)

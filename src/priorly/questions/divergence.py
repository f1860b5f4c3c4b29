"""What lies beyond the points of a mixture: whether its moments are infinite, or made where no point reaches."""

from collections.abc import Callable

import numpy as np

from priorly.distributions.base import Distribution
from priorly.inference.points import RUNG, Points, Ray
from priorly.numerics.arrays import Floats

_FAR_BEYOND = 30
"""Times its size in the bulk: a function that stays below this is not growing."""
_BORDERLINE, _UNSETTLED = 1e-3, 0.07
"""A tail index this close to a function's growth makes its expectation infinite, and impossible to compute."""

LawAt = Callable[[Points, slice], Distribution]
"""The laws, by point and group, at a block of some points."""


def beyond(law_at: LawAt, points: Points, origin: Floats, unit: Floats, bulk: Floats) -> Floats:
    """By group, roughly what the points miss below the origin, above it and, for two moments, of its square.

    All are in the `unit`, as is `bulk`, the moments' sizes near the mode. A part is infinite if that is shown, and NaN
    if it is unsettled.
    """
    order, missed = len(bulk), np.zeros((len(bulk) + 1, bulk.shape[1]))
    sizes, scales = (
        _reaches(law_at(points.far, slice(0, len(points.far))), origin, unit, order),
        bulk[[0, 0, 1][: order + 1]],
    )
    for k, ray in enumerate(points.rays):
        own = sizes[:, 3 * k : 3 * k + 3]
        if (own[:, -1] <= _FAR_BEYOND * scales).all():
            continue
        found = _by_index(ray, own, scales)
        if ray.ladder and not np.isfinite(own).all() and np.isinf(ray.tail_index()):
            values, log_masses, unreached = ray.ladder()
            rungs = Points({**points.heaviest, **values}, np.exp(log_masses))
            found = _by_ladder(
                _reaches(law_at(rungs, slice(0, len(rungs))), origin, unit, order), log_masses, unreached
            )
        missed += found
    return missed


def _reaches(law: Distribution, origin: Floats, unit: Floats, order: int) -> Floats:
    """How far the laws reach below and above the origin and, for the second order, their mean square about it.

    A mean can stay put while both tails run off, so a law with no bounds reaches at least as far as it is wide.
    """
    sd = law.sd if order == 2 or np.isinf(law.lower).any() else np.zeros(law.batch)
    shift, width = law.mean - origin, np.where(np.isinf(law.lower) & np.isinf(law.upper), sd, 0.0)
    if (wanting := ~np.isfinite(width) & np.isfinite(shift)).any():
        width[wanting] = law[wanting].quantile(0.84) - law[wanting].median
    shift, sd, width = shift / unit, sd / unit, np.where(width > np.abs(shift) / _FAR_BEYOND, width / unit, 0.0)
    return np.array([np.maximum(-shift, 0) + width, np.maximum(shift, 0) + width, shift**2 + sd**2][: order + 1])


def _by_index(ray: Ray, sizes: Floats, bulk: Floats) -> Floats:
    """For sizes that grow like a power, by size and group."""
    growth, far = ray.growth(sizes.swapaxes(0, 1)), sizes[:, -1]
    grows = (growth > 0.05) & (far > _FAR_BEYOND * bulk)
    if not grows.any() or np.isinf(index := ray.tail_index()):
        return np.zeros(far.shape)
    margin = np.where(grows, index - growth, np.inf)
    return np.where(margin < _BORDERLINE, np.inf, np.where(margin < _UNSETTLED, np.nan, 0.0))


def _by_ladder(sizes: Floats, log_masses: Floats, unreached: int) -> Floats:
    """For sizes that outgrow every power in a tail that falls as fast: their product is followed until they overflow.

    If it is then rising at least exponentially, it is taken never to fall again.
    """
    counted = np.logical_and.accumulate(np.isfinite(sizes), axis=1)
    logs, last = np.log(sizes) + log_masses[:, None], counted.sum(axis=1, keepdims=True) - 1
    early, late = np.moveaxis(np.diff(np.take_along_axis(logs, np.maximum(last + np.c_[-2:1], 0), 1), axis=1), 1, 0)
    rising = (late > 0) & (early > -np.inf) & (last[:, 0] > 1) & (last[:, 0] < len(log_masses) - 1)
    tail = np.where(counted, np.exp(logs), 0.0)[:, unreached:].sum(axis=1)
    return np.where(rising, np.where(late > 0.999 * np.exp(RUNG) * early, np.inf, np.nan), tail)

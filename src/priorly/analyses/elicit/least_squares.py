"""Least squares from many starts at once, by Levenberg and Marquardt's method.

All starts and dampings go through a family's special functions as one array. `scipy.optimize.least_squares`, which
takes them one by one, needs 6 to 30 times as many calls even if it is given each Jacobian in one.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from priorly.numerics.arrays import Floats
from priorly.numerics.elementwise import quiet

Residuals = Callable[[Floats], Floats]
"""From points (..., k) to residuals (..., m), which are not finite where a point is not allowed."""

PROBE = 1e-5
"""The change in the residuals that a finite difference aims at."""
_MOST_STEPS = 120
_TRIAL_STEPS, _FINALISTS = 10, 8
"""With more residuals than coordinates, one minimum is sought and not every root, so only the best starts go on."""
_DAMPINGS = np.array([1e-30, 1e-30, 1e-30, 1e-12, 1e-8, 1e-5, 1e-3, 1e-1, 1e1])
_LENGTHS = np.array([1.0, 0.3, 0.05, 1.0, 1.0, 1.0, 1.0, 1.0, 1.0])
"""The moves that each step tries: three lengths of Gauss and Newton's, and six that are ever more damped."""


class Minima(NamedTuple):
    """By start."""

    points: Floats
    costs: Floats
    changes: Floats
    """(starts, m, k): of the residuals over `steps`, which is the Jacobian with its columns scaled."""
    steps: Floats


def cost(residuals: Floats) -> Floats:
    return np.asarray(np.nan_to_num(np.square(residuals).sum(axis=-1), nan=np.inf, posinf=np.inf))


@quiet
def levenberg_marquardt(residuals: Residuals, starts: Floats, units: Floats, limits: Floats) -> Minima:
    """By coordinate, `units` is a large change, which may be far too large, and `limits` the longest move."""
    points, errors = starts.copy(), residuals(starts)
    steps = np.broadcast_to(PROBE * units, starts.shape).copy()
    changes = np.zeros((*errors.shape, len(units)))
    live = np.arange(len(starts))
    for taken in range(_MOST_STEPS):
        if taken == _TRIAL_STEPS and errors.shape[1] > len(units):
            live = live[np.argsort(cost(errors[live]))[:_FINALISTS]]
        here, error = points[live], errors[live]
        sizes = np.linalg.norm(changes[live], axis=1)
        wanted = np.where(sizes > 0, steps[live] * PROBE / sizes, steps[live])
        steps[live] = step = np.maximum(np.minimum(wanted, 100 * PROBE * units), 16 * np.spacing(np.abs(here)))
        changes[live] = change = _differences(residuals, here, error, step)
        sizes = np.maximum(np.linalg.norm(change, axis=1), 1e-7 * PROBE)
        left, values, right = np.linalg.svd(change / sizes[:, None], full_matrices=False)
        gains = _LENGTHS[:, None, None] * values / (values**2 + _DAMPINGS[:, None, None])
        trials = here - np.einsum("dsj,smj,sm,sjk->dsk", gains, left, error, right) * step / sizes
        strides = (np.abs(trials - here) / limits).max(axis=-1, keepdims=True)
        trials = np.where(strides > 1, here + (trials - here) * np.sqrt(_LENGTHS)[:, None, None] / strides, trials)
        tried = residuals(trials)
        best = cost(tried).argmin(axis=0), np.arange(len(live))
        gain = 1 - cost(tried[best]) / cost(error)
        better = gain > 0
        points[live[better]], errors[live[better]] = trials[best][better], tried[best][better]
        # A start that is far behind the best must gain fast. One whose differences were too wide gets another step.
        behind = cost(errors[live]) > 2 * cost(errors).min()
        too_coarse = (sizes.max(axis=1) > 100 * PROBE) & (step < 2 * wanted).all(axis=1)
        live = live[(gain > np.where(behind, 1e-4, 1e-13)) | too_coarse]
        if not live.size:
            break
    return Minima(points, cost(errors), changes, steps)


def _differences(residuals: Residuals, points: Floats, errors: Floats, steps: Floats) -> Floats:
    """Central ones, or one-sided beside a point that is not allowed."""
    shifts = np.eye(points.shape[1])[:, None] * steps
    after, before = residuals(points + np.array([shifts, -shifts]))
    change = (after - before) / 2
    for fallback in (after - errors, errors - before, 0.0):
        change = np.where(np.isfinite(change), change, fallback)
    return np.asarray(np.moveaxis(change, 0, -1))

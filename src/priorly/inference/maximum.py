"""The maximum of a function of some unknowns, to many digits, with its curvature."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from priorly.elimination.collapse import Collapsed
from priorly.elimination.step import Declined
from priorly.inference.modes import find_peaks
from priorly.inference.target import Target
from priorly.model.cells import Values
from priorly.numerics.arrays import Floats
from priorly.numerics.newton import differences, newton

_NO_WORSE = 1e-4


class Maximum(NamedTuple):
    values: dict[str, Floats]
    standard_errors: Floats
    runaway: tuple[str, int] | None
    """An unknown, and the end (0 or 1) towards which the function does not fall, if there is one."""


def maximise(collapsed: Collapsed, names: Sequence[str], function: Callable[[Values], Floats]) -> Maximum:
    target = Target(collapsed, names, {}, function)
    modes = find_peaks(target)
    best = int(np.argmax(modes.height))
    u, basis = modes.u[best : best + 1], modes.basis[best : best + 1]
    runaway = _runaway(target, u, basis)
    covariance = basis[0] @ basis[0].T
    for probe in (1e-2, 1e-3, 1e-3, 1e-3) if runaway is None else ():
        # Wide differences keep the curvature clear of rounding, and narrow ones the gradient clear of skewness.
        height = target(u)
        with np.errstate(invalid="ignore"):
            gradient = differences(target, u, height, probe * basis)[0][0] / probe
            hessian = differences(target, u, height, 0.01 * basis)[1][0] / 0.01**2
        if not np.isfinite([gradient, *hessian]).all():
            raise Declined(f"the likelihood of {names[0]} drops to zero beside its maximum; give it a prior")
        covariance = basis[0] @ np.linalg.pinv(-hessian) @ basis[0].T
        u = u + basis[0] @ np.linalg.pinv(-hessian) @ gradient
    nudges = np.diag(1e-4 * np.sqrt(np.abs(np.diag(covariance))))
    ahead, behind = (np.hstack([target.values(u + sign * nudges)[name] for name in names]) for sign in (1, -1))
    with np.errstate(all="ignore"):
        slopes = (ahead - behind).T / (2 * np.diag(nudges))
        return Maximum(target.values(u), np.sqrt(np.diag(slopes @ covariance @ slopes.T)), runaway)


def _runaway(target: Target, u: Floats, basis: Floats) -> tuple[str, int] | None:
    """Walk each coordinate outwards, with the others at their best, and see whether the function falls."""
    size, height = len(target.names), float(target(u)[0])
    covariance = basis[0] @ basis[0].T
    ends = [(axis, side) for axis in range(size) for side in (0, 1)]
    axes, signs = np.array([axis for axis, _ in ends]), np.array([2 * side - 1 for _, side in ends])
    strides = np.where(target.logarithmic, 3.0, 10 * np.sqrt(np.diag(covariance)) + np.abs(u[0]))[axes] * signs
    along, straight = (covariance / np.diag(covariance)[:, None])[axes], np.eye(size)[axes]
    guesses = u + np.stack([along, straight]) * strides[:, None]
    heights = target(guesses.reshape(-1, size)).reshape(2, -1)
    if size > 1:
        bases = np.array([np.delete(np.diag(np.sqrt(np.diag(covariance))), axis, axis=1) for axis in axes])
        starts = guesses[np.argmax(heights, axis=0), np.arange(len(ends))]
        heights = newton(target, starts, bases, target.logarithmic, 30).height[None]
    level = [end for end, reached in zip(ends, heights.max(axis=0), strict=True) if reached > height - _NO_WORSE]
    # On a plateau both ways are level, and the search has come from the middle.
    level.sort(key=lambda end: -(2 * end[1] - 1) * u[0, end[0]] if target.logarithmic[end[0]] else 0.0)
    return (target.names[level[0][0]], level[0][1]) if level else None

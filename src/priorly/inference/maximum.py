"""The maximum of a function of some unknowns, to many digits, with its curvature."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from priorly.elimination.collapse import Collapsed
from priorly.elimination.step import Declined
from priorly.inference.derivatives import differences
from priorly.inference.log_density import LogDensity
from priorly.inference.modes import search
from priorly.inference.newton import Modes
from priorly.inference.tails import profile
from priorly.model.cells import Values
from priorly.numerics.arrays import Floats
from priorly.numerics.elementwise import quiet

_NO_WORSE = 1e-4
_SLOPE_STEPS, _CURVATURE_STEP = (1e-2, 1e-3, 1e-3, 1e-3), 1e-2
"""In widths. Wide differences keep the curvature clear of rounding, and narrow ones the gradient clear of skewness."""
_LOG_STRIDE, _STRIDE = 3.0, 10.0
"""How far out the function must have fallen: in a logarithmic coordinate, and in widths of a plain one."""


class Maximum(NamedTuple):
    values: dict[str, Floats]
    standard_errors: Floats
    runaway: tuple[str, int] | None
    """An unknown, and the end (0 or 1) towards which the function does not fall, if there is one."""


@quiet
def maximise(collapsed: Collapsed, names: Sequence[str], function: Callable[[Values], Floats]) -> Maximum:
    density = LogDensity(collapsed, order=names, others={}, objective=function)
    modes = search(density)
    u, _, basis, _ = best = modes.take(np.argmax(modes.log_density, keepdims=True))
    runaway, covariance = _runaway(density, best), basis[0] @ basis[0].T
    for step in _SLOPE_STEPS if runaway is None else ():
        gradient = differences(density, u, at_u := density(u), basis, step)[0][0]
        hessian = differences(density, u, at_u, basis, _CURVATURE_STEP)[1][0]
        if not np.isfinite([gradient, *hessian]).all():
            raise Declined(f"the likelihood of {names[0]} drops to zero beside its maximum; give it a prior")
        covariance = basis[0] @ np.linalg.pinv(-hessian) @ basis[0].T
        u = u + basis[0] @ np.linalg.pinv(-hessian) @ gradient
    nudges = np.diag(1e-4 * np.sqrt(np.abs(np.diag(covariance))))
    ahead, behind = (np.hstack([density.values(u + sign * nudges)[name] for name in names]) for sign in (1, -1))
    slopes = (ahead - behind).T / (2 * np.diag(nudges))
    return Maximum(density.values(u), np.sqrt(np.diag(slopes @ covariance @ slopes.T)), runaway)


def _runaway(density: LogDensity, best: Modes) -> tuple[str, int] | None:
    """An end at which the profile has not fallen."""
    (u,), (top,), (basis,), _ = best
    axes, sides = np.divmod(np.arange(2 * len(u)), 2)
    strides = np.where(density.logarithmic, _LOG_STRIDE, _STRIDE * np.linalg.norm(basis, axis=1) + np.abs(u))
    stops = u[axes] + (2 * sides - 1) * strides[axes]
    for going, found in profile(density, np.tile(u, (len(axes), 1)), basis, axes, stops[None], 30, -np.inf):
        level = going[found.log_density > top - _NO_WORSE]
        # On a plateau both ways are level, and the search has come from the middle.
        outward = ((2 * sides - 1) * (u * density.logarithmic)[axes])[level]
        for at in level[np.argsort(-outward, kind="stable")]:
            return density.names[axes[at]], int(sides[at])
    return None

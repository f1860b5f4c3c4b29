"""A marginal likelihood that is costly, as that of large crossed groups is, replaced by a polynomial in the scales.

It is analytic in log(1 + s / mode) for each scale s, down to s = 0, so a few hundred values on a sparse grid give it
over all the posterior's mass. The methods then run on the polynomial. Its error is measured afterwards, at draws of the
posterior, and counts in theirs.
"""

from __future__ import annotations

from collections.abc import Callable

import numpy as np
from scipy import special

from priorly.elimination.collapse import Collapsed
from priorly.elimination.step import Declined
from priorly.inference.log_density import LogDensity
from priorly.inference.newton import Modes, newton
from priorly.inference.points import Part
from priorly.inference.tails import lines
from priorly.inference.work import SECOND, work_per_point
from priorly.model.cells import Values
from priorly.numerics.arrays import Floats
from priorly.numerics.elementwise import clip, quiet
from priorly.numerics.sparse_grid import SparseGrid
from priorly.numerics.threads import sharing_the_cores
from priorly.progress import stage

_MOST_TERMS = 2_500
_DEPTH = 16.0
"""The box ends where the log density has fallen by this. Beyond, it goes on in a straight line."""
_FIRST_PROBE, _FARTHEST = 6.0, 24.0
"""In sds, and in the logarithm of a scale."""
_LEVELLED, _LEVEL = 4.0, 0.05
"""So far out, a likelihood with less slope is all but at its limit, and the polynomial serves for the rest."""
_ROUNDS, _RESTARTS = 40, 4
_FIRST_TOLERANCE, _LAST_TOLERANCE, _TIGHTENING = 0.03, 1e-8, 5
"""For terms over the whole box. It is tightened until the error is tolerable, and further while that is quick."""
_CHECKS, _TOLERABLE = 16, 5e-3


@sharing_the_cores()
@quiet
def solve(collapsed: Collapsed, method: Callable[[Collapsed], Part], rng: np.random.Generator) -> Part:
    with stage("interpolating the likelihood"):
        likelihood, tolerance = _Likelihood(collapsed), _FIRST_TOLERANCE
        quick = int(min(SECOND / work_per_point(collapsed), _MOST_TERMS / 3))
        is_usable = likelihood.grid.refine(tolerance, _MOST_TERMS)
        while is_usable and tolerance > _LAST_TOLERANCE and likelihood.grid.refine(tolerance / _TIGHTENING, quick):
            tolerance /= _TIGHTENING
    while is_usable:
        part = method(collapsed.given_likelihood(likelihood, 50 + len(likelihood.grid)))
        values = part.points.draw(_CHECKS, rng)
        gaps = collapsed.log_density(values) - part.collapsed.log_density(values)
        # Their root mean square bounds the error of the log evidence and, by Cauchy and Schwarz, of a mean in sds.
        if (error := 2 * float(np.sqrt(np.mean(np.square(gaps))))) < _TOLERABLE:
            part.points.error += error
            note = f"The likelihood of the scales is costly, and was interpolated to {error:.0e} in its logarithm."
            return part._replace(error=part.error + error, notes=[*part.notes, note])
        tolerance /= _TIGHTENING
        is_usable = tolerance > _LAST_TOLERANCE and likelihood.grid.refine(tolerance, _MOST_TERMS)
    raise Declined("its likelihood is not smooth enough to interpolate")


class _Likelihood:
    """The log density without the priors of the unknowns that stay."""

    def __init__(self, collapsed: Collapsed) -> None:
        self._density = density = LogDensity(collapsed, order=collapsed.free)
        self._exact = collapsed.keeping(lambda piece: set(collapsed.free).isdisjoint(piece.factor.defines))
        self._bounded = np.array([own.below and own.above for own in density.transforms])
        start, basis = density.guesses, np.eye(density.space.size)[None] / 10
        for _ in range(_RESTARTS):
            modes = newton(density, start, basis, _ROUNDS)
            if not modes.settled[0]:
                break
            if (higher := self._probe(modes)) is None:
                self._mode = modes.u[0]
                self._ends = self._analytic(self._edges)
                self.grid = SparseGrid(self._at_nodes, self._in_box(modes.u)[0])
                return
            start = higher
        raise Declined("its likelihood has no single mode to interpolate about")

    def _probe(self, modes: Modes) -> Floats | None:
        """Find the edges of the box, and the slopes beyond them; or else a point that is above the mode."""
        density, (mode,), (root,) = self._density, modes.u, modes.basis
        sds, size = np.linalg.norm(root, axis=1), len(mode)
        self._edges, self._reach, self._slopes = np.zeros((3, 2, size))
        for side, axis in np.ndindex(2, size):
            sign, distance = 2 * side - 1, min(_FIRST_PROBE * sds[axis], _LEVELLED)
            room = min(sign * ((density.highest if side else density.lowest)[axis] - mode[axis]), _FARTHEST)
            directions = sign * np.array([np.eye(size)[axis], lines(root)[axis] / sds[axis]])
            while True:
                distance = min(distance, room)
                points = mode + distance * directions
                falls = modes.log_density[0] - density(points)
                if falls.min() < 0:
                    return np.asarray(points[[np.argmin(falls)]])
                if (ends := falls.min() > _DEPTH or distance == room) or distance > _LEVELLED:
                    two = mode + np.outer([0.9, 1], distance * directions[0])
                    self._slopes[side, axis] = np.diff(self._exact.log_density(density.values(two)))[0] * 10 / distance
                    if ends or abs(self._slopes[side, axis]) < _LEVEL:
                        break
                distance = min(distance * clip(1.05 * _DEPTH / falls.min(), 1.2, 2.5), distance + _LEVELLED)
            self._edges[side, axis], self._reach[side, axis] = (
                points[0, axis],
                points[0, axis] if ends else sign * np.inf,
            )
        # The likelihood levels off on the side where a scale is 0, or a precision infinite.
        self._flat_side = np.where(np.abs(self._slopes[0]) <= np.abs(self._slopes[1]), 1.0, -1.0)
        self._reach = np.where(self._bounded | (self._flat_side == [[1], [-1]]), self._reach, self._edges)
        return None

    def _analytic(self, u: Floats) -> Floats:
        return np.where(self._bounded, special.expit(u), np.logaddexp(0, self._flat_side * (u - self._mode)))

    def _in_box(self, u: Floats) -> Floats:
        return np.asarray(2 * (self._analytic(u) - self._ends[0]) / (self._ends[1] - self._ends[0]) - 1)

    def _at_nodes(self, x: Floats) -> Floats:
        t = self._ends[0] * (1 - x) / 2 + self._ends[1] * (1 + x) / 2
        u = np.where(self._bounded, special.logit(t), self._mode + self._flat_side * np.log(np.expm1(t)))
        return self._exact.log_density(self._density.values(u))

    def __call__(self, values: Values) -> Floats:
        columns = (
            own.unconstrain(values[n]) for n, own in zip(self._density.names, self._density.transforms, strict=True)
        )
        u = np.hstack(np.broadcast_arrays(*columns))
        inside = clip(u, *self._reach)
        beyond = np.where(u < inside, self._slopes[0], self._slopes[1]) * np.abs(u - inside)
        return np.asarray(self.grid(self._in_box(inside)) + beyond.sum(axis=1))

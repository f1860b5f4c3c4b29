"""Whether a posterior in many coordinates is proper, and which of its moments exist.

Each unknown is followed far past its mass while the others stay put, both as they are and in non-centred coordinates.
A tail that runs askew to the axes shows in the draws or in their `outskirts`, and leaves a moment unsettled.
"""

from __future__ import annotations

import numpy as np

from priorly.elimination.collapse import Collapsed
from priorly.inference.coordinates import Centring, Coordinates
from priorly.inference.log_density import LogDensity
from priorly.inference.points import Ray
from priorly.inference.tails import along_a_level_ridge, improper_refusal
from priorly.model.cells import Values
from priorly.model.graph import names_in
from priorly.numerics.arrays import Floats, Integers
from priorly.numerics.elementwise import quiet

_STOPS = np.array([4.0, 10, 16])
"""Logarithms of distances. Further out, differences of log-gammas would be noise."""
_LEVEL = 0.03
_MOST_FOLLOWED = 5_000
"""Groups of one unknown."""


class FarTails:
    """The mass beyond a distance d falls like d^-index; towards a finite end, d is one over the gap."""

    def __init__(self, collapsed: Collapsed, centre: Values) -> None:
        self._collapsed, self._centre = collapsed, centre
        self._space = Coordinates(
            collapsed, [name for name in collapsed.free if not collapsed.parameters[name].discrete]
        )
        self.blocks = {block.name: block for block in self._space.blocks}
        self._centred = Centring(np.zeros(self._space.size), np.zeros(self._space.size))

    def _path(self, name: str, groups: Integers, side: int, centring: Centring) -> tuple[Values, Floats]:
        """The values and the log Jacobian at each stop for each group."""
        start, axes = self._space.coordinates(self._centre, centring), self.blocks[name].columns.start + groups
        z, sign = np.repeat(start, len(groups) * len(_STOPS), axis=0), 2 * side - 1
        moves = _STOPS if self._space.logarithmic[axes[0]] else np.exp(_STOPS) * (1 + np.abs(start[0, axes, None]))
        z[np.arange(len(z)), np.repeat(axes, len(_STOPS))] += sign * np.broadcast_to(moves, (len(axes), 3)).ravel()
        values, log_jacobian = self._space.values(z, centring)
        return {**self._centre, **values}, log_jacobian

    @quiet
    def indices(self, name: str, groups: Integers) -> Floats:
        """By group and side."""
        found = np.full((len(groups), 2), np.inf)
        spreads = [b for b in self._space.blocks if name in names_in([b.scale])]
        # As a scale grows, the location that it surrounds is free to roam as far, if its prior is flat.
        roaming = {n for b in spreads for n in names_in([b.location]) if not self._collapsed.prior(n).law.proper}
        for side in (0, 1):
            for centring in (self._centred, self._space.non_centred)[: 1 + bool(spreads)]:
                values, log_jacobian = self._path(name, groups, side, centring)
                heights = (self._collapsed.log_density(values) + log_jacobian).reshape(len(groups), -1)
                slopes = (heights[:, 1] - heights[:, 2]) / (_STOPS[2] - _STOPS[1])
                slopes -= (not self._space.logarithmic[self.blocks[name].columns.start]) + side * len(roaming)
                found[:, side] = np.fmin(found[:, side], np.where(slopes < 1e3, slopes, np.inf))
        return found

    def ray(self, name: str, group: int, side: int, index: float) -> Ray:
        return Ray(self._path(name, np.array([group]), side, self._centred)[0], np.diff(_STOPS), lambda: index)


def refuse_improper(density: LogDensity, z: Floats, basis: Floats | None = None) -> None:
    """`z` is one point with mass. If it is a peak, `basis` has its widths."""
    collapsed = density.whole
    improper = [factor for factor in collapsed.factors if not factor.law.proper]
    if not improper:
        return
    heights, centre = density.evaluate(z, density.space.non_centred)
    tails = FarTails(collapsed, centre)
    for factor in improper:
        for name in (name for name in factor.defines if name in collapsed.free):
            groups = np.arange(min(collapsed.parameters[name].size, _MOST_FOLLOWED))
            for side in np.flatnonzero((tails.indices(name, groups) < _LEVEL).any(axis=0)):
                raise improper_refusal(name, collapsed.parameters[name].range[side], [factor])
    if basis is not None:
        flat = np.array([not collapsed.prior(name).law.proper for name in density.names])
        for axis in np.flatnonzero(along_a_level_ridge(basis) & flat).tolist():
            raise improper_refusal(density.names[axis], np.inf, improper)
        # Another ridge askew to the axes lies along the peak's own directions or, where data separate, away from zero.
        moves = np.vstack([30 * basis.T, -30 * basis.T, 30 * z]) * (flat & ~density.logarithmic)
        widths = np.abs(moves) / np.linalg.norm(basis, axis=1)
        for at in np.flatnonzero((density(z + moves) > heights[0] - 1) & (widths.max(axis=1) > 10)):
            axis = int(np.argmax(widths[at]))
            raise improper_refusal(density.names[axis], np.inf * moves[at, axis], improper)

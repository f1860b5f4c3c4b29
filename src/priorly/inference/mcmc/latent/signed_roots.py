"""Coordinates in which a skew posterior is nearly Normal: for each axis, w = ±√(2 × the fall of the profile).

The logarithm of a scale that may be 0 has a long, straight tail, in which an independent proposal would leave a chain
stuck. The signed root of the likelihood ratio draws it in (Sweeting and Kharroubi 2003). The narrower axes follow the
ridge of each wider one, which straightens the bend where one scale takes over from another.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from priorly.inference.log_density import LogDensity
from priorly.inference.newton import Modes
from priorly.inference.tails import lines, profile
from priorly.numerics.arrays import Floats
from priorly.numerics.elementwise import quiet

_DISTANCES = np.array([1.2, 2.5, 4.5, 8, 14, 30])
"""Of the knots from the mode, in sds."""
_RISES = 0.4, 2.5
"""The least and the most that w grows from one knot to the next, whatever the density does."""
_DEPTH = 8.0
"""The profile is followed until it has fallen by this."""
_WORTH_MAXIMISING = 1e6
"""The numbers in a Hessian, up to which a knot gets a round of Newton's method."""
_FAR = 1e9


class SignedRoots(NamedTuple):
    """Straight between knots."""

    mode: Floats
    w: Floats
    """By axis and knot."""
    moves: Floats
    """From the mode, by axis, knot and coordinate."""

    @classmethod
    @quiet
    def about(cls, density: LogDensity, modes: Modes) -> SignedRoots:
        (mode,), (root,) = modes.u, modes.basis
        size, sds = len(mode), np.linalg.norm(root, axis=1)
        axes, signs = np.repeat(np.arange(size), 2), np.tile([-1.0, 1.0], size)
        steps = np.diff(_DISTANCES, prepend=0)[:, None, None] * signs[:, None] * lines(root)[axes]
        moves, found = steps.cumsum(axis=0), np.full(steps.shape[:2], np.inf)
        if size:
            stops, top = mode[axes] + moves[:, np.arange(2 * size), axes], density(modes.u)[0]
            rounds = int(density.hessian_cost < _WORTH_MAXIMISING)
            walks = profile(density, np.tile(mode, (2 * size, 1)), root, axes, stops, rounds, top - _DEPTH)
            for at, (going, ridge) in enumerate(walks):
                found[at, going] = np.sqrt(2 * np.maximum(top - ridge.log_density, 0))
                moves[at:, going] = np.where(np.eye(size)[axes[going]], moves[at:, going], ridge.u - mode)
        w = np.zeros((len(steps) + 1, 2 * size))
        for at, own in enumerate(found):
            w[at + 1] = w[at] + np.clip(own - w[at], *_RISES)
        rank = np.argsort(np.argsort(-sds))
        moves = np.concatenate([0 * moves[:1], moves * (rank >= rank[axes, None])])
        w, moves = (np.concatenate([own, own[-1:] + _FAR * (own[-1:] - own[-2:-1])]) for own in (w * signs, moves))
        return cls(mode, *(np.concatenate([own[:0:-1, ::2], own[:, 1::2]]).swapaxes(0, 1) for own in (w, moves)))

    def coordinates(self, w: Floats) -> tuple[Floats, Floats]:
        """By point: u, and the log Jacobian."""
        axes, piece = np.arange(len(self.w)), (w[:, :, None] > self.w[:, 1:-1]).sum(axis=2)
        slopes, inner = (np.diff(self.moves, axis=1) / np.diff(self.w)[:, :, None])[axes, piece], piece + (w <= 0)
        moves = self.moves[axes, inner] + slopes * (w - self.w[axes, inner])[:, :, None]
        return self.mode + moves.sum(axis=1), np.log(slopes[:, axes, axes]).sum(axis=1)

    def spread(self, root: Floats) -> Floats:
        """The root in w, near the mode, of the covariance root rootᵀ."""
        ahead, behind = (self.coordinates(sign * np.eye(len(root)))[0] for sign in (1, -1))
        return np.asarray(np.linalg.solve((ahead - behind).T / 2, root))

"""Coordinates in which a skew posterior is nearly Normal: for each axis, w = ±√(2 × the fall of the log density).

The logarithm of a scale that may be 0 has a long, straight tail, in which an independent proposal would leave a chain
stuck. The signed root of the likelihood ratio draws it in (Sweeting and Kharroubi 2003).
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from priorly.inference.log_density import LogDensity
from priorly.inference.tails import lines
from priorly.numerics.arrays import Floats
from priorly.numerics.elementwise import quiet

_DISTANCES = np.array([1.0, 2, 3.3, 5, 8, 14, 30])
"""Of the knots from the mode, in sds."""
_RISES = 0.5, 2.5
"""The least and the most that w grows from one knot to the next, whatever the density does."""
_FAR = 1e9


class SignedRoots(NamedTuple):
    """Straight between knots, which are by axis."""

    u: Floats
    w: Floats

    @classmethod
    @quiet
    def about(cls, density: LogDensity, mode: Floats, root: Floats) -> SignedRoots:
        """The others stay at the mode, or follow as under the covariance root rootᵀ, whichever is higher."""
        sds, signed = np.linalg.norm(root, axis=1), np.array([-_DISTANCES, _DISTANCES])
        w = np.broadcast_to(_DISTANCES, (len(mode), *signed.shape))
        if len(mode):
            probes = mode + np.array([np.diag(sds), lines(root)])[:, :, None, None] * signed[:, :, None]
            logs = density(np.vstack([mode, probes[: 1 + (len(mode) > 1)].reshape(-1, len(mode))]))
            falls = np.maximum(logs[0] - logs[1:].reshape(-1, *w.shape).max(axis=0), 0)
            w = np.zeros(w.shape)
            for at, own in enumerate(np.sqrt(2 * falls).transpose(2, 0, 1)):
                before = w[:, :, at - 1] * bool(at)
                w[:, :, at] = before + np.clip(own - before, *_RISES)
        knots = [np.broadcast_to(_DISTANCES, w.shape) * sds[:, None, None], w]
        knots = [np.concatenate([own, own[..., -1:] + _FAR * np.diff(own)[..., -1:]], axis=2) for own in knots]
        u, w = (np.column_stack([-own[:, 0, ::-1], np.zeros(len(mode)), own[:, 1]]) for own in knots)
        return cls(mode[:, None] + u, w)

    def coordinates(self, w: Floats) -> tuple[Floats, Floats]:
        """By point: u, and the log Jacobian."""
        axes, piece = np.arange(len(self.w)), (w[:, :, None] > self.w[:, 1:-1]).sum(axis=2)
        slopes, inner = (np.diff(self.u) / np.diff(self.w))[axes, piece], piece + (w <= 0)
        return self.u[axes, inner] + slopes * (w - self.w[axes, inner]), np.log(slopes).sum(axis=1)

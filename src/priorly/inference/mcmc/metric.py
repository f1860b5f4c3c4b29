"""A linear change of coordinates that makes a posterior look like a standard Normal: the mass matrix.

It is learnt from draws and their gradients together, which takes far fewer draws than their covariance alone
(Seyboldt, Carlson and Carpenter's Fisher divergence). It is diagonal, but for up to `RANK` directions.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from priorly.numerics.arrays import Floats, Value
from priorly.numerics.elementwise import quiet

RANK = 100


class Metric(NamedTuple):
    centre: Floats
    scales: Floats
    directions: Floats
    """Orthonormal rows, or zeros."""
    stretches: Floats

    def place(self, white: Value) -> Value:
        return self.centre + self.scales * (
            white + (white @ self.directions.T * (self.stretches - 1)) @ self.directions
        )

    def whiten(self, z: Floats) -> Floats:
        scaled = (z - self.centre) / self.scales
        return np.asarray(scaled + (scaled @ self.directions.T * (1 / self.stretches - 1)) @ self.directions)

    def unwhiten_gradient(self, gradient: Floats) -> Floats:
        return np.asarray(self.whiten(self.centre + self.scales * gradient) / self.scales)

    @property
    def log_volume(self) -> float:
        return float(np.log(self.scales).sum() + np.log(self.stretches).sum())

    @classmethod
    def diagonal(cls, centre: Floats, scales: Floats) -> Metric:
        rank = min(len(centre), RANK)
        return cls(centre, scales, np.zeros((rank, len(centre))), np.ones(rank))

    @classmethod
    @quiet
    def of_root(cls, centre: Floats, root: Floats) -> Metric:
        """For the covariance root rootᵀ, in at most `RANK` coordinates."""
        scales = np.linalg.norm(root, axis=1)
        directions, stretches, _ = np.linalg.svd(root / scales[:, None])
        return cls(centre, scales, directions.T, stretches)

    @classmethod
    @quiet
    def learn(cls, z: Floats, gradients: Floats, old_scales: Floats) -> Metric:
        centre, size = z.mean(axis=0), z.shape[1]
        scales = np.sqrt(z.std(axis=0) / gradients.std(axis=0))
        scales = np.where(np.isfinite(scales) & (scales > 0), scales, old_scales)
        x, g = (z - centre) / scales, (gradients - gradients.mean(axis=0)) * scales
        basis = np.eye(size)
        if size > RANK:
            leading = [np.linalg.svd(own[:: len(z) // 600 + 1], full_matrices=False)[2][: RANK // 2] for own in (x, g)]
            basis = np.asarray(np.linalg.qr(np.vstack(leading).T)[0]).T
        of_x, of_g = (own.T @ own / len(z) + 1e-5 * np.eye(len(basis)) for own in (x @ basis.T, g @ basis.T))
        variances, axes = np.linalg.eigh(_power(of_g, -0.5) @ _power(_between(of_g, of_x), 0.5) @ _power(of_g, -0.5))
        return cls(centre, scales, axes.T @ basis, np.sqrt(np.maximum(variances, 1e-12)))


def _power(matrix: Floats, exponent: float) -> Floats:
    spectrum, axes = np.linalg.eigh(matrix)
    return np.asarray(axes * np.maximum(spectrum, 1e-12) ** exponent @ axes.T)


def _between(outer: Floats, inner: Floats) -> Floats:
    return _power(outer, 0.5) @ inner @ _power(outer, 0.5)

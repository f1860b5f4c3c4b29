"""A linear change of coordinates that makes a posterior look like a standard Normal: the mass matrix.

It is learnt from draws and their gradients together, which takes far fewer draws than their covariance alone
(Seyboldt, Carlson and Carpenter's Fisher divergence). It is diagonal, but for up to `RANK` directions.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from priorly.elimination.step import Declined
from priorly.numerics.arrays import Floats, Value
from priorly.numerics.elementwise import quiet

RANK = 100
_MOST_DECOMPOSED = 600
"""Draws, from which the directions are chosen."""
_RIDGE = 1e-5
"""Added to both covariances, as in nutpie, for the directions that too few draws leave out."""


class Metric(NamedTuple):
    centre: Floats
    scales: Floats
    directions: Floats
    """Orthonormal rows, or zeros."""
    stretches: Floats

    def _stretch(self, x: Value, power: int) -> Value:
        return x + (x @ self.directions.T * (self.stretches**power - 1)) @ self.directions

    def place(self, white: Value) -> Value:
        return self.centre + self.scales * self._stretch(white, 1)

    def whiten(self, z: Floats) -> Value:
        return self._stretch((z - self.centre) / self.scales, -1)

    def unwhiten_gradient(self, gradient: Floats) -> Value:
        return self._stretch(gradient, -1) / self.scales

    @property
    def log_volume(self) -> float:
        return float(np.log(self.scales).sum() + np.log(self.stretches).sum())

    @quiet
    def misfit(self, z: Floats, gradients: Floats) -> float:
        """The Fisher divergence from a standard Normal, in the worst direction: (s - 1/s)² for an sd of s."""
        gaps = self.whiten(z) + self._stretch(gradients * self.scales, 1)
        return float(np.linalg.norm(gaps, 2) ** 2 / len(z)) if np.isfinite(gaps).all() else np.inf

    @classmethod
    def diagonal(cls, centre: Floats, scales: Floats) -> Metric:
        rank = min(len(centre), RANK)
        return cls(centre, scales, np.zeros((rank, len(centre))), np.ones(rank))

    @classmethod
    @quiet
    def of_root(cls, centre: Floats, root: Floats) -> Metric:
        """For the covariance root rootᵀ, with the directions that are furthest from its diagonal."""
        scales = np.linalg.norm(root, axis=1)
        if not np.isfinite(root / scales[:, None]).all():
            raise Declined("the posterior is narrower than the last digits of its values; rescale or centre them")
        directions, stretches, _ = np.linalg.svd(root / scales[:, None])
        kept = np.argsort(-np.abs(np.log(stretches)))[:RANK]
        return cls(centre, scales, directions.T[kept], stretches[kept])

    @classmethod
    @quiet
    def learn(cls, z: Floats, gradients: Floats, old_scales: Floats) -> Metric:
        centre, size = z.mean(axis=0), z.shape[1]
        scales = np.sqrt(z.std(axis=0) / gradients.std(axis=0))
        scales = np.where(np.isfinite(scales) & (scales > 0), scales, old_scales)
        x, g = (z - centre) / scales, (gradients - gradients.mean(axis=0)) * scales
        basis = np.eye(size)
        if size > RANK:
            leading = [
                np.linalg.svd(own[:: len(z) // _MOST_DECOMPOSED + 1], full_matrices=False)[2][: RANK // 2]
                for own in (x, g)
            ]
            basis = np.asarray(np.linalg.qr(np.vstack(leading).T)[0]).T
        of_x, of_g = (own.T @ own / len(z) + _RIDGE * np.eye(len(basis)) for own in (x @ basis.T, g @ basis.T))
        variances, axes = np.linalg.eigh(_power(of_g, -0.5) @ _power(_between(of_g, of_x), 0.5) @ _power(of_g, -0.5))
        return cls(centre, scales, axes.T @ basis, np.sqrt(np.maximum(variances, 1e-12)))


def _power(matrix: Floats, exponent: float) -> Floats:
    spectrum, axes = np.linalg.eigh(matrix)
    return np.asarray(axes * np.maximum(spectrum, 1e-12) ** exponent @ axes.T)


def _between(outer: Floats, inner: Floats) -> Floats:
    return _power(outer, 0.5) @ inner @ _power(outer, 0.5)

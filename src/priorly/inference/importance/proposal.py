"""A proposal with heavy tails about each mode, refitted to weighted draws."""

from __future__ import annotations

import numpy as np
from scipy import special

from priorly.inference.log_density import LogDensity
from priorly.inference.newton import Modes
from priorly.inference.tails import falls, lines
from priorly.numerics.arrays import Floats, Integers
from priorly.numerics.logarithms import log_sum

_MOST_AXES, _SLOW = 8, 0.6
_HEAVY_DF, _AXIS_DF, _AXIS_WIDENING = 4.0, 10.0, 4.0
_HEAVY_SHARE, _AXIS_SHARE = 0.05, 0.1
"""The least share of a mode's draws: for its heavy t, and for those along axes together."""


class Proposal:
    """About each mode, a mixture of t distributions: one that is nearly Normal, one whose tails are heavier than the
    posterior's, and one that is wide along each of some `axes`, in which the posterior has a long tail of its own.
    """

    def __init__(self, centres: Floats, roots: Floats, axes: Integers, shares: Floats) -> None:
        """By mode: a root R of the scale matrix R Rᵀ, and the share of each t."""
        self.centres, self.roots, self._axes, size = centres, roots, axes, centres.shape[1]
        least = np.array([0.3, _HEAVY_SHARE, *[_AXIS_SHARE / max(len(axes), 1)] * len(axes)])
        shares = np.maximum(shares, least * np.maximum(shares.sum(axis=1, keepdims=True), 0.05))
        self.shares: Floats = shares / shares.sum()
        self._df = np.array([20.0 + 5 * size, _HEAVY_DF, *[_AXIS_DF + size] * len(axes)])
        self._roots = np.array(
            [[root, root * (1 + 0.5 / size**0.5), *(_widened(root, k) for k in axes)] for root in roots]
        )

    @classmethod
    def around(cls, modes: Modes, density: LogDensity) -> Proposal:
        """Long tails are expected in the log of a scale, and along any line on which the density falls slowly."""
        root = modes.basis[0]
        widths = np.linalg.norm(root, axis=1) * density.logarithmic
        slowest = falls(density, modes.u[0], root, np.array([6.0])).min(axis=(0, 1))
        scales = [k for k in np.argsort(-widths) if widths[k] > 0.1]
        others = [len(root) + k for k in np.argsort(slowest) if slowest[k] < _SLOW and widths[k] <= 0.1]
        axes = np.array([*scales, *others][:_MOST_AXES], dtype=np.intp)
        return cls(modes.u, modes.basis, axes, np.outer(special.softmax(modes.log_mass), np.eye(2 + len(axes))[0]))

    def draw(self, count: int, rng: np.random.Generator) -> Floats:
        """In neighbouring pairs that mirror each other."""
        chosen = rng.choice(self.shares.size, count // 2, p=self.shares.ravel())
        mode, kind = np.divmod(chosen, len(self._df))
        noise = rng.standard_normal((count // 2, self.centres.shape[1]))
        noise *= np.sqrt(self._df[kind] / rng.chisquare(self._df[kind]))[:, None]
        for at, root in enumerate(self._roots.reshape(-1, *self.roots.shape[1:])):
            noise[chosen == at] = noise[chosen == at] @ root.T
        return np.stack([self.centres[mode] + noise, self.centres[mode] - noise], axis=1).reshape(count, -1)

    def _joint(self, z: Floats) -> Floats:
        """The log of share times density, by mode, kind and point."""
        size, df = z.shape[1], self._df[:, None]
        squares = np.array(
            [
                [np.square(np.linalg.solve(root, (z - centre).T)).sum(axis=0) for root in roots]
                for centre, roots in zip(self.centres, self._roots, strict=True)
            ]
        )
        constant = special.gammaln((df + size) / 2) - special.gammaln(df / 2) - size / 2 * np.log(df * np.pi)
        volumes = np.log(self.shares) - np.linalg.slogdet(self._roots)[1]
        return np.asarray(volumes[..., None] + constant - (df + size) / 2 * np.log1p(squares / df))

    def log_density(self, z: Floats) -> Floats:
        return log_sum(self._joint(z).reshape(-1, len(z)), axis=0)

    def refitted(self, z: Floats, weights: Floats) -> Proposal:
        """One step of weighted EM. A covariance moves only as far as the effective draws can vouch for."""
        belonging = special.softmax(self._joint(z), axis=(0, 1))
        centres, roots, size = self.centres.copy(), self.roots.copy(), z.shape[1]
        # The heavy tails have parts of their own, and must not widen the core.
        for at, own in enumerate((belonging[:, 0] + 0.5 * belonging[:, 1:].sum(axis=1)) * weights):
            if own.sum() > 1e-4:
                own = own / own.sum()
                count, white = 1 / (own @ own), np.linalg.solve(roots[at], (z - centres[at]).T).T
                shift = own @ white
                excess = (white - shift).T * own @ (white - shift) - np.eye(size)
                # What the excess would be from noise alone is taken off it.
                trust = max(1 - size * (size + 1) / count / np.square(excess).sum(), 0) * count / (count + size)
                centres[at] += roots[at] @ shift * count / (count + size)
                roots[at] = roots[at] @ np.linalg.cholesky(np.eye(size) + trust * excess)
        # Squared weights give more draws to the parts whose weights scatter most.
        return Proposal(centres, roots, self._axes, belonging @ weights**2 / (weights @ weights))


def _widened(root: Floats, axis: int) -> Floats:
    """A root of the same covariance, but wider along one axis: those of the coordinates, and then their `lines`."""
    extra = np.vstack([np.diag(np.linalg.norm(root, axis=1)), lines(root)])[axis] * (_AXIS_WIDENING**2 - 1) ** 0.5
    return np.asarray(np.linalg.qr(np.vstack([root.T, extra]), mode="r")).T

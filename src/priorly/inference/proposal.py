"""A proposal that is a mixture of Student t distributions, fitted to weighted draws by EM (Cappé et al. 2008).

It starts with a cluster of them at each mode, and gains one wherever the weights stay large (Hoogerheide, Opschoor
and van Dijk 2012).
"""

from __future__ import annotations

import numpy as np
from scipy import special

from priorly.inference.log_density import LogDensity
from priorly.inference.newton import Modes
from priorly.inference.tails import falls, lines
from priorly.numerics.arrays import Floats, Integers
from priorly.numerics.logarithms import log_sum
from priorly.numerics.pareto import smoothed_weights
from priorly.numerics.triangular import triangle

_MOST_AXES, _MOST_AXES_IN_ALL = 8, 200
"""Of one cluster, and of all together."""
_SLOW = 0.6
"""An axis has a long tail if the log density falls by less than this share of a Normal's fall at 6 sds."""
_WIDE_LOGARITHM = 0.1
"""A scale whose logarithm has a smaller sd than this is nearly Normal."""
_HEAVY_DF, _AXIS_DF, _AXIS_WIDENING = 4.0, 10.0, 4.0
_CORE_SHARE, _HEAVY_SHARE, _AXIS_SHARE = 0.3, 0.05, 0.1
"""The least shares of a cluster's draws: for its core, for its heavy t, and for those along axes together."""
_LEAST_SHARE = 0.1
"""Of an equal share. However light a cluster seems, it gets enough draws to show otherwise."""
_FEW_CLUSTERS, _DRAWS_PER_COORDINATE = 12, 30
"""More clusters are refitted one by one only if a pilot has so many draws for each."""
_STRAYS_PER_COORDINATE, _STRAY_SHARE = 10, 0.3
"""So many particles of a tempering, far from every mode, get a cluster with this share beside the modes' 1."""
_TERMS_AT_ONCE = 200_000


class Proposal:
    """A cluster has a core that is nearly Normal, a t whose tails are heavier than the posterior's, and one that is
    wide along each of some `axes`, in which the posterior has a long tail of its own.
    """

    def __init__(self, centres: Floats, roots: Floats, axes: Integers, shares: Floats) -> None:
        """By cluster: a root R of the scale matrix R Rᵀ, and the share of each t."""
        self.centres, self.roots, self._axes, size = centres, roots, axes, centres.shape[1]
        least = np.array([_CORE_SHARE, _HEAVY_SHARE, *[_AXIS_SHARE / max(len(axes), 1)] * len(axes)])
        shares = np.maximum(shares, least * np.maximum(shares.sum(axis=1, keepdims=True), _LEAST_SHARE / len(shares)))
        self.shares: Floats = shares / shares.sum()
        self._df = np.array([20.0 + 5 * size, _HEAVY_DF, *[_AXIS_DF + size] * len(axes)])
        self._scales = np.array([1, 1 + 0.5 / size**0.5, *[1] * len(axes)])
        self._inverses = np.linalg.inv(roots)
        # Where the core is spherical, each t is stretched by a factor along one direction.
        along = np.array([np.vstack([np.diag(np.linalg.norm(root, axis=1)), lines(root)])[axes] for root in roots])
        along = np.concatenate([np.zeros((len(roots), 2, size)), along @ self._inverses.swapaxes(1, 2)], axis=1)
        lengths = np.linalg.norm(along, axis=2)
        self._directions = along / np.maximum(lengths, 1e-300)[..., None]
        self._stretches = np.sqrt(1 + (_AXIS_WIDENING**2 - 1) * lengths**2)

    @classmethod
    def around(cls, modes: Modes, density: LogDensity) -> Proposal:
        """Long tails are expected in the log of a scale, and wherever the density falls slowly, across a ridge too."""
        root, far = modes.basis[0], np.array([6.0])
        sds, conditional = np.linalg.norm(root, axis=1), 1 / np.linalg.norm(np.linalg.inv(root), axis=0)
        alone, slowest = (falls(density, modes.u[0], own, far).min(axis=(0, 1)) for own in (np.diag(conditional), root))
        scales = [k for k in np.argsort(-sds) if density.logarithmic[k] and sds[k] > _WIDE_LOGARITHM]
        others = [len(root) + k for k in np.argsort(slowest) if slowest[k] < _SLOW and k not in scales]
        others += [k for k in np.argsort(alone) if alone[k] < _SLOW and 2 * conditional[k] < sds[k] and k not in scales]
        axes = np.array([*scales, *others][: min(_MOST_AXES, _MOST_AXES_IN_ALL // len(modes.u))], dtype=np.intp)
        centres, roots, masses, strays = modes.u, modes.basis, special.softmax(modes.log_mass), density.strays
        # The mouth of a funnel can hold much of the mass, and yet have no mode.
        if len(strays := strays[(modes.distances(strays) > far).all(axis=0)]) > _STRAYS_PER_COORDINATE * len(root):
            wide = np.asarray(np.linalg.qr((strays - strays.mean(axis=0)) / len(strays) ** 0.5, mode="r")).T
            centres, roots = np.vstack([centres, strays.mean(axis=0)]), np.vstack([roots, [wide]])
            masses = np.append(masses, _STRAY_SHARE)
        return cls(centres, roots, axes, np.outer(masses, np.eye(2 + len(axes))[0]))

    def transform(self, uniforms: Floats) -> Floats:
        """Draws, from points in the unit cube. Two more dimensions choose the t and its radius."""
        chosen = np.searchsorted(np.cumsum(self.shares)[:-1], uniforms[:, 0])
        cluster, kind = np.divmod(chosen, len(self._df))
        radii = self._scales[kind] * np.sqrt(self._df[kind] / special.chdtri(self._df[kind], uniforms[:, 1]))
        z, directions = special.ndtri(uniforms[:, 2:]) * radii[:, None], self._directions[cluster, kind]
        z += directions * ((self._stretches[cluster, kind] - 1) * (z * directions).sum(axis=1))[:, None]
        for at, (centre, root) in enumerate(zip(self.centres, self.roots, strict=True)):
            z[cluster == at] = centre + z[cluster == at] @ root.T
        return np.asarray(z)

    def _joint(self, z: Floats) -> Floats:
        """The log of share times density, by cluster, kind and point."""
        size, df = z.shape[1], self._df[:, None]
        white = self._inverses @ (z.T - self.centres[..., None])
        shortened = np.square(self._directions @ white) * (1 - self._stretches[..., None] ** -2)
        squares = np.maximum(np.square(white).sum(axis=1, keepdims=True) - shortened, 0) / self._scales[:, None] ** 2
        constant = special.gammaln((df + size) / 2) - special.gammaln(df / 2) - size / 2 * np.log(df * np.pi)
        volumes = np.linalg.slogdet(self.roots)[1][:, None] + size * np.log(self._scales) + np.log(self._stretches)
        constant = constant + (np.log(self.shares) - volumes)[..., None]
        return np.asarray(constant - (df + size) / 2 * np.log1p(squares / df))

    def log_density(self, z: Floats) -> Floats:
        blocks = np.array_split(z, 1 + (self.shares.size + self.centres.size) * len(z) // _TERMS_AT_ONCE)
        return np.concatenate([log_sum(self._joint(own).reshape(-1, len(own)), axis=0) for own in blocks])

    def adapted(self, z: Floats, log_weights: Floats, grow: bool) -> Proposal:
        """To the weighted draws of a pilot run. If it may `grow`, and they suffice, it gains a cluster."""
        weights, clusters = _tempered(log_weights), len(self.centres)
        pooled = clusters > _FEW_CLUSTERS and len(z) < _DRAWS_PER_COORDINATE * self.centres.size
        start = self._extended(z, log_weights)._refitted(z, weights, pooled) if grow and not pooled else self
        return start._refitted(z, weights, pooled)

    def _refitted(self, z: Floats, weights: Floats, pooled: bool) -> Proposal:
        """One step of weighted EM. If `pooled`, all clusters are shifted and widened alike, in their own sds."""
        belonging = special.softmax(self._joint(z), axis=(0, 1))
        # The heavy tails have parts of their own, and must not widen the core.
        counted = (belonging[:, 0] + 0.5 * belonging[:, 1:].sum(axis=1)) * weights
        centres, roots = self.centres.copy(), self.roots.copy()
        if pooled:
            nearest, sds = np.argmax(belonging.sum(axis=1), axis=0), np.linalg.norm(roots, axis=2)
            gaps, own = (z - centres[nearest]) / sds[nearest], counted.sum(axis=0) / counted.sum()
            centres, roots = centres + own @ gaps * sds, roots * np.sqrt(own @ (gaps - own @ gaps) ** 2)[:, None]
        for at in () if pooled else np.flatnonzero(counted.sum(axis=1) > 1e-4).tolist():
            centres[at], roots[at] = self._moved(at, z, counted[at] / counted[at].sum())
        # These shares minimise the variance of the weights, if the parts do not overlap.
        shares = np.sqrt(self.shares * (belonging @ weights**2))
        return Proposal(centres, roots, self._axes, shares / shares.sum())

    def _extended(self, z: Floats, log_weights: Floats) -> Proposal:
        """With one more cluster, on the heaviest draws that lie to the same side as the very heaviest."""
        heaviest = z[np.argsort(-log_weights)[: max(int(len(z) ** 0.5), 10 * z.shape[1])]]
        nearest = int(np.argmax(log_sum(self._joint(heaviest[:1]), axis=1)))
        white = (heaviest - self.centres[nearest]) @ self._inverses[nearest].T
        alike = heaviest[white @ white[0] >= 0]
        centre, root = self._moved(nearest, alike, np.full(len(alike), 1 / len(alike)))
        shares = np.vstack([0.8 * self.shares, 0.2 * self.shares.sum(axis=0)])
        return Proposal(np.vstack([self.centres, centre]), np.vstack([self.roots, [root]]), self._axes, shares)

    def _moved(self, at: int, z: Floats, weights: Floats) -> tuple[Floats, Floats]:
        """A cluster's centre and root, moved towards those of the draws only as far as their ESS can vouch for."""
        count, size, white = 1 / (weights @ weights), z.shape[1], (z - self.centres[at]) @ self._inverses[at].T
        shift = weights @ white
        rows = np.sqrt(weights)[:, None] * (white - shift)
        excess = rows.T @ rows - np.eye(size)
        # What the excess would be from noise alone is taken off it.
        trust = max(1 - size * (size + 1) / count / np.square(excess).sum(), 0) * count / (count + size)
        centre = self.centres[at] + self.roots[at] @ shift * count / (count + size)
        # The root of I + trust × excess, which rounding cannot make indefinite.
        root = triangle(np.vstack([np.sqrt(1 - trust) * np.eye(size), np.sqrt(trust) * rows])[:, :, None])[:, :, 0]
        return centre, self.roots[at] @ root.T


def _tempered(logs: Floats) -> Floats:
    """Weights, flattened until a twentieth of the draws count."""
    for power in 0.7 ** np.arange(20):
        weights = smoothed_weights(power * logs)[0]
        if 20 / (weights @ weights) > len(logs):
            break
    return weights
